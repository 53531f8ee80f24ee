//! A function out of SSA form: blocks of steps over temporaries, in their final order.

use std::sync::Arc;

use adf::{Line, Register};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{Role, VariableId};
use tta_ir::FunctionId;
use tta_sched::{Action, Condition, Home, Operand, Operator, Temp, TempInfo, Temps};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

impl BlockId {
    pub(crate) fn next(self) -> Self {
        Self::new(self.index() + 1)
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) id: FunctionId,
    pub(crate) line: Line,
    pub(crate) blocks: PrimaryMap<BlockId, Block>,
    pub(crate) temps: Temps,
    /// The temporary to spill when this one finds no register. Spill code itself has none.
    pub(crate) origins: SecondaryMap<Temp, Option<Temp>>,
    /// The most arguments or results that one of its calls passes in the frame.
    pub(crate) outgoing: u32,
    /// The slots that the reorganizer's spills take. Each is used within one block, so all blocks share them.
    pub scratch_slots: u32,
    /// In addressable units.
    pub(crate) locals: u32,
    fixed: FxHashMap<Register, Temp>,
    slots: FxHashMap<Temp, u32>,
    /// The spilled temporary that each of these holds within one block, and whose slot it shares.
    copied: FxHashMap<Temp, Temp>,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// The block of the IR that starts here, if one does.
    pub begins: Option<tta_ir::BlockId>,
    pub steps: Vec<Step>,
    pub exit: Exit,
    pub line: Line,
    /// How many loops hold it.
    pub depth: u32,
}

pub(crate) type Step = tta_sched::Step<Work>;

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Machine(Action),
    Load(Slot),
    Store(Slot),
    /// The address at this offset among the locals.
    Local(i32),
}

impl From<Action> for Work {
    fn from(action: Action) -> Self {
        Self::Machine(action)
    }
}

/// A word in the frame. From the stack pointer up: outgoing, the reorganizer's, spills, locals, and the caller's outgoing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Outgoing(u32),
    /// For a value that found no register.
    Spill(u32),
    /// For a value that lives across a call. These are numbered together with the spills.
    Save(u32),
    Incoming(u32),
}

#[derive(Clone, Debug)]
pub(crate) enum Exit {
    Jump(BlockId),
    /// Falls to the next block if the condition fails.
    Branch(Condition, BlockId),
    /// The same by an operation, which gets these inputs and then the target.
    BranchBy(Arc<Operator>, Vec<Operand>, BlockId),
    /// Comes back to the next block, with every register lost but the results.
    Call {
        callee: Operand,
        arguments: Vec<Temp>,
        results: Vec<Temp>,
    },
    Return {
        results: Vec<Temp>,
        link: Operand,
    },
    /// Ends the program.
    Halt(Vec<Temp>, Role),
}

impl Exit {
    /// What must still be in its register when the block has ended.
    pub fn passed(&self) -> &[Temp] {
        match self {
            Self::Call { arguments: temps, .. } | Self::Return { results: temps, .. } | Self::Halt(temps, _) => temps,
            Self::Jump(_) | Self::Branch(..) | Self::BranchBy(..) => &[],
        }
    }

    /// What the jump itself reads.
    pub fn uses(&self) -> impl Iterator<Item = Temp> {
        let (test, operands) = match self {
            Self::Branch(condition, _) => (Some(condition.test), &[][..]),
            Self::BranchBy(_, inputs, _) => (None, &inputs[..]),
            Self::Call { callee: operand, .. } | Self::Return { link: operand, .. } => {
                (None, std::slice::from_ref(operand))
            }
            Self::Jump(_) | Self::Halt(..) => (None, &[][..]),
        };
        operands.iter().filter_map(|operand| operand.temp()).chain(test)
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Temp> {
        let (test, operands) = match self {
            Self::Branch(condition, _) => (Some(&mut condition.test), &mut [][..]),
            Self::BranchBy(_, inputs, _) => (None, &mut inputs[..]),
            Self::Call { callee: operand, .. } | Self::Return { link: operand, .. } => {
                (None, std::slice::from_mut(operand))
            }
            Self::Jump(_) | Self::Halt(..) => (None, &mut [][..]),
        };
        operands.iter_mut().filter_map(Operand::temp_mut).chain(test)
    }

    /// The block that it names.
    pub fn target_mut(&mut self) -> Option<&mut BlockId> {
        match self {
            Self::Jump(target) | Self::Branch(_, target) | Self::BranchBy(.., target) => Some(target),
            _ => None,
        }
    }

    pub fn successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        match *self {
            Self::Jump(target) => SmallVec::from_slice(&[target]),
            Self::Branch(_, target) | Self::BranchBy(.., target) => SmallVec::from([target, block.next()]),
            Self::Call { .. } => SmallVec::from_slice(&[block.next()]),
            Self::Return { .. } | Self::Halt(..) => SmallVec::new(),
        }
    }
}

impl Block {
    /// A guess at how often it runs.
    pub fn weight(&self) -> f64 {
        8f64.powi(self.depth as i32)
    }
}

/// What a step does with temporaries.
pub(crate) trait Uses {
    /// Its source and destination, if it is a copy that always happens.
    fn as_copy(&self) -> Option<(Operand, Temp)>;
    /// The temporary whose old value a guarded copy may keep.
    fn kept(&self) -> Option<Temp>;
    fn uses(&self) -> impl Iterator<Item = Temp>;
    /// Leaves out [`Self::kept`], which is also the output.
    fn uses_mut(&mut self) -> impl Iterator<Item = &mut Temp>;
}

impl Uses for Step {
    fn as_copy(&self) -> Option<(Operand, Temp)> {
        (matches!(self.action, Work::Machine(Action::Copy)) && self.guard.is_none())
            .then(|| (self.inputs[0], self.outputs[0]))
    }

    fn kept(&self) -> Option<Temp> {
        (matches!(self.action, Work::Machine(Action::Copy)) && self.guard.is_some()).then(|| self.outputs[0])
    }

    fn uses(&self) -> impl Iterator<Item = Temp> {
        self.inputs.iter().filter_map(|input| input.temp()).chain(self.guard.map(|guard| guard.test)).chain(self.kept())
    }

    fn uses_mut(&mut self) -> impl Iterator<Item = &mut Temp> {
        self.inputs.iter_mut().filter_map(Operand::temp_mut).chain(self.guard.as_mut().map(|guard| &mut guard.test))
    }
}

impl Function {
    pub(crate) fn new(id: FunctionId, line: Line, locals: u32) -> Self {
        let (blocks, temps, origins, fixed, slots, copied) = Default::default();
        Self { id, line, blocks, temps, origins, outgoing: 0, scratch_slots: 0, locals, fixed, slots, copied }
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.blocks.keys()
    }

    pub fn step_count(&self) -> usize {
        self.blocks.values().map(|block| block.steps.len()).sum()
    }

    /// How many temporaries have a slot in the frame.
    pub fn spill_count(&self) -> usize {
        self.slots.len()
    }

    /// A temporary that can be spilled.
    pub(crate) fn temp(&mut self, variable: Option<VariableId>) -> Temp {
        let temp = self.scratch(variable);
        self.origins[temp] = Some(temp);
        temp
    }

    /// A temporary too short-lived for spilling to help.
    pub(crate) fn scratch(&mut self, variable: Option<VariableId>) -> Temp {
        self.temps.push(TempInfo { home: Home::Anywhere, variable })
    }

    pub(crate) fn fixed(&mut self, register: Register) -> Temp {
        *self
            .fixed
            .entry(register)
            .or_insert_with(|| self.temps.push(TempInfo { home: Home::Fixed(register), variable: None }))
    }

    pub(crate) fn is_fixed(&self, temp: Temp) -> bool {
        matches!(self.temps[temp].home, Home::Fixed(_))
    }

    pub(crate) fn slot_of(&mut self, temp: Temp) -> u32 {
        let next = self.slots.len() as u32;
        *self.slots.entry(self.copied.get(&temp).copied().unwrap_or(temp)).or_insert(next)
    }

    pub(crate) fn copy_of(&mut self, spilled: Temp) -> Temp {
        let copy = self.temp(self.temps[spilled].variable);
        self.copied.insert(copy, spilled);
        copy
    }

    pub(crate) fn is_copy(&self, temp: Temp) -> bool {
        self.copied.contains_key(&temp)
    }

    pub(crate) fn successors(&self) -> Vec<Vec<usize>> {
        self.blocks
            .iter()
            .map(|(id, block)| block.exit.successors(id).into_iter().map(BlockId::index).collect())
            .collect()
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.values().flat_map(|block| &block.steps)
    }

    /// For each temporary, its reads and writes weighted by how often they run.
    pub(crate) fn traffic(&self) -> SecondaryMap<Temp, f64> {
        let mut traffic = SecondaryMap::new();
        for block in self.blocks.values() {
            let temps = block.steps.iter().flat_map(|step| step.uses().chain(step.outputs.iter().copied()));
            temps.chain(block.exit.uses()).for_each(|temp| traffic[temp] += block.weight());
        }
        traffic
    }
}
