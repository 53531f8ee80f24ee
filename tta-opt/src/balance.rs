//! Rebuilds chains of associative integer operations as shallow trees.
//!
//! Joining the two terms that arrive first, again and again, gives the shallowest tree, as it gives
//! Huffman's code. A block keeps its new form only if the cycles saved outweigh the spills added.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use adf::Machine;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_ir::{Action, Block, Function, Instruction, Module, Operand, OperationId, ValueId};
use tta_sched::Target;

use crate::Timing;

const ASSOCIATIVE: [&str; 9] = ["add", "mul", "and", "ior", "xor", "min", "max", "minu", "maxu"];
/// A store and a load, with their addresses.
const MOVES_PER_SPILL: u32 = 8;

/// The operations of one kind of tree.
#[derive(Clone, Copy, PartialEq)]
struct Family {
    join: OperationId,
    /// Joins a term of the other sign.
    subtract: Option<OperationId>,
}

#[derive(Clone, Copy)]
struct Term {
    operand: Operand,
    is_negative: bool,
}

struct Balancer<'a> {
    target: &'a Target<'a>,
    timing: Timing,
    families: SecondaryMap<OperationId, Option<Family>>,
}

pub fn balance(target: &Target, module: &mut Module) {
    let balancer = Balancer { target, timing: Timing::new(target, module), families: families(target.machine, module) };
    module.functions.values_mut().for_each(|function| balancer.function(function));
}

fn families(machine: &Machine, module: &Module) -> SecondaryMap<OperationId, Option<Family>> {
    let named = |name: &str| {
        let found = module.operations.iter().find(|(_, operation)| operation.name == name && operation.unit.is_none());
        found.map(|(id, _)| id).filter(|_| machine.library.is_standard(name))
    };
    let mut families = SecondaryMap::new();
    for (stem, ending) in ASSOCIATIVE.into_iter().cartesian_product(["", "64"]) {
        let Some(join) = named(&format!("{stem}{ending}")) else { continue };
        let subtract = named(&format!("sub{ending}")).filter(|_| stem == "add");
        [join].into_iter().chain(subtract).for_each(|id| families[id] = Some(Family { join, subtract }));
    }
    families
}

impl Balancer<'_> {
    fn function(&self, function: &mut Function) {
        let (uses, live_in) = (function.use_counts(), function.live_in());
        for block in function.blocks.values_mut() {
            let Some(balanced) = self.block(block, &uses, &mut function.values) else { continue };
            let onward = block.successors().flat_map(|next| &live_in[next.as_u32() as usize]).copied();
            let live_out = onward.chain(block.terminator.all_operands().filter_map(Operand::value)).collect();
            if self.cost(&balanced, &live_out) < self.cost(&block.instructions, &live_out) {
                block.instructions = balanced;
            }
        }
    }

    fn family(&self, instruction: &Instruction) -> Option<Family> {
        if let (Action::Operation(id), None) = (instruction.action, instruction.guard) {
            self.families[id]
        } else {
            None
        }
    }

    /// The index of the instruction behind each value that only a tree of its own kind uses. A
    /// value from before a call is left where it is, since it saves keeping its terms.
    fn inner_values(&self, block: &Block, uses: &SecondaryMap<ValueId, u32>) -> FxHashMap<ValueId, usize> {
        let (mut open, mut inner) = (FxHashMap::default(), FxHashMap::default());
        for (index, instruction) in block.instructions.iter().enumerate() {
            if let Some(family) = self.family(instruction) {
                for value in
                    instruction.inputs.iter().filter_map(|input| input.value()).filter(|&value| uses[value] == 1)
                {
                    inner.extend(
                        open.get(&value).filter(|&&(_, other)| other == family).map(|&(index, _)| (value, index)),
                    );
                }
                open.insert(instruction.outputs[0], (index, family));
            } else if instruction.is_call() {
                open = FxHashMap::default();
            }
        }
        inner
    }

    /// The block's instructions with its trees rebuilt, if it has any. Each join goes right after
    /// the later of its terms.
    fn block<T: Default>(
        &self,
        block: &Block,
        uses: &SecondaryMap<ValueId, u32>,
        values: &mut PrimaryMap<ValueId, T>,
    ) -> Option<Vec<Instruction>> {
        let inner = Some(self.inner_values(block, uses)).filter(|inner| !inner.is_empty())?;
        let (mut clock, mut places, mut placed) = (self.timing.clock(), FxHashMap::default(), Vec::new());
        for (index, instruction) in block.instructions.iter().enumerate() {
            let is_inner = |operand: &Operand| operand.value().is_some_and(|value| inner.contains_key(&value));
            let family = self.family(instruction).filter(|_| instruction.inputs.iter().any(is_inner));
            if instruction.outputs.first().is_some_and(|output| inner.contains_key(output)) {
                clock.reserve(instruction, 0);
                continue;
            }
            let Some(family) = family else {
                clock.run(instruction, 0);
                places.extend(instruction.outputs.iter().map(|&output| (output, index)));
                placed.push((index, instruction.clone()));
                continue;
            };
            clock.reserve(instruction, 0);
            let (mut terms, first) = terms(block, &inner, family, index);
            let mut queue: BinaryHeap<_> =
                terms.iter().enumerate().map(|(at, term)| Reverse((clock.arrival(term.operand), at))).collect();
            while let (Some(Reverse((_, a))), Some(Reverse((time, b)))) = (queue.pop(), queue.pop()) {
                let [a, b] = if terms[a].is_negative { [terms[b], terms[a]] } else { [terms[a], terms[b]] };
                let operation = family.subtract.filter(|_| a.is_negative != b.is_negative).unwrap_or(family.join);
                let output = if queue.is_empty() { instruction.outputs[0] } else { values.push(T::default()) };
                let place =
                    [a, b].iter().filter_map(|term| places.get(&term.operand.value()?)).fold(first, |a, &b| a.max(b));
                let finish = time + self.timing.latency(operation);
                placed.push((
                    place,
                    Instruction::new(
                        Action::Operation(operation),
                        &[a.operand, b.operand],
                        &[output],
                        instruction.line,
                    ),
                ));
                places.insert(output, place);
                clock.arrivals.insert(output, finish);
                queue.push(Reverse((finish, terms.len())));
                terms.push(Term { operand: Operand::Value(output), is_negative: a.is_negative });
            }
        }
        Some(placed.into_iter().sorted_by_key(|&(place, _)| place).map(|(_, instruction)| instruction).collect())
    }

    /// The cycles with those of the spills, and then the most values that are live at once.
    fn cost(&self, instructions: &[Instruction], live_out: &BTreeSet<ValueId>) -> (u32, usize) {
        let mut live: FxHashSet<ValueId> = live_out.iter().copied().collect();
        let (mut peak, mut saves) = (0, Vec::new());
        for (index, instruction) in instructions.iter().enumerate().rev() {
            // A result can wait in its port until each unit of its kind has been used again.
            let units = self.timing.units(instruction.action);
            let mut rivals = 0;
            let soon = instructions[index + 1..].iter().take(8).take_while(|next| {
                rivals += usize::from(self.timing.units(next.action) == units);
                rivals <= units.len()
            });
            let is_bypassed = soon
                .flat_map(Instruction::operands)
                .any(|it| it.value().is_some_and(|it| instruction.outputs.contains(&it)));
            saves.push(u32::from(!is_bypassed && !instruction.outputs.is_empty()));
            instruction.outputs.iter().for_each(|output| _ = live.remove(output));
            live.extend(instruction.operands().filter_map(Operand::value));
            peak = peak.max(live.len());
        }
        let mut clock = self.timing.clock();
        instructions.iter().zip(saves.into_iter().rev()).for_each(|(instruction, saves)| clock.run(instruction, saves));
        let spills = peak.saturating_sub(self.target.register_count()) as u32;
        (clock.end + spills * MOVES_PER_SPILL.div_ceil(self.target.machine.buses.len() as u32).max(2), peak)
    }
}

/// The leaves of the tree whose root is at `root`, from left to right, and the index of its first instruction.
fn terms(block: &Block, inner: &FxHashMap<ValueId, usize>, family: Family, root: usize) -> (Vec<Term>, usize) {
    let sides = |index: usize, is_negative: bool| {
        let Instruction { action, ref inputs, .. } = block.instructions[index];
        let subtracts = action != Action::Operation(family.join);
        [Term { operand: inputs[1], is_negative: is_negative != subtracts }, Term { operand: inputs[0], is_negative }]
    };
    let (mut pending, mut terms, mut first) = (sides(root, false).to_vec(), Vec::new(), root);
    while let Some(term) = pending.pop() {
        match term.operand.value().and_then(|value| inner.get(&value)) {
            Some(&index) => {
                first = first.min(index);
                pending.extend(sides(index, term.is_negative));
            }
            None => terms.push(term),
        }
    }
    (terms, first)
}
