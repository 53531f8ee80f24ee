//! The reference interpreter: slow, plain, and ignorant of buses, units and cycles.

use std::sync::Arc;

use adf::operation::{Access, Environment, Trap};
use adf::{Line, Machine, Pages, SpaceId, UnitId, Width};
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Action, BlockId, Function, FunctionId, Instruction, Module, Operand, Operation, Terminator, ValueId};

/// The most values in all the calls under way, which stops an endless recursion.
const MOST_VALUES: usize = 1 << 26;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Stop {
    #[error("line {}: {cause}", line.number)]
    Fault { line: Line, cause: Trap },
    #[error("it did not finish in the steps allowed")]
    OutOfFuel,
}

pub struct Interpreter<'a> {
    machine: &'a Machine,
    module: &'a Module,
    pub memories: PrimaryMap<SpaceId, Pages>,
    /// Holds 1 for each cell whose value is vague.
    vague: PrimaryMap<SpaceId, Pages>,
    pub input: std::vec::IntoIter<u8>,
    pub output: Vec<u8>,
    state: FxHashMap<(Option<UnitId>, Arc<str>), u64>,
    steps: u64,
}

#[derive(Clone, Copy, Default)]
struct Value {
    bits: u64,
    /// It depends on the layout of the stack, or on what was left there, so compiled code may differ.
    is_vague: bool,
}

type Values = SmallVec<[Value; 2]>;

struct Frame<'a> {
    module: &'a Module,
    function: &'a Function,
    block: BlockId,
    /// The index of the instruction that runs next.
    next: usize,
    values: Vec<Value>,
    /// The address of its locals.
    base: u64,
    /// Of this frame and its callers.
    total_size: usize,
}

impl Frame<'_> {
    fn get(&self, operand: Operand) -> Value {
        match operand {
            Operand::Value(value) => self.values[value.index()],
            Operand::Constant(constant) => Value { bits: self.module.value_of(constant), is_vague: false },
        }
    }

    fn all(&self, operands: &[Operand]) -> Values {
        operands.iter().map(|&operand| self.get(operand)).collect()
    }

    fn set(&mut self, names: &[ValueId], values: &[Value]) {
        for (name, &value) in names.iter().zip(values) {
            self.values[name.index()] = Value { bits: self.module.word.cut(value.bits), ..value };
        }
    }

    /// Completes the instruction that is running.
    fn retire(&mut self, results: &[Value]) {
        self.set(&self.function.blocks[self.block].instructions[self.next].outputs, results);
        self.next += 1;
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(machine: &'a Machine, module: &'a Module) -> Self {
        let vague: PrimaryMap<SpaceId, Pages> = machine.spaces.keys().map(|_| Pages::default()).collect();
        let mut memories = vague.clone();
        module.data.values().for_each(|datum| memories[datum.space].set_all(datum.address, &datum.cells));
        let (input, output, state) = Default::default();
        Self { machine, module, memories, vague, input, output, state, steps: 0 }
    }

    pub fn word(&self) -> Width {
        self.module.word
    }

    /// Whether the program itself keeps variables on the stack, where compiled code has them elsewhere.
    pub fn has_locals(&self) -> bool {
        self.module.has_locals()
    }

    /// Whether the program leaves open what this cell holds: a stack address, say, or padding.
    pub fn is_vague(&self, space: SpaceId, address: u64) -> bool {
        self.vague[space].get(address) != 0
    }

    /// Runs the module for at most `fuel` instructions and jumps, and returns its exit code.
    pub fn run(&mut self, fuel: Option<u64>) -> Result<i64, Stop> {
        let (module, mut callers) = (self.module, Vec::new());
        let exit_code = |value: Value| Ok(module.word.min(Width::WORD).signed(value.bits));
        let mut frame =
            self.enter(module.entry, &[], None).map_err(|cause| Stop::Fault { line: Line::default(), cause })?;
        while fuel.is_none_or(|fuel| self.steps < fuel) {
            self.steps += 1;
            let block = &frame.function.blocks[frame.block];
            if let Some(instruction) = block.instructions.get(frame.next) {
                let callee = self
                    .execute(instruction, &mut frame)
                    .map_err(|cause| Stop::Fault { line: instruction.line, cause })?;
                callers.extend(callee.map(|callee| std::mem::replace(&mut frame, callee)));
                continue;
            }
            let fault = |cause| Stop::Fault { line: block.line, cause };
            let edge = match &block.terminator {
                Terminator::Jump(edge) => edge,
                Terminator::Branch(test, edges) => &edges[usize::from(frame.get(*test).bits & 1 == 0)],
                Terminator::BranchBy(id, inputs, edges) => {
                    let (mut inputs, mut world) = (frame.all(inputs), self.world(None, Some(&module.operations[*id])));
                    inputs.push(Value::default());
                    world.operate(&inputs).map_err(fault)?;
                    &edges[usize::from(!world.has_jumped)]
                }
                Terminator::Return(results) => {
                    let results = if results.is_empty() { smallvec![Value::default()] } else { frame.all(results) };
                    let Some(caller) = callers.pop() else { return exit_code(results[0]) };
                    frame = caller;
                    frame.retire(&results);
                    continue;
                }
                Terminator::Exit(code) => return exit_code(frame.get(*code)),
                Terminator::Fail(failure) => return Err(fault(Trap(failure.to_string().into()))),
            };
            frame.set(&frame.function.blocks[edge.target].parameters, &frame.all(&edge.arguments));
            (frame.block, frame.next) = (edge.target, 0);
        }
        Err(Stop::OutOfFuel)
    }

    /// Gives the new frame if the instruction is a call.
    fn execute(&mut self, instruction: &Instruction, frame: &mut Frame<'a>) -> Result<Option<Frame<'a>>, Trap> {
        let (module, inputs) = (self.module, frame.all(&instruction.inputs));
        let holds = instruction.guard.is_none_or(|guard| guard.holds_for(frame.get(guard.test).bits));
        let results = match (instruction.action, &inputs[..]) {
            (Action::Select, _) => {
                let (chosen, test) =
                    (inputs[usize::from(!holds)], instruction.guard.map(|guard| frame.get(guard.test)));
                smallvec![Value { is_vague: chosen.is_vague || test.is_some_and(|test| test.is_vague), ..chosen }]
            }
            _ if !holds => Values::new(),
            (Action::Operation(id), _) => {
                self.world(module.operations[id].space, Some(&module.operations[id])).operate(&inputs)?
            }
            (Action::Compute(primitive), &[_, b]) if primitive.divides() && b.bits == 0 => {
                return Err(Trap("division by zero".into()));
            }
            (Action::Compute(primitive), &[a, b]) => {
                smallvec![Value {
                    bits: primitive.apply(module.word, a.bits, b.bits),
                    is_vague: a.is_vague || b.is_vague
                }]
            }
            (Action::Load(transfer), _) => {
                let (access, mut world) = (transfer.access(self.machine), self.world(Some(transfer.space), None));
                smallvec![Value { bits: world.load(access, inputs[0].bits)?, is_vague: world.is_vague }]
            }
            (Action::Store(transfer), &[address, value]) => {
                let (access, world) = (transfer.access(self.machine), self.world(Some(transfer.space), None));
                World { is_vague: value.is_vague, ..world }
                    .store(access, address.bits, value.bits)
                    .map(|()| Values::new())?
            }
            (Action::Local(offset), _) => {
                smallvec![Value { bits: frame.base.wrapping_add_signed(offset.into()), is_vague: true }]
            }
            (Action::Call(id), _) => return self.enter(id, &inputs, Some(frame)).map(Some),
            (Action::CallPointer, [pointer, arguments @ ..]) => {
                let callee = module.functions.iter().find(|(_, function)| function.address == Some(pointer.bits));
                let (id, _) = callee.ok_or_else(|| Trap("a call goes to no function".into()))?;
                return self.enter(id, arguments, Some(frame)).map(Some);
            }
            (Action::Freeze, _) => inputs,
            _ => unreachable!("the verifier counts the inputs"),
        };
        frame.retire(&results);
        Ok(None)
    }

    fn enter(&mut self, id: FunctionId, arguments: &[Value], caller: Option<&Frame>) -> Result<Frame<'a>, Trap> {
        let (module, function) = (self.module, &self.module.functions[id]);
        let (top, below) = caller.map_or((module.stack.end, 0), |caller| (caller.base, caller.total_size));
        let total_size = below + function.values.len() + size_of::<Frame>() / size_of::<Value>();
        let base = top
            .checked_sub(function.locals.into())
            .filter(|&base| base >= module.stack.start && total_size < MOST_VALUES);
        let base = base.ok_or_else(|| Trap("the stack overflowed".into()))?;
        if let Some(space) = self.machine.default_space() {
            (base..top).for_each(|address| self.vague[space].set(address, 1));
        }
        let values = vec![Value::default(); function.values.len()];
        let mut frame = Frame { module, function, block: Function::ENTRY, next: 0, values, base, total_size };
        frame.set(function.parameters(), arguments);
        Ok(frame)
    }

    fn world(&mut self, space: Option<SpaceId>, operation: Option<&'a Operation>) -> World<'_, 'a> {
        World { interpreter: self, space, operation, is_vague: false, has_jumped: false }
    }
}

/// What one instruction runs in.
struct World<'i, 'a> {
    interpreter: &'i mut Interpreter<'a>,
    space: Option<SpaceId>,
    operation: Option<&'a Operation>,
    /// Whether it has read anything vague.
    is_vague: bool,
    has_jumped: bool,
}

impl World<'_, '_> {
    fn operate(&mut self, inputs: &[Value]) -> Result<Values, Trap> {
        self.is_vague = inputs.iter().any(|input| input.is_vague);
        let inputs: SmallVec<[u64; 3]> = inputs.iter().map(|input| input.bits).collect();
        let results = self.operation.expect("there is an operation to run").behaviour.run(&inputs, self)?;
        Ok(results.into_iter().map(|bits| Value { bits, is_vague: self.is_vague }).collect())
    }

    /// The memory and its addressable unit, if it allows the access.
    fn memory(&self, access: Access, address: u64) -> Result<(SpaceId, Width), Trap> {
        let id = self.space.expect("an operation that uses memory has a space");
        let space = &self.interpreter.machine.spaces[id];
        space.refuses(address, access.cells).map_or(Ok((id, space.cell)), |cause| Err(Trap(cause.into())))
    }
}

impl Environment for World<'_, '_> {
    type Error = Trap;

    fn load(&mut self, access: Access, address: u64) -> Result<u64, Trap> {
        let (space, cell) = self.memory(access, address)?;
        self.is_vague |= (0..access.cells.into()).any(|offset: u64| self.interpreter.is_vague(space, address + offset));
        Ok(access.join(cell, |offset| self.interpreter.memories[space].get(address + offset)))
    }

    fn store(&mut self, access: Access, address: u64, value: u64) -> Result<(), Trap> {
        let (space, cell) = self.memory(access, address)?;
        for (cell, offset) in access.split(cell, value).zip(0..) {
            self.interpreter.memories[space].set(address + offset, cell);
            self.interpreter.vague[space].set(address + offset, self.is_vague.into());
        }
        Ok(())
    }

    fn state(&mut self, name: &Arc<str>) -> &mut u64 {
        let unit = self.operation.and_then(|operation| operation.home_of(self.interpreter.machine, name));
        self.interpreter.state.entry((unit, name.clone())).or_default()
    }

    fn output(&mut self, byte: u8) {
        self.interpreter.output.push(byte);
    }

    fn receive(&mut self) -> Option<u8> {
        self.interpreter.input.next()
    }

    fn cycle(&self) -> u64 {
        self.interpreter.steps
    }

    fn jump(&mut self, _: u64) -> Result<(), Trap> {
        self.has_jumped = true;
        Ok(())
    }
}
