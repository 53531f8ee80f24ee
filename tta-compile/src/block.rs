//! One block through the scheduler and, if the order has it, the reorganizer.

use adf::{Diagnostic, Storage};
use itertools::Itertools;
use tta_alloc::{BlockId, Convention, Prepared};
use tta_reorg::{Budget, Frame, Surroundings};
use tta_sched::{Caution, Policy, Region, Schedule, Temp};

use crate::{Options, Order};

#[derive(Clone)]
pub(crate) struct Outcome {
    pub schedule: Schedule,
    /// How many slots of the frame the reorganizer's spills take.
    pub slots: u32,
    /// The registers by which it is over, before reorganizing and after.
    excess: [usize; 2],
}

pub(crate) struct Job<'a> {
    pub convention: &'a Convention<'a>,
    pub prepared: &'a Prepared,
    pub block: BlockId,
    pub options: &'a Options,
    pub is_hot: bool,
    pub may_retry: bool,
}

impl Job<'_> {
    pub fn run(&self, region: &Region, caution: Caution) -> Result<Outcome, Diagnostic> {
        let attempt = |caution| -> Result<Outcome, Diagnostic> {
            let policy = Policy { bypass: self.options.bypass, caution, is_hot: self.is_hot };
            let schedule = tta_sched::schedule(&self.convention.target, region, policy)?;
            Ok(if self.options.order == Order::Reorganize {
                self.reorganize(region, schedule)
            } else {
                Outcome { schedule, slots: 0, excess: [0; 2] }
            })
        };
        // Where a schedule needed the reorganizer to fit, a more cautious one may turn out better.
        let (mut best, mut next) = (attempt(caution)?, caution.next());
        let mut was_over = self.may_retry && best.excess[0] > 0;
        while let Some(caution) = next.filter(|&next| was_over && next <= Caution::InOrder) {
            let outcome = attempt(caution)?;
            (was_over, next) = (outcome.excess[0] > 0, caution.next());
            best = std::cmp::min_by_key(best, outcome, |outcome| self.cost(outcome));
        }
        Ok(best)
    }

    /// In halves of a cycle, with the spills that it still needs; and then in moves.
    fn cost(&self, outcome: &Outcome) -> (usize, usize) {
        let (cycles, moves) = outcome.schedule.cost();
        let spill = 2 * 8usize.div_ceil(self.convention.target.machine.buses.len()).max(SPILL_CYCLES);
        (2 * cycles + spill * outcome.excess[1] + outcome.slots as usize, moves)
    }

    fn reorganize(&self, region: &Region, Schedule { instructions, mut added }: Schedule) -> Outcome {
        let (target, prepared) = (&self.convention.target, self.prepared);
        let live_out = prepared.live_out(self.block).into_iter().sorted().collect_vec();
        let is_live_out = &|storage| {
            Some(match storage {
                Storage::Register(register) => live_out.binary_search(&register).is_ok(),
                Storage::Port(port) => Some(port) == target.machine.return_address(),
            })
        };
        let bystanders = prepared.bystanders(self.block);
        let budget = Budget {
            target,
            limit: &|file| {
                target.registers[file].len() + bystanders.iter().filter(|register| register.file == file).count()
            },
            live_out: &live_out,
            first_free: (region.temps.len() + added.len()) as u32,
            relay: self.convention.add().map(|add| add.opcode()),
            frame: self.frame(),
        };
        let surroundings = Surroundings { is_live_out, overhang: &|_| 0 };
        let done =
            tta_reorg::reorganize(target.machine, instructions, &surroundings, self.options.bypass, Some(&budget));
        for original in done.added {
            let number = original.virtual_id().expect("only virtual registers give way");
            added.push(
                (number as usize)
                    .checked_sub(region.temps.len())
                    .map_or(Some(Temp::from_u32(number)), |index| added[index]),
            );
        }
        Outcome {
            schedule: Schedule { instructions: done.instructions, added },
            slots: done.slots,
            excess: done.excess,
        }
    }

    fn frame(&self) -> Option<Frame> {
        let frames = self.convention.frames.as_ref()?;
        Some(Frame {
            pointer: frames.stack.pointer,
            has_prologue: self.block.as_u32() == 0,
            first_offset: i64::from(self.prepared.first_scratch_slot() * frames.slot_size),
            slot_size: frames.slot_size.into(),
            load: frames.load.opcode(),
            store: frames.store.opcode(),
            add: if frames.is_indexed { None } else { Some(self.convention.add()?.opcode()) },
        })
    }
}

/// The least that a spill which does not fit the empty slots is taken to cost.
const SPILL_CYCLES: usize = 3;
