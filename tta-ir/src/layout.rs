//! Puts the blocks of a function in a good order, and its values in a dense one.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use itertools::Itertools;

use crate::{BlockId, Function, Operand, Terminator, ValueId, loop_depths, reverse_post_order};

/// Definitions come before their uses, loops stay together, and failures go last.
pub fn order_blocks(function: &mut Function) {
    let mut successors = function.successors();
    let depths = loop_depths(&successors);
    successors.iter_mut().for_each(|targets| targets.sort_by_key(|&target| (Reverse(depths[target]), target)));
    let fails =
        |&block: &BlockId| block != Function::ENTRY && matches!(function.blocks[block].terminator, Terminator::Fail(_));
    let order = reverse_post_order(&successors).into_iter().map(BlockId::new).sorted_by_key(fails).collect_vec();
    function.arrange(&order);
}

/// Forgets the values that nothing defines any more.
pub fn renumber_values(function: &mut Function) {
    let (mut values, mut numbers) = (PrimaryMap::new(), SecondaryMap::with_default(ValueId::new(0)));
    for block in function.blocks.values_mut() {
        for value in block.parameters.iter_mut().chain(block.instructions.iter_mut().flat_map(|it| &mut it.outputs)) {
            numbers[*value] = values.push(function.values[*value]);
            *value = numbers[*value];
        }
    }
    for block in function.blocks.values_mut() {
        block.replace_operands(|operand| operand.value().map_or(operand, |value| Operand::Value(numbers[value])));
    }
    function.values = values;
}
