//! A module of LLVM IR, as much of it as matters here, and the reader of its text.
//!
//! The reader takes what LLVM 16 to 22 print. It skips attributes and flags that it has no use
//! for, and sets aside what it cannot compile, which is an error only if the program reaches it.

mod instructions;
mod items;
mod metadata;
mod parser;
mod token;
mod types;
mod values;

use adf::operation::Primitive;
use cranelift_entity::entity_impl;
use smallvec::SmallVec;

pub(crate) use self::items::parse;
pub(crate) use self::metadata::{Metadata, NodeId};
pub(crate) use self::types::{Layout, Type};

/// A value or a label within a function.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct LocalId(u32);
entity_impl!(LocalId, "%");

pub(crate) struct Unit {
    pub layout: Layout,
    pub items: Vec<Item>,
    pub metadata: Metadata,
}

/// A definition, or the declaration of something that may be missing.
pub(crate) struct Item {
    pub name: String,
    pub linkage: Linkage,
    pub place: Place,
    pub kind: Kind,
}

/// Those that other files can see are in order of strength.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Linkage {
    Internal,
    /// Declared weak, and null unless something defines it.
    Optional,
    Weak,
    Strong,
}

pub(crate) enum Kind {
    Function(Function),
    Variable { value: Typed, space: u32, alignment: u64 },
    Alias(String),
    Declaration,
    Unsupported(String),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    /// In the text of the IR.
    pub line: u32,
    pub debug: Option<NodeId>,
}

pub(crate) struct Function {
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    pub blocks: Vec<Block>,
    /// The source variable that each of these values is given to.
    pub variables: Vec<(LocalId, NodeId)>,
}

pub(crate) struct Parameter {
    pub id: LocalId,
    pub ty: Type,
    pub restrict: bool,
}

pub(crate) struct Block {
    pub label: LocalId,
    /// The last one ends it.
    pub instructions: Vec<Instruction>,
}

pub(crate) struct Instruction {
    pub result: Option<LocalId>,
    pub op: Op,
    /// What `op` reads, in the order written.
    pub operands: Vec<Typed>,
    pub place: Place,
    pub aliasing: Aliasing,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Aliasing {
    pub tbaa: Option<NodeId>,
    pub scopes: Option<NodeId>,
    pub other_scopes: Option<NodeId>,
}

#[derive(Clone)]
pub(crate) struct Typed {
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Local(LocalId),
    Global(String),
    /// The low words of a number or of a float's bits. The sign of the last fills the rest.
    Number(SmallVec<[u32; 4]>),
    /// Also what is undefined.
    Zero,
    Members(Vec<Typed>),
    Bytes(Vec<u8>),
    Expression(Box<Op>, Vec<Typed>),
    /// A label that `goto *` can go to, as a number that is its own within the unit.
    Label(u32),
}

#[derive(Clone)]
pub(crate) enum Op {
    /// `disjoint` marks an `or` that is also a sum.
    Binary {
        primitive: Primitive,
        disjoint: bool,
    },
    FloatRemainder,
    FloatNegate,
    Compare {
        primitive: Primitive,
        swapped: bool,
    },
    FloatCompare(Outcomes),
    Cast(Cast, Type),
    Select,
    Freeze,
    /// With the block that each operand comes from.
    Phi(Type, Vec<LocalId>),
    /// `getelementptr`, over elements of this type.
    Address(Type),
    Allocate {
        ty: Type,
        alignment: u64,
    },
    Load {
        ty: Type,
        alignment: u64,
        volatile: bool,
    },
    Store {
        alignment: u64,
        volatile: bool,
    },
    Extract(Vec<u64>),
    Insert(Vec<u64>),
    /// The callee is the first operand.
    Call(Call),
    Assembly {
        text: String,
        result: Type,
    },
    NextArgument(Type),
    /// Has one label, or two and a test.
    Branch(Vec<LocalId>),
    /// The value, and then a case for each label after the default.
    Switch(Vec<LocalId>),
    Return,
    Unreachable,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub result: Type,
    /// How many arguments come before the `...`, if there is one.
    pub fixed: Option<usize>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Default)]
pub(crate) struct Argument {
    /// The callee gets a copy of what it points to.
    pub by_value: Option<Type>,
    pub alignment: Option<u64>,
}

/// The outcomes for which a comparison of floats is true.
#[derive(Clone, Copy)]
pub(crate) struct Outcomes {
    pub equal: bool,
    pub greater: bool,
    pub less: bool,
    pub unordered: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Cast {
    Resize { signed: bool },
    ToFloat { signed: bool },
    FromFloat { signed: bool },
    ResizeFloat,
}

impl Op {
    /// The blocks that it can go to.
    pub fn targets(&self) -> &[LocalId] {
        if let Self::Branch(labels) | Self::Switch(labels) = self { labels } else { &[] }
    }

    pub fn ends_block(&self) -> bool {
        matches!(self, Self::Branch(_) | Self::Switch(_) | Self::Return | Self::Unreachable)
    }
}

impl Value {
    pub fn as_global(&self) -> Option<&str> {
        if let Self::Global(name) = self { Some(name) } else { None }
    }

    /// Its low word, if it is a number.
    pub fn as_number(&self) -> Option<u32> {
        match self {
            Self::Number(words) => Some(words[0]),
            Self::Zero => Some(0),
            _ => None,
        }
    }

    /// Calls `visit` with each global that it names.
    pub fn globals<'v>(&'v self, visit: &mut impl FnMut(&'v str)) {
        match self {
            Self::Global(name) => visit(name),
            Self::Members(parts) | Self::Expression(_, parts) => {
                parts.iter().for_each(|part| part.value.globals(visit))
            }
            _ => {}
        }
    }
}
