//! Translates a region: one host block for each of its blocks, and the ways between them.

use std::mem::offset_of;

use adf::operation::Primitive;
use adf::{SpaceId, Width};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use cranelift_entity::{EntityRef, PrimaryMap};
use cranelift_frontend::{FunctionBuilder, Switch, Variable};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::arithmetic::{Known, type_of};
use super::native::{FAULT, Frame};
use super::region::{Live, Region};
use crate::block::{Block, BlockId, Blocks, Condition, Link, Onward};
use crate::decode::{Decoded, Slot};
use crate::interpreter::{Departure, Interpreter};
use crate::state::State;

const WORD: usize = size_of::<u64>();

pub(super) struct Translator<'a, 'f> {
    pub builder: &'a mut FunctionBuilder<'f>,
    pub decoded: &'a Decoded,
    pub state: &'a State,
    blocks: &'a Blocks,
    region: &'a Region,
    pub frame: Value,
    slots: Value,
    edge_counts: Value,
    pub memories: PrimaryMap<SpaceId, Value>,
    /// The cycle count at the start of the present block.
    pub cycle: Variable,
    /// The cycle count at which control last came to a block from another.
    entered: Variable,
    /// For each of the region's slots.
    variables: Vec<Variable>,
    /// For each of the region's blocks.
    heads: Vec<ir::Block>,
    pub fault: ir::Block,
    exits: Vec<Departure>,
    /// Of the present block.
    pub temporaries: FxHashMap<Slot, Known>,
}

/// Returns what each of the code's return values stands for.
pub(super) fn translate(builder: &mut FunctionBuilder, engine: &Interpreter, region: &Region) -> Vec<Departure> {
    let start = builder.create_block();
    builder.append_block_params_for_function_params(start);
    builder.switch_to_block(start);
    let frame = builder.block_params(start)[0];
    let mut field = |base, offset: usize| builder.ins().load(types::I64, MemFlagsData::trusted(), base, offset as i32);
    let offsets = [
        offset_of!(Frame, slots),
        offset_of!(Frame, edge_counts),
        offset_of!(Frame, memories),
        offset_of!(Frame, cycle),
    ];
    let [slots, edge_counts, memories, first_cycle] = offsets.map(|offset| field(frame, offset));
    let mut translator = Translator {
        decoded: engine.decoded,
        state: engine.state,
        blocks: engine.blocks,
        region,
        frame,
        slots,
        edge_counts,
        memories: engine.state.memories.keys().map(|space| field(memories, space.index() * WORD)).collect(),
        cycle: builder.declare_var(types::I64),
        entered: builder.declare_var(types::I64),
        variables: region
            .slots
            .iter()
            .map(|&slot| builder.declare_var(type_of(engine.decoded.slots.bits(slot))))
            .collect(),
        heads: region.blocks.keys().map(|_| builder.create_block()).collect(),
        fault: builder.create_block(),
        exits: Vec::new(),
        temporaries: FxHashMap::default(),
        builder,
    };
    translator.prologue(first_cycle);
    region.blocks.keys().enumerate().for_each(|(index, &id)| translator.block(index, id));
    translator.enter_cold(translator.fault);
    translator.finish(FAULT, 0);
    translator.exits
}

/// A way that is being taken, with the value of everything that it may have to keep.
struct Leaving<'a> {
    departure: Departure,
    block: &'a Block,
    /// By index in the region's slots: those that it writes, and those held in variables.
    values: Vec<(usize, Known)>,
    target: Option<Known>,
}

impl<'a> Translator<'a, '_> {
    fn prologue(&mut self, first_cycle: Value) {
        self.builder.def_var(self.cycle, first_cycle);
        self.builder.def_var(self.entered, first_cycle);
        for index in self.region.blocks[0].read.ones() {
            let slot = self.region.slots[index];
            let value = self.load(self.slots, slot.index(), self.decoded.slots.bits(slot));
            self.builder.def_var(self.variables[index], value);
        }
        self.builder.ins().jump(self.heads[0], &[]);
    }

    fn block(&mut self, index: usize, id: BlockId) {
        let block = &self.blocks.all[id];
        self.builder.switch_to_block(self.heads[index]);
        self.temporaries.clear();
        self.steps(&block.steps);
        for (number, way) in block.ways.iter().enumerate() {
            let Some(Condition { test, when }) = way.condition else {
                return self.way((id, number));
            };
            let (taken, passed) = (self.builder.create_block(), self.builder.create_block());
            let (test, (one, zero)) = (self.get(test), if when { (taken, passed) } else { (passed, taken) });
            let test = self.value(test, types::I8);
            self.builder.ins().brif(test, one, &[], zero, &[]);
            self.builder.switch_to_block(taken);
            self.way((id, number));
            self.builder.switch_to_block(passed);
        }
    }

    /// A target that is not constant is looked for among those seen so far.
    fn way(&mut self, departure @ (id, number): Departure) {
        let (region, block) = (self.region, &self.blocks.all[id]);
        let (way, links) = (&block.ways[number], region.links(&block.ways[number]).collect_vec());
        if let (Some(here), true) = (self.builder.current_block(), links.is_empty()) {
            self.builder.set_cold_block(here);
        }
        for &(counter, condition) in &way.counts {
            let amount = condition.map_or(Known::Constant(1), |Condition { test, when }| {
                let test = self.get(test);
                self.apply(Primitive::Xor, Width::BIT, test, Known::Constant((!when).into()))
            });
            self.count(self.slots, counter.index(), amount);
        }

        let held = region.blocks[&id].read.intersection(&region.written).map(|index| (index, region.slots[index]));
        let written = way.writes.iter().filter_map(|&(to, from)| Some((region.slots.get_index_of(&to)?, from)));
        let values =
            written.chain(held).unique_by(|&(index, _)| index).map(|(index, from)| (index, self.get(from))).collect();
        let target = if let Onward::Jump(target) = way.onward { Some(self.get(target)) } else { None };
        let leaving = Leaving { departure, block, values, target };
        match (target, &links[..]) {
            (_, []) => self.exit(&leaving),
            (None | Some(Known::Constant(_)), [link, ..]) => self.link(&leaving, link),
            (Some(target), _) => {
                let cases = links.iter().map(|&link| (link, self.builder.create_block())).collect_vec();
                let (mut switch, elsewhere) = (Switch::new(), self.builder.create_block());
                cases.iter().for_each(|&(link, case)| switch.set_entry(link.address as u128, case));
                let target = self.value(target, types::I64);
                switch.emit(self.builder, target, elsewhere);
                for (link, case) in cases {
                    self.builder.switch_to_block(case);
                    self.link(&leaving, link);
                }
                self.enter_cold(elsewhere);
                self.exit(&leaving);
            }
        }
    }

    fn link(&mut self, leaving: &Leaving, link: &Link) {
        let now = self.cycle_after(leaving.block.cycles);
        if self.region.checks_limit(leaving.block, link) {
            let (again, enough) = (self.builder.create_block(), self.builder.create_block());
            let last_start = self.load(self.frame, offset_of!(Frame, last_start) / WORD, Width::MAX);
            let is_late = self.builder.ins().icmp(ir::condcodes::IntCC::UnsignedGreaterThan, now, last_start);
            self.builder.ins().brif(is_late, enough, &[], again, &[]);
            self.enter_cold(enough);
            self.exit(leaving);
            self.builder.switch_to_block(again);
        }
        let (next, _, Live { read, visible }) =
            self.region.blocks.get_full(&link.block).expect("the link is within the region");
        for &(index, value) in &leaving.values {
            let slot = self.region.slots[index];
            if read.contains(index) {
                let value = self.value(value, type_of(self.decoded.slots.bits(slot)));
                self.builder.def_var(self.variables[index], value);
            } else if visible.contains(index) {
                self.store(self.slots, slot.index(), value);
            }
        }
        if !self.own_loop(leaving).is_some_and(|own| std::ptr::eq(own, link)) {
            self.count_laps(leaving);
            link.edge.into_iter().for_each(|edge| self.count(self.edge_counts, edge.index(), Known::Constant(1)));
            self.builder.def_var(self.entered, now);
        }
        self.builder.def_var(self.cycle, now);
        self.builder.ins().jump(self.heads[next], &[]);
    }

    fn own_loop<'b>(&self, leaving: &Leaving<'b>) -> Option<&'b Link> {
        leaving.block.ways.iter().flat_map(|way| &way.links).find(|link| link.block == leaving.departure.0)
    }

    /// A block that loops to itself counts its laps when it stops, from the cycles that they took.
    /// Counting each in memory would take a third of a tight loop's time.
    fn count_laps(&mut self, leaving: &Leaving) {
        let Some(edge) = self.own_loop(leaving).and_then(|link| link.edge) else { return };
        let (now, entered) = (self.builder.use_var(self.cycle), self.builder.use_var(self.entered));
        let (elapsed, lap) =
            (self.builder.ins().isub(now, entered), self.value(Known::Constant(leaving.block.cycles), types::I64));
        let laps = self.builder.ins().udiv(elapsed, lap);
        self.count(self.edge_counts, edge.index(), Known::Value(laps, Width::MAX));
    }

    fn exit(&mut self, leaving: &Leaving) {
        self.count_laps(leaving);
        let values = leaving.values.iter().map(|&(index, value)| (self.region.slots[index], value));
        for (slot, value) in values.chain(leaving.target.map(|target| (Slot::JUMP, target))).collect_vec() {
            self.store(self.slots, slot.index(), value);
        }
        self.exits.push(leaving.departure);
        self.finish(self.exits.len() as i64 - 1, leaving.block.cycles);
    }

    fn finish(&mut self, result: i64, cycles: u64) {
        let cycle = Known::Value(self.cycle_after(cycles), Width::MAX);
        self.store(self.frame, offset_of!(Frame, cycle) / WORD, cycle);
        let result = self.builder.ins().iconst(types::I64, result);
        self.builder.ins().return_(&[result]);
    }

    fn cycle_after(&mut self, cycles: u64) -> Value {
        let (start, cycles) = (self.builder.use_var(self.cycle), self.value(Known::Constant(cycles), types::I64));
        self.builder.ins().iadd(start, cycles)
    }

    pub fn enter_cold(&mut self, block: ir::Block) {
        self.builder.set_cold_block(block);
        self.builder.switch_to_block(block);
    }

    pub fn get(&mut self, slot: Slot) -> Known {
        match (self.decoded.slots.as_constant(slot), self.region.slots.get_index_of(&slot)) {
            (Some(value), _) => Known::Constant(value),
            (_, Some(index)) => {
                Known::Value(self.builder.use_var(self.variables[index]), self.decoded.slots.bits(slot))
            }
            (None, None) => self.temporaries[&slot],
        }
    }

    fn count(&mut self, words: Value, index: usize, amount: Known) {
        let count = Known::Value(self.load(words, index, Width::MAX), Width::MAX);
        let count = self.apply(Primitive::Add, Width::MAX, count, amount);
        self.store(words, index, count);
    }

    pub fn load(&mut self, words: Value, index: usize, bits: Width) -> Value {
        self.builder.ins().load(type_of(bits), MemFlagsData::trusted(), words, (index * WORD) as i32)
    }

    fn store(&mut self, words: Value, index: usize, value: Known) {
        let value = self.value(value, types::I64);
        self.builder.ins().store(MemFlagsData::trusted(), value, words, (index * WORD) as i32);
    }
}
