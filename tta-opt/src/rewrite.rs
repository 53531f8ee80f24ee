//! Makes the blocks of a function again through a [`Builder`], which simplifies them on the way.

use cranelift_entity::SecondaryMap;
use tta_ir::{Action, Block, Builder, Extents, Function, Instruction, Operand, Terminator, ValueId};

/// Blocks must be given to it with definitions before their uses.
pub(crate) struct Rewriter {
    pub builder: Builder,
    replacements: SecondaryMap<ValueId, Option<Operand>>,
}

impl Rewriter {
    /// Holds the values of `function` until [`Self::finish`].
    pub fn new(function: &mut Function) -> Self {
        let extents = Extents::of(function);
        Self { builder: Builder::new(std::mem::take(&mut function.values), extents), replacements: SecondaryMap::new() }
    }

    pub fn finish(self, function: &mut Function) {
        function.values = self.builder.values;
    }

    pub fn resolve(&self, operand: Operand) -> Operand {
        std::iter::successors(Some(operand), |operand| self.replacements[operand.value()?]).last().unwrap_or(operand)
    }

    pub fn replace(&mut self, value: ValueId, by: Operand) {
        self.replacements[value] = Some(by);
        if let Operand::Value(new) = by {
            self.builder.values[new] = self.builder.values[new].or(self.builder.values[value]);
        }
    }

    /// `remake` builds what is to stand for an instruction and gives its results, or declines.
    pub fn block(
        &mut self,
        block: &mut Block,
        mut remake: impl FnMut(&mut Builder, usize, &Instruction) -> Option<Vec<Operand>>,
    ) {
        for (index, mut instruction) in std::mem::take(&mut block.instructions).into_iter().enumerate() {
            instruction.replace_operands(|operand| self.resolve(operand));
            self.builder.line = instruction.line;
            let results = match (instruction.action, instruction.guard, &instruction.inputs[..]) {
                _ if let Some(results) = remake(&mut self.builder, index, &instruction) => results,
                (Action::Select, Some(guard), &[a, b]) => {
                    let [then, otherwise] = if guard.inverted { [b, a] } else { [a, b] };
                    vec![self.builder.select(guard.test, then, otherwise)]
                }
                (Action::Freeze, _, &[constant @ Operand::Constant(_)]) => vec![constant],
                _ => {
                    self.builder.push(instruction);
                    continue;
                }
            };
            instruction.outputs.iter().zip(results).for_each(|(&output, result)| self.replace(output, result));
        }
        block.terminator.replace_operands(|operand| self.resolve(operand));
        if let Terminator::Branch(test, [then, otherwise]) = block.terminator.clone() {
            block.terminator = self.builder.condition(test).branch(then, otherwise);
        }
        block.instructions = self.builder.take();
    }
}

/// Drops the extensions and masks that are needless in view of the whole function.
pub(crate) fn tidy(function: &mut Function) {
    let mut rewriter = Rewriter::new(function);
    for block in function.blocks.values_mut() {
        rewriter.block(block, |builder, _, instruction| match (instruction.action, &instruction.inputs[..]) {
            (Action::Compute(primitive), &[a, b]) => Some(vec![builder.compute(primitive, a, b)]),
            _ => None,
        });
    }
    rewriter.finish(function);
    tta_ir::simplify(function);
}
