//! Writes a block as its cover has it.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_ir::{Action, Block, Instruction, Operand, Operation, OperationId, Terminator};

use super::cover::{Cover, Plan};
use super::repertoire::{Candidate, Match, Repertoire};
use crate::rewrite::Rewriter;

pub(super) struct Emitter<'a, 'r> {
    pub repertoire: &'a Repertoire<'r>,
    pub operations: &'a mut PrimaryMap<OperationId, Operation>,
    pub rewriter: &'a mut Rewriter,
}

impl Emitter<'_, '_> {
    pub fn block(&mut self, block: &mut Block, Cover { mut plans }: Cover) {
        if let (Some(Plan::Run { found, inverted, .. }), Terminator::Branch(_, edges)) =
            (plans.pop(), &block.terminator)
        {
            let edges = [inverted, !inverted].map(|second| edges[usize::from(second)].clone());
            block.terminator = Terminator::BranchBy(self.id(&found), found.inputs.to_vec(), edges);
        }
        let old = std::mem::take(&mut block.instructions);
        let place =
            |&(index, ref plan): &(usize, Plan)| if let Plan::Run { place, .. } = *plan { place } else { index };
        // One run of an operation with several results serves all who want one of them.
        let mut runs = FxHashMap::<_, Instruction>::default();
        for (index, plan) in plans.into_iter().enumerate().sorted_by_key(place) {
            let instruction = &old[index];
            match plan {
                Plan::Keep if instruction.action == Action::Freeze => {
                    self.rewriter.replace(instruction.outputs[0], instruction.inputs[0])
                }
                Plan::Keep => block.instructions.push(instruction.clone()),
                Plan::Run { found, load, .. } => {
                    let (key, output) =
                        ((self.id(&found), found.inputs.clone()), self.repertoire.candidates[found.candidate].output);
                    if let Some(earlier) = runs.get(&key) {
                        self.rewriter.replace(instruction.outputs[0], Operand::Value(earlier.outputs[output]));
                        continue;
                    }
                    let run = Instruction {
                        reference: old[load.unwrap_or(index)].reference.clone(),
                        ..self.run(&found, instruction)
                    };
                    runs.extend((run.outputs.len() > 1 && load.is_none()).then(|| (key, run.clone())));
                    block.instructions.push(run);
                }
                Plan::Drop | Plan::SpellOut => {}
            }
        }
        block.replace_operands(|operand| self.rewriter.resolve(operand));
    }

    fn run(&mut self, found: &Match, root: &Instruction) -> Instruction {
        let Candidate { operation, output, .. } = &self.repertoire.candidates[found.candidate];
        let name = |index| if index == *output { root.outputs[0] } else { self.rewriter.builder.values.push(None) };
        let outputs = (0..operation.behaviour.outputs.len()).map(name).collect_vec();
        Instruction::new(Action::Operation(self.id(found)), &found.inputs, &outputs, root.line)
    }

    fn id(&mut self, found: &Match) -> OperationId {
        self.repertoire.candidates[found.candidate].operation.id_among(self.operations)
    }
}
