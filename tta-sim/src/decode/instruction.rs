//! Decodes the transports of an instruction, in the order of a cycle: guards, reads, writes,
//! operations, stores, long immediates.

use adf::operation::{Node, Primitive};
use adf::{Flag, Machine, Opcode, Owner, PortId, Storage, Width};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{Instruction, Move, Program, Role, Source};

use super::operation::{self, LoopEnds};
use super::slots::Extra;
use super::{Blame, Decoded, Kind, Slot, Slots, Step};
use crate::Cause;

pub(super) struct Decoder<'a> {
    pub machine: &'a Machine,
    program: &'a Program,
    pub out: Decoded,
    pub address: usize,
    temporaries: u32,
    /// The operations that post a claim, each with the first that holds the same resources.
    pub claims: FxHashMap<Opcode, Opcode>,
}

/// A move with its guard and source worked out.
#[derive(Clone, Copy)]
pub(super) struct Transport<'a> {
    pub text: &'a Move,
    /// 1 if it runs; absent if it always does.
    pub runs: Option<Slot>,
    /// Holds the value that arrives for the rest of the cycle, if the move runs.
    pub value: Slot,
}

pub(super) fn decode(machine: &Machine, program: &Program) -> Decoded {
    let mut slots = Slots::new(machine);
    for guard in program.moves().filter_map(|transport| transport.guard) {
        if machine.guard_latency(guard.storage) > 1 {
            slots.extra(Extra::Delayed(guard.storage), Kind::Stored(machine.width_of(guard.storage)));
        }
    }
    let out = Decoded {
        slots,
        steps: Vec::new(),
        starts: vec![0],
        tables: Vec::new(),
        blames: Vec::new(),
        squashes: FxHashMap::default(),
        longest_delay: 0,
    };
    let claims = operation::claims(machine, program);
    let mut decoder = Decoder { machine, program, out, address: 0, temporaries: 0, claims };
    let loop_ends = LoopEnds::find(machine, program);
    for (address, (instruction, ends)) in program.instructions.iter().zip(program.ends(machine)).enumerate() {
        (decoder.address, decoder.temporaries) = (address, 0);
        decoder.instruction(instruction, loop_ends.at(address));
        decoder.out.steps.extend(ends.then_some(Step::End));
        decoder.out.starts.push(decoder.out.steps.len());
    }
    decoder.out
}

impl Decoder<'_> {
    fn instruction(&mut self, instruction: &Instruction, closes_loop: Option<&Move>) {
        let machine = self.machine;
        let guarded = instruction.moves.iter().filter_map(|transport| transport.guard);
        let guards = guarded.unique_by(|guard| guard.storage);
        let bits = guards.map(|guard| (guard, self.guard_bit(guard.storage))).collect_vec();

        let mut transports = SmallVec::<[Transport; 8]>::new();
        for text in &instruction.moves {
            let runs = text.guard.map(|guard| {
                let &(_, bit) = bits.iter().find(|(other, _)| other.storage == guard.storage).expect("just evaluated");
                if guard.inverted { self.apply_constant(Primitive::Xor, Width::BIT, bit, 1) } else { bit }
            });
            let value = self.read(text, runs, &transports);
            transports.push(Transport { text, runs, value });
        }
        for [first, second] in transports.iter().array_combinations() {
            let storage = first.text.destination.storage(machine);
            if storage == second.text.destination.storage(machine) && !first.text.excludes(second.text) {
                let both = self.both(first.runs, second.runs);
                self.trap(both, second.text, Cause::WrittenTwice(storage));
            }
        }
        transports.iter().for_each(|transport| self.write(transport));
        self.operations(instruction, &transports);

        for immediate in &instruction.immediates {
            let storage = Storage::Register(immediate.register);
            let value = self.out.slots.constant(machine.width_of(storage).cut(immediate.constant.value as u64));
            self.set(storage, value, 0);
        }
        closes_loop.into_iter().for_each(|start| self.close_loop(start));
        // Last, so that a cycle that faults counts for nothing.
        for (guard, test) in bits {
            let counter = self.out.slots.kinds.push(Kind::Counter);
            self.out.squashes.insert((self.address, guard), counter);
            self.emit(Step::Count { counter, test, when: guard.inverted });
        }
    }

    fn guard_bit(&mut self, storage: Storage) -> Slot {
        let seen = self.out.slots.existing(&Extra::Delayed(storage)).unwrap_or(self.out.slots.of(storage));
        self.apply_constant(Primitive::And, self.machine.width_of(storage), seen, 1)
    }

    /// The value that a move delivers, in a slot that no `earlier` write of the cycle disturbs.
    fn read(&mut self, text: &Move, runs: Option<Slot>, earlier: &[Transport]) -> Slot {
        let machine = self.machine;
        let width = machine.buses[text.bus].width.min(machine.width_of(text.destination.storage(machine)));
        let storage = match text.source {
            Source::Constant(constant) => {
                return self.out.slots.constant(width.cut(constant.value as u64));
            }
            Source::Storage(storage) => storage,
        };
        storage.port().into_iter().for_each(|port| self.check_readable(port, text, runs));
        let from = self.out.slots.of(storage);
        if machine.width_of(storage) > width {
            self.apply_constant(Primitive::And, machine.width_of(storage), from, width.mask())
        } else if earlier.iter().any(|other| other.text.destination.storage(machine) == storage) {
            self.snapshot(from)
        } else {
            from
        }
    }

    fn check_readable(&mut self, port: PortId, text: &Move, runs: Option<Slot>) {
        let machine = self.machine;
        let (Owner::Unit(unit), false) = (machine.ports[port].owner, Some(port) == machine.return_address()) else {
            return;
        };
        self.check_held(port, text, runs);
        if machine.has(Flag::TriggerInvalidatesOldResults) {
            let (latest, producer) =
                (self.out.slots.wide(Extra::Triggers(unit)), self.out.slots.wide(Extra::Producer(port)));
            let stale = self.apply(Primitive::Ne, Width::MAX, latest, producer);
            let test = self.both(runs, Some(stale));
            self.trap(test, text, Cause::Invalidated(port));
        }
    }

    /// Faults if `port` has no register and holds no value in this cycle.
    pub fn check_held(&mut self, port: PortId, text: &Move, runs: Option<Slot>) {
        if self.machine.ports[port].no_register {
            let (now, held) = (self.stamp(0), self.out.slots.wide(Extra::HeldIn(port)));
            let missed = self.apply(Primitive::Ne, Width::MAX, now, held);
            let test = self.both(runs, Some(missed));
            self.trap(test, text, Cause::NotHeld(port));
        }
    }

    /// The value of [`Extra::HeldIn`] for the cycle that is `ahead` of this one.
    pub fn stamp(&mut self, ahead: u32) -> Slot {
        let to = self.temporary();
        self.emit(Step::Cycle { to });
        self.apply_constant(Primitive::Add, Width::MAX, to, u64::from(ahead) + 1)
    }

    fn write(&mut self, transport: &Transport) {
        let (machine, &Transport { text, runs, value }) = (self.machine, transport);
        let storage = text.destination.storage(machine);
        self.when(runs, |this| {
            match text.origin.role {
                Role::Fails(failure) => this.trap(None, text, Cause::Failure(failure)),
                Role::CallsPointer => {
                    let is_null = this.apply_constant(Primitive::Eq, Width::MAX, value, 0);
                    this.trap(Some(is_null), text, Cause::NullCall);
                }
                _ => {}
            }
            match storage {
                Storage::Register(register) if machine.is_zero_register(register) => return,
                Storage::Register(register) => {
                    if let Some(stack) = this.program.stack.filter(|stack| stack.pointer == register) {
                        let above = this.apply_constant(Primitive::Sub, Width::MAX, value, stack.limit);
                        let size = this.out.slots.constant(stack.top - stack.limit);
                        let outside = this.apply(Primitive::LtUnsigned, Width::MAX, size, above);
                        this.trap(Some(outside), text, Cause::StackOverflow);
                    }
                }
                Storage::Port(port) => {
                    this.check_operand_is_free(port, text);
                    if machine.ports[port].no_register {
                        let (from, to) = (this.stamp(0), this.out.slots.wide(Extra::HeldIn(port)));
                        this.emit(Step::Copy { to, from });
                    }
                }
            }
            this.set(storage, value, 0);
        });
    }

    /// Changes `storage` at the end of the cycle that is `delay` ahead, and later for guards.
    pub fn set(&mut self, storage: Storage, from: Slot, delay: u32) {
        if let Some(delayed) = self.out.slots.existing(&Extra::Delayed(storage)) {
            self.post(delayed, from, delay + self.machine.guard_latency(storage) - 1);
        }
        match (self.out.slots.of(storage), delay) {
            (to, 0) if to == from => {}
            (to, 0) => self.emit(Step::Copy { to, from }),
            (to, _) => self.post(to, from, delay),
        }
    }

    pub fn post(&mut self, to: Slot, from: Slot, delay: u32) {
        self.out.longest_delay = self.out.longest_delay.max(delay as u16);
        self.emit(Step::Post { to, from, delay: delay as u16 });
    }

    pub fn emit(&mut self, step: Step) {
        self.out.steps.push(step);
    }

    /// Emits a step that can fault.
    pub fn checked(&mut self, step: Step, text: &Move, cause: Option<Cause>) {
        self.out.blames.push(Blame { step: self.out.steps.len(), transport: *text, cause });
        self.emit(step);
    }

    pub fn trap(&mut self, test: Option<Slot>, text: &Move, cause: Cause) {
        let test = test.unwrap_or_else(|| self.out.slots.constant(1));
        self.checked(Step::Trap { test }, text, Some(cause));
    }

    /// Makes the steps that `body` emits depend on `test`.
    pub fn when(&mut self, test: Option<Slot>, body: impl FnOnce(&mut Self)) {
        let Some(test) = test.filter(|&test| self.out.slots.as_constant(test) != Some(1)) else {
            return body(self);
        };
        let head = self.out.steps.len();
        self.emit(Step::When { test, steps: 0 });
        body(self);
        match self.out.steps[head + 1..] {
            [] => self.out.steps.truncate(head),
            [Step::Copy { to, from }] => {
                _ = self.out.steps.splice(head.., [Step::Select { to, test, then: from, otherwise: to }])
            }
            ref steps => self.out.steps[head] = Step::When { test, steps: steps.len() as u32 },
        }
    }

    pub fn both(&mut self, a: Option<Slot>, b: Option<Slot>) -> Option<Slot> {
        a.into_iter().chain(b).reduce(|a, b| self.apply(Primitive::And, Width::BIT, a, b))
    }

    pub fn temporary(&mut self) -> Slot {
        self.temporaries += 1;
        self.out.slots.extra(Extra::Temporary(self.temporaries), Kind::Temporary)
    }

    pub fn snapshot(&mut self, from: Slot) -> Slot {
        let to = self.temporary();
        self.emit(Step::Copy { to, from });
        to
    }

    pub fn apply(&mut self, primitive: Primitive, width: Width, a: Slot, b: Slot) -> Slot {
        let to = self.temporary();
        self.emit(Step::Apply { primitive, width, to, a, b });
        to
    }

    pub fn apply_constant(&mut self, primitive: Primitive, width: Width, a: Slot, b: u64) -> Slot {
        let b = self.out.slots.constant(b);
        self.apply(primitive, width, a, b)
    }
}

pub(super) fn repeats(node: &Node) -> bool {
    matches!(node, Node::Repeat { .. })
}
