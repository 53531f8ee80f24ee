//! The intermediate representation. Every value is a word; blocks take parameters in place of phis.

use std::collections::BTreeSet;

use adf::Width;
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
pub use tta_asm::sequential::FunctionId;
use tta_asm::{Constant, Data, VariableId};

use crate::Operation;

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
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    /// Nothing calls it. Its result, if it has one, is the exit code.
    pub entry: FunctionId,
    pub operations: PrimaryMap<OperationId, Operation>,
    pub data: Data,
    pub variables: PrimaryMap<VariableId, String>,
    /// The width of every value.
    pub word: Width,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub line: u32,
    /// In the order of the source, starting with [`Function::ENTRY`].
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The variable that each value was first given to.
    pub values: PrimaryMap<ValueId, Option<VariableId>>,
    pub results: usize,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub label: Option<String>,
    pub parameters: Vec<ValueId>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// The line of the terminator.
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    pub inputs: SmallVec<[Operand; 2]>,
    pub outputs: SmallVec<[ValueId; 1]>,
    /// Where the guard fails an operation does not run, and its outputs must not matter.
    pub guard: Option<Condition>,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Operation(OperationId),
    /// The first input if the guard holds, and otherwise the second.
    Select,
    /// Never guarded.
    Call(FunctionId),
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
    Return(Vec<Operand>),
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
}

impl Condition {
    pub fn holds_for(self, test: u64) -> bool {
        (test & 1 == 1) != self.inverted
    }

    /// Whether it holds, if that is the same in every run.
    pub fn outcome(self) -> Option<bool> {
        match self.test {
            Operand::Constant(test) => Some(self.holds_for(test.value as u64)),
            Operand::Value(_) => None,
        }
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
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.inputs.iter().copied().chain(self.guard.map(|guard| guard.test))
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &mut [],
        }
    }

    /// What it reads apart from the arguments of its edges.
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Jump(_) => &[],
            Self::Branch(test, _) => std::slice::from_ref(test),
            Self::Return(results) => results,
        }
    }
}

impl Block {
    pub fn new(terminator: Terminator, line: u32) -> Self {
        Self { label: None, parameters: Vec::new(), instructions: Vec::new(), terminator, line }
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        self.terminator.edges().iter().map(|edge| edge.target)
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = ValueId> {
        self.parameters.iter().chain(self.instructions.iter().flat_map(|instruction| &instruction.outputs)).copied()
    }

    pub(crate) fn replace_operands(&mut self, mut replace: impl FnMut(Operand) -> Operand) {
        let mut update = |operand: &mut Operand| *operand = replace(*operand);
        for instruction in &mut self.instructions {
            instruction
                .inputs
                .iter_mut()
                .chain(instruction.guard.as_mut().map(|guard| &mut guard.test))
                .for_each(&mut update);
        }
        self.terminator.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments).for_each(&mut update);
        match &mut self.terminator {
            Terminator::Jump(_) => {}
            Terminator::Branch(test, _) => update(test),
            Terminator::Return(results) => results.iter_mut().for_each(update),
        }
    }
}

impl Function {
    /// Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: BlockId = BlockId(0);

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
            let onward = block.terminator.edges().iter().flat_map(|edge| &edge.arguments);
            let mut needed: BTreeSet<ValueId> =
                onward.chain(block.terminator.operands()).filter_map(|it| it.value()).collect();
            for instruction in block.instructions.iter().rev() {
                instruction.outputs.iter().for_each(|output| _ = needed.remove(output));
                needed.extend(instruction.operands().filter_map(Operand::value));
            }
            block.parameters.iter().for_each(|parameter| _ = needed.remove(parameter));
            exposed.push(needed);
            defined.push(block.definitions().collect::<FxHashSet<_>>());
        }
        let successors: Vec<_> =
            self.blocks.values().map(|block| block.successors().map(BlockId::index).collect()).collect();
        crate::live_in(&successors, exposed, |block, value| !defined[block].contains(&value))
    }

    /// Keeps only the blocks in `order`, renumbered to lie in that order.
    pub(crate) fn arrange(&mut self, order: &[BlockId]) {
        let mut numbers = SecondaryMap::with_default(Self::ENTRY);
        (0..).zip(order).for_each(|(number, &block)| numbers[block] = BlockId(number));
        let mut take =
            |block| std::mem::replace(&mut self.blocks[block], Block::new(Terminator::Return(Vec::new()), 0));
        self.blocks = order.iter().map(|&block| take(block)).collect();
        for edge in self.blocks.values_mut().flat_map(|block| block.terminator.edges_mut()) {
            edge.target = numbers[edge.target];
        }
    }
}
