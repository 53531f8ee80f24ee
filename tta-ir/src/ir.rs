//! The intermediate representation. Every value is a word; blocks take parameters in place of phis.

use std::collections::BTreeSet;
use std::sync::Arc;

use adf::operation::{Access, Primitive};
use adf::{Line, Machine, SpaceId};
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
pub use tta_asm::sequential::FunctionId;
use tta_asm::{Constant, Failure, Symbol, VariableId};

use crate::Reference;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperationId(u32);
entity_impl!(OperationId, "op");

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub line: Line,
    /// In the order of the source, starting with [`Function::ENTRY`].
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The variable that each value was first given to.
    pub values: PrimaryMap<ValueId, Option<VariableId>>,
    pub results: usize,
    /// The bytes of its variables in memory, a multiple of [`Function::LOCALS_ALIGNMENT`].
    pub locals: u32,
    /// Where its code starts, once that is known.
    pub address: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub label: Option<String>,
    pub parameters: Vec<ValueId>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// The line of the terminator.
    pub line: Line,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    pub inputs: SmallVec<[Operand; 2]>,
    pub outputs: SmallVec<[ValueId; 1]>,
    /// Where the guard fails an operation does not run, and its outputs must not matter.
    pub guard: Option<Condition>,
    pub reference: Option<Arc<Reference>>,
    pub line: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Operation(OperationId),
    /// The first input if the guard holds, and otherwise the second.
    Select,
    Call(FunctionId),
    /// Calls the function at the first input, with the others.
    CallPointer,
    /// The address at this offset among the function's locals.
    Local(i32),

    // Instruction selection replaces the rest, which say what to do but not with which operation.
    /// A shift by the word's width or more gives poison: neither its result nor anything computed
    /// from that has a defined value.
    Compute(Primitive),
    /// Its input, or some fixed value if that is poison.
    Freeze,
    /// Extends with zeros.
    Load(Transfer),
    /// Takes the address, then the value.
    Store(Transfer),
}

/// An aligned load or store, in the machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub space: SpaceId,
    pub bytes: u8,
}

impl Transfer {
    pub fn access(self, machine: &Machine) -> Access {
        Access { cells: self.bytes, order: machine.byte_order }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(ValueId),
    Constant(Constant),
}

/// Holds if the lowest bit of `test` is 1, or 0 when inverted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    pub test: Operand,
    pub inverted: bool,
}

#[derive(Clone, Debug)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the lowest bit of the operand is 1.
    Branch(Operand, [Edge; 2]),
    /// Takes the first edge if the operation jumps, given these inputs and a target.
    BranchBy(OperationId, Vec<Operand>, [Edge; 2]),
    Return(Vec<Operand>),
    /// Ends the program with this exit code, from any depth of calls.
    Exit(Operand),
    Fail(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Operand>,
}

impl Operand {
    pub const ZERO: Self = Self::Constant(Constant { value: 0, symbol: None });

    pub fn value(self) -> Option<ValueId> {
        match self {
            Self::Value(value) => Some(value),
            Self::Constant(_) => None,
        }
    }

    /// The low 32 bits of a constant that is not the address of code.
    pub fn number(self) -> Option<u32> {
        match self {
            Self::Value(_) | Self::Constant(Constant { symbol: Some(Symbol::Code(_)), .. }) => None,
            Self::Constant(constant) => Some(constant.value as u32),
        }
    }
}

impl From<u32> for Operand {
    fn from(number: u32) -> Self {
        Self::Constant(i64::from(number as i32).into())
    }
}

impl Condition {
    pub fn holds_for(self, test: u64) -> bool {
        (test & 1 == 1) != self.inverted
    }

    /// Whether it holds, if that is the same in every run.
    pub fn outcome(self) -> Option<bool> {
        self.test.number().map(|test| self.holds_for(test.into()))
    }

    /// A branch that takes `then` if this holds.
    pub fn branch(self, then: Edge, otherwise: Edge) -> Terminator {
        Terminator::Branch(self.test, if self.inverted { [otherwise, then] } else { [then, otherwise] })
    }
}

impl Edge {
    pub fn to(target: BlockId) -> Self {
        Self { target, arguments: Vec::new() }
    }
}

impl Instruction {
    pub fn new(action: Action, inputs: &[Operand], outputs: &[ValueId], line: Line) -> Self {
        Self { action, inputs: inputs.into(), outputs: outputs.into(), guard: None, reference: None, line }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.action, Action::Call(_) | Action::CallPointer)
    }

    pub fn is_volatile(&self) -> bool {
        self.reference.as_ref().is_some_and(|reference| reference.volatile)
    }

    /// Whether it has to run even if nothing uses its outputs. Operations do: whoever names one
    /// expects to see it run.
    pub fn is_essential(&self) -> bool {
        matches!(self.action, Action::Operation(_) | Action::Store(_)) || self.is_call() || self.is_volatile()
    }

    pub fn replace_operands(&mut self, mut replace: impl FnMut(Operand) -> Operand) {
        let test = self.guard.as_mut().map(|guard| &mut guard.test);
        self.inputs.iter_mut().chain(test).for_each(|operand| *operand = replace(*operand));
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.inputs.iter().copied().chain(self.guard.map(|guard| guard.test))
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) | Self::BranchBy(.., edges) => edges,
            Self::Return(_) | Self::Exit(_) | Self::Fail(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) | Self::BranchBy(.., edges) => edges,
            Self::Return(_) | Self::Exit(_) | Self::Fail(_) => &mut [],
        }
    }

    /// What it reads apart from the arguments of its edges.
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Jump(_) | Self::Fail(_) => &[],
            Self::Branch(operand, _) | Self::Exit(operand) => std::slice::from_ref(operand),
            Self::Return(operands) | Self::BranchBy(_, operands, _) => operands,
        }
    }

    /// With the arguments of its edges.
    pub fn all_operands(&self) -> impl Iterator<Item = Operand> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments)).copied()
    }

    pub fn replace_operands(&mut self, mut replace: impl FnMut(Operand) -> Operand) {
        let mut update = |operand: &mut Operand| *operand = replace(*operand);
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments).for_each(&mut update);
        match self {
            Self::Jump(_) | Self::Fail(_) => {}
            Self::Branch(operand, _) | Self::Exit(operand) => update(operand),
            Self::Return(operands) | Self::BranchBy(_, operands, _) => operands.iter_mut().for_each(update),
        }
    }
}

impl Default for Block {
    fn default() -> Self {
        Self::new(Terminator::Fail(Failure::Unreachable), Line::default())
    }
}

impl Block {
    pub fn new(terminator: Terminator, line: Line) -> Self {
        Self { label: None, parameters: Vec::new(), instructions: Vec::new(), terminator, line }
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        self.terminator.edges().iter().map(|edge| edge.target)
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = ValueId> {
        self.parameters.iter().chain(self.instructions.iter().flat_map(|instruction| &instruction.outputs)).copied()
    }

    /// Once for each use.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.instructions.iter().flat_map(Instruction::operands).chain(self.terminator.all_operands())
    }

    pub fn replace_operands(&mut self, mut replace: impl FnMut(Operand) -> Operand) {
        self.instructions.iter_mut().for_each(|instruction| instruction.replace_operands(&mut replace));
        self.terminator.replace_operands(replace);
    }
}

impl Function {
    /// Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: BlockId = BlockId(0);

    pub const LOCALS_ALIGNMENT: u32 = 8;

    pub fn new(name: String, line: Line, results: usize) -> Self {
        Self { name, line, blocks: PrimaryMap::new(), values: PrimaryMap::new(), results, locals: 0, address: None }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.values().flat_map(|block| &block.instructions)
    }

    /// How often each value is used.
    pub fn use_counts(&self) -> SecondaryMap<ValueId, u32> {
        let mut counts = SecondaryMap::new();
        self.blocks.values().flat_map(Block::operands).filter_map(Operand::value).for_each(|value| counts[value] += 1);
        counts
    }

    /// The graph of its blocks, by their indices.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        self.blocks.values().map(|block| block.successors().map(BlockId::index).collect()).collect()
    }

    pub fn parameters(&self) -> &[ValueId] {
        &self.blocks[Self::ENTRY].parameters
    }

    pub(crate) fn reachable(&self) -> EntitySet<BlockId> {
        let (mut reached, mut pending) = (EntitySet::new(), vec![Self::ENTRY]);
        while let Some(block) = pending.pop() {
            if reached.insert(block) {
                pending.extend(self.blocks[block].successors());
            }
        }
        reached
    }

    /// The values that each block needs from before it.
    pub fn live_in(&self) -> Vec<BTreeSet<ValueId>> {
        let (mut exposed, mut defined) = (Vec::new(), Vec::new());
        for block in self.blocks.values() {
            let mut needed: BTreeSet<ValueId> = block.terminator.all_operands().filter_map(Operand::value).collect();
            for instruction in block.instructions.iter().rev() {
                instruction.outputs.iter().for_each(|output| _ = needed.remove(output));
                needed.extend(instruction.operands().filter_map(Operand::value));
            }
            block.parameters.iter().for_each(|parameter| _ = needed.remove(parameter));
            exposed.push(needed);
            defined.push(block.definitions().collect::<FxHashSet<_>>());
        }
        crate::live_in(&self.successors(), exposed, |block, value| !defined[block].contains(&value))
    }

    /// Keeps only the blocks in `order`, renumbered to lie in that order.
    pub fn arrange(&mut self, order: &[BlockId]) {
        let mut numbers = SecondaryMap::with_default(Self::ENTRY);
        (0..).zip(order).for_each(|(number, &block)| numbers[block] = BlockId(number));
        let mut take = |block| std::mem::take(&mut self.blocks[block]);
        self.blocks = order.iter().map(|&block| take(block)).collect();
        for edge in self.blocks.values_mut().flat_map(|block| block.terminator.edges_mut()) {
            edge.target = numbers[edge.target];
        }
    }
}
