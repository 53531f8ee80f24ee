//! Checks the invariants that later stages rely on:
//!
//! - every block is reachable, and no edge leads to the entry;
//! - every value is defined once, at a point that dominates its uses;
//! - edges, operations, calls and returns have the right number of values;
//! - selects have a guard, only they and operations can, and no guard or branch tests a constant;
//! - nothing calls the module's entry.

use cranelift_entity::EntitySet;

use crate::{Action, BlockId, Function, Instruction, Module, Terminator};

/// Every broken invariant, each with its function and block.
pub fn verify(module: &Module) -> Vec<String> {
    let errors = |function| verify_function(module, function);
    module.functions.values().flat_map(errors).collect()
}

fn verify_function(module: &Module, function: &Function) -> Vec<String> {
    let mut errors = Vec::new();
    let mut require = |holds: bool, block: BlockId, what: &str| {
        errors.extend((!holds).then(|| format!("{}, {block}: {what}", function.name)));
    };
    // A use that its definition does not dominate is live all the way back to the entry.
    require(function.live_in()[0].is_empty(), Function::ENTRY, "a value is used where it may not be defined");
    let (reachable, mut defined) = (function.reachable(), EntitySet::new());
    for (id, block) in &function.blocks {
        require(reachable.contains(id), id, "it is unreachable");
        require(block.definitions().all(|value| defined.insert(value)), id, "a value is defined twice");
        require(block.instructions.iter().all(|it| is_well_formed(module, it)), id, "an instruction is malformed");
        for edge in block.terminator.edges() {
            let fits = edge.arguments.len() == function.blocks[edge.target].parameters.len();
            require(fits && edge.target != Function::ENTRY, id, "an edge does not fit its target");
        }
        match &block.terminator {
            Terminator::Return(results) => {
                require(results.len() == function.results, id, "it returns the wrong number of values")
            }
            Terminator::Branch(test, _) => require(test.value().is_some(), id, "it branches on a constant"),
            Terminator::BranchBy(operation, inputs, _) => require(
                module.operations[*operation].behaviour.inputs == inputs.len() + 1,
                id,
                "its branch is malformed",
            ),
            Terminator::Jump(_) | Terminator::Exit(_) | Terminator::Fail(_) => {}
        }
    }
    errors
}

fn is_well_formed(module: &Module, instruction: &Instruction) -> bool {
    let (counts, guard) = ((instruction.inputs.len(), instruction.outputs.len()), instruction.guard);
    guard.is_none_or(|guard| guard.outcome().is_none())
        && match instruction.action {
            Action::Select => counts == (2, 1) && guard.is_some(),
            Action::Operation(id) => {
                counts == (module.operations[id].behaviour.inputs, module.operations[id].behaviour.outputs.len())
            }
            Action::Call(id) => {
                let callee = &module.functions[id];
                counts == (callee.parameters().len(), callee.results) && guard.is_none() && id != module.entry
            }
            _ if guard.is_some() => false,
            Action::CallPointer => counts.0 > 0,
            Action::Local(_) => counts == (0, 1),
            Action::Compute(_) => counts == (2, 1),
            Action::Freeze | Action::Load(_) => counts == (1, 1),
            Action::Store(_) => counts == (2, 0),
        }
}
