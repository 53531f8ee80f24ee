//! Register pressure: liveness by dataflow over the edges that a run took.

use std::collections::BTreeSet;

use adf::Register;
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Move, Program};

use crate::profile::{Flow, Profile};

/// How many of `registers` are live on entry to each instruction. `runs` says how often a
/// move ran at its address.
pub(crate) fn live_counts(
    program: &Program,
    profile: &Profile,
    flow: &Flow,
    registers: &FxHashSet<Register>,
    runs: impl Fn(usize, &Move) -> u64,
) -> Vec<usize> {
    let length = program.instructions.len();
    let numbers: FxHashMap<Register, usize> = registers.iter().copied().zip(0..).collect();

    let mut starts = BTreeSet::from([0, length]);
    starts.extend(profile.taken().flat_map(|(edge, _)| [edge.from + 1, edge.to]));
    let starts = starts.into_iter().collect_vec();
    let block_of = |address: usize| starts.partition_point(|&start| start <= address) - 1;
    let falls = starts[1..].iter().filter(|&&start| flow.fell_through[start - 1]).map(|&start| (start - 1, start));
    let edges = profile.taken().map(|(edge, _)| (edge.from, edge.to)).chain(falls).filter(|&(_, to)| to < length);
    let predecessors = edges.map(|(from, to)| (block_of(to), block_of(from))).into_group_map();

    let step_back = |address: usize, live: &mut FixedBitSet| {
        let moves = || program.instructions[address].moves.iter().filter(|transport| runs(address, transport) > 0);
        for register in moves().filter_map(|transport| transport.destination.register()) {
            // Guarded writes end a value's life if one of them ran every time.
            let writes = moves().filter(|transport| transport.destination.register() == Some(register));
            if writes.map(|transport| runs(address, transport)).sum::<u64>() == flow.executed[address] {
                numbers.get(&register).into_iter().for_each(|&number| live.remove(number));
            }
        }
        live.extend(moves().flat_map(Move::reads).filter_map(|register| numbers.get(&register).copied()));
    };

    let mut counts = vec![0; length];
    let mut live_out = vec![FixedBitSet::with_capacity(numbers.len()); starts.len() - 1];
    let mut stale: BTreeSet<usize> = (0..live_out.len()).collect();
    while let Some(block) = stale.pop_last() {
        let mut live = live_out[block].clone();
        for address in (starts[block]..starts[block + 1]).rev() {
            step_back(address, &mut live);
            counts[address] = live.count_ones(..);
        }
        for &predecessor in predecessors.get(&block).into_iter().flatten() {
            if !live.is_subset(&live_out[predecessor]) {
                live_out[predecessor].union_with(&live);
                stale.insert(predecessor);
            }
        }
    }
    counts
}
