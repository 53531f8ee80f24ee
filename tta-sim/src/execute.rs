//! What the steps that take no time do, for the interpreter's two ways of running them.

use adf::SpaceId;
use adf::operation::lookup;
use cranelift_entity::{EntityRef, PrimaryMap};

use crate::console::Console;
use crate::decode::{Decoded, Step};
use crate::memory::Memory;

/// Everything that such a step can touch besides the slots.
pub(crate) struct World<'a, 'c> {
    pub decoded: &'a Decoded,
    pub memories: &'a mut PrimaryMap<SpaceId, Memory>,
    pub console: &'a mut Console<'c>,
    pub cycle: u64,
}

/// How many of the following steps to skip. Absent if the step faults or its output fails.
#[inline(always)]
pub(crate) fn execute(step: Step, slots: &mut [u64], world: &mut World) -> Option<usize> {
    macro_rules! slot {
        ($slot:expr) => {
            slots[$slot.index()]
        };
    }
    match step {
        Step::Copy { to, from } => slot!(to) = slot!(from),
        Step::Select { to, test, then, otherwise } => {
            slot!(to) = std::hint::select_unpredictable(slot!(test) != 0, slot!(then), slot!(otherwise))
        }
        Step::Apply { primitive, width, to, a, b } => slot!(to) = primitive.apply(width, slot!(a), slot!(b)),
        Step::Lookup { to, table, index } => slot!(to) = lookup(&world.decoded.tables[table as usize], slot!(index)),
        Step::Cycle { to } => slot!(to) = world.cycle,
        Step::Load { to, space, access, address } => slot!(to) = world.memories[space].load(access, slot!(address))?,
        Step::Store { from, space, access, address } => {
            world.memories[space].store(access, slot!(address), slot!(from))?
        }
        Step::Output { from } => world.console.put(slot!(from) as u8).then_some(())?,
        Step::Receive { to } => slot!(to) = world.console.get(),
        Step::Trap { test } => (slot!(test) == 0).then_some(())?,
        Step::When { test, steps } if slot!(test) == 0 => return Some(steps as usize),
        Step::Count { counter, test, when } => slot!(counter) += u64::from(slot!(test) == when.into()),
        Step::When { .. } | Step::Post { .. } | Step::Forbid { .. } | Step::End => {}
    }
    Some(0)
}
