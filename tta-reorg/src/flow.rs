//! The blocks of a finished program, and what is live between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use adf::operation::Node;
use adf::{Machine, Storage};
use itertools::Itertools;
use tta_asm::{Move, Program};
use tta_sched::graph::{Cell, Phase, touches};

use crate::landings::Landings;

pub(crate) struct Flow {
    /// Control enters each only at its start, and leaves only at its end.
    pub blocks: Vec<Range<usize>>,
    /// After the blocks come three more nodes: for the end of the run, for returning, and for
    /// going to a stored address.
    successors: Vec<Vec<usize>>,
    /// For each block, every register and port that it touches, and whether it reads that first.
    first_touches: Vec<BTreeMap<Storage, bool>>,
}

impl Flow {
    /// Fails with a jump that could land anywhere, and its address.
    pub fn new(machine: &Machine, program: &Program) -> Result<Self, (usize, Move)> {
        let (length, tail, landings) =
            (program.instructions.len(), machine.delay_slots() as usize + 1, Landings::new(machine, program));
        let mut jumps = Vec::new();
        for (address, instruction) in program.instructions.iter().enumerate() {
            for jump in instruction.moves.iter().filter(|transport| transport.triggers(machine, Node::is_control)) {
                let targets = Some(landings.of(address, jump)).filter(|targets| !targets.is_computed);
                jumps.push((address, jump, targets.ok_or((address, *jump))?));
            }
        }
        let stored = jumps.iter().any(|(.., targets)| targets.is_stored).then_some(&landings.mentioned);
        let ends = program.ends(machine);
        let mut starts = BTreeSet::from([0, length]);
        starts.extend(program.labels.values().chain(&program.procedures).map(|label| label.address));
        starts.extend(
            ends.iter().positions(|&ends| ends).map(|address| address + 1).chain(stored.into_iter().flatten().copied()),
        );
        starts.extend(
            jumps.iter().flat_map(|(address, _, targets)| targets.constants.iter().copied().chain([address + tail])),
        );
        let starts = starts.into_iter().filter(|&start| start <= length).collect_vec();

        let (end, block_at) =
            (starts.len() - 1, |address: usize| starts.partition_point(|&start| start < address.min(length)));
        let mut successors = (1..=end).map(|next| vec![next]).chain([Vec::new(), vec![end], Vec::new()]).collect_vec();
        successors[end + 2].extend(stored.into_iter().flatten().map(|&address| block_at(address)));
        for (address, jump, _) in &jumps {
            let block = block_at(address + tail) - 1;
            let always_jumps = jump.guard.is_none()
                && jump.destination.opcode().is_some_and(|it| machine.operation(it).inputs.len() == 1);
            successors[block].retain(|_| !(always_jumps && starts[block] <= *address && address + tail <= length));
        }
        for (address, jump, targets) in &jumps {
            let block = block_at(address + tail) - 1;
            let hubs = [(targets.returns, end + 1), (targets.is_stored, end + 2)]
                .into_iter()
                .filter_map(|(goes, hub)| goes.then_some(hub));
            successors[block].extend(targets.constants.iter().map(|&target| block_at(target)).chain(hubs));
            successors[end + 1].extend(jump.is_call(machine).then_some(block + 1));
        }
        ends.iter().positions(|&ends| ends).for_each(|address| successors[block_at(address + 1) - 1].push(end));

        let blocks = starts.iter().tuple_windows().map(|(&start, &end)| start..end).collect_vec();
        let first_touches = blocks.iter().map(|block| first_touches(machine, program, block)).collect();
        Ok(Self { blocks, successors, first_touches })
    }

    /// For each block, what is live at its end, given what is when the run has ended.
    pub fn live_out(&self, at_end: BTreeSet<Storage>) -> Vec<BTreeSet<Storage>> {
        let exposed = self
            .first_touches
            .iter()
            .map(|touches| touches.iter().filter(|(_, reads)| **reads).map(|(storage, _)| *storage).collect());
        let exposed = exposed.chain([at_end, BTreeSet::new(), BTreeSet::new()]).collect();
        let passes =
            |block: usize, storage| self.first_touches.get(block).is_none_or(|touches| !touches.contains_key(&storage));
        let live_in = tta_ir::live_in(&self.successors, exposed, passes);
        self.successors[..self.blocks.len()]
            .iter()
            .map(|next| next.iter().flat_map(|&next| &live_in[next]).copied().collect())
            .collect()
    }
}

/// A result that lands after the block has ended does not count.
fn first_touches(machine: &Machine, program: &Program, block: &Range<usize>) -> BTreeMap<Storage, bool> {
    let mut first = BTreeMap::<Storage, (i64, Phase)>::new();
    let mut note = |storage, time @ (cycle, phase): (i64, Phase)| {
        if cycle < block.end as i64 || !phase.writes() {
            first.entry(storage).and_modify(|known| *known = time.min(*known)).or_insert(time);
        }
    };
    for (address, instruction) in (block.start as i64..).zip(&program.instructions[block.clone()]) {
        instruction.immediates.iter().for_each(|it| note(Storage::Register(it.register), (address, Phase::Land)));
        for transport in &instruction.moves {
            touches(machine, transport, |cell, touch| {
                if let Cell::Storage(storage) = cell {
                    note(storage, (address + i64::from(touch.delay), touch.phase));
                }
            });
        }
    }
    first.into_iter().map(|(storage, (_, phase))| (storage, !phase.writes())).collect()
}
