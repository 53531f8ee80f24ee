//! Sequential move code, which names no unit, bus or cycle and has any number of variables.

use adf::{Line, SpaceId};
use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Constant, Data, VariableId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// A label within one function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId(u32);
entity_impl!(TargetId, "target");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperationId(u32);
entity_impl!(OperationId, "operation");

/// Every name in it is resolved, and every call has the right number of values.
#[derive(Clone, Debug)]
pub struct Program {
    pub functions: PrimaryMap<FunctionId, Function>,
    pub main: FunctionId,
    pub data: Data,
    /// Variables of the same name in different functions are different, but share an id.
    pub variables: PrimaryMap<VariableId, String>,
    /// The names of operations that the machine's library defines.
    pub operations: PrimaryMap<OperationId, String>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub line: Line,
    pub parameters: Vec<VariableId>,
    /// How many values it returns. Falling off its end returns zeros.
    pub results: usize,
    pub targets: PrimaryMap<TargetId, String>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: Line,
    pub guard: Option<Condition>,
    pub action: Action,
}

/// Holds if the lowest bit of `place` is 1, or 0 when inverted.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub place: Place,
    pub inverted: bool,
}

#[derive(Clone, Debug)]
pub enum Action {
    Label(TargetId),
    /// A move to an operation's last input also runs it, on `space` if it uses memory.
    Move {
        source: Operand,
        destination: Place,
        space: Option<SpaceId>,
    },
    Jump(TargetId),
    Call {
        callee: FunctionId,
        arguments: Vec<Operand>,
        results: Vec<Place>,
    },
    Return(Vec<Operand>),
}

/// Something that keeps a value within one call of a function, starting as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Variable(VariableId),
    /// Each operation has ports of its own. `index` counts from 0, inputs first.
    Port {
        operation: OperationId,
        index: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Place(Place),
    Constant(Constant),
}

impl Statement {
    pub fn constants(&self) -> impl Iterator<Item = Constant> {
        let operands = match &self.action {
            Action::Move { source, .. } => std::slice::from_ref(source),
            Action::Call { arguments: operands, .. } | Action::Return(operands) => operands,
            Action::Label(_) | Action::Jump(_) => &[],
        };
        operands.iter().filter_map(|operand| match operand {
            Operand::Constant(constant) => Some(*constant),
            Operand::Place(_) => None,
        })
    }
}
