//! The reference interpreter: slow, plain, and ignorant of buses, units and cycles.

use std::sync::Arc;

use adf::operation::{Access, Environment, Trap};
use adf::{Machine, Pages, SpaceId, Width};
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Action, BlockId, Function, Module, Operand, Terminator, ValueId};

/// The most values in all the calls under way, which stops an endless recursion.
const MOST_VALUES: usize = 1 << 26;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("line {line}: {cause}")]
    Fault { line: u32, cause: Trap },
    #[error("it did not finish in the steps allowed")]
    OutOfFuel,
}

pub struct Interpreter<'a> {
    machine: &'a Machine,
    module: &'a Module,
    pub memories: PrimaryMap<SpaceId, Pages>,
    pub output: Vec<u8>,
    state: FxHashMap<Arc<str>, u64>,
    /// The space of the operation that is running.
    space: Option<SpaceId>,
    steps: u64,
}

struct Frame<'a> {
    function: &'a Function,
    block: BlockId,
    /// The index of the instruction that runs next.
    next: usize,
    values: Vec<u64>,
    word: Width,
}

type Values = SmallVec<[u64; 2]>;

impl<'a> Frame<'a> {
    fn new(function: &'a Function, arguments: &[u64], word: Width) -> Self {
        let mut frame =
            Self { function, block: Function::ENTRY, next: 0, values: vec![0; function.values.len()], word };
        frame.set(function.parameters(), arguments);
        frame
    }

    fn get(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Value(value) => self.values[value.index()],
            Operand::Constant(constant) => self.word.cut(constant.value as u64),
        }
    }

    fn all(&self, operands: &[Operand]) -> Values {
        operands.iter().map(|&operand| self.get(operand)).collect()
    }

    fn set(&mut self, names: &[ValueId], values: &[u64]) {
        names.iter().zip(values).for_each(|(name, &value)| self.values[name.index()] = self.word.cut(value));
    }

    fn size(&self) -> usize {
        self.values.len() + size_of::<Self>() / size_of::<u64>()
    }

    /// Completes the instruction that is running.
    fn retire(&mut self, results: &[u64]) {
        self.set(&self.function.blocks[self.block].instructions[self.next].outputs, results);
        self.next += 1;
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(machine: &'a Machine, module: &'a Module) -> Self {
        let mut memories: PrimaryMap<SpaceId, Pages> = machine.spaces.keys().map(|_| Pages::default()).collect();
        module.data.values().for_each(|datum| memories[datum.space].set_all(datum.address, &datum.cells));
        Self { machine, module, memories, output: Vec::new(), state: FxHashMap::default(), space: None, steps: 0 }
    }

    pub fn word(&self) -> Width {
        self.module.word
    }

    /// Runs the module for at most `fuel` instructions and jumps, and returns its exit code.
    pub fn run(&mut self, fuel: Option<u64>) -> Result<i64, Failure> {
        let module = self.module;
        let mut frame = Frame::new(&module.functions[module.entry], &[], module.word);
        let (mut callers, mut stack_size) = (Vec::new(), 0);
        while fuel.is_none_or(|fuel| self.steps < fuel) {
            self.steps += 1;
            let block = &frame.function.blocks[frame.block];
            if let Some(instruction) = block.instructions.get(frame.next) {
                let fault = |cause| Failure::Fault { line: instruction.line, cause };
                let inputs = frame.all(&instruction.inputs);
                let holds = instruction.guard.is_none_or(|guard| guard.holds_for(frame.get(guard.test)));
                match instruction.action {
                    Action::Select => frame.retire(&[inputs[usize::from(!holds)]]),
                    Action::Operation(_) if !holds => frame.retire(&[]),
                    Action::Operation(id) => {
                        self.space = module.operations[id].space;
                        frame.retire(&module.operations[id].behaviour.run(&inputs, self).map_err(fault)?);
                    }
                    Action::Call(_) if stack_size > MOST_VALUES => {
                        return Err(fault(Trap("the stack overflowed".into())));
                    }
                    Action::Call(id) => {
                        stack_size += frame.size();
                        callers.push(std::mem::replace(
                            &mut frame,
                            Frame::new(&module.functions[id], &inputs, module.word),
                        ));
                    }
                }
                continue;
            }
            let edge = match &block.terminator {
                Terminator::Jump(edge) => edge,
                Terminator::Branch(test, edges) => &edges[usize::from(frame.get(*test) & 1 == 0)],
                Terminator::Return(results) => {
                    let results: Values = if results.is_empty() { smallvec![0] } else { frame.all(results) };
                    let Some(caller) = callers.pop() else {
                        return Ok(module.word.min(Width::WORD).signed(results[0]));
                    };
                    frame = caller;
                    stack_size -= frame.size();
                    frame.retire(&results);
                    continue;
                }
            };
            frame.set(&frame.function.blocks[edge.target].parameters, &frame.all(&edge.arguments));
            (frame.block, frame.next) = (edge.target, 0);
        }
        Err(Failure::OutOfFuel)
    }

    /// The memory and its addressable unit, if it allows the access.
    fn memory(&mut self, access: Access, address: u64) -> Result<(&mut Pages, Width), Trap> {
        let id = self.space.expect("an operation that uses memory has a space");
        let space = &self.machine.spaces[id];
        space
            .refuses(address, access.cells)
            .map_or(Ok((&mut self.memories[id], space.cell)), |cause| Err(Trap(cause.into())))
    }
}

impl Environment for Interpreter<'_> {
    type Error = Trap;

    fn load(&mut self, access: Access, address: u64) -> Result<u64, Trap> {
        let (memory, cell) = self.memory(access, address)?;
        Ok(access.join(cell, |offset| memory.get(address + offset)))
    }

    fn store(&mut self, access: Access, address: u64, value: u64) -> Result<(), Trap> {
        let (memory, cell) = self.memory(access, address)?;
        access.split(cell, value).zip(0..).for_each(|(cell, offset)| memory.set(address + offset, cell));
        Ok(())
    }

    fn state(&mut self, name: &Arc<str>) -> &mut u64 {
        self.state.entry(name.clone()).or_default()
    }

    fn output(&mut self, byte: u8) {
        self.output.push(byte);
    }

    fn cycle(&self) -> u64 {
        self.steps
    }

    fn jump(&mut self, _: u64) -> Result<(), Trap> {
        Err(Trap("only a terminator can jump".into()))
    }
}
