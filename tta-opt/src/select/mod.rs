//! Instruction selection.
//!
//! There are no rules for particular operations. Each *cut* through the expression under an
//! instruction is a function of a few leaves; the [`Repertoire`] finds the operations that are
//! proven to compute that function; and dynamic programming picks the cheapest cover of a block.
//! What nothing covers is spelt out by a recipe in simpler terms, and the block is covered again.

mod cover;
mod cut;
mod division;
mod emit;
mod memory;
mod pattern;
mod prices;
mod recipes;
mod repertoire;

use adf::Diagnostic;
use cranelift_entity::{EntitySet, PrimaryMap};
use tta_ir::{Action, BlockId, Function, Module, Operand, Operation, OperationId};
use tta_sched::Target;

use self::cover::{Cover, Plan};
use self::emit::Emitter;
pub use self::repertoire::Repertoire;
use crate::rewrite::{Rewriter, tidy};

/// Each round takes a step down a chain of recipes, and none is nearly this long.
const MOST_ROUNDS: usize = 32;

/// Replaces every computation, load and store with operations of the target.
pub fn select(target: &Target, module: &mut Module) -> Result<(), Diagnostic> {
    let is_abstract =
        |action| matches!(action, Action::Compute(_) | Action::Freeze | Action::Load(_) | Action::Store(_));
    let mut repertoire = None;
    for function in
        module.functions.values_mut().filter(|function| function.instructions().any(|it| is_abstract(it.action)))
    {
        select_function(repertoire.get_or_insert_with(|| Repertoire::new(target)), &mut module.operations, function)?;
    }
    Ok(())
}

fn select_function(
    repertoire: &mut Repertoire,
    operations: &mut PrimaryMap<OperationId, Operation>,
    function: &mut Function,
) -> Result<(), Diagnostic> {
    tidy(function);
    let mut shared = EntitySet::new();
    shared.extend(function.live_in().into_iter().flatten());
    let mut rewriter = Rewriter::new(function);
    for (id, block) in &mut function.blocks {
        block.replace_operands(|operand| rewriter.resolve(operand));
        let next = BlockId::from_u32(id.as_u32() + 1);
        for round in 0.. {
            let cover = Cover::new(repertoire, block, next, &shared, &rewriter.builder.extents);
            let Some(first) = cover.plans.iter().position(|plan| matches!(plan, Plan::SpellOut)) else {
                Emitter { repertoire, operations, rewriter: &mut rewriter }.block(block, cover);
                break;
            };
            let mut failure = (round == MOST_ROUNDS).then(|| repertoire.lack(&block.instructions[first]));
            let outputs: Vec<_> =
                block.instructions.iter().flat_map(|it| it.outputs.clone()).filter(|&it| shared.contains(it)).collect();
            rewriter.block(block, |builder, index, instruction| {
                matches!(cover.plans[index], Plan::SpellOut).then_some(())?;
                repertoire.spell_out(builder, instruction).or_else(|| {
                    failure.get_or_insert_with(|| repertoire.lack(instruction));
                    None
                })
            });
            failure.map_or(Ok(()), Err)?;
            shared.extend(outputs.into_iter().filter_map(|output| rewriter.resolve(Operand::Value(output)).value()));
        }
    }
    rewriter.finish(function);
    tta_ir::simplify(function);
    tta_ir::renumber_values(function);
    Ok(())
}
