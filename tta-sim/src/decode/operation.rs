//! Decodes triggered operations: their hazards, their behaviour and the delivery of results.

use std::ops::Range;

use adf::operation::{Access, Behaviour, Node, NodeId, Primitive};
use adf::{Flag, Machine, Opcode, Operation, Owner, PortId, Resource, SpaceId, Storage, Width};
use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_asm::{Instruction, Move, Program, Source};

use super::instruction::{Decoder, Transport, repeats};
use super::slots::Extra;
use super::{Kind, Slot, Step};
use crate::Cause;

/// A store that waits for the end of the cycle.
struct Store<'a> {
    trigger: Transport<'a>,
    when: Option<Slot>,
    space: SpaceId,
    access: Access,
    address: Slot,
    from: Slot,
}

/// The operations of `program` that a later move could collide with, each with the first of them
/// that holds the same resources. No other operation needs a check.
pub(super) fn claims(machine: &Machine, program: &Program) -> FxHashMap<Opcode, Opcode> {
    let used = program.moves().filter_map(|transport| transport.destination.opcode()).unique().collect_vec();
    let neighbours = |opcode: Opcode| used.iter().copied().filter(move |other| other.unit == opcode.unit);
    let claim = |&opcode: &Opcode| {
        let operation = machine.operation(opcode);
        let collides = |later| operation.collisions(machine.operation(later)).next().is_some();
        let matters =
            neighbours(opcode).any(collides) || operation.inputs.iter().any(|&port| operation.keeps(port) > 0);
        let first = neighbours(opcode).find(|&other| machine.operation(other).holds == operation.holds)?;
        (matters && !machine.is_control_unit(opcode.unit)).then_some((opcode, first))
    };
    used.iter().filter_map(claim).collect()
}

/// The instructions that may be the last of a hardware loop, with the move that starts it.
#[derive(Default)]
pub(super) struct LoopEnds<'a> {
    known: FxHashMap<usize, &'a Move>,
    /// A loop whose length is not a constant in its own instruction could end anywhere.
    anywhere: Option<&'a Move>,
}

impl<'a> LoopEnds<'a> {
    pub fn find(machine: &Machine, program: &'a Program) -> Self {
        let mut ends = Self::default();
        for (address, instruction) in program.instructions.iter().enumerate() {
            for start in instruction.moves.iter().filter(|transport| transport.triggers(machine, repeats)) {
                match constant_length(machine, instruction, start) {
                    Some(length) => {
                        _ = ends.known.insert((address + machine.delay_slots() as usize).wrapping_add(length), start)
                    }
                    None => ends.anywhere = Some(start),
                }
            }
        }
        ends
    }

    pub fn at(&self, address: usize) -> Option<&'a Move> {
        self.known.get(&address).copied().or(self.anywhere)
    }
}

fn constant_length(machine: &Machine, instruction: &Instruction, start: &Move) -> Option<usize> {
    let operation = machine.operation(start.destination.opcode()?);
    let nodes = &operation.behaviour()?.nodes;
    let &Node::Repeat { length, .. } = nodes.values().filter(|node| repeats(node)).exactly_one().ok()? else {
        return None;
    };
    let Node::Input(input) = nodes[length] else { return None };
    let port = Storage::Port(operation.inputs[input]);
    let write = instruction.moves.iter().filter(|it| it.destination.storage(machine) == port).exactly_one().ok()?;
    let width = machine.width_of(port).min(machine.buses[write.bus].width);
    match write.source {
        Source::Constant(length) if write.guard.is_none_or(|_| write.guard == start.guard) => {
            Some(width.cut(length.value as u64) as usize)
        }
        _ => None,
    }
}

impl Decoder<'_> {
    pub fn operations(&mut self, instruction: &Instruction, transports: &[Transport]) {
        let machine = self.machine;
        let triggers =
            transports.iter().filter_map(|&transport| Some((transport.text.destination.opcode()?, transport)));
        let order = |&(opcode, _): &(Opcode, Transport)| {
            let prints = machine.operation(opcode).behaviour().is_some_and(Behaviour::prints);
            (prints && machine.units[opcode.unit].is_irregular(), opcode.unit)
        };
        let mut stores = Vec::new();
        for (opcode, trigger) in triggers.sorted_by_key(order) {
            self.when(trigger.runs, |this| {
                this.claim(opcode, trigger.text);
                let inputs = this.inputs(machine.operation(opcode), trigger, instruction);
                this.run(opcode, trigger, &inputs, &mut stores);
            });
        }
        self.stores(&stores);
    }

    /// Checks the claims of earlier operations against this one, and posts its own.
    fn claim(&mut self, opcode: Opcode, text: &Move) {
        let (machine, operation) = (self.machine, self.machine.operation(opcode));
        for earlier in self.claimants(Owner::Unit(opcode.unit)) {
            for (distances, resource) in machine.operation(earlier).collisions(operation) {
                self.forbid(earlier, distances, text, resource.clone());
            }
        }
        if let Some(&first) = self.claims.get(&opcode) {
            let (claim, nothing) =
                (self.out.slots.extra(Extra::Claim(first), Kind::Signal), self.out.slots.constant(0));
            self.post(claim, nothing, operation.length() - 1);
        }
    }

    /// Faults if an operation that started earlier is still reading `port`.
    pub fn check_operand_is_free(&mut self, port: PortId, text: &Move) {
        for earlier in self.claimants(self.machine.ports[port].owner) {
            let operation = self.machine.operation(earlier);
            if text.destination.opcode().is_none() && operation.inputs.contains(&port) && operation.keeps(port) > 0 {
                self.forbid(earlier, 1..operation.keeps(port) + 1, text, Resource::Port(port));
            }
        }
    }

    fn claimants(&self, owner: Owner) -> Vec<Opcode> {
        self.claims.values().copied().filter(|opcode| Owner::Unit(opcode.unit) == owner).sorted().dedup().collect()
    }

    /// Faults if `earlier` was triggered one of these `distances` ago.
    fn forbid(&mut self, earlier: Opcode, distances: Range<u32>, text: &Move, resource: Resource) {
        let slot = self.out.slots.extra(Extra::Claim(earlier), Kind::Signal);
        let delay = self.machine.operation(earlier).length() - 1;
        self.out.longest_delay = self.out.longest_delay.max(delay as u16);
        let (soonest, latest) = ((delay + 1 - distances.end) as u16, (delay - distances.start) as u16);
        self.checked(Step::Forbid { slot, soonest, latest }, text, Some(Cause::Busy(resource)));
    }

    /// Slots that hold the operands until the cycle ends.
    fn inputs(&mut self, operation: &Operation, trigger: Transport, instruction: &Instruction) -> Vec<Slot> {
        let machine = self.machine;
        // Taking the trigger's value at its source lets a guarded jump keep a constant target.
        let is_stable = |storage: Storage| {
            storage.port().is_none() && instruction.moves.iter().all(|it| it.destination.storage(machine) != storage)
        };
        let input = |(index, &port): (usize, &PortId)| {
            self.check_held(port, trigger.text, None);
            let slot = self.out.slots.of(Storage::Port(port));
            if index == operation.trigger && trigger.text.source.storage().is_none_or(is_stable) {
                trigger.value
            } else if machine.ports[port].is_two_way() {
                self.snapshot(slot)
            } else {
                slot
            }
        };
        operation.inputs.iter().enumerate().map(input).collect()
    }

    fn run<'t>(&mut self, opcode: Opcode, trigger: Transport<'t>, inputs: &[Slot], stores: &mut Vec<Store<'t>>) {
        let (machine, text) = (self.machine, trigger.text);
        let operation = machine.operation(opcode);
        let behaviour = operation.behaviour().expect("a legal program triggers only defined operations");
        let space = || machine.units[opcode.unit].space.expect("a unit that loads or stores has a memory");
        let results = || operation.outputs.iter().zip(&behaviour.outputs);
        let latency = |output: &adf::Output| {
            if machine.is_control_unit(opcode.unit) { 1 } else { output.latency }
        };

        let mut slots = PrimaryMap::<NodeId, Slot>::new();
        for (id, node) in &behaviour.nodes {
            let bits = behaviour.bits[id];
            // A result that is due at once is computed straight into its port.
            let direct = results().find(|&(output, &node)| {
                node == id && latency(output) == 1 && bits <= machine.ports[output.port].width
            });
            let to = match direct {
                Some((output, _)) => self.out.slots.of(Storage::Port(output.port)),
                None => self.temporary(),
            };
            let slot = |node: &NodeId| slots[*node];
            let mut value = to;
            match node {
                Node::Constant(constant) => value = self.out.slots.constant(*constant),
                Node::Input(index) => value = inputs[*index],
                Node::ProgramCounter => value = self.out.slots.constant(bits.cut(self.address as u64)),
                &Node::Apply { primitive, width, ref a, ref b } => {
                    self.emit(Step::Apply { primitive, width, to, a: slot(a), b: slot(b) })
                }
                Node::Select { test, then, otherwise } => {
                    self.emit(Step::Select { to, test: slot(test), then: slot(then), otherwise: slot(otherwise) });
                }
                Node::Lookup { table, index } => {
                    self.emit(Step::Lookup { to, table: self.out.tables.len() as u32, index: slot(index) });
                    self.out.tables.push(table.clone());
                }
                Node::Cycle => {
                    let cycle = self.temporary();
                    self.emit(Step::Cycle { to: cycle });
                    value = self.apply_constant(Primitive::And, Width::MAX, cycle, bits.mask());
                }
                Node::State(name) => {
                    let state = self.out.slots.wide(Extra::UnitState(opcode.unit, name.clone()));
                    value = self.apply_constant(Primitive::And, Width::MAX, state, bits.mask());
                }
                Node::SetState { name, value } => {
                    let to = self.out.slots.wide(Extra::UnitState(opcode.unit, name.clone()));
                    self.emit(Step::Copy { to, from: slot(value) });
                }
                &Node::Load { ref when, access, ref address } => {
                    let step = Step::Load { to, space: space(), access, address: slot(address) };
                    self.when(Some(slot(when)), |this| this.checked(step, text, None));
                }
                Node::Receive { when, .. } => {
                    let byte = self.temporary();
                    self.when(Some(slot(when)), |this| this.emit(Step::Receive { to: byte }));
                    value = self.apply_constant(Primitive::And, Width::MAX, byte, bits.mask());
                }
                Node::Trap { when, trap } => self.trap(Some(slot(when)), text, Cause::Trap(trap.clone())),
                &Node::Store { ref when, access, ref address, ref value } => {
                    let when = Some(slot(when)).filter(|&when| self.out.slots.as_constant(when) != Some(1));
                    stores.push(Store {
                        trigger,
                        when,
                        space: space(),
                        access,
                        address: slot(address),
                        from: slot(value),
                    });
                }
                Node::Output { when, byte } => {
                    self.when(Some(slot(when)), |this| this.emit(Step::Output { from: slot(byte) }))
                }
                Node::Jump { when, target, link } => {
                    self.when(Some(slot(when)), |this| this.jump(slot(target), *link, text))
                }
                Node::Repeat { when, count, length } => {
                    self.when(Some(slot(when)), |this| this.open_loop(slot(count), slot(length), text))
                }
            }
            slots.push(value);
        }

        let triggers = machine.has(Flag::TriggerInvalidatesOldResults).then(|| {
            let (to, b) = (self.out.slots.wide(Extra::Triggers(opcode.unit)), self.out.slots.constant(1));
            self.emit(Step::Apply { primitive: Primitive::Add, width: Width::MAX, to, a: to, b });
            to
        });
        for (output, &node) in results() {
            self.deliver(output.port, slots[node], behaviour.bits[node], latency(output), triggers);
        }
    }

    fn deliver(&mut self, port: PortId, mut value: Slot, bits: Width, latency: u32, triggers: Option<Slot>) {
        let width = self.machine.ports[port].width;
        if bits > width {
            value = self.apply_constant(Primitive::And, bits, value, width.mask());
        }
        self.set(Storage::Port(port), value, latency - 1);
        let stamp = self.machine.ports[port].no_register.then(|| (Extra::HeldIn(port), self.stamp(latency)));
        for (extra, from) in stamp.into_iter().chain(triggers.map(|count| (Extra::Producer(port), count))) {
            let to = self.out.slots.wide(extra);
            self.post(to, from, latency - 1);
        }
    }

    /// Addresses are aligned to their sizes, so two overlap if they agree above the larger size.
    fn stores(&mut self, stores: &[Store]) {
        for [first, second] in stores.iter().array_combinations() {
            let (a, b) = (first.trigger.text, second.trigger.text);
            if first.space == second.space && a.bus != b.bus && !a.excludes(b) {
                let size = first.access.cells.max(second.access.cells);
                let difference = self.apply(Primitive::Xor, Width::MAX, first.address, second.address);
                let overlap = self.apply_constant(Primitive::LtUnsigned, Width::MAX, difference, size.into());
                let tests = [first.trigger.runs, second.trigger.runs, first.when, second.when];
                self.when_all(&tests, &mut |this| this.trap(Some(overlap), b, Cause::StoresOverlap));
            }
        }
        for &Store { trigger, when, space, access, address, from } in stores {
            self.when_all(&[trigger.runs, when], &mut |this| {
                this.checked(Step::Store { from, space, access, address }, trigger.text, None)
            });
        }
    }

    fn when_all(&mut self, tests: &[Option<Slot>], body: &mut dyn FnMut(&mut Self)) {
        match tests.split_first() {
            Some((&test, rest)) => self.when(test, |this| this.when_all(rest, body)),
            None => body(self),
        }
    }

    fn after_delay_slots(&self) -> u64 {
        self.address as u64 + u64::from(self.machine.delay_slots()) + 1
    }

    fn jump(&mut self, target: Slot, link: bool, text: &Move) {
        let delay = self.machine.delay_slots();
        self.checked(
            Step::Forbid { slot: Slot::JUMP, soonest: 0, latest: delay as u16 },
            text,
            Some(Cause::JumpInDelaySlot),
        );
        self.post(Slot::JUMP, target, delay);
        if let Some(port) = self.machine.return_address().filter(|_| link) {
            let address = self.out.slots.constant(self.machine.ports[port].width.cut(self.after_delay_slots()));
            self.set(Storage::Port(port), address, 0);
        }
    }

    fn open_loop(&mut self, count: Slot, length: Slot, text: &Move) {
        let [remaining, start, end] =
            [Extra::LoopCount, Extra::LoopStart, Extra::LoopEnd].map(|it| self.out.slots.wide(it));
        let is_open = self.apply_constant(Primitive::Ne, Width::MAX, remaining, 0);
        self.trap(Some(is_open), text, Cause::NestedLoop);
        let first = self.out.slots.constant(self.after_delay_slots());
        self.emit(Step::Copy { to: remaining, from: count });
        self.emit(Step::Copy { to: start, from: first });
        self.emit(Step::Apply { primitive: Primitive::Add, width: Width::MAX, to: end, a: first, b: length });
    }

    /// At the last instruction of an open hardware loop, counts down and jumps back at no cost.
    pub fn close_loop(&mut self, text: &Move) {
        let [remaining, start, end] =
            [Extra::LoopCount, Extra::LoopStart, Extra::LoopEnd].map(|it| self.out.slots.wide(it));
        let is_last = self.apply_constant(Primitive::Eq, Width::MAX, end, self.address as u64 + 1);
        self.when(Some(is_last), |this| {
            let is_open = this.apply_constant(Primitive::Ne, Width::MAX, remaining, 0);
            this.emit(Step::Apply {
                primitive: Primitive::Sub,
                width: Width::MAX,
                to: remaining,
                a: remaining,
                b: is_open,
            });
            let again = this.apply_constant(Primitive::Ne, Width::MAX, remaining, 0);
            this.when(Some(again), |this| {
                this.checked(
                    Step::Forbid { slot: Slot::JUMP, soonest: 0, latest: 0 },
                    text,
                    Some(Cause::JumpInDelaySlot),
                );
                this.post(Slot::JUMP, start, 0);
            });
        });
    }
}
