//! The list scheduler.
//!
//! Steps are taken in order of priority, and the moves of each go into the earliest cycles that
//! have room, which may be holes well behind the others. A result is not given a register when it
//! is made: it waits in its port, each use is bypassed if it can be, and it is written to a
//! register only when another result needs the port while uses remain.
//!
//! Placing a step cannot fail for lack of room, because past the end of the schedule every bus
//! and port is free and every waiting result can be saved. It fails only if there is no route.

mod constants;
mod flags;
mod lifetime;
mod order;
mod place;
mod plan;
mod state;
mod transport;

use adf::Diagnostic;
use tta_asm::Instruction;

use self::order::{Agenda, Priority};
use self::plan::Plan;
use self::state::Scheduler;
use crate::{Cycle, Region, Target, Temp};

/// Above this many steps, trying several priorities costs more than users would wait for.
const MOST_STEPS_TO_SEARCH: usize = 500;
const MOST_JUMP_ATTEMPTS: usize = 4;

/// How much parallelism to give up so that fewer registers are needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caution {
    /// Pays no heed to registers.
    #[default]
    Greedy,
    /// Counts on result ports to hold some values.
    Bold,
    /// Keeps a register spare.
    Frugal,
    /// Takes the steps in the order given.
    InOrder,
    /// Starts each step when the one before has finished.
    Serial,
}

impl Caution {
    pub fn next(self) -> Option<Self> {
        [Self::Bold, Self::Frugal, Self::InOrder, Self::Serial].into_iter().find(|&next| next > self)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub bypass: bool,
    pub caution: Caution,
    /// Whether the region is worth scheduling in several ways.
    pub is_hot: bool,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub instructions: Vec<Instruction>,
    /// The virtual registers that it added, numbered on from the last temporary. One that holds a
    /// temporary for all its uses names it; the others pass a value from one file to the next.
    pub added: Vec<Option<Temp>>,
}

impl Schedule {
    /// Its cycles, and then its moves.
    pub fn cost(&self) -> (usize, usize) {
        (self.instructions.len(), self.instructions.iter().map(|instruction| instruction.moves.len()).sum())
    }
}

/// Schedules `region`, or says which route the machine lacks.
pub fn schedule(target: &Target, region: &Region, policy: Policy) -> Result<Schedule, Diagnostic> {
    let plan = Plan::new(target, region);
    let priorities: &[Priority] = match policy.caution {
        Caution::InOrder | Caution::Serial => &[Priority::Position],
        _ if policy.is_hot && region.steps.len() <= MOST_STEPS_TO_SEARCH => {
            &[Priority::WaitingResult, Priority::Height, Priority::Position]
        }
        _ => &[Priority::WaitingResult],
    };
    let attempt = |priority, jump| {
        let mut scheduler = Scheduler::new(target, region, &plan, policy);
        let ends = scheduler.run(Agenda::new(target, &plan, policy.caution, priority, jump))?;
        Ok((scheduler, ends))
    };
    let mut best: Option<Schedule> = None;
    for &priority in priorities {
        let schedule = fill_delay_slots(target, policy, |jump| attempt(priority, jump))?;
        best = best.into_iter().chain([schedule]).min_by_key(Schedule::cost);
    }
    Ok(best.expect("there is a priority"))
}

/// Where the parts of a schedule end.
struct Ends {
    /// Of everything but the jump.
    body: Cycle,
    /// Of the jump's delay slots.
    jump: Option<Cycle>,
}

/// A jump that is placed last finds no bus free in a busy schedule, and leaves its delay slots
/// empty. So the region is scheduled again, with the jump in place early and the rest around it.
fn fill_delay_slots<'a>(
    target: &Target,
    policy: Policy,
    attempt: impl Fn(Option<Cycle>) -> Result<(Scheduler<'a>, Ends), Diagnostic>,
) -> Result<Schedule, Diagnostic> {
    let (scheduler, ends) = attempt(None)?;
    let (mut length, fallback) = (ends.body, ends.jump.unwrap_or(ends.body));
    let tail = target.machine.delay_slots() + 1;
    for _ in 0..MOST_JUMP_ATTEMPTS {
        if length.max(tail) >= fallback || policy.caution == Caution::Serial {
            break;
        }
        let (early, ends) = attempt(Some(length.saturating_sub(tail)))?;
        match ends.jump {
            Some(end) if ends.body <= end && end < fallback => return Ok(early.finish(end)),
            Some(end) if ends.body > end => length = (length + 1).max(end + 1).max(ends.body - 1),
            _ => break,
        }
    }
    Ok(scheduler.finish(fallback))
}

impl Scheduler<'_> {
    fn run(&mut self, mut agenda: Agenda) -> Result<Ends, Diagnostic> {
        let tail = self.target.machine.delay_slots() + 1;
        let mut ends = Ends { body: 0, jump: None };
        while let Some(index) = agenda.next(self) {
            let (mut earliest, is_jump) = (agenda.earliest(index), Some(index) == self.plan.jump);
            if is_jump {
                ends.body = self.table.length();
                earliest = earliest.max(agenda.jump_cycle.unwrap_or(ends.body.saturating_sub(tail)));
            }
            let cycle = self.place(index, earliest)?;
            if is_jump {
                ends.jump = Some(cycle + tail);
            }
            agenda.complete(index, cycle);
        }
        if ends.jump.is_none() || agenda.jump_cycle.is_some() {
            ends.body = self.table.length();
        }
        Ok(ends)
    }
}
