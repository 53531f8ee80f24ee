//! What the scheduler is given: straight-line steps over temporaries, perhaps ending in a jump.

use std::collections::BTreeSet;
use std::sync::Arc;

use adf::{FileId, Line, Register};
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use tta_asm::{Constant, Role, VariableId};

use crate::Operator;

/// A variable of the scheduler's input. Unlike an SSA value it can be written many times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temp(u32);
entity_impl!(Temp, "t");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// One operation makes it and only its own region uses it. It stays in the result port for as
    /// long as it can, and takes a register only if it must.
    Anywhere,
    File(FileId),
    Fixed(Register),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TempInfo {
    pub home: Home,
    pub variable: Option<VariableId>,
}

impl TempInfo {
    /// The register that every write to `temp` goes to, if there is one.
    pub fn register(&self, temp: Temp) -> Option<Register> {
        match self.home {
            Home::Anywhere => None,
            Home::File(file) => Some(Register::new_virtual(file, temp.as_u32())),
            Home::Fixed(register) => Some(register),
        }
    }
}

pub type Temps = PrimaryMap<Temp, TempInfo>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Temp(Temp),
    /// The value of a code label is a stand-in, as wide as any address that it may come to have.
    Constant(Constant),
    ReturnAddress,
}

impl Operand {
    pub fn temp(self) -> Option<Temp> {
        match self {
            Self::Temp(temp) => Some(temp),
            _ => None,
        }
    }

    pub fn temp_mut(&mut self) -> Option<&mut Temp> {
        if let Self::Temp(temp) = self { Some(temp) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    pub test: Temp,
    pub inverted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// A guarded copy keeps the old value where its guard fails.
    Copy,
    /// A guarded operation leaves its outputs undefined where its guard fails.
    Operation(Arc<Operator>),
    /// A load or store of the word at this offset in the frame, which nothing else can alias.
    FrameAccess(Arc<Operator>, i64, Role),
    /// An operation whose trigger is not plain.
    Marked(Arc<Operator>, Role),
}

impl Action {
    pub fn operator(&self) -> Option<&Arc<Operator>> {
        match self {
            Self::Copy => None,
            Self::Operation(operator) | Self::FrameAccess(operator, ..) | Self::Marked(operator, _) => Some(operator),
        }
    }

    pub(crate) fn role(&self) -> Role {
        if let Self::Marked(_, role) | Self::FrameAccess(.., role) = *self { role } else { Role::Plain }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step<A = Action> {
    pub action: A,
    pub inputs: SmallVec<[Operand; 2]>,
    pub outputs: SmallVec<[Temp; 1]>,
    pub guard: Option<Condition>,
    pub line: Line,
}

impl<A> Step<A> {
    pub fn new(action: A, inputs: &[Operand], outputs: &[Temp], line: Line) -> Self {
        Self { action, inputs: inputs.into(), outputs: outputs.into(), guard: None, line }
    }
}

impl<A: From<Action>> Step<A> {
    pub fn copy(from: Operand, to: Temp, line: Line) -> Self {
        Self { action: Action::Copy.into(), inputs: smallvec![from], outputs: smallvec![to], guard: None, line }
    }
}

impl Step {
    pub fn is_control(&self) -> bool {
        self.action.operator().is_some_and(|operator| operator.is_control)
    }

    /// The temporary whose old value a guarded copy may keep.
    pub(crate) fn kept(&self) -> Option<Temp> {
        (self.guard.is_some() && matches!(self.action, Action::Copy)).then(|| self.outputs[0])
    }
}

/// Code with one way in. Only the last step can be a control operation; its delay slots end the
/// schedule, and by then every result has landed.
#[derive(Clone, Debug)]
pub struct Region<'a> {
    pub steps: &'a [Step],
    pub temps: &'a Temps,
    pub live_in: &'a BTreeSet<Temp>,
    pub live_out: &'a BTreeSet<Temp>,
}
