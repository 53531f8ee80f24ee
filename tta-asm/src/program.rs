//! A scheduled program: one instruction for each address, and what is known about them.

use std::ops::Range;

use adf::operation::Node;
use adf::{BusId, Guard, Line, Machine, Opcode, PortId, Register, SpaceId, Storage};
use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Data, DatumId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(u32);
entity_impl!(LabelId, "label");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

/// A run ends with the first instruction of a procedure that has one of these names.
pub const EXIT_PROCEDURES: [&str; 2] = ["_exit", "__exit"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// In address order.
    pub labels: PrimaryMap<LabelId, Label>,
    /// In address order.
    pub procedures: Vec<Label>,
    pub data: Data,
    pub stack: Option<Stack>,
    /// Where the program leaves its exit code. Without one, the code is 0.
    pub exit_code: Option<Register>,
    /// The files that the moves' lines count in. With none, they count in the one that they were read from.
    pub sources: Vec<String>,
    pub variables: PrimaryMap<VariableId, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub name: String,
    pub address: usize,
}

/// The stack grows down from `top`. A run faults if the pointer leaves `limit..=top`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stack {
    pub pointer: Register,
    pub space: SpaceId,
    pub limit: u64,
    pub top: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instruction {
    /// In a program, in the order of their buses.
    pub moves: Vec<Move>,
    pub immediates: Vec<LongImmediate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LongImmediate {
    pub register: Register,
    pub constant: Constant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub bus: BusId,
    pub guard: Option<Guard>,
    pub source: Source,
    pub destination: Destination,
    pub origin: Origin,
}

/// What a move remembers of the program that it came from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    pub line: Line,
    /// The variable whose value it carries.
    pub variable: Option<VariableId>,
    pub role: Role,
}

/// What a trigger means to its program, where the move itself does not show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// It returns from a procedure, although its source is not the return address port.
    Returns,
    /// It stays in its unit, and keeps its place among the accesses to its memory even if it only loads.
    Volatile,
    /// It stores or loads a value that found no register, in a slot that only such accesses touch.
    Spill,
    /// It calls through a pointer, and a simulator reports a fault if that is null.
    CallsPointer,
    /// It jumps to the end because the program has failed, which a simulator reports as a fault.
    Fails(Failure),
}

/// Why a program gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the program reached code that it had declared unreachable")]
    Unreachable,
    #[error("the program aborted")]
    Abort,
    #[error("an assertion failed")]
    Assertion,
    #[error("division by zero")]
    DivisionByZero,
    #[error("a variable-length array does not fit in the heap")]
    OutOfMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Storage(Storage),
    Constant(Constant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Storage(Storage),
    Trigger(Opcode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub value: i64,
    /// What `value` is the address of, or points into.
    pub symbol: Option<Symbol>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Code(LabelId),
    Data(DatumId),
}

impl From<i64> for Constant {
    fn from(value: i64) -> Self {
        Self { value, symbol: None }
    }
}

impl Source {
    pub fn storage(self) -> Option<Storage> {
        match self {
            Self::Storage(storage) => Some(storage),
            Self::Constant(_) => None,
        }
    }

    pub fn register(self) -> Option<Register> {
        self.storage()?.register()
    }

    pub fn port(self) -> Option<PortId> {
        self.storage()?.port()
    }
}

impl Destination {
    /// A trigger writes its unit's trigger port.
    pub fn storage(self, machine: &Machine) -> Storage {
        match self {
            Self::Storage(storage) => storage,
            Self::Trigger(opcode) => {
                let operation = machine.operation(opcode);
                Storage::Port(operation.inputs[operation.trigger])
            }
        }
    }

    pub fn register(self) -> Option<Register> {
        match self {
            Self::Storage(storage) => storage.register(),
            Self::Trigger(_) => None,
        }
    }

    pub fn opcode(self) -> Option<Opcode> {
        match self {
            Self::Trigger(opcode) => Some(opcode),
            Self::Storage(_) => None,
        }
    }
}

impl Move {
    /// An unguarded move whose bus is still to be chosen.
    pub fn new(source: Source, destination: Destination) -> Self {
        Self { bus: BusId::from_u32(0), guard: None, source, destination, origin: Origin::default() }
    }

    /// The registers that it reads, as its source or as its guard.
    pub fn reads(&self) -> impl Iterator<Item = Register> + use<> {
        let guard = self.guard.and_then(|guard| guard.storage.register());
        self.source.register().into_iter().chain(guard)
    }

    /// Its source and its destination, where those are registers.
    pub fn registers_mut(&mut self) -> impl Iterator<Item = &mut Register> {
        let source = if let Source::Storage(Storage::Register(it)) = &mut self.source { Some(it) } else { None };
        let destination =
            if let Destination::Storage(Storage::Register(it)) = &mut self.destination { Some(it) } else { None };
        source.into_iter().chain(destination)
    }

    /// Whether the two can never both run.
    pub fn excludes(&self, other: &Move) -> bool {
        self.guard.is_some_and(|guard| other.guard == Some(guard.opposite()))
    }

    /// Whether it takes a result from a unit straight to a unit.
    pub fn is_bypass(&self, machine: &Machine) -> bool {
        self.source.port().is_some_and(|port| Some(port) != machine.return_address())
            && self.destination.register().is_none()
    }

    /// Whether it triggers an operation with a node that passes `test`.
    pub fn triggers(&self, machine: &Machine, test: impl FnMut(&Node) -> bool) -> bool {
        let behaviour = self.destination.opcode().and_then(|it| machine.operation(it).behaviour());
        behaviour.is_some_and(|behaviour| behaviour.any(test))
    }

    pub fn is_call(&self, machine: &Machine) -> bool {
        self.triggers(machine, |node| matches!(node, Node::Jump { link: true, .. }))
    }

    pub fn is_return(&self, machine: &Machine) -> bool {
        let from_link = self.source.port().is_some_and(|port| Some(port) == machine.return_address());
        (from_link || self.origin.role == Role::Returns)
            && self.triggers(machine, |node| matches!(node, Node::Jump { link: false, .. }))
    }
}

impl Instruction {
    pub fn constants_mut(&mut self) -> impl Iterator<Item = &mut Constant> {
        let short = self.moves.iter_mut().filter_map(|transport| match &mut transport.source {
            Source::Constant(constant) => Some(constant),
            Source::Storage(_) => None,
        });
        short.chain(self.immediates.iter_mut().map(|immediate| &mut immediate.constant))
    }
}

impl Program {
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.instructions.iter().flat_map(|instruction| &instruction.moves)
    }

    /// For each address, whether a run ends with the instruction there.
    pub fn ends(&self, machine: &Machine) -> Vec<bool> {
        let exits = self.procedures.iter().filter(|it| EXIT_PROCEDURES.contains(&it.name.as_str()));
        let returns = self
            .first_procedure()
            .filter(|&address| self.instructions[address].moves.iter().any(|transport| transport.is_return(machine)));
        let last_slots = returns.map(|address| address + machine.delay_slots() as usize);
        let mut ends = vec![false; self.instructions.len()];
        for address in exits.map(|exit| exit.address).chain(last_slots) {
            ends.get_mut(address).into_iter().for_each(|end| *end = true);
        }
        ends
    }

    fn first_procedure(&self) -> Range<usize> {
        let mut starts = self.procedures.iter().map(|procedure| procedure.address);
        0..starts.find(|&start| start > 0).unwrap_or(self.instructions.len())
    }
}
