//! Runs one cycle, step by step. This defines what the decoded form means, and it alone can say
//! which step faulted.

use cranelift_entity::EntityRef;

use crate::console::Console;
use crate::decode::{Decoded, Slot, Step};
use crate::execute::{World, execute};
use crate::profile::Profile;
use crate::state::State;

/// Why an engine gave control back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// Between two cycles.
    Paused,
    Finished,
    /// The step at this index faulted, or could not write its output.
    Failed(usize),
    /// The jump whose delay slots have just run leads nowhere.
    BadTarget(u64),
}

pub(crate) fn cycle(decoded: &Decoded, state: &mut State, profile: &mut Profile, console: &mut Console) -> Stop {
    let State { cycle, pc, slots, posts, memories } = state;
    let mut world = World { decoded, memories, console, cycle: *cycle };
    let (mut index, mut ends) = (decoded.starts[*pc], false);
    while index < decoded.starts[*pc + 1] {
        let step = decoded.steps[index];
        let mut is_forbidden = false;
        match step {
            Step::Post { to, from, delay } => posts.due(*cycle + u64::from(delay)).push((to, slots[from.index()])),
            Step::Forbid { slot, soonest, latest } => {
                is_forbidden = (soonest..=latest)
                    .any(|delay| posts.due(*cycle + u64::from(delay)).iter().any(|&(to, _)| to == slot));
            }
            _ => ends |= step == Step::End,
        }
        match execute(step, slots, &mut world) {
            Some(skipped) if !is_forbidden => index += 1 + skipped,
            _ => return Stop::Failed(index),
        }
    }

    let mut jump = None;
    for (to, value) in posts.due(*cycle).drain(..) {
        slots[to.index()] = value;
        jump = jump.or((to == Slot::JUMP).then_some(value));
    }
    (*cycle, *pc) = (*cycle + 1, *pc + 1);
    match jump {
        _ if ends => return Stop::Finished,
        Some(target) => match profile.follow(*pc - 1, target) {
            Some(address) => *pc = address,
            None => return Stop::BadTarget(target),
        },
        None => {}
    }
    Stop::Paused
}
