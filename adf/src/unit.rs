//! Function units and the timing of their operations.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::entity_impl;
use itertools::{Itertools, iproduct};

use crate::operation::{Behaviour, Definition};
use crate::{PortId, SpaceId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId(u32);
entity_impl!(UnitId, "unit");

/// One operation of one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode {
    pub unit: UnitId,
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub name: String,
    pub ports: Vec<PortId>,
    /// Absent only in a unit without operations.
    pub trigger: Option<PortId>,
    pub operations: Vec<Operation>,
    pub space: Option<SpaceId>,
    /// Triggers this many cycles apart, or more, never collide.
    pub safe_distance: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    pub unit: UnitId,
    pub return_address: Option<PortId>,
    pub delay_slots: u32,
    pub guard_latency: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub name: String,
    pub inputs: Vec<PortId>,
    /// The index of the input that is bound to the trigger port.
    pub trigger: usize,
    pub outputs: Vec<Output>,
    /// In the order of their resources.
    pub holds: Vec<Hold>,
    /// Absent if nothing says what the operation does.
    pub meaning: Option<Meaning>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    pub definition: Arc<Definition>,
    /// The definition, elaborated for the ports and memory of this unit.
    pub behaviour: Behaviour,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    pub port: PortId,
    /// Cycles from the trigger to the first that can read the result.
    pub latency: u32,
}

/// Something inside a unit that only one operation can use at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Port(PortId),
    Named(String),
}

/// The use of a resource over cycles counted from the trigger.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub resource: Resource,
    pub cycles: Range<u32>,
}

impl Operation {
    /// The ports of the inputs, then of the outputs: operand `n` is at index `n - 1`.
    pub fn operands(&self) -> impl Iterator<Item = PortId> {
        self.inputs.iter().copied().chain(self.outputs.iter().map(|output| output.port))
    }

    /// The index of the operand whose port `hold` is on. A port that serves an input and a result
    /// is the result's in the range that ends at its latency.
    pub(crate) fn operand_of(&self, hold: &Hold) -> Option<usize> {
        let is_held = |port| hold.resource == Resource::Port(port);
        let lands = |output: &Output| is_held(output.port) && hold.cycles.end == output.latency;
        let result = self.outputs.iter().position(lands).map(|index| self.inputs.len() + index);
        result.or_else(|| self.operands().position(is_held))
    }

    pub fn behaviour(&self) -> Option<&Behaviour> {
        self.meaning.as_ref().map(|meaning| &meaning.behaviour)
    }

    /// Cycles from the trigger until it has left its unit.
    pub fn length(&self) -> u32 {
        self.holds.iter().map(|hold| hold.cycles.end).max().unwrap_or(1)
    }

    /// How many cycles after the trigger the operand in `port` must stay untouched.
    pub fn keeps(&self, port: PortId) -> u32 {
        let holds = self.holds.iter().filter(|hold| hold.resource == Resource::Port(port));
        holds.map(|hold| hold.cycles.end - 1).max().unwrap_or(0)
    }

    /// The distances at which `later` cannot follow this operation in one unit, each with the
    /// resource that both would need. Distance 0 never works, and is left out.
    pub fn collisions<'a>(&'a self, later: &'a Operation) -> impl Iterator<Item = (Range<u32>, &'a Resource)> {
        iproduct!(&self.holds, &later.holds)
            .filter(|(first, second)| first.resource == second.resource)
            .map(|(first, second)| {
                let nearest = (first.cycles.start + 1).saturating_sub(second.cycles.end).max(1);
                (nearest..first.cycles.end.saturating_sub(second.cycles.start), &first.resource)
            })
            .filter(|(distances, _)| !distances.is_empty())
    }
}

impl Unit {
    /// Whether its operations differ in length or name a resource. Such units act after the
    /// others within a cycle, which shows in the order of output.
    pub fn is_irregular(&self) -> bool {
        let mut holds = self.operations.iter().flat_map(|operation| &operation.holds);
        !self.operations.iter().map(Operation::length).all_equal()
            || holds.any(|hold| matches!(hold.resource, Resource::Named(_)))
    }
}
