//! Takes a function out of SSA form, and spells out its calls and branches.
//!
//! Each block parameter gets a second temporary that only its incoming edges write. That makes the
//! copies safe to place before a branch and in any order; coalescing then removes most of them.

use std::sync::Arc;

use adf::{Diagnostic, Line, Width};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use itertools::Itertools;
use tta_asm::{Constant, LabelId, Role, Symbol};
use tta_ir::{self as ir, FunctionId, Module, OperationId, Terminator, ValueId};
use tta_sched::{Action, Condition, Guards, Operand, Operator, Temp};

use crate::coalesce;
use crate::code::{Block, BlockId, Exit, Function, Slot, Step, Work};
use crate::convention::{Convention, required};

/// Longer blocks are cut, at the price of a few cycles, so that a spill in one part does not have the
/// whole of them scheduled again.
const LONGEST_BLOCK: usize = 1000;
/// What a program that fails leaves as its exit code, for hardware, where nothing faults.
const FAILURE_CODE: i64 = 1;

/// The functions that the entry can reach, in their order in memory, starting with the entry.
pub fn lower(convention: &Convention, module: &Module) -> Result<Vec<Function>, Diagnostic> {
    let mut operators = SecondaryMap::new();
    let order = module.reachable().into_iter().sorted_by_key(|&id| id != module.entry);
    order.map(|id| Lowerer::lower(convention, module, id, &mut operators)).collect()
}

/// A label for every block of a program, and one for its end.
pub struct Labels {
    first: SecondaryMap<FunctionId, u32>,
    count: u32,
    /// The bits that an address is assumed to need.
    pub bits: Width,
}

impl Labels {
    /// Starts from a guess at the program's length, or from the widest address that a jump can have.
    pub fn new(convention: &Convention, functions: &[Function]) -> Self {
        let (target, mut labels) =
            (&convention.target, Self { first: SecondaryMap::new(), count: 0, bits: Width::BIT });
        for function in functions {
            labels.first[function.id] = labels.count;
            labels.count += function.blocks.len() as u32;
        }
        let steps = functions.iter().flat_map(Function::steps).count() as u64;
        let length = steps * 3 / (target.machine.buses.len() as u64).min(2)
            + u64::from(labels.count * (target.machine.delay_slots() + 1));
        let reaches_jump = |&bits: &Width| {
            let address = Self { bits, first: SecondaryMap::new(), count: 0 }.end();
            let direct = |jump: &Arc<Operator>| {
                target.constant_buses(address, target.word).meets(jump.trigger_buses(target.machine))
            };
            target.can_load(address) || convention.jump.as_ref().is_some_and(direct)
        };
        labels.bits = (1..=Width::of(length).bits()).rev().map(Width::clamped).find(reaches_jump).unwrap_or(Width::BIT);
        labels
    }

    pub(crate) fn block(&self, function: FunctionId, block: BlockId) -> Constant {
        self.constant(self.first[function] + block.as_u32())
    }

    /// `operand`, with the address of a function as a label.
    pub(crate) fn resolve(&self, operand: Operand) -> Operand {
        match operand {
            Operand::Constant(constant) if let Some(function) = ir::function_at(constant) => {
                Operand::Constant(self.block(function, BlockId::new(0)))
            }
            _ => operand,
        }
    }

    pub(crate) fn end(&self) -> Constant {
        self.constant(self.count)
    }

    /// Any field that holds the lowest number of this many bits holds all the others too.
    fn constant(&self, label: u32) -> Constant {
        Constant { value: 1 << (self.bits.bits() - 1), symbol: Some(Symbol::Code(LabelId::from_u32(label))) }
    }
}

struct Lowerer<'a> {
    convention: &'a Convention<'a>,
    module: &'a Module,
    source: &'a ir::Function,
    operators: &'a mut SecondaryMap<OperationId, Option<Arc<Operator>>>,
    function: Function,
    values: PrimaryMap<ValueId, Temp>,
    /// What the edges into a block write, for each of its parameters.
    arrivals: SecondaryMap<ValueId, Option<Temp>>,
    link: Operand,
    /// Blocks whose exit still names a block of the IR.
    unresolved: Vec<BlockId>,
    // Of the block being built:
    begins: Option<ir::BlockId>,
    steps: Vec<Step>,
}

impl<'a> Lowerer<'a> {
    fn lower(
        convention: &'a Convention,
        module: &'a Module,
        id: FunctionId,
        operators: &'a mut SecondaryMap<OperationId, Option<Arc<Operator>>>,
    ) -> Result<Function, Diagnostic> {
        let source = &module.functions[id];
        let mut function = Function::new(id, source.line, source.locals);
        let values = source.values.values().map(|&variable| function.temp(variable)).collect();
        let (arrivals, unresolved, steps) = Default::default();
        let link = Operand::ReturnAddress;
        let mut this = Self {
            convention,
            module,
            source,
            operators,
            function,
            values,
            arrivals,
            link,
            unresolved,
            begins: None,
            steps,
        };
        if id != module.entry && source.instructions().any(ir::Instruction::is_call) {
            let saved = this.function.temp(None);
            this.steps.push(Step::copy(Operand::ReturnAddress, saved, source.line));
            this.link = Operand::Temp(saved);
        }
        let mut starts = PrimaryMap::<ir::BlockId, BlockId>::new();
        for (id, block) in &source.blocks {
            starts.push(this.function.blocks.next_key());
            this.block(id, block)?;
        }

        let mut function = this.function;
        for block in this.unresolved {
            if let Some(target) = function.blocks[block].exit.target_mut() {
                *target = starts[ir::BlockId::new(target.index())];
            }
        }
        let depths = tta_ir::loop_depths(&function.successors());
        function.blocks.values_mut().zip(depths).for_each(|(block, depth)| block.depth = depth);
        coalesce::coalesce(&mut function);
        Ok(function)
    }

    fn block(&mut self, id: ir::BlockId, block: &ir::Block) -> Result<(), Diagnostic> {
        self.begins = Some(id);
        if id == ir::Function::ENTRY {
            self.receive(&block.parameters, Slot::Incoming, self.source.line);
        } else {
            let line = block.instructions.first().map_or(block.line, |instruction| instruction.line);
            for &parameter in &block.parameters {
                let arrival = self.arrival(parameter);
                self.steps.push(Step::copy(Operand::Temp(arrival), self.values[parameter], line));
            }
        }
        for instruction in &block.instructions {
            if self.steps.len() >= LONGEST_BLOCK {
                self.fall_through(instruction.line);
            }
            self.instruction(instruction).map_err(|error| error.at_line(instruction.line))?;
        }
        self.terminator(id, &block.terminator, block.line).map_err(|error| error.at_line(block.line))
    }

    fn instruction(&mut self, instruction: &ir::Instruction) -> Result<(), Diagnostic> {
        let line = instruction.line;
        let inputs = instruction.inputs.iter().map(|&input| self.operand(input)).collect_vec();
        let outputs = instruction.outputs.iter().map(|&output| self.values[output]).collect_vec();
        let guard = instruction.guard.map(|guard| Condition { test: self.test(guard.test), inverted: guard.inverted });
        match (instruction.action, guard) {
            (ir::Action::Operation(id), _) => {
                let action = match self.operator(id)? {
                    operator if instruction.is_volatile() || self.module.operations[id].unit.is_some() => {
                        Action::Marked(operator, Role::Volatile)
                    }
                    operator => Action::Operation(operator),
                };
                self.steps.push(Step { guard, ..Step::new(action.into(), &inputs, &outputs, line) });
            }
            (ir::Action::Select, Some(guard)) => {
                let flips = !self.convention.can_guard(guard.inverted);
                let guard = Some(Condition { inverted: guard.inverted != flips, ..guard });
                self.steps.push(Step::copy(inputs[usize::from(!flips)], outputs[0], line));
                self.steps.push(Step { guard, ..Step::copy(inputs[usize::from(flips)], outputs[0], line) });
            }
            (ir::Action::Local(offset), _) => self.steps.push(Step::new(Work::Local(offset), &[], &outputs, line)),
            (ir::Action::Call(callee), _) => {
                self.call(Operand::Constant(ir::address_of(callee)), &inputs, instruction)?
            }
            (ir::Action::CallPointer, _) => self.call(inputs[0], &inputs[1..], instruction)?,
            (action, _) => unreachable!("selection leaves no {action:?}, and a select has a guard"),
        }
        Ok(())
    }

    fn operator(&mut self, id: OperationId) -> Result<Arc<Operator>, Diagnostic> {
        Ok(match &mut self.operators[id] {
            Some(operator) => operator.clone(),
            unknown => unknown.insert(self.convention.target.operator(&self.module.operations[id])?).clone(),
        })
    }

    fn call(&mut self, callee: Operand, inputs: &[Operand], call: &ir::Instruction) -> Result<(), Diagnostic> {
        required(&self.convention.call, "call", "for functions")?;
        let in_frame = inputs.len().max(call.outputs.len()).saturating_sub(self.convention.registers.len());
        self.function.outgoing = self.function.outgoing.max(in_frame as u32);
        let arguments = self.pass(inputs, Slot::Outgoing, call.line);
        let results =
            self.convention.registers.iter().take(call.outputs.len()).map(|&it| self.function.fixed(it)).collect();
        self.close(Exit::Call { callee, arguments, results }, call.line);
        self.receive(&call.outputs, Slot::Outgoing, call.line);
        Ok(())
    }

    fn terminator(&mut self, id: ir::BlockId, terminator: &Terminator, line: Line) -> Result<(), Diagnostic> {
        match terminator {
            Terminator::Jump(edge) => self.jump(edge, line),
            Terminator::Return(results) => {
                let results = results.iter().map(|&result| self.operand(result)).collect_vec();
                let results = self.pass(&results, Slot::Incoming, line);
                let is_entry = self.function.id == self.module.entry;
                self.close(
                    if is_entry { Exit::Halt(results, Role::Plain) } else { Exit::Return { results, link: self.link } },
                    line,
                );
            }
            Terminator::Exit(code) => {
                let code = self.pass(&[self.operand(*code)], Slot::Incoming, line);
                self.close(Exit::Halt(code, Role::Plain), line);
            }
            Terminator::Fail(failure) => {
                // Everything before the failure must have happened, so none of it goes in the delay slots.
                self.fall_through(line);
                let code = self.pass(&[Operand::Constant(FAILURE_CODE.into())], Slot::Incoming, line);
                self.close(Exit::Halt(code, Role::Fails(*failure)), line);
            }
            Terminator::BranchBy(operation, inputs, [taken, passed]) => {
                let (operator, inputs) =
                    (self.operator(*operation)?, inputs.iter().map(|&it| self.operand(it)).collect());
                self.send(taken, line);
                self.unresolved.push(self.function.blocks.next_key());
                self.close(Exit::BranchBy(operator, inputs, BlockId::new(taken.target.index())), line);
                self.jump(passed, line);
            }
            Terminator::Branch(test, edges) => {
                // Take the edge that cannot fall through, or else the one that goes back.
                let merit =
                    |&taken: &usize| (edges[1 - taken].target.index() == id.index() + 1, edges[taken].target <= id);
                let taken = (0..2).rev().filter(|&taken| self.convention.branches[taken].is_some()).max_by_key(merit).ok_or_else(|| {
                    Diagnostic::new("the machine has no way to jump on a condition")
                        .help("give a register file `guards: true`; a guarded port works only if its unit has `and`, `ior`, `xor` or `add`")
                })?;
                self.send(&edges[taken], line);
                if matches!(self.convention.target.guards, Guards::Port(_)) {
                    // Alone in its block, the test stays in its port until the jump.
                    self.fall_through(line);
                }
                let condition = Condition { test: self.test(*test), inverted: taken == 1 };
                self.unresolved.push(self.function.blocks.next_key());
                self.close(Exit::Branch(condition, BlockId::new(edges[taken].target.index())), line);
                self.jump(&edges[1 - taken], line);
            }
        }
        Ok(())
    }

    fn jump(&mut self, edge: &ir::Edge, line: Line) {
        self.send(edge, line);
        self.unresolved.push(self.function.blocks.next_key());
        self.close(Exit::Jump(BlockId::new(edge.target.index())), line);
    }

    fn send(&mut self, edge: &ir::Edge, line: Line) {
        for (&parameter, &argument) in self.source.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            let copy = Step::copy(self.operand(argument), self.arrival(parameter), line);
            self.steps.push(copy);
        }
    }

    /// Puts arguments or results where the convention has them, and returns those in registers.
    fn pass(&mut self, values: &[Operand], slot: fn(u32) -> Slot, line: Line) -> Vec<Temp> {
        let registers = &self.convention.registers;
        for (index, value) in (0..).zip(values.iter().skip(registers.len())) {
            self.steps.push(Step::new(Work::Store(slot(index)), &[*value], &[], line));
        }
        let fixed = registers.iter().take(values.len()).map(|&register| self.function.fixed(register)).collect_vec();
        self.steps.extend(values.iter().zip(&fixed).map(|(&value, &register)| Step::copy(value, register, line)));
        fixed
    }

    fn receive(&mut self, values: &[ValueId], slot: fn(u32) -> Slot, line: Line) {
        let registers = &self.convention.registers;
        for (index, &value) in values.iter().enumerate() {
            let step = match registers.get(index) {
                Some(&register) => Step::copy(Operand::Temp(self.function.fixed(register)), self.values[value], line),
                None => Step::new(Work::Load(slot((index - registers.len()) as u32)), &[], &[self.values[value]], line),
            };
            self.steps.push(step);
        }
    }

    fn fall_through(&mut self, line: Line) {
        self.close(Exit::Jump(self.function.blocks.next_key().next()), line);
    }

    fn close(&mut self, exit: Exit, line: Line) {
        self.function.blocks.push(Block {
            begins: self.begins.take(),
            steps: std::mem::take(&mut self.steps),
            exit,
            line,
            depth: 0,
        });
    }

    fn arrival(&mut self, parameter: ValueId) -> Temp {
        *self.arrivals[parameter].get_or_insert_with(|| self.function.temp(self.source.values[parameter]))
    }

    fn operand(&self, operand: ir::Operand) -> Operand {
        match operand {
            ir::Operand::Value(value) => Operand::Temp(self.values[value]),
            ir::Operand::Constant(constant) => Operand::Constant(constant),
        }
    }

    fn test(&self, test: ir::Operand) -> Temp {
        self.operand(test).temp().expect("no guard or branch tests a constant")
    }
}
