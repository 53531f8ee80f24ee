//! Makes a function ready for the scheduler.

use adf::{Line, Register};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashSet;
use tta_sched::{Region, Step, Temp};

use crate::code::{BlockId, Function};
use crate::convention::{Convention, Refusal};
use crate::expand::{Emitter, Frame};
use crate::liveness::{Calls, Liveness};
use crate::lower::Labels;
use crate::{early, homes, local, saves, spill};

/// How many values result ports can be counted on to hold. With more than that beyond the
/// registers, scheduling first would only waste time.
const VALUES_IN_PORTS: usize = 6;

/// No machine's routes and frame accesses need more registers than this.
const MOST_SPARE: usize = 3;

/// Whether registers get their numbers before scheduling or after it.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    /// Leaving so many of each file for the copies and addresses that scheduling adds.
    First {
        spare: usize,
    },
    Last,
}

impl Numbering {
    pub fn with_more_spare(self) -> Option<Self> {
        match self {
            Self::First { spare } if spare < MOST_SPARE => Some(Self::First { spare: spare + 1 }),
            _ => None,
        }
    }
}

/// A function whose every step is a machine operation or a copy.
pub struct Prepared {
    pub(crate) function: Function,
    pub frame_slots: u32,
    steps: PrimaryMap<BlockId, Vec<Step>>,
    liveness: Liveness,
    pub(crate) traffic: SecondaryMap<Temp, f64>,
}

/// `original` gains the spills that it needs whatever the schedule. `place` says whether it comes
/// first in memory, and whether last.
pub fn prepare(
    convention: &Convention,
    labels: &Labels,
    original: &mut Function,
    place: (bool, bool),
    numbering: Numbering,
) -> Result<Prepared, Refusal> {
    let (mut function, mut liveness) = loop {
        let mut function = original.clone();
        saves::save_around_calls(&mut function);
        let liveness = Liveness::new(&function, Calls::Clobber);
        local::forward_arrivals(&mut function, &liveness);
        let mut excess = spill::excess(&function, &liveness, convention.target.register_count() + VALUES_IN_PORTS);
        if excess.is_empty() {
            let homeless = local::rename_results(&mut function, &liveness);
            homes::assign_homes(convention, &mut function, &liveness, &homeless);
            let Numbering::First { spare } = numbering else { break (function, liveness) };
            early::house_locals(&convention.target, &mut function, &liveness);
            // With nothing left to spill, the scheduler's ports are the last hope.
            excess = early::number(&convention.target, &mut function, &liveness, spare).err().unwrap_or_default();
            if excess.is_empty() {
                let liveness = Liveness::new(&function, Calls::Clobber);
                break (function, liveness);
            }
        }
        spill::spill(original, &excess);
    };
    if let Some(frames) = &convention.frames {
        let pointer = function.fixed(frames.stack.pointer);
        liveness.live_in.values_mut().chain(liveness.live_out.values_mut()).for_each(|live| _ = live.insert(pointer));
    }

    let (traffic, frame, blocks) = (function.traffic(), Frame::of(convention, &function)?, function.block_ids());
    let (is_first, is_last) = place;
    let mut emitter = Emitter {
        convention,
        labels,
        function: &mut function,
        frame,
        is_first,
        is_last,
        steps: Vec::new(),
        line: Line::default(),
    };
    let steps = blocks.map(|id| emitter.block(id)).collect::<Result<_, _>>()?;
    Ok(Prepared { function, frame_slots: frame.size, steps, liveness, traffic })
}

impl Prepared {
    pub fn region(&self, block: BlockId) -> Region<'_> {
        let Liveness { live_in, live_out } = &self.liveness;
        Region {
            steps: &self.steps[block],
            temps: &self.function.temps,
            live_in: &live_in[block],
            live_out: &live_out[block],
        }
    }

    /// The first slot of the frame that is the reorganizer's.
    pub fn first_scratch_slot(&self) -> u32 {
        self.function.outgoing
    }

    /// The registers that pass through a block untouched and are used less often than it runs. They
    /// are cheaper to spill than anything in it.
    pub fn bystanders(&self, block: BlockId) -> Vec<Register> {
        let (function, steps) = (&self.function, &self.steps[block]);
        let inputs = steps.iter().flat_map(|step| {
            step.inputs.iter().filter_map(|input| input.temp()).chain(step.guard.map(|guard| guard.test))
        });
        let touched: FxHashSet<Temp> =
            inputs.chain(steps.iter().flat_map(|step| step.outputs.iter().copied())).collect();
        let is_cheap = |temp: &&Temp| {
            function.origins[**temp].is_some()
                && self.traffic[**temp] < function.blocks[block].weight()
                && !touched.contains(temp)
        };
        self.liveness.live_out[block]
            .iter()
            .filter(is_cheap)
            .filter_map(|&temp| function.temps[temp].register(temp))
            .collect()
    }

    pub fn is_in_loop(&self, block: BlockId) -> bool {
        self.function.blocks[block].depth > 0
    }

    pub fn live_out(&self, block: BlockId) -> FxHashSet<Register> {
        let temps = &self.liveness.live_out[block];
        temps.iter().filter_map(|&temp| self.function.temps[temp].register(temp)).collect()
    }
}
