//! Numbers the registers of scheduled code by colouring their interference graph.
//!
//! This is Briggs's optimistic colouring. Registers that a copy joins get the same number where
//! they can, which removes the copy.

use std::collections::BTreeSet;

use adf::Register;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Instruction, Move};
use tta_sched::{Schedule, Target, Temp};

use crate::{BlockId, Prepared};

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

pub fn colour(
    target: &Target,
    prepared: &Prepared,
    schedules: &PrimaryMap<BlockId, Schedule>,
) -> Result<PrimaryMap<BlockId, Vec<Instruction>>, Shortage> {
    let mut graph = Graph {
        target,
        prepared,
        schedules,
        nodes: PrimaryMap::new(),
        ids: FxHashMap::default(),
        crowded: BTreeSet::new(),
    };
    schedules.iter().for_each(|(block, schedule)| graph.add_block(block, &schedule.instructions));
    for node in graph.nodes.values_mut() {
        node.neighbours.sort_unstable();
        node.neighbours.dedup();
    }
    let colours = graph.select(graph.simplify())?;

    let renumber = |(block, schedule): (BlockId, &Schedule)| {
        let mut instructions = schedule.instructions.clone();
        for Instruction { moves, .. } in &mut instructions {
            for register in moves.iter_mut().flat_map(Move::registers_mut) {
                *register =
                    graph.ids.get(&key(prepared, *register, block)).and_then(|&id| colours[id]).unwrap_or(*register);
            }
            moves.retain(|it| it.source.register().is_none_or(|source| it.destination.register() != Some(source)));
        }
        instructions
    };
    Ok(schedules.iter().map(renumber).collect())
}

/// The index of a register among those that the scheduler added to its block.
fn added_index(prepared: &Prepared, register: Register) -> Option<usize> {
    (register.virtual_id()? as usize).checked_sub(prepared.function.temps.len())
}

/// Each block numbers the registers that the scheduler added to it afresh.
fn key(prepared: &Prepared, register: Register, block: BlockId) -> (Register, Option<BlockId>) {
    (register, added_index(prepared, register).map(|_| block))
}

struct Graph<'a> {
    target: &'a Target<'a>,
    prepared: &'a Prepared,
    schedules: &'a PrimaryMap<BlockId, Schedule>,
    nodes: PrimaryMap<NodeId, Node>,
    ids: FxHashMap<(Register, Option<BlockId>), NodeId>,
    crowded: BTreeSet<BlockId>,
}

impl Graph<'_> {
    /// Flags, immediates and the stack pointer have no node.
    fn node(&mut self, register: Option<Register>, block: BlockId) -> Option<NodeId> {
        let register = register.filter(|&register| self.target.is_assignable(register))?;
        Some(*self.ids.entry(key(self.prepared, register, block)).or_insert_with(|| {
            let temp = match added_index(self.prepared, register) {
                Some(index) => self.schedules[block].added[index],
                None => register.virtual_id().map(Temp::from_u32),
            };
            let origin = temp.and_then(|temp| self.prepared.function.origins[temp]);
            let cost = temp.filter(|_| origin.is_some()).map_or(f64::INFINITY, |temp| self.prepared.traffic[temp]);
            self.nodes.push(Node { register, origin, block, cost, neighbours: Vec::new(), partners: Vec::new() })
        }))
    }

    fn add_block(&mut self, block: BlockId, instructions: &[Instruction]) {
        let live_out = self.prepared.live_out(block).into_iter().sorted();
        let mut live: FxHashSet<NodeId> = live_out.filter_map(|register| self.node(Some(register), block)).collect();
        for instruction in instructions.iter().rev() {
            let ends = |transport: &Move| {
                (
                    self.node(transport.source.register(), block),
                    self.node(transport.destination.register(), block),
                    transport.guard.is_none(),
                )
            };
            let moves = instruction.moves.iter().map(ends).collect_vec();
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
        let size = |id: NodeId| self.target.registers[self.nodes[id].register.file].len();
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

    fn select(&self, order: Vec<NodeId>) -> Result<SecondaryMap<NodeId, Option<Register>>, Shortage> {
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
            colours[id] = preferred
                .chain(self.target.registers[node.register.file].iter().copied())
                .find(|it| !taken.contains(it));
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
