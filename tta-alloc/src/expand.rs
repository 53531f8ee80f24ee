//! Spells out what is still abstract in a block: its frame accesses, its prologue or epilogue, and
//! its jump.

use std::sync::Arc;

use adf::{Diagnostic, Line};
use cranelift_entity::EntityRef;
use tta_asm::Role;
use tta_sched::{Action, Condition, Operand, Operator, Step, Temp};

use crate::code::{self, BlockId, Exit, Function, Slot, Work};
use crate::convention::{Convention, Form, Frames, Refusal, required};
use crate::lower::Labels;

/// A function's frame, in slots.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    first_spill: u32,
    pub size: u32,
}

impl Frame {
    pub fn of(convention: &Convention, function: &Function) -> Result<Self, Refusal> {
        let first_spill = function.outgoing + function.scratch_slots;
        let words = first_spill + function.spill_count() as u32;
        let size = match &convention.frames {
            Some(frames) => (words + function.locals / frames.slot_size).next_multiple_of(frames.alignment),
            None if words + function.locals == 0 => 0,
            None => return Err(Refusal::NeedsStack),
        };
        Ok(Self { first_spill, size })
    }

    fn index(self, slot: Slot) -> u32 {
        match slot {
            Slot::Outgoing(index) => index,
            Slot::Spill(index) | Slot::Save(index) => self.first_spill + index,
            Slot::Incoming(index) => self.size + index,
        }
    }
}

pub(crate) struct Emitter<'a> {
    pub convention: &'a Convention<'a>,
    pub labels: &'a Labels,
    pub function: &'a mut Function,
    pub frame: Frame,
    /// Whether the function is the program's entry, and whether it comes last in memory.
    pub is_first: bool,
    pub is_last: bool,
    pub steps: Vec<Step>,
    pub line: Line,
}

impl<'a> Emitter<'a> {
    pub fn block(&mut self, id: BlockId) -> Result<Vec<Step>, Refusal> {
        self.emit_block(id).map_err(|refusal| match refusal {
            Refusal::Impossible(error) => error.at_line(self.line).into(),
            other => other,
        })?;
        Ok(std::mem::take(&mut self.steps))
    }

    fn emit_block(&mut self, id: BlockId) -> Result<(), Refusal> {
        if id.index() == 0 {
            self.line = self.function.line;
            self.prologue()?;
        }
        for code::Step { action, mut inputs, outputs, guard, line } in
            std::mem::take(&mut self.function.blocks[id].steps)
        {
            self.line = line;
            inputs.iter_mut().for_each(|input| *input = self.labels.resolve(*input));
            match action {
                Work::Local(offset) => self.local(offset, &outputs)?,
                Work::Machine(action) => self.push(Step { action, inputs, outputs, guard, line })?,
                Work::Load(slot) => self.access(slot, |frames| &frames.load, &inputs, &outputs)?,
                Work::Store(slot) => self.access(slot, |frames| &frames.store, &inputs, &outputs)?,
            }
        }
        self.line = self.function.blocks[id].line;
        self.exit(id)
    }

    fn push(&mut self, mut step: Step) -> Result<(), Diagnostic> {
        for input in &mut step.inputs {
            *input = self.loadable(*input)?;
        }
        self.steps.push(step);
        Ok(())
    }

    /// The inputs must be loadable already.
    pub fn compute(&mut self, operator: &Arc<Operator>, inputs: &[Operand]) -> Operand {
        let result = self.function.scratch(None);
        self.steps.push(Step::new(Action::Operation(operator.clone()), inputs, &[result], self.line));
        Operand::Temp(result)
    }

    fn stack(&mut self) -> Result<(&'a Frames, Temp), Refusal> {
        let frames = self.convention.frames.as_ref().ok_or(Refusal::NeedsStack)?;
        Ok((frames, self.function.fixed(frames.stack.pointer)))
    }

    fn access(
        &mut self,
        slot: Slot,
        operator: fn(&Frames) -> &Arc<Operator>,
        data: &[Operand],
        outputs: &[Temp],
    ) -> Result<(), Refusal> {
        let (frames, pointer) = self.stack()?;
        let offset = i64::from(self.frame.index(slot)) * i64::from(frames.slot_size);
        let mut inputs = vec![Operand::Temp(pointer), self.loadable(Operand::Constant(offset.into()))?];
        if !frames.is_indexed && offset == 0 {
            inputs.truncate(1);
        } else if !frames.is_indexed {
            inputs =
                vec![self.compute(required(&self.convention.arithmetic.add, "add", "to address the stack")?, &inputs)];
        }
        inputs.extend(data);
        let role = if matches!(slot, Slot::Spill(_)) { Role::Spill } else { Role::Plain };
        Ok(self.push(Step::new(
            Action::FrameAccess(operator(frames).clone(), offset, role),
            &inputs,
            outputs,
            self.line,
        ))?)
    }

    /// The locals lie at the top of the frame.
    fn local(&mut self, offset: i32, outputs: &[Temp]) -> Result<(), Refusal> {
        let (frames, pointer) = self.stack()?;
        let offset = offset.wrapping_add_unsigned(self.frame.size * frames.slot_size - self.function.locals);
        let add = required(&self.convention.arithmetic.add, "add", "to address the stack")?;
        let inputs = [Operand::Temp(pointer), Operand::Constant(i64::from(offset).into())];
        Ok(self.push(Step::new(Action::Operation(add.clone()), &inputs, outputs, self.line))?)
    }

    fn prologue(&mut self) -> Result<(), Refusal> {
        if !self.is_first {
            return self.move_pointer(-1);
        } else if self.convention.frames.is_none() {
            return Ok(());
        }
        let (frames, pointer) = self.stack()?;
        let (size, room) =
            (u64::from(self.frame.size) * u64::from(frames.slot_size), frames.stack.top - frames.stack.limit);
        if size > room {
            let error = Diagnostic::new(format!(
                "the stack needs at least {size} addressable units, but the data leaves it {room}"
            ));
            return Err(error.help("make the memory larger").into());
        }
        Ok(self.push(Step::copy(Operand::Constant(((frames.stack.top - size) as i64).into()), pointer, self.line))?)
    }

    /// By the size of the frame, up if `sign` is 1 and down if it is -1.
    fn move_pointer(&mut self, sign: i64) -> Result<(), Refusal> {
        if self.frame.size == 0 {
            return Ok(());
        }
        let ((frames, pointer), arithmetic) = (self.stack()?, &self.convention.arithmetic);
        let size = i64::from(self.frame.size) * i64::from(frames.slot_size);
        let (operator, amount) = match &arithmetic.sub {
            Some(sub) if sign < 0 => (sub, size),
            _ => (required(&arithmetic.add, "add", "to move the stack pointer")?, sign * size),
        };
        let inputs = [Operand::Temp(pointer), Operand::Constant(amount.into())];
        Ok(self.push(Step::new(Action::Operation(operator.clone()), &inputs, &[pointer], self.line))?)
    }

    fn exit(&mut self, id: BlockId) -> Result<(), Refusal> {
        let (convention, labels, function) = (self.convention, self.labels, self.function.id);
        let jump = || required(&convention.jump, "jump", "for this control flow").cloned();
        let (action, target) = match self.function.blocks[id].exit.clone() {
            Exit::Jump(target) if target == id.next() => return Ok(()),
            Exit::Halt(_, Role::Plain) if self.is_last && id.next() == self.function.blocks.next_key() => {
                return Ok(());
            }
            Exit::Jump(target) => (Action::Operation(jump()?), Operand::Constant(labels.block(function, target))),
            Exit::Halt(_, role) => (Action::Marked(jump()?, role), Operand::Constant(labels.end())),
            Exit::Branch(condition, target) => {
                return Ok(self.branch(condition, Operand::Constant(labels.block(function, target)))?);
            }
            Exit::BranchBy(operator, inputs, target) => {
                let target = Operand::Constant(labels.block(function, target));
                let inputs: Vec<_> = inputs.into_iter().map(|input| labels.resolve(input)).chain([target]).collect();
                return Ok(self.push(Step::new(Action::Operation(operator), &inputs, &[], self.line))?);
            }
            Exit::Call { callee, .. } => {
                let call = required(&convention.call, "call", "for functions")?;
                let is_named = matches!(callee, Operand::Constant(it) if it.symbol.is_some());
                (
                    Action::Marked(call.clone(), if is_named { Role::Plain } else { Role::CallsPointer }),
                    labels.resolve(callee),
                )
            }
            Exit::Return { link, .. } => {
                self.move_pointer(1)?;
                (Action::Marked(jump()?, Role::Returns), link)
            }
        };
        Ok(self.push(Step::new(action, &[target], &[], self.line))?)
    }

    fn branch(&mut self, mut condition: Condition, target: Operand) -> Result<(), Diagnostic> {
        let branch = self.convention.branches[usize::from(condition.inverted)]
            .as_ref()
            .expect("lowering chose a polarity that works");
        if let Some((operator, constant)) = &branch.mask {
            let inputs = [Operand::Temp(condition.test), self.loadable(Operand::Constant((*constant).into()))?];
            condition.test = self.compute(operator, &inputs).temp().expect("a result is a temporary");
        }
        let test = Operand::Temp(condition.test);
        let inputs: &[Operand] = match branch.form {
            Form::Guarded => &[target],
            Form::Tests => &[test, target],
            Form::ComparesWithZero => &[test, Operand::Constant(0.into()), target],
        };
        let guard = (branch.form == Form::Guarded).then_some(condition);
        self.push(Step { guard, ..Step::new(Action::Operation(branch.operator.clone()), inputs, &[], self.line) })
    }
}
