//! Builds a block by running decoded steps on names instead of values.

use std::collections::BTreeMap;

use adf::Width;
use adf::operation::Primitive;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Block, Condition, Onward, Post, Shape, Way, carrier};
use crate::decode::{Decoded, Extra, Kind, Slot, Slots, Step};
use crate::interpreter::Quick;

/// Bounds the code that is repeated when jumps enter one stretch at many points.
const MOST_INSTRUCTIONS: usize = 256;

struct Specializer<'a> {
    slots: &'a mut Slots,
    steps: Vec<Step>,
    /// The step behind each temporary of the block, and a bound on its significant bits.
    made: FxHashMap<Slot, (Step, Width)>,
    /// For each slot of the decoded form that has been set, the block's slot with its value.
    values: BTreeMap<Slot, Slot>,
    posts: Vec<Post>,
    counts: Vec<(Slot, Condition)>,
    cycles: u64,
    ends: bool,
}

pub(super) fn specialize(decoded: &mut Decoded, address: usize, shape: &Shape) -> Block {
    let Decoded { slots, steps, starts, .. } = decoded;
    let (made, values, counts) = Default::default();
    let mut this =
        Specializer { slots, steps: Vec::new(), made, values, posts: shape.clone(), counts, cycles: 0, ends: false };
    let mut jumps = Vec::new();
    for (&start, &end) in starts[address..].iter().tuple_windows().take(MOST_INSTRUCTIONS) {
        this.run(&steps[start..end], None);
        jumps = this.land();
        if this.ends || !jumps.is_empty() {
            break;
        }
    }
    let ways = this.ways(&jumps);
    let steps = without_unused(this.steps, &ways);
    let quick = steps.iter().map(|&step| Quick::from(step)).collect();
    Block { address, shape: shape.clone(), cycles: this.cycles, steps, quick, ways, runs: 0, is_translated: false }
}

impl Specializer<'_> {
    /// A guard becomes a condition on values, except around what touches the world outside.
    fn run(&mut self, mut steps: &[Step], guard: Option<Slot>) {
        while let Some((&step, rest)) = steps.split_first() {
            steps = rest;
            let mut inputs = [Slot::JUMP; 3];
            inputs.iter_mut().zip(step.inputs()).for_each(|(input, slot)| *input = self.get(slot));
            let [a, b, c] = inputs;
            let value = match step {
                Step::Copy { .. } => a,
                Step::Select { .. } => self.select(a, b, c),
                Step::Apply { primitive, width, .. } => self.apply(primitive, width, a, b),
                Step::Lookup { table, .. } => self.make(Width::MAX, |to| Step::Lookup { to, table, index: a }),
                Step::Cycle { .. } => {
                    let (start, elapsed) =
                        (self.make(Width::MAX, |to| Step::Cycle { to }), self.slots.constant(self.cycles));
                    self.apply(Primitive::Add, Width::MAX, start, elapsed)
                }
                Step::Load { space, access, .. } => {
                    self.steps.extend(guard.map(|test| Step::When { test, steps: 1 }));
                    self.make(Width::MAX, |to| Step::Load { to, space, access, address: a })
                }
                Step::Receive { .. } => {
                    self.steps.extend(guard.map(|test| Step::When { test, steps: 1 }));
                    self.make(Width::MAX, |to| Step::Receive { to })
                }
                Step::When { steps: count, .. } => {
                    let body;
                    (body, steps) = steps.split_at(count as usize);
                    let both = self.and(guard, a);
                    match self.slots.as_constant(both) {
                        Some(0) => {}
                        always => self.run(body, always.is_none().then_some(both)),
                    }
                    continue;
                }
                _ => {
                    self.effect(step, [a, b], guard);
                    continue;
                }
            };
            step.result().into_iter().for_each(|to| self.set(to, value, guard));
        }
    }

    fn effect(&mut self, step: Step, [a, b]: [Slot; 2], guard: Option<Slot>) {
        let when = guard.map(|test| Step::When { test, steps: 1 });
        match step {
            Step::Store { space, access, .. } => {
                self.steps.extend(when.into_iter().chain([Step::Store { from: b, space, access, address: a }]))
            }
            Step::Output { .. } => self.steps.extend(when.into_iter().chain([Step::Output { from: a }])),
            Step::Trap { .. } => self.trap(guard, a),
            Step::Count { counter, when, .. } => self.counts.push((counter, self.condition(a, when))),
            Step::Post { to, delay, .. } => self.posts.push(Post { delay, to, value: a, test: guard }),
            Step::Forbid { slot, soonest, latest } => {
                let always = self.slots.constant(1);
                let clashes =
                    self.posts.iter().filter(|post| post.to == slot && (soonest..=latest).contains(&post.delay));
                clashes
                    .map(|post| post.test.unwrap_or(always))
                    .collect_vec()
                    .into_iter()
                    .for_each(|test| self.trap(guard, test));
            }
            _ => self.ends |= step == Step::End,
        }
    }

    fn trap(&mut self, guard: Option<Slot>, test: Slot) {
        let test = self.and(guard, test);
        self.steps.extend((self.slots.as_constant(test) != Some(0)).then_some(Step::Trap { test }));
    }

    /// Ends a cycle: lands the posts that are due, and returns those that are jumps.
    fn land(&mut self) -> Vec<Post> {
        self.cycles += 1;
        let mut due = self.posts.extract_if(.., |post| post.delay == 0).collect_vec();
        self.posts.iter_mut().for_each(|post| post.delay -= 1);
        for post in &due {
            if self.slots.is_stored(post.to) {
                self.set(post.to, post.value, post.test);
            }
        }
        due.retain(|post| post.to == Slot::JUMP);
        due
    }

    fn get(&self, slot: Slot) -> Slot {
        self.values.get(&slot).copied().unwrap_or(slot)
    }

    /// A temporary that is set under a guard is used only under it.
    fn set(&mut self, slot: Slot, value: Slot, guard: Option<Slot>) {
        let value =
            guard.filter(|_| self.slots.is_stored(slot)).map_or(value, |test| self.select(test, value, self.get(slot)));
        self.values.insert(slot, value);
    }

    fn make(&mut self, bits: Width, step: impl FnOnce(Slot) -> Step) -> Slot {
        let to = self.slots.extra(Extra::Temporary(self.made.len() as u32 + 1), Kind::Temporary);
        let step = step(to);
        self.made.insert(to, (step, bits));
        self.steps.push(step);
        to
    }

    fn bits(&self, slot: Slot) -> Width {
        self.made.get(&slot).map_or(self.slots.bits(slot), |&(_, bits)| bits)
    }

    fn and(&mut self, guard: Option<Slot>, test: Slot) -> Slot {
        guard.map_or(test, |guard| self.apply(Primitive::And, Width::BIT, guard, test))
    }

    fn apply(&mut self, primitive: Primitive, width: Width, a: Slot, b: Slot) -> Slot {
        match (self.slots.as_constant(a), self.slots.as_constant(b)) {
            (Some(a), Some(b)) => self.slots.constant(primitive.apply(width, a, b)),
            (Some(_), None) if primitive.is_commutative() => self.apply(primitive, width, b, a),
            (_, Some(b)) if primitive.passes_through(width, self.bits(a), b) => a,
            (_, Some(0)) if primitive == Primitive::And => b,
            _ => self.make(primitive.result_bits(width, self.bits(a), self.bits(b)), |to| Step::Apply {
                primitive,
                width,
                to,
                a,
                b,
            }),
        }
    }

    /// Sees through a negation.
    fn condition(&self, test: Slot, when: bool) -> Condition {
        match self.made.get(&test) {
            Some(&(Step::Apply { primitive: Primitive::Xor, a, b, .. }, Width::BIT))
                if self.slots.as_constant(b) == Some(1) =>
            {
                Condition { test: a, when: !when }
            }
            _ => Condition { test, when },
        }
    }

    fn select(&mut self, test: Slot, then: Slot, otherwise: Slot) -> Slot {
        let Condition { test, when } = self.condition(test, true);
        let (then, otherwise) = if when { (then, otherwise) } else { (otherwise, then) };
        match self.slots.as_constant(test) {
            Some(0) => otherwise,
            None if then != otherwise => {
                self.make(self.bits(then).max(self.bits(otherwise)), |to| Step::Select { to, test, then, otherwise })
            }
            _ => then,
        }
    }

    fn ways(&mut self, jumps: &[Post]) -> SmallVec<[Way; 2]> {
        let (mut ways, mut failed) = (SmallVec::new(), Vec::new());
        for jump in jumps.iter().filter(|_| !self.ends).collect_vec() {
            let condition = jump.test.map(|test| self.condition(test, true));
            let known = failed.iter().copied().chain(condition).collect_vec();
            ways.push(self.way(condition, Onward::Jump(jump.value), &known));
            let Some(condition) = condition else { return ways };
            failed.push(Condition { when: !condition.when, ..condition });
        }
        ways.push(self.way(None, if self.ends { Onward::End } else { Onward::Fall }, &failed));
        ways
    }

    /// On a way, what it is `known` to have tested is a constant.
    fn way(&mut self, condition: Option<Condition>, onward: Onward, known: &[Condition]) -> Way {
        let mut writes =
            self.values.iter().map(|(&to, &from)| (to, from)).filter(|&(to, _)| self.slots.is_stored(to)).collect_vec();
        let mut shape = Shape::new();
        for post in self.posts.clone().into_iter().sorted_by_key(|post| (post.delay, post.to)) {
            let (index, test) = (shape.len(), post.test.map(|test| self.given(known, test)));
            if test.is_some_and(|test| self.slots.as_constant(test) == Some(0)) {
                continue;
            }
            // Code is specialized for the target of a jump, but not for every result.
            let is_fixed = self.slots.kinds[post.to] == Kind::Signal && self.slots.as_constant(post.value).is_some();
            let value = if is_fixed { post.value } else { carrier(self.slots, index, post.to) };
            let flag = test.map(|_| self.slots.extra(Extra::IsCarried(index), Kind::Stored(Width::BIT)));
            writes.extend([(value, post.value)].into_iter().chain(flag.zip(test)));
            shape.push(Post { value, test: flag, ..post });
        }
        let writes = writes
            .into_iter()
            .map(|(to, from)| (to, self.given(known, from)))
            .filter(|(to, from)| to != from)
            .collect();

        let mut counts = Vec::new();
        for (counter, condition) in self.counts.clone() {
            let test = self.given(known, condition.test);
            match self.slots.as_constant(test) {
                Some(bit) => counts.extend((bit == condition.when.into()).then_some((counter, None))),
                None => counts.push((counter, Some(Condition { test, ..condition }))),
            }
        }
        Way { condition, onward, writes, counts, shape, links: SmallVec::new() }
    }

    fn given(&mut self, known: &[Condition], slot: Slot) -> Slot {
        let bit = |test: Slot| known.iter().find(|condition| condition.test == test).map(|condition| condition.when);
        match (bit(slot), self.made.get(&slot)) {
            (Some(bit), _) => self.slots.constant(bit.into()),
            (_, Some(&(Step::Select { test, then, otherwise, .. }, _))) => {
                bit(test).map_or(slot, |bit| if bit { then } else { otherwise })
            }
            _ => slot,
        }
    }
}

fn without_unused(mut steps: Vec<Step>, ways: &[Way]) -> Vec<Step> {
    let mut used: FxHashSet<Slot> = ways.iter().flat_map(Way::reads).collect();
    steps.reverse();
    steps.retain(|step| {
        let is_needed = matches!(step, Step::Load { .. } | Step::Receive { .. })
            || step.result().is_none_or(|result| used.contains(&result));
        used.extend(step.inputs().filter(|_| is_needed));
        is_needed
    });
    steps.reverse();
    steps
}
