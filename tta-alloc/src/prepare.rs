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
use crate::{homes, local, saves, spill};

/// How many values result ports can be counted on to hold. With more than that beyond the
/// registers, scheduling first would only waste time.
const VALUES_IN_PORTS: usize = 1;

/// A function whose every step is a machine operation or a copy.
pub struct Prepared {
    pub(crate) function: Function,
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
) -> Result<Prepared, Refusal> {
    let (mut function, mut liveness) = loop {
        let mut function = original.clone();
        saves::save_around_calls(&mut function);
        let liveness = Liveness::new(&function, Calls::Clobber);
        local::forward_arrivals(&mut function, &liveness);
        let excess = spill::excess(&function, &liveness, convention.target.register_count() + VALUES_IN_PORTS);
        if excess.is_empty() {
            break (function, liveness);
        }
        spill::spill(original, &excess);
    };
    let homeless = local::rename_results(&mut function, &liveness);
    homes::assign_homes(convention, &mut function, &liveness, &homeless);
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
    Ok(Prepared { function, steps, liveness, traffic })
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

    pub fn is_in_loop(&self, block: BlockId) -> bool {
        self.function.blocks[block].depth > 0
    }

    pub fn live_out(&self, block: BlockId) -> FxHashSet<Register> {
        let temps = &self.liveness.live_out[block];
        temps.iter().filter_map(|&temp| self.function.temps[temp].register(temp)).collect()
    }
}
