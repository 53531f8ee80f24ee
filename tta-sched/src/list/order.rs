//! Chooses the step to place next.
//!
//! Registers are rationed as a banker rations credit: a step may go ahead of its turn only if the
//! steps that it passes could all still run, in the order given, within the budget.

use std::cmp::Reverse;

use super::Caution;
use super::plan::Plan;
use super::state::Scheduler;
use crate::{Cycle, Target};

/// How far ahead of the first unplaced step to look, which keeps the time linear.
const WINDOW: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    /// The critical path.
    Height,
    /// The critical path, after whatever can take a result that is waiting in its port.
    WaitingResult,
    Position,
}

pub(super) struct Agenda<'a> {
    plan: &'a Plan,
    priority: Priority,
    window: usize,
    budget: i32,
    /// The earliest cycle for a jump that is placed as soon as it is ready, instead of last.
    pub jump_cycle: Option<Cycle>,
    /// The unplaced steps in the window, in the order given.
    open: Vec<usize>,
    admitted: usize,
    waiting_for: Vec<u32>,
    earliest: Vec<Cycle>,
    demand: Vec<i32>,
    /// How many unplaced steps the jump does not wait for.
    bystanders: usize,
    delay_slots: usize,
}

impl<'a> Agenda<'a> {
    pub fn new(
        target: &Target,
        plan: &'a Plan,
        caution: Caution,
        priority: Priority,
        jump_cycle: Option<Cycle>,
    ) -> Self {
        let registers = target.register_count() as i32;
        Self {
            plan,
            priority,
            window: if caution >= Caution::InOrder { 1 } else { WINDOW },
            budget: match caution {
                Caution::Greedy => i32::MAX / 2,
                Caution::Bold => registers + 1,
                _ => registers - 1,
            },
            jump_cycle,
            open: Vec::new(),
            admitted: 0,
            waiting_for: plan.tasks.iter().map(|task| task.predecessors).collect(),
            earliest: vec![0; plan.tasks.len()],
            demand: plan.tasks.iter().map(|task| task.demand).collect(),
            bystanders: plan.tasks.iter().filter(|task| !task.leads_to_jump).count(),
            delay_slots: target.machine.delay_slots() as usize,
        }
    }

    pub fn earliest(&self, index: usize) -> Cycle {
        self.earliest[index]
    }

    pub fn next(&mut self, scheduler: &Scheduler) -> Option<usize> {
        let first = self.open.first().copied().unwrap_or(self.admitted);
        while self.admitted < self.plan.tasks.len().min(first + self.window) {
            self.open.push(self.admitted);
            self.admitted += 1;
        }
        // Once only enough is left to fill the delay slots, the way to the jump goes first.
        let hurry = self.jump_cycle.is_some() && self.bystanders <= self.delay_slots + 1;
        let (mut best, mut peak, mut passed) = (None, i32::MIN, first);
        for &index in self.open.iter().filter(|&&index| self.waiting_for[index] == 0) {
            let task = &self.plan.tasks[index];
            if Some(index) == self.plan.jump && (self.jump_cycle.is_some() || index == first) {
                return Some(index);
            }
            peak = self.demand[passed..index].iter().copied().fold(peak, i32::max);
            passed = index;
            let is_affordable = peak.saturating_add(task.outputs.len() as i32) <= self.budget
                || scheduler.growth(task) <= 0.max(self.budget - peak);
            if Some(index) != self.plan.jump && is_affordable {
                let takes_result = self.priority == Priority::WaitingResult && scheduler.takes_waiting_result(task);
                let height = if self.priority == Priority::Position { 0 } else { task.height };
                best = best.max(Some((
                    hurry && task.leads_to_jump,
                    takes_result,
                    height,
                    Reverse(index),
                    scheduler.growth(task),
                )));
            }
        }
        let (.., Reverse(index), growth) = best?;
        self.demand[first..index].iter_mut().for_each(|demand| *demand += growth);
        Some(index)
    }

    pub fn complete(&mut self, index: usize, cycle: Cycle) {
        let task = &self.plan.tasks[index];
        self.open.retain(|&other| other != index);
        self.bystanders -= usize::from(!task.leads_to_jump);
        for &(next, latency) in &task.successors {
            self.waiting_for[next] -= 1;
            self.earliest[next] =
                self.earliest[next].max(latency.map_or(0, |latency| cycle.saturating_add_signed(latency)));
        }
    }
}
