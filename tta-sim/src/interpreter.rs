//! Runs decoded steps one at a time. It defines what they mean, and it alone reports faults.

use adf::operation::lookup;
use cranelift_entity::EntityRef;

use crate::decode::{Decoded, Slot, Step};
use crate::profile::{Edge, Profile};
use crate::state::{Console, State};

/// Why an engine gave control back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// Between two cycles, with more to run.
    Paused,
    Finished,
    /// The step at this index faulted, or could not write its output.
    Failed(usize),
    /// The jump whose delay slots have just run leads nowhere.
    BadTarget(u64),
}

/// Runs until the cycle count reaches `limit`, which must lie ahead, or until `pause` asks for it
/// after a jump. `pause` sees the target and the cycle count.
pub(crate) fn run(
    decoded: &Decoded,
    state: &mut State,
    profile: &mut Profile,
    console: &mut Console,
    limit: u64,
    pause: impl Fn(usize, u64) -> bool,
) -> Stop {
    let (steps, slots) = (&decoded.steps[..], &mut state.slots[..]);
    let (mut cycle, mut pc) = (state.cycle, state.pc);
    let mut next = decoded.starts[pc];
    macro_rules! slot {
        ($slot:expr) => {
            slots[$slot.index()]
        };
    }
    let stop = loop {
        let Some(step) = steps.get(next) else { break Stop::Finished };
        next += 1;
        match *step {
            Step::Copy { to, from } => slot!(to) = slot!(from),
            Step::CopyIf { to, from, test } => {
                slot!(to) =
                    std::hint::select_unpredictable(slot!(test) != 0, slot!(from), slot!(to))
            }
            Step::Apply { primitive, width, to, a, b } => {
                slot!(to) = primitive.apply(width, slot!(a), slot!(b))
            }
            Step::Lookup { to, table, index } => {
                slot!(to) = lookup(&decoded.tables[table as usize], slot!(index))
            }
            Step::Cycle { to } => slot!(to) = cycle,
            Step::Load { to, space, access, address } => {
                match state.memories[space].load(access, slot!(address)) {
                    Some(value) => slot!(to) = value,
                    None => break Stop::Failed(next - 1),
                }
            }
            Step::Store { from, space, access, address } => {
                if state.memories[space].store(access, slot!(address), slot!(from)).is_none() {
                    break Stop::Failed(next - 1);
                }
            }
            Step::Output { from } => {
                if !console.put(slot!(from) as u8) {
                    break Stop::Failed(next - 1);
                }
            }
            Step::Post { to, from, delay } => {
                state.posts.due(cycle + u64::from(delay)).push((to, slot!(from)))
            }
            Step::Forbid { slot, soonest, latest } => {
                let mut cycles = cycle + u64::from(soonest)..cycle + u64::from(latest) + 1;
                if cycles.any(|cycle| state.posts.due(cycle).iter().any(|&(to, _)| to == slot)) {
                    break Stop::Failed(next - 1);
                }
            }
            Step::Trap { test } if slot!(test) != 0 => break Stop::Failed(next - 1),
            Step::When { test, steps } if slot!(test) == 0 => next += steps as usize,
            Step::Trap { .. } | Step::When { .. } => {}
            Step::Next { ends } => {
                let mut jump = None;
                let landing = state.posts.due(cycle);
                for &(to, value) in &*landing {
                    slot!(to) = value;
                    jump = if to == Slot::JUMP { Some(value) } else { jump };
                }
                landing.clear();
                (cycle, pc) = (cycle + 1, pc + 1);
                if ends {
                    break Stop::Finished;
                } else if let Some(target) = jump {
                    let Some(target) = follow(decoded, profile, pc - 1, target) else {
                        break Stop::BadTarget(target);
                    };
                    (pc, next) = (target, decoded.starts[target]);
                    if pause(pc, cycle) {
                        break Stop::Paused;
                    }
                }
                if cycle == limit {
                    break Stop::Paused;
                }
            }
        }
    };
    (state.cycle, state.pc) = (cycle, pc);
    stop
}

/// Counts a jump from the delay slot at `from`, if `target` is in the program or just past it.
#[inline]
pub(crate) fn follow(
    decoded: &Decoded,
    profile: &mut Profile,
    from: usize,
    target: u64,
) -> Option<usize> {
    let to = usize::try_from(target).ok().filter(|&to| to <= decoded.len())?;
    profile.count(Edge { from, to });
    Some(to)
}
