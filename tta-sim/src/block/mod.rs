//! Blocks: stretches of decoded instructions with time taken out of them.
//!
//! A block runs from some address to where the next jump lands, and is specialized for the posts
//! in flight when it is entered. That resolves pipelines, delay slots and most hazards once instead
//! of every cycle, and turns moves into mere renaming. What is left is the operations, and a set of
//! writes to make on each way out. Both engines run blocks.

mod specialize;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::decode::{Decoded, Extra, Kind, Slot, Slots, Step};
use crate::interpreter::Quick;
use crate::profile::{Edge, EdgeId, Profile};
use crate::state::State;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockId(u32);
entity_impl!(BlockId, "block");

/// The posts in flight between two blocks, soonest first.
pub(crate) type Shape = Vec<Post>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Post {
    /// It lands at the end of the cycle that is this far ahead.
    pub delay: u16,
    pub to: Slot,
    pub value: Slot,
    /// Holds 1 if the post is there; absent if it always is.
    pub test: Option<Slot>,
}

/// Holds if `test` equals `when`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Condition {
    pub test: Slot,
    pub when: bool,
}

pub(crate) struct Block {
    pub address: usize,
    pub shape: Shape,
    pub cycles: u64,
    /// They set only temporaries, each once, so a stored slot reads as it was on entry. Each
    /// `When` covers one step.
    pub steps: Vec<Step>,
    /// The same steps, as the interpreter likes them.
    pub quick: Vec<Quick>,
    /// The first whose condition holds is taken.
    pub ways: SmallVec<[Way; 2]>,
    /// How often the interpreter has run it.
    pub runs: u64,
    /// Whether the JIT has code that starts here.
    pub is_translated: bool,
}

pub(crate) struct Way {
    pub condition: Option<Condition>,
    pub onward: Onward,
    /// Each slot with the one that has its new value. They all happen at once.
    pub writes: Vec<(Slot, Slot)>,
    /// Counters that go up by one.
    pub counts: Vec<(Slot, Option<Condition>)>,
    pub shape: Shape,
    /// Where it has led so far.
    pub links: SmallVec<[Link; 1]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Onward {
    Fall,
    Jump(Slot),
    End,
}

pub(crate) struct Link {
    pub address: usize,
    pub block: BlockId,
    /// Present for a jump.
    pub edge: Option<EdgeId>,
    /// The way's writes, one after another, without those that `block` is sure to repeat unread.
    pub copies: Vec<(Slot, Slot)>,
}

impl Block {
    /// The address after its last instruction.
    pub fn end(&self) -> usize {
        self.address + self.cycles as usize
    }

    /// Every slot that it reads, with repeats.
    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        self.steps.iter().flat_map(|step| step.inputs()).chain(self.ways.iter().flat_map(Way::reads))
    }
}

impl Way {
    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        let conditions = self.counts.iter().filter_map(|&(_, condition)| condition).chain(self.condition);
        let target = if let Onward::Jump(target) = self.onward { Some(target) } else { None };
        self.writes.iter().map(|&(_, from)| from).chain(conditions.map(|condition| condition.test)).chain(target)
    }
}

/// Every block built so far.
#[derive(Default)]
pub(crate) struct Blocks {
    pub all: PrimaryMap<BlockId, Block>,
    ids: FxHashMap<(usize, Shape), BlockId>,
    pub link_count: usize,
}

impl Blocks {
    fn at(&mut self, decoded: &mut Decoded, address: usize, shape: Shape) -> BlockId {
        *self
            .ids
            .entry((address, shape))
            .or_insert_with_key(|(_, shape)| self.all.push(specialize::specialize(decoded, address, shape)))
    }

    /// The block that goes on from `state`, whose posts move into slots until [`leave`].
    pub fn enter(&mut self, decoded: &mut Decoded, state: &mut State) -> BlockId {
        let posts = state.posts.pending(state.cycle).sorted_by_key(|&(delay, to, _)| (delay, to)).collect_vec();
        state.posts.clear();
        let mut shape = Shape::new();
        for (index, (delay, to, value)) in posts.into_iter().enumerate() {
            let slots = &mut decoded.slots;
            let slot = if slots.kinds[to] == Kind::Signal { slots.constant(value) } else { carrier(slots, index, to) };
            slots.initialize(&mut state.slots);
            state.slots[slot.index()] = value;
            shape.push(Post { delay, to, value: slot, test: None });
        }
        let id = self.at(decoded, state.pc, shape);
        decoded.slots.initialize(&mut state.slots);
        id
    }

    /// The link from a way to `address`, which must be in the program.
    pub fn link(
        &mut self,
        decoded: &mut Decoded,
        profile: &mut Profile,
        (from, way): (BlockId, usize),
        address: usize,
    ) -> &Link {
        let known = self.all[from].ways[way].links.iter().position(|link| link.address == address);
        let index = known.unwrap_or_else(|| {
            let block = self.at(decoded, address, self.all[from].ways[way].shape.clone());
            let (next, Way { writes, onward, .. }) = (&self.all[block], &self.all[from].ways[way]);
            let reads: FxHashSet<Slot> = next.reads().collect();
            let rewrites = next.ways.iter().flat_map(|way| &way.writes).map(|&(to, _)| to).counts();
            let is_needed =
                |&&(to, _): &&(Slot, Slot)| reads.contains(&to) || rewrites.get(&to) != Some(&next.ways.len());
            let copies = one_by_one(writes.iter().filter(is_needed).copied().collect(), &mut decoded.slots);
            let edge =
                (*onward != Onward::Fall).then(|| profile.id(Edge { from: self.all[from].end() - 1, to: address }));
            self.link_count += 1;
            let links = &mut self.all[from].ways[way].links;
            links.push(Link { address, block, edge, copies });
            links.len() - 1
        });
        &self.all[from].ways[way].links[index]
    }
}

/// The slot that takes the `index`-th post in flight from one block to the next.
fn carrier(slots: &mut Slots, index: usize, to: Slot) -> Slot {
    slots.extra(Extra::Carried(index, to), Kind::Stored(slots.bits(to)))
}

/// Puts the posts of `shape` back in flight.
pub(crate) fn leave(shape: &Shape, state: &mut State) {
    for post in shape.iter().filter(|post| post.test.is_none_or(|test| state.slots[test.index()] != 0)) {
        state.posts.due(state.cycle + u64::from(post.delay)).push((post.to, state.slots[post.value.index()]));
    }
}

/// Orders simultaneous writes so that none destroys the source of a later one.
fn one_by_one(mut writes: Vec<(Slot, Slot)>, slots: &mut Slots) -> Vec<(Slot, Slot)> {
    let mut copies = Vec::new();
    while !writes.is_empty() {
        let sources: FxHashSet<Slot> = writes.iter().map(|&(_, from)| from).collect();
        let before = copies.len();
        copies.extend(writes.extract_if(.., |(to, _)| !sources.contains(to)));
        if copies.len() == before {
            // What remains are cycles, and parking one value opens one of them.
            let spare = slots.extra(Extra::Temporary(0), Kind::Temporary);
            copies.push((spare, std::mem::replace(&mut writes[0].1, spare)));
        }
    }
    copies
}
