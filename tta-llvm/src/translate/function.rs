//! One function: its frame, its blocks, and each instruction in turn.

use adf::operation::Primitive;
use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_asm::VariableId;
use tta_ir::{Action, Block, BlockId, Edge, Object, Operand, Terminator};

use super::{Binding, Program, Result, Translator, Words, malformed};
use crate::identifier;
use crate::link::{Symbol, unsupported};
use crate::syntax::{Function, Instruction, LocalId, Op, Type, Typed, Value};

const FRAME_ALIGNMENT: u64 = tta_ir::Function::LOCALS_ALIGNMENT as u64;

/// A function of the IR, with the index of each label and the number of uses of each value.
struct Source<'a> {
    body: &'a Function,
    labels: FxHashMap<LocalId, usize>,
    uses: SecondaryMap<LocalId, u32>,
}

impl<'a> Program<'a> {
    pub(super) fn function(&mut self, symbol: Symbol, body: &'a Function) -> Result<tta_ir::Function> {
        let (object, item) = self.linker.get(symbol);
        let line = self.lines.of(object, item.place).unwrap_or_default();
        let mut uses = SecondaryMap::new();
        for operand in
            body.blocks.iter().flat_map(|block| &block.instructions).flat_map(|instruction| &instruction.operands)
        {
            if let Value::Local(id) = operand.value {
                uses[id] += 1;
            }
        }
        let source = Source { body, labels: body.blocks.iter().map(|block| block.label).zip(0..).collect(), uses };

        let mut this = Translator::new(self, symbol);
        this.x.line = line;
        this.body(&source).map_err(|error| error.at_line(this.x.line))?;
        this.name_variables(body);
        this.finish(tta_ir::Function::new(identifier(&item.name), line, body.result.words() as usize))
    }
}

/// The size and the alignment of an `alloca` whose count is constant.
fn fixed_allocation(translator: &Translator, instruction: &Instruction) -> Option<(u64, u64)> {
    match (&instruction.op, &instruction.operands.first()?.value) {
        (Op::Allocate { ty, alignment }, Value::Number(count)) => {
            let size = translator.layout().size(ty).saturating_mul(count[0].into());
            Some((size, crate::alignment::at_least(*alignment, size)))
        }
        _ => None,
    }
}

impl Translator<'_, '_> {
    /// The blocks of the source follow an entry of our own, in their order.
    fn body(&mut self, source: &Source) -> Result<()> {
        let body = source.body;
        for block in &body.blocks {
            let id = self.blocks.push(Block::default());
            for instruction in &block.instructions {
                if let (Op::Phi(ty, _), Some(result)) = (&instruction.op, instruction.result) {
                    self.bindings[result] = Some(Binding::Words(self.parameters(id, ty)?));
                }
            }
        }
        self.entry(body)?;

        let index = |label: &LocalId| {
            source
                .labels
                .get(label)
                .copied()
                .filter(|&index| index > 0)
                .ok_or_else(|| malformed("a branch goes to no block"))
        };
        let successors = |block: &crate::syntax::Block| {
            block.instructions.iter().flat_map(|it| it.op.targets()).map(index).try_collect()
        };
        let successors: Vec<Vec<usize>> = body.blocks.iter().map(successors).try_collect()?;
        let mut line = self.x.line;
        for index in tta_ir::reverse_post_order(&successors) {
            self.current = BlockId::new(index + 1);
            let instructions = &body.blocks[index].instructions;
            let lines = instructions.iter().map(|it| self.program.lines.of(self.object, it.place)).collect_vec();
            line = lines.iter().flatten().next().copied().unwrap_or(line);
            for (instruction, own) in instructions.iter().zip(lines) {
                line = own.unwrap_or(line);
                self.x.line = line;
                self.instruction(source, index, instruction)?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, body: &Function) -> Result<()> {
        self.checked_words(&body.result)?;
        for (index, parameter) in body.parameters.iter().enumerate() {
            self.bindings[parameter.id] = Some(Binding::Words(self.parameters(self.current, &parameter.ty)?));
            self.objects[parameter.id] = matches!(parameter.ty, Type::Pointer(_))
                .then_some(Object::Parameter { index, restrict: parameter.restrict });
        }
        if body.is_variadic {
            self.extra_arguments = Some(self.parameters(self.current, &Type::Pointer(0))?[0]);
        }

        // Small variables go first, so that their offsets fit short immediates.
        let fixed = body.blocks[0].instructions.iter().filter_map(|it| Some((fixed_allocation(self, it)?, it.result?)));
        let fixed = fixed.sorted_by_key(|&((size, _), _)| size).collect_vec();
        for &((size, alignment), id) in &fixed {
            let (offset, slack) = (
                self.outgoing.end.next_multiple_of(alignment.min(FRAME_ALIGNMENT)),
                alignment.saturating_sub(FRAME_ALIGNMENT),
            );
            self.outgoing.end = offset + size.clamp(1, u32::MAX.into()) + slack;
            self.objects[id] = Some(Object::Local(offset as u32));
            self.bindings[id] = Some(match slack {
                0 => Binding::Local(offset as i32),
                _ => {
                    let latest = self.x.local((offset + slack) as i32);
                    Binding::Words(
                        [self.x.compute(Primitive::And, latest, (alignment as u32).wrapping_neg())]
                            .into_iter()
                            .collect(),
                    )
                }
            });
        }
        self.outgoing.start = self.outgoing.end;
        let instructions = body.blocks.iter().flat_map(|block| &block.instructions);
        if instructions.filter(|it| matches!(it.op, Op::Allocate { .. })).count() > fixed.len() {
            self.mark = Some(self.routine("__tta_mark", &[], 1)[0]);
        }
        self.end(Terminator::Jump(Edge::to(BlockId::new(1))));
        Ok(())
    }

    pub(super) fn parameters(&mut self, block: BlockId, ty: &Type) -> Result<Words> {
        let values = (0..self.checked_words(ty)?).map(|_| self.x.values.push(None)).collect_vec();
        self.blocks[block].parameters.extend(&values);
        Ok(values.into_iter().map(Operand::Value).collect())
    }

    fn instruction(&mut self, source: &Source, block: usize, instruction: &Instruction) -> Result<()> {
        let (operands, result) = (&instruction.operands[..], instruction.result);
        let words = match &instruction.op {
            Op::Phi(..) => return Ok(()),
            Op::Allocate { .. } if result.is_none_or(|id| self.bindings[id].is_some()) => return Ok(()),
            Op::Allocate { ty, alignment } => self.allocate(ty, &operands[0], *alignment)?,
            &Op::Load { ref ty, alignment, volatile } => {
                let place = self.place(&operands[0], alignment, volatile, instruction.aliasing)?;
                self.load(ty, &place)?
            }
            &Op::Store { alignment, volatile } => {
                let place = self.place(&operands[1], alignment, volatile, instruction.aliasing)?;
                return self.store(&operands[0], &place);
            }
            Op::Call(call) => self.call(call, &operands[0], &operands[1..])?,
            Op::Assembly { text, result } => {
                let (name, unit) = crate::operations::parse(text).ok_or_else(|| unsupported("inline assembly"))?;
                self.named_operation(name, unit, operands, result)?
            }
            Op::NextArgument(ty) => self.next_argument(&operands[0], ty)?,
            op if op.ends_block() => return self.terminator(source, block, instruction),
            op => self.expression(op, operands)?,
        };
        let Some(id) = result else { return Ok(()) };
        self.note_facts(id, instruction, source.uses[id] == 1)?;
        self.bindings[id] = Some(match words[..] {
            [word] if let Some(offset) = self.x.local_offset(word) => Binding::Local(offset),
            _ => Binding::Words(words),
        });
        Ok(())
    }

    fn note_facts(&mut self, id: LocalId, instruction: &Instruction, has_one_use: bool) -> Result<()> {
        match (&instruction.op, &instruction.operands[..]) {
            (Op::Address(_), [base, ..]) => self.objects[id] = self.object_of(&base.value),
            (
                &Op::Binary { primitive, disjoint },
                [rest, Typed { ty: Type::Integer(32), value: Value::Number(constant) }],
            ) if has_one_use && (primitive == Primitive::Add || disjoint) => {
                let rest = self.word(rest)?;
                self.displacements.insert(id, (rest, constant[0]));
            }
            _ => {}
        }
        Ok(())
    }

    fn terminator(&mut self, source: &Source, block: usize, instruction: &Instruction) -> Result<()> {
        let from = source.body.blocks[block].label;
        let edges: Vec<Edge> =
            instruction.op.targets().iter().map(|label| self.edge(source, from, source.labels[label])).try_collect()?;
        let terminator = match (&instruction.op, &instruction.operands[..], &edges[..]) {
            (Op::Branch(_), [], [edge]) => Terminator::Jump(edge.clone()),
            (Op::Branch(_), [test], [then, otherwise]) => {
                Terminator::Branch(self.word(test)?, [then.clone(), otherwise.clone()])
            }
            (Op::Switch(_), [value, cases @ ..], [default, edges @ ..]) => {
                return self.switch(value, cases, edges, default);
            }
            (Op::Return, results, _) => {
                let results: Vec<Operand> =
                    results.iter().map(|result| self.words(result)).flatten_ok().try_collect()?;
                (results.len() as u64 == source.body.result.words())
                    .then_some(())
                    .ok_or_else(|| malformed("it returns the wrong type"))?;
                self.mark.into_iter().for_each(|mark| _ = self.routine("__tta_release", &[mark], 0));
                Terminator::Return(results)
            }
            _ => Terminator::Fail(tta_asm::Failure::Unreachable),
        };
        self.end(terminator);
        Ok(())
    }

    fn edge(&mut self, source: &Source, from: LocalId, to: usize) -> Result<Edge> {
        let mut arguments = Vec::new();
        for instruction in source.body.blocks[to].instructions.iter().take_while(|it| matches!(it.op, Op::Phi(..))) {
            if let (Op::Phi(_, labels), Some(_)) = (&instruction.op, instruction.result) {
                let index = labels
                    .iter()
                    .position(|&label| label == from)
                    .ok_or_else(|| malformed("a phi has no value for this edge"))?;
                arguments.extend(self.words(&instruction.operands[index])?);
            }
        }
        let target = BlockId::new(to + 1);
        (arguments.len() == self.blocks[target].parameters.len())
            .then_some(Edge { target, arguments })
            .ok_or_else(|| malformed("a phi is not first"))
    }

    fn name_variables(&mut self, body: &Function) {
        for &(id, node) in &body.variables {
            let (Some(Binding::Words(words)), Some(name)) = (&self.bindings[id], self.object.unit.metadata.name(node))
            else {
                continue;
            };
            let variable = VariableId::new(self.program.variables.insert_full(identifier(&name)).0);
            words
                .iter()
                .filter_map(|word| word.value())
                .for_each(|value| _ = self.x.values[value].get_or_insert(variable));
        }
    }

    /// Something that selection cannot see through, because it may stand for poison.
    pub(super) fn frozen(&mut self, word: Operand) -> Operand {
        self.x.emit(Action::Freeze, &[word], 1)[0]
    }
}
