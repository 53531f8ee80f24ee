//! Chooses the blocks of one translation, and where each slot's value lives between them.
//!
//! A slot that the region will read lives in a host variable. Any other is in memory, where it is
//! stored only if control can leave the region before it is written again. So a loop carries what
//! native code would, and the ports that it leaves behind are stored once, on its way out.

use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::block::{Block, BlockId, Blocks, Link, Onward, Way};
use crate::decode::{Slot, Slots};
use crate::interpreter::Interpreter;

/// Register allocation in the host compiler grows faster than the code.
pub(super) const MOST_INSTRUCTIONS: u64 = 5000;

pub(super) struct Region {
    /// The entry first.
    pub blocks: IndexMap<BlockId, Live>,
    /// The stored slots that it touches, which its sets are over.
    pub slots: IndexSet<Slot>,
    pub written: FixedBitSet,
    /// Of all its blocks together.
    pub cycles: u64,
    /// Whether it watches a cycle limit.
    pub bounded: bool,
}

/// On entry to a block.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Live {
    /// Slots that the region may read before it writes them.
    pub read: FixedBitSet,
    /// Slots that it may be left without writing.
    pub visible: FixedBitSet,
}

impl Region {
    /// The hottest blocks that the run has reached from `entry`. With `guess`, it also takes those
    /// at constant addresses that have not run yet. It does not go past a block that `is_taken`.
    pub fn around(
        engine: &mut Interpreter,
        entry: BlockId,
        bounded: bool,
        guess: bool,
        is_taken: impl Fn(BlockId) -> bool,
    ) -> Self {
        let mut region =
            Self { blocks: IndexMap::new(), slots: IndexSet::new(), written: FixedBitSet::new(), cycles: 0, bounded };
        let mut frontier = BinaryHeap::from([(0, entry)]);
        while let Some((_, id)) = frontier.pop().filter(|_| region.cycles < MOST_INSTRUCTIONS) {
            if (id == entry || !is_taken(id)) && region.blocks.insert(id, Live::default()).is_none() {
                if guess {
                    link_constant_targets(engine, id);
                }
                let blocks = &engine.blocks.all;
                region.cycles += blocks[id].cycles;
                frontier.extend(
                    blocks[id].ways.iter().flat_map(|way| &way.links).map(|link| (blocks[link.block].runs, link.block)),
                );
            }
        }
        region.find_liveness(engine.blocks, &engine.decoded.slots);
        region
    }

    pub fn links<'b>(&self, way: &'b Way) -> impl Iterator<Item = &'b Link> {
        way.links.iter().filter(|link| self.blocks.contains_key(&link.block))
    }

    /// Every loop has a link that goes backwards, and between two of those no block runs twice.
    pub fn checks_limit(&self, block: &Block, link: &Link) -> bool {
        self.bounded && link.address <= block.address
    }

    fn may_leave(&self, block: &Block, way: &Way, slots: &Slots) -> bool {
        let is_computed = matches!(way.onward, Onward::Jump(target) if slots.as_constant(target).is_none());
        is_computed || self.links(way).next().is_none_or(|link| self.checks_limit(block, link))
    }

    fn find_liveness(&mut self, blocks: &Blocks, slots: &Slots) {
        let members = self.blocks.keys().map(|&id| &blocks.all[id]).collect_vec();
        let writes = || members.iter().flat_map(|block| &block.ways).flat_map(|way| &way.writes).map(|&(to, _)| to);
        self.slots = members
            .iter()
            .flat_map(|block| block.reads())
            .chain(writes())
            .filter(|&slot| slots.is_stored(slot))
            .collect();
        self.written = self.set_of(writes());
        let summaries = (members.iter())
            .map(|block| {
                (
                    self.set_of(block.reads()),
                    block.ways.iter().map(|way| self.set_of(way.writes.iter().map(|&(to, _)| to))).collect_vec(),
                )
            })
            .collect_vec();

        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for (index, (block, (reads, writes))) in members.iter().zip(&summaries).enumerate().rev() {
                let mut live = Live { read: reads.clone(), visible: self.set_of([]) };
                for (way, writes) in block.ways.iter().zip(writes) {
                    let mut after = Live::default();
                    if self.may_leave(block, way, slots) {
                        after.visible.union_with(&self.written);
                    }
                    for next in self.links(way).map(|link| &self.blocks[&link.block]) {
                        after.read.union_with(&next.read);
                        after.visible.union_with(&next.visible);
                    }
                    live.read.extend(after.read.difference(writes));
                    live.visible.extend(after.visible.difference(writes));
                }
                is_stable &= self.blocks[index] == live;
                self.blocks[index] = live;
            }
        }
    }

    fn set_of(&self, slots: impl IntoIterator<Item = Slot>) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.slots.len());
        set.extend(slots.into_iter().filter_map(|slot| self.slots.get_index_of(&slot)));
        set
    }
}

fn link_constant_targets(engine: &mut Interpreter, id: BlockId) {
    for way in 0..engine.blocks.all[id].ways.len() {
        let block = &engine.blocks.all[id];
        let address = match block.ways[way].onward {
            Onward::Fall => Some(block.end() as u64),
            Onward::Jump(target) => engine.decoded.slots.as_constant(target),
            Onward::End => None,
        };
        if let Some(address) = address.filter(|&address| address < engine.decoded.len() as u64) {
            engine.blocks.link(engine.decoded, engine.profile, (id, way), address as usize);
        }
    }
    engine.decoded.slots.initialize(&mut engine.state.slots);
}
