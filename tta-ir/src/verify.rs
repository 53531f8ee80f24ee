//! Checks the invariants that later stages rely on:
//!
//! - every block is reachable, and no edge leads to the entry;
//! - every value is defined once, at a point that dominates its uses;
//! - edges, operations, calls and returns have the right number of values;
//! - selects have a guard, calls have none, and no guard or branch tests a constant;
//! - nothing calls the module's entry.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::{Action, BlockId, Function, Instruction, Module, Operand, Terminator, ValueId};

/// Every broken invariant, each with its function and block.
pub fn verify(module: &Module) -> Vec<String> {
    let errors = |function| verify_function(module, function);
    module.functions.values().flat_map(errors).collect()
}

fn verify_function(module: &Module, function: &Function) -> Vec<String> {
    let node = |block: BlockId| NodeIndex::new(block.index());
    let mut graph = DiGraph::<(), ()>::new();
    function.blocks.keys().for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(
        function.blocks.iter().flat_map(|(id, block)| block.successors().map(move |to| (node(id), node(to)))),
    );
    let dominators = dominators::simple_fast(&graph, node(Function::ENTRY));

    let mut errors = Vec::new();
    let mut require = |holds: bool, block: BlockId, what: &str| {
        errors.extend((!holds).then(|| format!("{}, {block}: {what}", function.name)));
    };
    // Position 0 is a block's parameters, and position n its n-th instruction.
    let mut definitions = SecondaryMap::<ValueId, Option<(BlockId, usize)>>::new();
    for (id, block) in &function.blocks {
        let outputs = [&block.parameters[..]].into_iter().chain(block.instructions.iter().map(|it| &it.outputs[..]));
        for (position, &value) in
            outputs.enumerate().flat_map(|(position, values)| values.iter().map(move |it| (position, it)))
        {
            require(definitions[value].replace((id, position)).is_none(), id, "a value is defined twice");
        }
    }
    for (id, block) in &function.blocks {
        let is_visible = |operand: Operand, position: usize| match operand.value().map(|value| definitions[value]) {
            None => true,
            Some(None) => false,
            Some(Some((home, defined))) if home == id => defined < position,
            Some(Some((home, _))) => {
                dominators.dominators(node(id)).is_some_and(|mut all| all.any(|it| it == node(home)))
            }
        };
        require(dominators.dominators(node(id)).is_some(), id, "it is unreachable");
        for (position, instruction) in (1..).zip(&block.instructions) {
            require(
                instruction.operands().all(|it| is_visible(it, position)),
                id,
                "a use is not dominated by its definition",
            );
            require(is_well_formed(module, instruction), id, "an instruction has the wrong operands");
        }
        let mut operands =
            block.terminator.edges().iter().flat_map(|edge| &edge.arguments).chain(block.terminator.operands());
        require(operands.all(|&it| is_visible(it, usize::MAX)), id, "the terminator uses what is not defined");
        for edge in block.terminator.edges() {
            let fits = edge.arguments.len() == function.blocks[edge.target].parameters.len();
            require(fits && edge.target != Function::ENTRY, id, "an edge does not fit its target");
        }
        match &block.terminator {
            Terminator::Return(results) => {
                require(results.len() == function.results, id, "it returns the wrong number of values")
            }
            Terminator::Branch(test, _) => require(test.value().is_some(), id, "it branches on a constant"),
            Terminator::Jump(_) => {}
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
        }
}
