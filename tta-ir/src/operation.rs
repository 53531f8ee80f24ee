//! An operation as a program means it: on whole words, whichever unit comes to run it.

use std::sync::Arc;

use adf::operation::{Behaviour, ByteOrder, Context};
use adf::{Diagnostic, Machine, SpaceId, UnitId, Width};
use cranelift_entity::PrimaryMap;

use crate::OperationId;

/// Loads and stores that differ only in byte order: little-endian, then big-endian.
const TWINS: [[&str; 2]; 8] = [
    ["ld8", "ldq"],
    ["ldu8", "ldqu"],
    ["ld16", "ldh"],
    ["ldu16", "ldhu"],
    ["ld32", "ldw"],
    ["st8", "stq"],
    ["st16", "sth"],
    ["st32", "stw"],
];

#[derive(Clone, Debug)]
pub struct Operation {
    pub name: String,
    /// Present if it loads or stores.
    pub space: Option<SpaceId>,
    /// Present if the program insists on one.
    pub unit: Option<UnitId>,
    pub behaviour: Behaviour,
}

impl Operation {
    /// The operation that `name` stands for on `machine`, working on `space` or else on the
    /// default memory. A load or store that the machine lacks stands for its twin in the machine's
    /// own byte order, which is the order of the program's data.
    pub fn new(machine: &Machine, name: &str, space: Option<SpaceId>, word: Width) -> Result<Self, Diagnostic> {
        let twins = TWINS
            .iter()
            .find(|twins| twins.contains(&name) && twins.iter().all(|twin| machine.library.is_standard(twin)));
        let native = twins.map(|twins| twins[usize::from(machine.byte_order == ByteOrder::Big)]);
        let name = native.filter(|_| machine.units_with(name).next().is_none()).unwrap_or(name);

        let definition =
            machine.library.get(name).ok_or_else(|| Diagnostic::unknown("operation", name, machine.library.names()))?;
        let memory = space.or(machine.default_space());
        let cell = memory.map_or(Width::BYTE, |space| machine.spaces[space].cell);
        let behaviour = definition.elaborate(&Context { ports: vec![word], cell })?;
        match (behaviour.uses_memory(), memory, space) {
            (true, None, _) => Err(Diagnostic::new(format!("`{name}` needs a data memory, and the machine has none"))),
            (false, _, Some(_)) => {
                Err(Diagnostic::new(format!("`{name}` uses no memory")).help("remove the `in` clause"))
            }
            (uses_memory, ..) => {
                Ok(Self { name: name.to_owned(), space: memory.filter(|_| uses_memory), unit: None, behaviour })
            }
        }
    }

    /// Adds it to `operations` unless it is there.
    pub fn id_among(&self, operations: &mut PrimaryMap<OperationId, Self>) -> OperationId {
        let is_same = |other: &Self| (&other.name, other.space, other.unit) == (&self.name, self.space, self.unit);
        operations.keys().find(|&id| is_same(&operations[id])).unwrap_or_else(|| operations.push(self.clone()))
    }

    /// The unit whose copy of `state` it works on. Unless the program names one, that is the unit
    /// with the most operations on it.
    pub fn home_of(&self, machine: &Machine, state: &Arc<str>) -> Option<UnitId> {
        let users = |&unit: &UnitId| {
            let behaviours = machine.units[unit].operations.iter().filter_map(|operation| operation.behaviour());
            behaviours.filter(|behaviour| behaviour.state().any(|name| name == state)).count()
        };
        self.unit.or_else(|| machine.units.keys().rev().max_by_key(users))
    }

    /// How many low bits of each input matter.
    pub fn demanded_bits(&self, machine: &Machine) -> Vec<Width> {
        let space = self.space.map(|space| &machine.spaces[space]);
        self.behaviour.demanded_bits(
            space.map_or(Width::MAX, |space| Width::of(space.last)),
            space.map_or(Width::BYTE, |space| space.cell),
        )
    }

    /// An upper bound on the significant bits of each result.
    pub fn result_bits(&self) -> impl Iterator<Item = Width> {
        self.behaviour.outputs.iter().map(|&output| self.behaviour.bits[output])
    }
}
