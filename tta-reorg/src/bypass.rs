//! Turns register reads into bypasses where the result is still in its port.

use adf::Flag;
use itertools::Itertools;
use petgraph::visit::EdgeRef;
use tta_asm::Move;
use tta_sched::graph::{Graph, Kind, MoveId, Placed};

use crate::block::{Block, carried_bits};

/// Whether anything changed.
pub(crate) fn bypass(block: &mut Block) -> bool {
    let (machine, graph) = (block.machine, block.graph());
    let mut changed = false;
    for id in graph.node_indices() {
        let write = graph[id];
        let (Some(_), Some(register)) = (write.transport.source.port(), write.transport.destination.register()) else {
            continue;
        };
        if block.is_pinned(write) {
            continue;
        }
        let last_cycle = last_cycle_in_port(&graph, id);
        let mut is_read = successors(&graph, id, Kind::Guard).next().is_some();
        for read in successors(&graph, id, Kind::RegisterTrue).sorted_by_key(|read| read.cycle) {
            let direct = Placed { transport: Move { source: write.transport.source, ..read.transport }, ..read };
            let bits = carried_bits(machine, &write.transport).min(carried_bits(machine, &read.transport));
            let is_bypassed = i64::from(read.cycle) <= last_cycle && block.replace(read, direct, bits);
            changed |= is_bypassed;
            is_read |= !is_bypassed;
        }
        let is_overwritten = successors(&graph, id, Kind::RegisterOutput).next().is_some();
        let is_needed = is_read || !is_overwritten && (block.surroundings.is_live_out)(register) != Some(false);
        if !is_needed && !machine.has(Flag::AlwaysWriteBackResults) {
            block.remove(write);
            changed = true;
        }
    }
    changed
}

fn successors(graph: &Graph<Placed>, id: MoveId, kind: Kind) -> impl Iterator<Item = Placed> {
    graph.edges(id).filter(move |edge| edge.weight().kind == kind).map(|edge| graph[edge.target()])
}

/// The last cycle in which the port that a move reads still has the same value.
fn last_cycle_in_port(graph: &Graph<Placed>, id: MoveId) -> i64 {
    let overwrites = graph.edges(id).filter(|edge| edge.weight().kind == Kind::PortReuse);
    overwrites
        .map(|edge| i64::from(graph[edge.target()].cycle) - i64::from(edge.weight().latency))
        .min()
        .unwrap_or(i64::MAX)
}
