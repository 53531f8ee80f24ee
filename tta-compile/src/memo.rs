//! Keeps a block's schedule from one round of spilling to the next, if the block has not changed.
//!
//! Each round numbers its temporaries afresh, so blocks are compared with theirs numbered in the
//! order in which they appear.

use adf::Register;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tta_sched::{Caution, Condition, Operand, Region, Schedule, Step, Temp, TempInfo};

pub(crate) struct Memo {
    pattern: Pattern,
    /// The temporary behind each number of the pattern.
    temps: IndexSet<Temp, FxBuildHasher>,
    /// How many temporaries the whole function had.
    total: usize,
}

#[derive(PartialEq)]
struct Pattern {
    steps: Vec<Step>,
    /// Each with whether it is live in, and whether live out.
    temps: Vec<(TempInfo, bool, bool)>,
    caution: Caution,
}

impl Memo {
    pub fn of(region: &Region, caution: Caution) -> Self {
        let mut temps: IndexSet<Temp, _> = region.live_in.iter().copied().collect();
        let mut number = |temp: Temp| Temp::from_u32(temps.insert_full(temp).0 as u32);
        let renumber = |step: &Step| Step {
            inputs: step
                .inputs
                .iter()
                .map(|input| input.temp().map_or(*input, |temp| Operand::Temp(number(temp))))
                .collect(),
            outputs: step.outputs.iter().map(|&temp| number(temp)).collect(),
            guard: step.guard.map(|guard| Condition { test: number(guard.test), ..guard }),
            action: step.action.clone(),
            line: step.line,
        };
        let steps = region.steps.iter().map(renumber).collect();
        let facts = temps
            .iter()
            .map(|temp| (region.temps[*temp], region.live_in.contains(temp), region.live_out.contains(temp)));
        Self { pattern: Pattern { steps, temps: facts.collect(), caution }, temps, total: region.temps.len() }
    }

    /// Whether the schedule that was made for `earlier` still applies. If so, it gets today's numbering.
    pub fn reuse(&self, earlier: &Self, schedule: &mut Schedule) -> bool {
        if self.pattern != earlier.pattern {
            return false;
        }
        let today = |temp: Temp| match earlier.temps.get_index_of(&temp) {
            Some(number) => self.temps[number],
            None => Temp::from_u32((temp.as_u32() as usize - earlier.total + self.total) as u32),
        };
        schedule.added.iter_mut().flatten().for_each(|temp| *temp = today(*temp));
        for register in schedule
            .instructions
            .iter_mut()
            .flat_map(|it| &mut it.moves)
            .flat_map(|transport| transport.registers_mut())
        {
            if let Some(id) = register.virtual_id() {
                *register = Register::new_virtual(register.file, today(Temp::from_u32(id)).as_u32());
            }
        }
        true
    }
}
