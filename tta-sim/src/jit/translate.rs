//! Lays a region out as host basic blocks: one for each address and shape at which control meets.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

use adf::{SpaceId, Width};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, Value, types};
use cranelift_entity::{EntityRef, PrimaryMap};
use cranelift_frontend::{FunctionBuilder, Switch, Variable};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Entry;
use super::arithmetic::{Known, type_of};
use super::native::{FAULT, Frame};
use super::region::Region;
use super::shape::{Pending, Shape, WORDS_PER_POST};
use crate::decode::{Decoded, Kind, Slot, Step};
use crate::profile::{Edge, Profile};
use crate::state::State;

/// How many versions of each instruction, on average, different shapes may call for.
const VERSIONS: usize = 4;
const WORD: usize = size_of::<u64>();

/// A way out of translated code, between two cycles.
pub(super) struct Exit {
    pub pc: usize,
    pub shape: Shape,
    pub reason: Reason,
}

#[derive(Clone, Copy)]
pub(super) enum Reason {
    Continue,
    End,
    /// A jump to the address in [`Slot::JUMP`] has yet to be followed.
    Jump,
}

/// A post whose place in the pipeline is known, though its value may not be.
#[derive(Clone, Copy)]
pub(super) struct Post {
    pub delay: u16,
    pub slot: Slot,
    pub value: Known,
    /// 1 if it is there; absent if it always is.
    pub condition: Option<Known>,
}

pub(super) struct Translator<'a, 'f> {
    pub builder: &'a mut FunctionBuilder<'f>,
    pub decoded: &'a Decoded,
    pub state: &'a State,
    profile: &'a mut Profile,
    region: &'a Region,
    bounded: bool,
    pub frame: Value,
    slots: Value,
    edge_counts: Value,
    pub memories: PrimaryMap<SpaceId, Value>,
    /// The cycle count at the start of the present block.
    pub cycle: Variable,
    promoted: BTreeMap<Slot, Variable>,
    /// The promoted slots that exits must write back.
    changed: BTreeSet<Slot>,
    blocks: FxHashMap<(usize, Shape), Block>,
    waiting: Vec<(usize, Shape, Block)>,
    instructions_left: usize,
    exits: Vec<Exit>,
    leave: Block,
    pub fault: Block,
    // Within the present block:
    pub elapsed: u64,
    pub posts: Vec<Post>,
    known: FxHashMap<Slot, Known>,
    dirty: BTreeSet<Slot>,
}

pub(super) fn translate(
    builder: &mut FunctionBuilder,
    decoded: &Decoded,
    state: &State,
    profile: &mut Profile,
    region: &Region,
    entry: &Entry,
) -> Vec<Exit> {
    let start = builder.create_block();
    builder.append_block_params_for_function_params(start);
    builder.switch_to_block(start);
    let frame = builder.block_params(start)[0];
    let mut field = |base, offset: usize| {
        builder.ins().load(types::I64, MemFlagsData::trusted(), base, offset as i32)
    };
    let [slots, edge_counts, exchange, memories, first_cycle] = [
        offset_of!(Frame, slots),
        offset_of!(Frame, edge_counts),
        offset_of!(Frame, exchange),
        offset_of!(Frame, memories),
        offset_of!(Frame, cycle),
    ]
    .map(|offset| field(frame, offset));
    let memories =
        state.memories.keys().map(|space| field(memories, space.index() * WORD)).collect();
    let cycle = builder.declare_var(types::I64);
    builder.def_var(cycle, first_cycle);

    let (leave, fault) = (builder.create_block(), builder.create_block());
    let mut translator = Translator {
        builder,
        decoded,
        state,
        profile,
        region,
        bounded: entry.bounded,
        frame,
        slots,
        edge_counts,
        memories,
        cycle,
        promoted: BTreeMap::new(),
        changed: BTreeSet::new(),
        blocks: FxHashMap::default(),
        waiting: Vec::new(),
        instructions_left: VERSIONS * region.len(),
        exits: Vec::new(),
        leave,
        fault,
        elapsed: 0,
        posts: Vec::new(),
        known: FxHashMap::default(),
        dirty: BTreeSet::new(),
    };
    translator.prologue(entry, exchange);
    while let Some((address, shape, block)) = translator.waiting.pop() {
        translator.block(address, &shape, block);
    }
    translator.epilogues();
    translator.exits
}

impl Translator<'_, '_> {
    fn prologue(&mut self, entry: &Entry, exchange: Value) {
        for &slot in &self.region.promoted {
            let variable = self.builder.declare_var(type_of(self.width_of(slot)));
            let value = self.load(self.slots, slot.index(), self.width_of(slot));
            self.builder.def_var(variable, value);
            self.promoted.insert(slot, variable);
        }
        for (index, &Pending { delay, slot, signal, .. }) in entry.shape.0.iter().enumerate() {
            let bits = self.width_of(slot);
            let value = signal.map_or_else(
                || Known::Value(self.load(exchange, index * WORDS_PER_POST, bits), bits),
                Known::Constant,
            );
            self.posts.push(Post { delay, slot, value, condition: None });
        }
        self.go_to(entry.pc);
    }

    fn epilogues(&mut self) {
        let exit = self.builder.append_block_param(self.leave, types::I64);
        self.enter_cold(self.leave);
        for slot in self.changed.clone() {
            let value =
                Known::Value(self.builder.use_var(self.promoted[&slot]), self.width_of(slot));
            self.store(self.slots, slot.index(), value);
        }
        self.finish(exit);

        self.enter_cold(self.fault);
        let exit = self.builder.ins().iconst(types::I64, FAULT);
        self.finish(exit);
    }

    fn finish(&mut self, exit: Value) {
        let cycle = Known::Value(self.builder.use_var(self.cycle), Width::MAX);
        self.store(self.frame, offset_of!(Frame, cycle) / WORD, cycle);
        self.builder.ins().return_(&[exit]);
    }

    pub fn enter_cold(&mut self, block: Block) {
        self.builder.set_cold_block(block);
        self.builder.switch_to_block(block);
    }

    /// Translates instructions from `address` until control parts or meets.
    fn block(&mut self, mut address: usize, shape: &Shape, block: Block) {
        self.builder.switch_to_block(block);
        let mut parameters = self.builder.block_params(block).to_vec().into_iter();
        let mut take = |bits| {
            Known::Value(parameters.next().expect("one for each open part of the shape"), bits)
        };
        let post = |&Pending { delay, slot, signal, conditional }: &Pending| {
            let value = signal.map_or_else(|| take(self.width_of(slot)), Known::Constant);
            Post { delay, slot, value, condition: conditional.then(|| take(Width::BIT)) }
        };
        self.posts = shape.0.iter().map(post).collect();
        self.known.clear();
        self.elapsed = 0;
        if self.instructions_left == 0 {
            return self.exit(address, Reason::Continue);
        }
        loop {
            self.instructions_left = self.instructions_left.saturating_sub(1);
            let steps = self.decoded.steps_at(address);
            self.steps(steps, None);
            self.elapsed += 1;
            address += 1;
            let jumps = self.land();
            let ends = steps.last() == Some(&Step::Next { ends: true });
            if ends
                || !jumps.is_empty()
                || self.region.is_join(address)
                || !self.region.contains(address)
            {
                self.settle();
                return if ends {
                    self.exit(address, Reason::End)
                } else {
                    self.branch(address, &jumps)
                };
            }
        }
    }

    /// Ends a cycle: lands the posts that are due, and returns those that are jumps.
    fn land(&mut self) -> Vec<Post> {
        let due = self.posts.extract_if(.., |post| post.delay == 0).collect_vec();
        self.posts.iter_mut().for_each(|post| post.delay -= 1);
        for post in due.iter().filter(|post| self.decoded.slots.kinds[post.slot] != Kind::Signal) {
            self.set(post.slot, post.value, post.condition);
        }
        due.into_iter().filter(|post| post.slot == Slot::JUMP).collect()
    }

    /// Writes what the block has changed to where other blocks look for it.
    fn settle(&mut self) {
        for slot in std::mem::take(&mut self.dirty) {
            let value = self.known[&slot];
            match self.promoted.get(&slot) {
                Some(&variable) => {
                    let value = self.value(value, type_of(self.width_of(slot)));
                    self.builder.def_var(variable, value);
                    self.changed.insert(slot);
                }
                None => self.store(self.slots, slot.index(), value),
            }
        }
        let cycle = self.now();
        self.builder.def_var(self.cycle, cycle);
        self.elapsed = 0;
    }

    pub fn now(&mut self) -> Value {
        let start = self.builder.use_var(self.cycle);
        let elapsed = self.builder.ins().iconst(types::I64, self.elapsed as i64);
        self.builder.ins().iadd(start, elapsed)
    }

    /// Follows whichever of `jumps` is there, or else falls to `next`.
    fn branch(&mut self, next: usize, jumps: &[Post]) {
        for jump in jumps {
            let Some(condition) = jump.condition else { return self.jump(next - 1, jump.value) };
            let (taken, not_taken) = (self.builder.create_block(), self.builder.create_block());
            let condition = self.value(condition, types::I8);
            self.builder.ins().brif(condition, taken, &[], not_taken, &[]);
            self.builder.switch_to_block(taken);
            // Had another jump been under way with this one, a check would have failed.
            let posts = self.posts.clone();
            self.posts.retain(|post| post.slot != Slot::JUMP || self.decoded.has_hardware_loops);
            self.jump(next - 1, jump.value);
            self.posts = posts;
            self.builder.switch_to_block(not_taken);
        }
        self.go_to(next);
    }

    /// A target that is not constant is looked for among those seen so far.
    fn jump(&mut self, from: usize, target: Known) {
        let region = self.region;
        match target {
            Known::Constant(to) if region.contains(to as usize) => {
                return self.follow(Edge { from, to: to as usize });
            }
            Known::Constant(_) => {}
            Known::Value(..) => {
                let cases =
                    region.targets(from).map(|to| (to, self.builder.create_block())).collect_vec();
                let (mut switch, elsewhere) = (Switch::new(), self.builder.create_block());
                cases.iter().for_each(|&(to, block)| switch.set_entry(to as u128, block));
                let target = self.value(target, types::I64);
                switch.emit(self.builder, target, elsewhere);
                for (to, block) in cases {
                    self.builder.switch_to_block(block);
                    self.follow(Edge { from, to });
                }
                self.enter_cold(elsewhere);
            }
        }
        self.store(self.slots, Slot::JUMP.index(), target);
        self.exit(from + 1, Reason::Jump);
    }

    fn follow(&mut self, edge: Edge) {
        let index = self.profile.id(edge).index();
        let count = self.load(self.edge_counts, index, Width::MAX);
        let one = self.builder.ins().iconst(types::I64, 1);
        let count = self.builder.ins().iadd(count, one);
        self.store(self.edge_counts, index, Known::Value(count, Width::MAX));

        // Every loop has a backward edge, and between two of those no instruction runs twice.
        if self.bounded && edge.to <= edge.from {
            let (again, enough) = (self.builder.create_block(), self.builder.create_block());
            let (now, last_start) = (
                self.now(),
                self.load(self.frame, offset_of!(Frame, last_start) / WORD, Width::MAX),
            );
            let is_late = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, now, last_start);
            self.builder.ins().brif(is_late, enough, &[], again, &[]);
            self.enter_cold(enough);
            self.exit(edge.to, Reason::Continue);
            self.builder.switch_to_block(again);
        }
        self.go_to(edge.to);
    }

    fn go_to(&mut self, address: usize) {
        if !self.region.contains(address) {
            return self.exit(address, Reason::Continue);
        }
        let shape = self.shape();
        let mut arguments = Vec::new();
        for (post, pending) in self.posts.clone().into_iter().zip(&shape.0) {
            arguments.extend(
                pending
                    .signal
                    .is_none()
                    .then(|| self.value(post.value, type_of(self.width_of(post.slot)))),
            );
            arguments.extend(post.condition.map(|condition| self.value(condition, types::I8)));
        }
        let block = *self.blocks.entry((address, shape.clone())).or_insert_with(|| {
            let block = self.builder.create_block();
            for &argument in &arguments {
                self.builder.append_block_param(block, self.builder.func.dfg.value_type(argument));
            }
            self.waiting.push((address, shape, block));
            block
        });
        self.builder.ins().jump(block, &arguments.into_iter().map(BlockArg::Value).collect_vec());
    }

    fn exit(&mut self, pc: usize, reason: Reason) {
        let shape = self.shape();
        let exchange = self.load(self.frame, offset_of!(Frame, exchange) / WORD, Width::MAX);
        for (index, post) in self.posts.clone().into_iter().enumerate() {
            self.store(exchange, index * WORDS_PER_POST, post.value);
            self.store(
                exchange,
                index * WORDS_PER_POST + 1,
                post.condition.unwrap_or(Known::Constant(1)),
            );
        }
        let index = self.builder.ins().iconst(types::I64, self.exits.len() as i64);
        self.exits.push(Exit { pc, shape, reason });
        self.builder.ins().jump(self.leave, &[index.into()]);
    }

    /// Also puts the posts in the order of the shape.
    fn shape(&mut self) -> Shape {
        self.posts.sort_by_key(|post| (post.delay, post.slot));
        let pending = |&Post { delay, slot, value, condition }: &Post| {
            let signal =
                value.as_constant().filter(|_| self.decoded.slots.kinds[slot] == Kind::Signal);
            Pending { delay, slot, signal, conditional: condition.is_some() }
        };
        Shape(self.posts.iter().map(pending).collect())
    }

    fn width_of(&self, slot: Slot) -> Width {
        match self.decoded.slots.kinds[slot] {
            Kind::Stored(width) => width,
            _ => Width::MAX,
        }
    }

    pub fn get(&mut self, slot: Slot) -> Known {
        if let Some(&known) = self.known.get(&slot) {
            return known;
        }
        let bits = self.width_of(slot);
        let known = match (self.decoded.slots.kinds[slot], self.promoted.get(&slot)) {
            (Kind::Constant(value), _) => Known::Constant(value),
            // Only steps that can never run have set it.
            (Kind::Temporary, _) => Known::Constant(0),
            (_, Some(&variable)) => Known::Value(self.builder.use_var(variable), bits),
            (_, None) => Known::Value(self.load(self.slots, slot.index(), bits), bits),
        };
        self.known.insert(slot, known);
        known
    }

    /// Sets `slot`, if `condition` holds.
    pub fn set(&mut self, slot: Slot, mut value: Known, condition: Option<Known>) {
        // A temporary that is set under a condition is used only under it.
        if self.decoded.slots.kinds[slot] != Kind::Temporary {
            if let Some(condition) = condition {
                let old = self.get(slot);
                value = self.select(condition, value, old);
            }
            self.dirty.insert(slot);
        }
        self.known.insert(slot, value);
    }

    pub fn load(&mut self, words: Value, index: usize, bits: Width) -> Value {
        self.builder.ins().load(
            type_of(bits),
            MemFlagsData::trusted(),
            words,
            (index * WORD) as i32,
        )
    }

    fn store(&mut self, words: Value, index: usize, value: Known) {
        let value = self.value(value, types::I64);
        self.builder.ins().store(MemFlagsData::trusted(), value, words, (index * WORD) as i32);
    }
}
