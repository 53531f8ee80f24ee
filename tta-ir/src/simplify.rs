//! Removes what a program does not need: parameters with one possible value, guards with a known
//! outcome, unused results, and jumps to blocks that nothing else reaches.

use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;

use crate::{Action, BlockId, Edge, Function, Instruction, Operand, Terminator, ValueId};

pub fn simplify(function: &mut Function) {
    loop {
        remove_unreachable(function);
        let mut aliases = Aliases::default();
        let changed = alias_parameters(function, &mut aliases) | fold_guards(function, &mut aliases);
        function.blocks.values_mut().for_each(|block| block.replace_operands(|operand| aliases.resolve(operand)));
        remove_unused(function);
        if !(changed | skip_empty_blocks(function)) {
            break;
        }
    }
    merge_blocks(function);
    remove_unreachable(function);
}

#[derive(Default)]
struct Aliases(SecondaryMap<ValueId, Option<Operand>>);

impl Aliases {
    fn resolve(&mut self, operand: Operand) -> Operand {
        let step = |operand: &Operand| self.0[operand.value()?];
        let root = std::iter::successors(Some(operand), step).last().unwrap_or(operand);
        // Shortening the path keeps long chains of blocks linear.
        let mut link = operand;
        while let (Operand::Value(value), true) = (link, link != root) {
            link = self.0[value].replace(root).unwrap_or(root);
        }
        root
    }
}

fn remove_unreachable(function: &mut Function) {
    function.arrange(&function.reachable().iter().collect_vec());
}

/// The edges into each block, as their source and their index there.
fn incoming(function: &Function) -> SecondaryMap<BlockId, Vec<(BlockId, usize)>> {
    let mut incoming = SecondaryMap::<BlockId, Vec<_>>::new();
    for (id, block) in &function.blocks {
        block.successors().enumerate().for_each(|(index, target)| incoming[target].push((id, index)));
    }
    incoming
}

fn alias_parameters(function: &Function, aliases: &mut Aliases) -> bool {
    let (incoming, mut changed) = (incoming(function), false);
    for (id, block) in &function.blocks {
        for (position, &parameter) in block.parameters.iter().enumerate() {
            let argument =
                |&(from, index): &(BlockId, usize)| function.blocks[from].terminator.edges()[index].arguments[position];
            let arguments = incoming[id].iter().map(|edge| aliases.resolve(argument(edge)));
            if let Ok(only) = arguments.filter(|&argument| argument != Operand::Value(parameter)).all_equal_value() {
                aliases.0[parameter] = Some(only);
                changed = true;
            }
        }
    }
    changed
}

fn fold_guards(function: &mut Function, aliases: &mut Aliases) -> bool {
    let mut changed = false;
    for block in function.blocks.values_mut() {
        let before = block.instructions.len();
        block.instructions.retain_mut(|instruction| fold_guard(instruction, aliases));
        changed |= block.instructions.len() < before;
        if let Terminator::Branch(test, [then, otherwise]) = &block.terminator {
            let edge = match aliases.resolve(*test).number() {
                Some(test) if test & 1 == 0 => otherwise,
                None if then != otherwise => continue,
                _ => then,
            };
            (block.terminator, changed) = (Terminator::Jump(edge.clone()), true);
        }
    }
    changed
}

/// Whether the instruction is still needed.
fn fold_guard(instruction: &mut Instruction, aliases: &mut Aliases) -> bool {
    let Some(guard) = &mut instruction.guard else { return true };
    guard.test = aliases.resolve(guard.test);
    let replacement = match (instruction.action, guard.outcome()) {
        (Action::Select, Some(holds)) => instruction.inputs[usize::from(!holds)],
        (Action::Select, None) if aliases.resolve(instruction.inputs[0]) == aliases.resolve(instruction.inputs[1]) => {
            instruction.inputs[0]
        }
        (_, Some(false)) => Operand::ZERO,
        (_, outcome) => {
            instruction.guard.take_if(|_| outcome.is_some());
            return true;
        }
    };
    instruction.outputs.iter().for_each(|&output| aliases.0[output] = Some(replacement));
    false
}

/// Removes the instructions and parameters that nothing essential depends on.
fn remove_unused(function: &mut Function) {
    let mut depends_on = SecondaryMap::<ValueId, Vec<Operand>>::new();
    let mut pending = function.parameters().iter().copied().map(Operand::Value).collect_vec();
    for block in function.blocks.values() {
        for instruction in &block.instructions {
            match instruction.is_essential() {
                false => depends_on[instruction.outputs[0]].extend(instruction.operands()),
                true => pending.extend(instruction.operands()),
            }
        }
        pending.extend(block.terminator.operands());
        for edge in block.terminator.edges() {
            function.blocks[edge.target]
                .parameters
                .iter()
                .zip(&edge.arguments)
                .for_each(|(&to, &from)| depends_on[to].push(from));
        }
    }
    let mut used = EntitySet::new();
    while let Some(operand) = pending.pop() {
        pending.extend(
            operand.value().filter(|&value| used.insert(value)).into_iter().flat_map(|value| &depends_on[value]),
        );
    }

    let kept = function
        .blocks
        .values()
        .map(|block| block.parameters.iter().map(|&it| used.contains(it)).collect_vec())
        .collect_vec();
    for block in function.blocks.values_mut() {
        block.parameters.retain(|&parameter| used.contains(parameter));
        block.instructions.retain(|it| it.is_essential() || used.contains(it.outputs[0]));
        for edge in block.terminator.edges_mut() {
            let mut kept = kept[edge.target.as_u32() as usize].iter();
            edge.arguments.retain(|_| kept.next() == Some(&true));
        }
    }
}

/// Leads edges past blocks that only jump on. Walking backwards settles a chain in one pass.
fn skip_empty_blocks(function: &mut Function) -> bool {
    let mut changed = false;
    for id in function.blocks.keys().rev() {
        for index in 0..function.blocks[id].terminator.edges().len() {
            let target = function.blocks[id].terminator.edges()[index].target;
            if let Some(onward) =
                only_jumps(function, target).filter(|onward| only_jumps(function, onward.target).is_none()).cloned()
            {
                let label = function.blocks[onward.target].label.take();
                function.blocks[onward.target].label = label.or(function.blocks[target].label.clone());
                function.blocks[id].terminator.edges_mut()[index] = onward;
                changed = true;
            }
        }
    }
    changed
}

fn only_jumps(function: &Function, id: BlockId) -> Option<&Edge> {
    let block = &function.blocks[id];
    match &block.terminator {
        Terminator::Jump(edge) if block.parameters.is_empty() && block.instructions.is_empty() => Some(edge),
        _ => None,
    }
}

/// Joins each block to the one that alone jumps to it. Such a block has no parameters left.
fn merge_blocks(function: &mut Function) {
    let incoming = incoming(function);
    for id in function.blocks.keys() {
        while let Terminator::Jump(Edge { target, .. }) = function.blocks[id].terminator
            && incoming[target].len() == 1
            && target != id
        {
            let next = std::mem::take(&mut function.blocks[target]);
            let block = &mut function.blocks[id];
            block.instructions.extend(next.instructions);
            (block.terminator, block.line) = (next.terminator, next.line);
        }
    }
}
