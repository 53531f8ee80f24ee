//! Analyses of any control-flow graph whose blocks are numbered from its entry.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

/// Loops nested deeper than this all count as equally hot.
const DEEPEST_LOOP: u32 = 6;

/// What is live on entry to each block, given what each reads before writing it (`exposed`) and
/// a test for what passes through it unwritten.
pub fn live_in<T: Ord + Copy>(
    successors: &[Vec<usize>],
    exposed: Vec<BTreeSet<T>>,
    passes_through: impl Fn(usize, T) -> bool,
) -> Vec<BTreeSet<T>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (block, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&target| predecessors[target].push(block));
    }
    let mut live = exposed;
    let mut pending: Vec<(usize, T)> =
        live.iter().enumerate().flat_map(|(block, items)| items.iter().map(move |&item| (block, item))).collect();
    while let Some((block, item)) = pending.pop() {
        for &predecessor in &predecessors[block] {
            if passes_through(predecessor, item) && live[predecessor].insert(item) {
                pending.push((predecessor, item));
            }
        }
    }
    live
}

/// The reachable blocks, each after all that lead to it other than round a loop. Of a block's
/// successors, the first tends to come right after it.
pub fn reverse_post_order(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(0, successors[0].iter().rev())];
    is_seen[0] = true;
    while let Some((block, onward)) = path.last_mut() {
        match onward.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
            Some(&next) => path.push((next, successors[next].iter().rev())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// How many loops hold each block. A loop is a strongly connected component, and those inside it
/// are what remains connected without its first block.
pub fn loop_depths(successors: &[Vec<usize>]) -> Vec<u32> {
    let mut depths = vec![0; successors.len()];
    let mut pending = vec![(0..successors.len()).collect::<BTreeSet<_>>()];
    while let Some(blocks) = pending.pop() {
        let edges = blocks.iter().flat_map(|&from| successors[from].iter().map(move |&to| (from, to)));
        let graph = DiGraphMap::<usize, ()>::from_edges(edges.filter(|(_, to)| blocks.contains(to)));
        for component in kosaraju_scc(&graph).into_iter().filter(|it| it.len() > 1 || graph.contains_edge(it[0], it[0]))
        {
            component.iter().for_each(|&block| depths[block] += 1);
            let mut inner = BTreeSet::from_iter(component);
            if inner.pop_first().is_some_and(|header| depths[header] < DEEPEST_LOOP) {
                pending.push(inner);
            }
        }
    }
    depths
}
