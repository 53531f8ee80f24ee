//! The decoded form, which is all that either engine knows of the machine and the program.
//!
//! All state but memory is a flat array of slots, and each instruction is a short list of steps
//! over them. Everything that takes time is one mechanism, a value *posted* to a slot some cycles
//! ahead: results in a pipeline, the delay of a guard, a jump in its delay slots, and the marker
//! by which an operation claims its unit's resources.

mod instruction;
mod operation;
mod slots;
mod step;

use std::sync::Arc;

use adf::{Guard, Machine};
use cranelift_entity::entity_impl;
use rustc_hash::FxHashMap;
pub(crate) use slots::{Extra, Kind, Slots};
pub(crate) use step::Step;
use tta_asm::{Move, Program};

use crate::Cause;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);
entity_impl!(Slot, "slot");

impl Slot {
    /// A value that lands here is the address of the next instruction.
    pub const JUMP: Self = Self(0);
}

/// What to report if the step at an index faults.
pub(crate) struct Blame {
    pub step: usize,
    pub transport: Move,
    /// Absent for a load or store, whose cause is its address.
    pub cause: Option<Cause>,
}

pub(crate) struct Decoded {
    pub slots: Slots,
    pub steps: Vec<Step>,
    /// The index of the first step of each instruction, and of the end.
    pub starts: Vec<usize>,
    pub tables: Vec<Arc<[u64]>>,
    /// In the order of their steps.
    pub blames: Vec<Blame>,
    /// The slot that counts how often a guard failed at an address. Opposite guards share one.
    pub squashes: FxHashMap<(usize, Guard), Slot>,
    pub longest_delay: u16,
}

impl Decoded {
    pub fn new(machine: &Machine, program: &Program) -> Self {
        instruction::decode(machine, program)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn blame(&self, step: usize) -> &Blame {
        &self.blames[self.blames.partition_point(|blame| blame.step < step)]
    }
}
