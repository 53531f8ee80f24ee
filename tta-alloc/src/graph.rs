//! The interference graph of a function's registers, and its colouring.
//!
//! This is Briggs's optimistic colouring. Registers that a copy joins get the same number where
//! they can, which removes the copy.

use std::collections::BTreeSet;

use adf::Register;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_sched::{Target, Temp};

use crate::{BlockId, Function};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct NodeId(u32);
entity_impl!(NodeId, "node");

struct Node {
    register: Register,
    /// The temporary whose spilling would free it.
    origin: Option<Temp>,
    /// The first block that was seen to use it.
    block: BlockId,
    cost: f64,
    neighbours: Vec<NodeId>,
    partners: Vec<NodeId>,
}

/// What stood in the way of a colouring.
#[derive(Debug, Default)]
pub struct Shortage {
    /// Temporaries that found no register.
    pub spills: BTreeSet<Temp>,
    /// Blocks in which more registers of some file are live at once than it has.
    pub crowded: BTreeSet<BlockId>,
    /// Blocks in which a value that cannot be spilled found no register, each with the cheapest
    /// temporary that was in its way.
    pub stuck: Vec<(BlockId, Option<Temp>)>,
}

/// What one move does with registers.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub read: Option<Register>,
    pub written: Option<Register>,
    pub is_certain: bool,
}

/// A register, and its block if the scheduler added it: each block numbers those afresh.
pub(crate) type Key = (Register, Option<BlockId>);

/// The index of a register among those that the scheduler added to its block.
fn added_index(function: &Function, register: Register) -> Option<usize> {
    (register.virtual_id()? as usize).checked_sub(function.temps.len())
}

pub(crate) fn key(function: &Function, register: Register, block: BlockId) -> Key {
    (register, added_index(function, register).map(|_| block))
}

pub(crate) struct Graph<'a> {
    target: &'a Target<'a>,
    function: &'a Function,
    traffic: &'a SecondaryMap<Temp, f64>,
    /// The temporary that an added register stands for, if any.
    added: &'a dyn Fn(BlockId, usize) -> Option<Temp>,
    /// How many registers of each file are not to be given out.
    spare: usize,
    nodes: PrimaryMap<NodeId, Node>,
    ids: FxHashMap<Key, NodeId>,
    crowded: BTreeSet<BlockId>,
}

impl<'a> Graph<'a> {
    pub fn new(
        target: &'a Target,
        function: &'a Function,
        traffic: &'a SecondaryMap<Temp, f64>,
        added: &'a dyn Fn(BlockId, usize) -> Option<Temp>,
        spare: usize,
    ) -> Self {
        let (nodes, ids, crowded) = Default::default();
        Self { target, function, traffic, added, spare, nodes, ids, crowded }
    }

    /// With `spread`, registers are handed out in turn instead of lowest first, so that few values
    /// close together share one.
    pub fn colour(mut self, spread: bool) -> Result<FxHashMap<Key, Register>, Shortage> {
        for node in self.nodes.values_mut() {
            node.neighbours.sort_unstable();
            node.neighbours.dedup();
        }
        let colours = self.select(self.simplify(), spread)?;
        Ok(self.ids.iter().filter_map(|(&key, &id)| Some((key, colours[id]?))).collect())
    }

    fn palette(&self, register: Register) -> &[Register] {
        let all = &self.target.registers[register.file];
        &all[..all.len().saturating_sub(self.spare).max(all.len().min(2))]
    }

    /// Flags, immediates and the stack pointer have no node.
    fn node(&mut self, register: Option<Register>, block: BlockId) -> Option<NodeId> {
        let register = register.filter(|&register| self.target.is_assignable(register))?;
        Some(*self.ids.entry(key(self.function, register, block)).or_insert_with(|| {
            let temp = match added_index(self.function, register) {
                Some(index) => (self.added)(block, index),
                None => register.virtual_id().map(Temp::from_u32),
            };
            let origin = temp.and_then(|temp| self.function.origins[temp]);
            let cost = temp.filter(|_| origin.is_some()).map_or(f64::INFINITY, |temp| self.traffic[temp]);
            self.nodes.push(Node { register, origin, block, cost, neighbours: Vec::new(), partners: Vec::new() })
        }))
    }

    pub fn add_block(
        &mut self,
        block: BlockId,
        live_out: FxHashSet<Register>,
        cycles: impl DoubleEndedIterator<Item = Vec<Transfer>>,
    ) {
        let mut live: FxHashSet<NodeId> =
            live_out.into_iter().sorted().filter_map(|register| self.node(Some(register), block)).collect();
        for transfers in cycles.rev() {
            let ends = |it: Transfer| (self.node(it.read, block), self.node(it.written, block), it.is_certain);
            let moves = transfers.into_iter().map(ends).collect_vec();
            live.extend(moves.iter().filter_map(|&(_, written, _)| written));
            for &(read, written, is_certain) in &moves {
                let Some(written) = written else { continue };
                let file = self.nodes[written].register.file;
                // A copy holds what its source does, unless that is being replaced too.
                let twin = read.filter(|&read| is_certain && moves.iter().all(|&(_, other, _)| other != Some(read)));
                let mut rivals = 0;
                for &other in live.iter().filter(|&&other| other != written && Some(other) != twin) {
                    if self.nodes[other].register.file == file {
                        self.nodes[written].neighbours.push(other);
                        self.nodes[other].neighbours.push(written);
                        rivals += 1;
                    }
                }
                self.crowded.extend((rivals >= self.target.registers[file].len()).then_some(block));
                for (a, b) in read.into_iter().flat_map(|read| [(read, written), (written, read)]) {
                    self.nodes[a].partners.push(b);
                }
            }
            moves
                .iter()
                .filter_map(|&(_, written, is_certain)| written.filter(|_| is_certain))
                .for_each(|written| _ = live.remove(&written));
            live.extend(moves.iter().filter_map(|&(read, ..)| read));
        }
    }

    /// The virtual registers in an order in which each has few enough neighbours among those after
    /// it, or else is the cheapest to spill.
    fn simplify(&self) -> Vec<NodeId> {
        let size = |id: NodeId| self.palette(self.nodes[id].register).len();
        let mut degrees: PrimaryMap<NodeId, usize> = self.nodes.values().map(|node| node.neighbours.len()).collect();
        let mut is_gone: PrimaryMap<NodeId, bool> =
            self.nodes.values().map(|node| node.register.virtual_id().is_none()).collect();
        let (mut easy, hard): (Vec<_>, Vec<_>) = self.nodes.keys().partition(|&id| degrees[id] < size(id));
        let price = |id: NodeId| self.nodes[id].cost / self.nodes[id].neighbours.len() as f64;
        let mut hard = hard.into_iter().sorted_by(|&a, &b| price(a).total_cmp(&price(b)));

        let mut order = Vec::new();
        while let Some(id) = easy.pop().or_else(|| hard.next()) {
            if !std::mem::replace(&mut is_gone[id], true) {
                order.push(id);
                for &neighbour in &self.nodes[id].neighbours {
                    easy.extend((degrees[neighbour] == size(neighbour)).then_some(neighbour));
                    degrees[neighbour] -= 1;
                }
            }
        }
        order
    }

    fn select(&self, order: Vec<NodeId>, spread: bool) -> Result<SecondaryMap<NodeId, Option<Register>>, Shortage> {
        let mut colours = SecondaryMap::new();
        self.nodes.iter().for_each(|(id, node)| {
            colours[id] = Some(node.register).filter(|register| register.virtual_id().is_none())
        });
        let mut shortage = Shortage::default();
        for id in order.into_iter().rev() {
            let node = &self.nodes[id];
            let taken: FxHashSet<Register> =
                node.neighbours.iter().filter_map(|&neighbour| colours[neighbour]).collect();
            let preferred = node
                .partners
                .iter()
                .filter_map(|&partner| colours[partner])
                .filter(|it: &Register| it.file == node.register.file);
            let palette = self.palette(node.register);
            let (last, first) = palette.split_at(if spread { id.index() % palette.len() } else { 0 });
            colours[id] = preferred.chain(first.iter().chain(last).copied()).find(|it| !taken.contains(it));
            match (colours[id], node.origin) {
                (Some(_), _) => {}
                (None, Some(origin)) => _ = shortage.spills.insert(origin),
                (None, None) => {
                    let cheapest =
                        node.neighbours.iter().map(|&it| &self.nodes[it]).min_by(|a, b| a.cost.total_cmp(&b.cost));
                    shortage.stuck.push((node.block, cheapest.and_then(|cheapest| cheapest.origin)));
                }
            }
        }
        if shortage.spills.is_empty() && shortage.stuck.is_empty() {
            Ok(colours)
        } else {
            Err(Shortage { crowded: self.crowded.clone(), ..shortage })
        }
    }
}
