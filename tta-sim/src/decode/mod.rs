//! The decoded form, which is all that either engine knows of the machine and the program.
//!
//! All state but memory is a flat array of slots, and each instruction is a short list of steps
//! over them. Everything that takes time is one mechanism, a value *posted* to a slot some cycles
//! ahead: results in a pipeline, the delay of a guard, a jump in its delay slots, and the marker
//! by which an operation claims its unit's resources.

mod instruction;
mod operation;
mod slots;

use std::sync::Arc;

use adf::operation::{Access, Primitive};
use adf::{Machine, SpaceId, Storage, Width};
use cranelift_entity::entity_impl;
use rustc_hash::FxHashMap;
pub(crate) use slots::{Kind, Slots};
use tta_asm::{Move, Program};

use crate::Cause;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);
entity_impl!(Slot, "slot");

impl Slot {
    /// A value that lands here is the address of the next instruction.
    pub const JUMP: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Copy {
        to: Slot,
        from: Slot,
    },
    CopyIf {
        to: Slot,
        from: Slot,
        test: Slot,
    },
    Apply {
        primitive: Primitive,
        width: Width,
        to: Slot,
        a: Slot,
        b: Slot,
    },
    Lookup {
        to: Slot,
        table: u32,
        index: Slot,
    },
    Cycle {
        to: Slot,
    },
    Load {
        to: Slot,
        space: SpaceId,
        access: Access,
        address: Slot,
    },
    Store {
        from: Slot,
        space: SpaceId,
        access: Access,
        address: Slot,
    },
    Output {
        from: Slot,
    },
    /// Lands at the end of the cycle that is `delay` ahead.
    Post {
        to: Slot,
        from: Slot,
        delay: u16,
    },
    /// Faults if a post to `slot` lands from `soonest` to `latest` cycles ahead.
    Forbid {
        slot: Slot,
        soonest: u16,
        latest: u16,
    },
    Trap {
        test: Slot,
    },
    /// The next `steps` run only if `test` is 1.
    When {
        test: Slot,
        steps: u32,
    },
    /// Closes an instruction. `ends` closes the run too.
    Next {
        ends: bool,
    },
}

impl Step {
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        let slots = match self {
            Self::CopyIf { to: a, from: b, test: c } | Self::Apply { to: a, a: b, b: c, .. } => {
                [Some(a), Some(b), Some(c)]
            }
            Self::Copy { to: a, from: b }
            | Self::Lookup { to: a, index: b, .. }
            | Self::Load { to: a, address: b, .. }
            | Self::Store { from: a, address: b, .. }
            | Self::Post { to: a, from: b, .. } => [Some(a), Some(b), None],
            Self::Cycle { to: a }
            | Self::Output { from: a }
            | Self::Trap { test: a }
            | Self::When { test: a, .. } => [Some(a), None, None],
            Self::Forbid { .. } | Self::Next { .. } => [None; 3],
        };
        slots.into_iter().flatten()
    }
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
    /// The slot that counts how often a guard's bit was 1 at an address.
    pub guard_counters: FxHashMap<(usize, Storage), Slot>,
    pub longest_delay: u16,
    /// A loop can jump back while a jump is in its delay slots.
    pub has_hardware_loops: bool,
}

impl Decoded {
    pub fn new(machine: &Machine, program: &Program) -> Self {
        instruction::decode(machine, program)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn steps_at(&self, address: usize) -> &[Step] {
        &self.steps[self.starts[address]..self.starts[address + 1]]
    }

    pub fn blame(&self, step: usize) -> &Blame {
        &self.blames[self.blames.partition_point(|blame| blame.step < step)]
    }
}
