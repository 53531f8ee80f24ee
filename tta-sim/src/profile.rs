//! Counts of taken jumps. How often each instruction ran follows from them.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EdgeId(u32);
entity_impl!(EdgeId, "edge");

/// Control passing from the last delay slot of a jump to its target.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
}

pub(crate) struct Profile {
    pub edges: PrimaryMap<EdgeId, Edge>,
    pub counts: PrimaryMap<EdgeId, u64>,
    ids: FxHashMap<Edge, EdgeId>,
    instructions: usize,
}

impl Profile {
    pub fn new(instructions: usize) -> Self {
        Self { edges: PrimaryMap::new(), counts: PrimaryMap::new(), ids: FxHashMap::default(), instructions }
    }

    pub fn id(&mut self, edge: Edge) -> EdgeId {
        *self.ids.entry(edge).or_insert_with(|| {
            self.counts.push(0);
            self.edges.push(edge)
        })
    }

    /// Counts a jump from the delay slot at `from` and gives its address, if `target` is in the
    /// program or just past it.
    pub fn follow(&mut self, from: usize, target: u64) -> Option<usize> {
        let to = usize::try_from(target).ok().filter(|&to| to <= self.instructions)?;
        let edge = self.id(Edge { from, to });
        self.counts[edge] += 1;
        Some(to)
    }

    /// The edges that the run has taken, and how often.
    pub fn taken(&self) -> impl Iterator<Item = (Edge, u64)> {
        self.edges.values().copied().zip(self.counts.values().copied()).filter(|&(_, count)| count > 0)
    }

    /// How control has flowed, in a run that is now about to execute `pc`.
    pub fn flow(&self, pc: usize) -> Flow {
        let length = self.instructions;
        let (mut arrivals, mut departures) = (vec![0; length + 1], vec![0; length]);
        for (edge, count) in self.taken() {
            arrivals[edge.to] += count;
            departures[edge.from] += count;
        }
        let mut flow = Flow { executed: Vec::with_capacity(length), fell_through: Vec::with_capacity(length) };
        let mut falling_in = 1;
        for address in 0..length {
            let executed = falling_in + arrivals[address] - u64::from(address == pc);
            falling_in = executed - departures[address];
            flow.executed.push(executed);
            flow.fell_through.push(falling_in > u64::from(address + 1 == pc));
        }
        flow
    }
}

/// For each address.
pub(crate) struct Flow {
    pub executed: Vec<u64>,
    /// Whether the next address ever ran right after it, without a jump.
    pub fell_through: Vec<bool>,
}
