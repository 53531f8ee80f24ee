//! Walks from the last cycle to the first, and fills each empty slot with a move from above.
//!
//! The farthest move that defines a register goes first, since it shortens a live range the most.
//! Otherwise the nearest move does, which loosens the dependences of those above it.

use std::collections::BTreeSet;

use adf::{Register, Storage};
use itertools::Itertools;
use petgraph::Direction::Incoming;
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use tta_sched::Cycle;
use tta_sched::graph::{self, Graph, MoveId, Placed};

use crate::Reason;
use crate::block::Block;

/// How many moves may fail to fit a cycle before the walk goes on, which keeps it linear.
const MOST_MISSES: usize = 8;

/// Whether anything moved.
pub(crate) fn sink(block: &mut Block) -> bool {
    let mut ids = block.moves();
    let placed = ids.iter().filter_map(|&id| block.get(id)).map(|(cycle, transport, _)| Placed { cycle, transport });
    let mut graph = graph::of_schedule(block.machine, placed);
    let limits = limits(block, &graph);
    let mut latest = graph.node_indices().map(|id| latest_cycle(&graph, id, limits[id.index()])).collect_vec();
    let mut due = vec![Vec::new(); block.length as usize];
    graph.node_indices().for_each(|id| due[latest[id.index()] as usize].push(id));

    let (mut candidates, mut changed) = (Candidates::default(), false);
    for cycle in (0..block.length).rev() {
        due[cycle as usize].drain(..).for_each(|id| candidates.add(id, graph[id]));
        let mut missed = Vec::new();
        while missed.len() < MOST_MISSES
            && !block.table.is_full(cycle)
            && let Some(id) = candidates.take(cycle, missed.len() < MOST_MISSES / 2)
        {
            let (old, entry) = (graph[id], ids[id.index()]);
            let sunk = if old.transport.destination.register().is_some() { Reason::Definition } else { Reason::Slack };
            block.reason = block.reason_for(entry).unwrap_or(sunk);
            let Some(new) =
                block.get(entry).and_then(|(_, transport, bits)| block.replace(entry, cycle, transport, bits))
            else {
                missed.push(id);
                continue;
            };
            (graph[id].cycle, ids[id.index()], changed) = (cycle, new, true);
            for edge in graph.edges_directed(id, Incoming) {
                let above = edge.source();
                let was_binding =
                    i64::from(old.cycle) - i64::from(edge.weight().latency) == latest[above.index()].into();
                if was_binding && graph[above].cycle < cycle && !missed.contains(&above) {
                    latest[above.index()] = latest_cycle(&graph, above, limits[above.index()]);
                    match latest[above.index()] {
                        later if later >= cycle => candidates.add(above, graph[above]),
                        earlier => due[earlier as usize].push(above),
                    }
                }
            }
        }
        missed.into_iter().for_each(|id| candidates.add(id, graph[id]));
    }
    changed
}

/// Moves whose dependences allow the present cycle, by the cycle that they are in.
#[derive(Default)]
struct Candidates {
    definitions: BTreeSet<(Cycle, MoveId)>,
    others: BTreeSet<(Cycle, MoveId)>,
}

impl Candidates {
    fn add(&mut self, id: MoveId, placed: Placed) {
        let set =
            if placed.transport.destination.register().is_some() { &mut self.definitions } else { &mut self.others };
        set.insert((placed.cycle, id));
    }

    /// The best move from above `cycle`.
    fn take(&mut self, cycle: Cycle, with_definitions: bool) -> Option<MoveId> {
        for set in [&mut self.definitions, &mut self.others] {
            while set.last().is_some_and(|&(from, _)| from >= cycle) {
                set.pop_last();
            }
        }
        let definition = if with_definitions { self.definitions.pop_first() } else { None };
        definition.or_else(|| self.others.pop_last()).map(|(_, id)| id)
    }
}

fn latest_cycle(graph: &Graph<Placed>, id: MoveId, limit: Cycle) -> Cycle {
    let bounds = graph.edges(id).map(|edge| graph[edge.target()].cycle.saturating_add_signed(-edge.weight().latency));
    bounds.fold(limit, Cycle::min).max(graph[id].cycle)
}

/// How far each move may sink whatever the others do. An operation must finish within the block,
/// and a register read must not outlast the value's other reads, so that no live range grows.
fn limits(block: &Block, graph: &Graph<Placed>) -> Vec<Cycle> {
    let last = block.length.saturating_sub(1);
    let mut limits = vec![0; graph.node_count()];
    // For each register: the last read of the value that it holds here, or `None` if it is dead.
    let mut live_until = FxHashMap::<Register, Option<Cycle>>::default();
    for (cycle, ids) in &graph.node_indices().rev().chunk_by(|&id| graph[id].cycle) {
        let ids = ids.collect_vec();
        let writes = ids.iter().map(|&id| graph[id].transport).filter(|transport| transport.guard.is_none());
        live_until.extend(writes.filter_map(|transport| Some((transport.destination.register()?, None))));
        for id in ids {
            let transport = graph[id].transport;
            let busy = transport.destination.opcode().map_or(1, |opcode| block.machine.busy_cycles(opcode));
            let read_until =
                transport.source.register().filter(|_| transport.guard.is_none()).map_or(last, |register| {
                    if block.machine.files[register.file].immediate.is_some() {
                        // The graph does not have the long immediates that replace its value.
                        return block.last_cycle_with(Storage::Register(register), cycle);
                    }
                    let live_out = || {
                        ((block.surroundings.is_live_out)(Storage::Register(register)) == Some(true)).then_some(last)
                    };
                    *live_until.entry(register).or_insert_with(live_out).get_or_insert(cycle)
                });
            limits[id.index()] = if block.is_pinned(cycle, &transport) {
                cycle
            } else {
                read_until.min(block.length.saturating_sub(busy))
            };
        }
    }
    limits
}
