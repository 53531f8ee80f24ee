//! Runs one instruction on terms, and matches its triggers with the operations of the IR.

use adf::operation::Node;
use adf::{Diagnostic, Flag, Opcode, Operation, PortId, Storage, Width};
use itertools::Itertools;
use tta_asm::{Instruction, Move, Role, Source};

use super::path::{Flaw, Jump, Path};
use super::probe::Probe;
use super::terms::{History, Inputs, Signature, Term, Terms, Test};
use super::{Context, Location, Name};

impl Path<'_> {
    pub fn get(&mut self, terms: &mut Terms, location: Location) -> Term {
        *self.contents.entry(location).or_insert_with(|| terms.unknown())
    }

    /// Changes `storage` at the end of the cycle that is `delay` ahead.
    fn set(&mut self, terms: &mut Terms, storage: Storage, term: Term, delay: u32) {
        let machine = self.context.machine;
        let term = if storage.register().is_some_and(|it| machine.is_zero_register(it)) {
            terms.constant(0)
        } else {
            terms.cut(term, machine.width_of(storage))
        };
        self.in_flight.push((delay, Location::Storage(storage), term));
        self.in_flight.push((delay + machine.guard_latency(storage).max(1) - 1, Location::Seen(storage), term));
    }

    fn land(&mut self) {
        self.contents.extend(
            self.in_flight.extract_if(.., |(delay, ..)| *delay == 0).map(|(_, location, term)| (location, term)),
        );
    }

    pub fn cycle(&mut self, terms: &mut Terms, instruction: &Instruction) -> Result<(), Diagnostic> {
        let machine = self.context.machine;
        let mut triggers = Vec::new();
        self.hazards
            .cycle(machine, instruction)
            .map_err(|transport| self.blame(transport, "collides with another move or an earlier operation"))?;
        for transport in &instruction.moves {
            let guard = transport.guard.map(|guard| (self.get(terms, Location::Seen(guard.storage)), guard.inverted));
            let guard = guard.map(|(term, inverted)| terms.test(term, inverted));
            let value = match transport.source {
                Source::Storage(storage @ Storage::Port(port))
                    if self.can_expire(port) && !self.contents.contains_key(&Location::Storage(storage)) =>
                {
                    return Err(self.blame(transport, "reads a result that is no longer there"));
                }
                Source::Storage(storage) => self.get(terms, Location::Storage(storage)),
                Source::Constant(constant) => terms.constant(constant.value as u64),
            };
            let (value, destination) =
                (terms.cut(value, machine.buses[transport.bus].width), transport.destination.storage(machine));
            let old = self.get(terms, Location::Storage(destination));
            let new = guard.map_or(value, |test| terms.select(test, value, old));
            self.set(terms, destination, new, 0);
            triggers.extend(
                transport.destination.opcode().map(|opcode| (transport, (opcode, guard, value, transport.origin.role))),
            );
        }
        for &port in &self.context.fleeting_ports {
            self.contents.remove(&Location::Storage(Storage::Port(port)));
        }
        self.land();

        // Stores take effect after the cycle, and so after every load in it.
        let (history, mut stores) = (self.history.clone(), Vec::new());
        for (transport, trigger) in triggers {
            stores.extend(self.trigger(terms, trigger, &history).map_err(|flaw| self.blame(transport, flaw))?);
        }
        self.contents.extend(stores);
        for immediate in &instruction.immediates {
            let value = terms.constant(immediate.constant.value as u64);
            self.set(terms, Storage::Register(immediate.register), value, 0);
        }
        self.land();
        self.in_flight.iter_mut().for_each(|(delay, ..)| *delay -= 1);
        Ok(())
    }

    fn can_expire(&self, port: PortId) -> bool {
        let machine = self.context.machine;
        Some(port) != machine.return_address()
            && (machine.ports[port].no_register || machine.has(Flag::TriggerInvalidatesOldResults))
    }

    fn blame(&self, transport: &Move, flaw: Flaw) -> Diagnostic {
        let Context { machine, program, .. } = *self.context;
        let (bus, text) = (&machine.buses[transport.bus].name, program.show_move(machine, transport));
        Diagnostic::new(format!("address {}, bus {bus}: `{text}` {flaw}", self.address)).at_line(transport.origin.line)
    }

    /// `before` is the history at the start of the cycle. Returns what it stores in the frame.
    fn trigger(
        &mut self,
        terms: &mut Terms,
        (opcode, guard, value, role): (Opcode, Option<Test>, Term, Role),
        before: &History,
    ) -> Result<Option<(Location, Term)>, Flaw> {
        let machine = self.context.machine;
        let operation = machine.operation(opcode);
        let behaviour = operation.behaviour().ok_or("has no behaviour")?;
        let mut inputs: Inputs =
            operation.inputs.iter().map(|&port| self.get(terms, Location::Storage(Storage::Port(port)))).collect();
        inputs[operation.trigger] = terms.cut(value, machine.ports[operation.inputs[operation.trigger]].width);
        if behaviour.is_control() {
            return self.start_jump(terms, operation, &inputs, guard, role).map(|()| None);
        }

        let space = machine.units[opcode.unit].space.filter(|_| behaviour.uses_memory());
        let signature = terms
            .signature(&operation.name, space, behaviour.state().next().map(|_| opcode.unit))
            .ok_or("is not an operation that a program can use")?;
        let results = if let Some(results) = terms.fold(&signature, &inputs).filter(|_| guard.is_none()) {
            results
        } else if let Some(run) =
            Some(terms.run(&signature, &inputs, guard, before)).filter(|run| self.expectation.runs.contains(run))
        {
            let is_repeated = run != terms.run(&signature, &inputs, guard, &self.history)
                && signature.touches.iter().any(|(_, writes)| *writes);
            if is_repeated {
                return Err("changes something twice in one cycle");
            }
            self.history.record(&signature);
            terms.results(&signature, run)
        } else {
            let access = self.frame_access(terms, &signature, &inputs).filter(|_| guard.is_none());
            match access.ok_or("gets inputs, a guard or a place in the order that the program does not give it")? {
                (slot, Some(value)) => return Ok(Some((slot, value))),
                (slot, None) => Inputs::from_slice(&[self.get(terms, slot)]),
            }
        };
        if machine.has(Flag::TriggerInvalidatesOldResults) {
            let ports = machine.units[opcode.unit].ports.iter().filter(|&&port| machine.ports[port].input.is_none());
            for location in ports.map(|&port| Location::Storage(Storage::Port(port))) {
                self.contents.remove(&location);
                self.in_flight.retain(|&(_, other, _)| other != location);
            }
        }
        for (output, result) in operation.outputs.iter().zip(results) {
            self.set(terms, Storage::Port(output.port), result, output.latency - 1);
        }
        Ok(None)
    }

    /// The entry function's frame is at a constant address.
    pub fn frame_offset(&self, terms: &Terms, term: Term) -> Option<i64> {
        let stack = self.context.program.stack?;
        match terms.name_of(term)? {
            Name::Stack(offset) => Some(offset),
            Name::Constant(address) if self.context.is_entry() && (stack.limit..=stack.top).contains(&address) => {
                Some(address.wrapping_sub(stack.top) as i64)
            }
            _ => None,
        }
    }

    /// The slot that a plain load or store of a word in the frame touches, and what it stores there.
    fn frame_access(
        &mut self,
        terms: &mut Terms,
        signature: &Signature,
        inputs: &[Term],
    ) -> Option<(Location, Option<Term>)> {
        let Context { machine, program, certificate, .. } = *self.context;
        let (behaviour, word, stack) = (&signature.operation.behaviour, certificate.module.word, program.stack?);
        let (data, address) = if behaviour.stores() {
            inputs.split_last().map(|(&data, address)| (Some(data), address))?
        } else {
            (None, inputs)
        };
        // An indexed access may have its base and its offset either way round.
        let base = address
            .iter()
            .positions(|&term| self.frame_offset(terms, term).is_some())
            .max_by_key(|&at| terms.as_constant(address[at]).unwrap_or(u64::MAX))?;
        let probed = |(at, &term): (usize, &Term)| {
            if at == base { Some(0) } else { terms.as_constant(term) }
        };
        let values: Vec<u64> =
            address.iter().enumerate().map(probed).chain(data.map(|_| Some(0))).collect::<Option<_>>()?;
        let mut probe = Probe::default();
        behaviour.run(&values, &mut probe).ok()?;

        let bits: u32 = probe
            .accesses
            .iter()
            .map(|(access, ..)| u32::from(access.cells) * machine.spaces[stack.space].cell.bits())
            .sum();
        let offset = self.frame_offset(terms, address[base])? + probe.accesses.first()?.1 as i64;
        let is_plain = machine.library.is_standard(&signature.operation.name)
            && behaviour.outputs.len() <= 1
            && signature.operation.space == Some(stack.space);
        let is_slot = bits >= word.bits()
            && bits == certificate.slot_size * machine.spaces[stack.space].cell.bits()
            && offset % i64::from(certificate.slot_size) == 0;
        let is_local = (-i64::from(self.context.function.locals)..0).contains(&offset);
        (is_plain && is_slot && !is_local && self.context.frame().contains(&offset))
            .then_some((Location::Frame(offset), data))
    }

    /// A branch operation that the IR does not name is tried with its one unknown bit set and clear.
    fn start_jump(
        &mut self,
        terms: &mut Terms,
        operation: &Operation,
        inputs: &[Term],
        guard: Option<Test>,
        role: Role,
    ) -> Result<(), Flaw> {
        let (machine, behaviour) = (self.context.machine, operation.behaviour().ok_or("has no behaviour")?);
        let (&target, conditions) = inputs.split_last().ok_or("has no target")?;
        let decision = terms.signature(&operation.name, None, None).filter(|_| !conditions.is_empty());
        let decision = decision.map(|signature| terms.decision(&signature, conditions));
        let demands = behaviour.demanded_bits(Width::MAX, Width::BYTE);
        let conditions: Inputs = conditions.iter().zip(demands).map(|(&term, bits)| terms.cut(term, bits)).collect();
        let is_taken = |bit: u64| {
            let values = conditions
                .iter()
                .enumerate()
                .map(|(index, &term)| if index == 0 { Some(bit) } else { terms.as_constant(term) });
            let (values, mut probe): (Vec<u64>, _) =
                (values.chain([Some(1)]).collect::<Option<_>>()?, Probe::default());
            behaviour.run(&values, &mut probe).ok().map(|_| probe.jump == Some(1))
        };
        let test = match (conditions.first(), guard, is_taken(0), is_taken(1)) {
            (None, guard, Some(true), _) => guard,
            (_, None, ..) if decision == self.expectation.test => decision.map(|bit| (bit, false)),
            (Some(&bit), None, Some(on_zero), Some(on_one)) if on_zero != on_one && terms.bits(bit) == Width::BIT => {
                Some((bit, on_zero))
            }
            _ => return Err("is a jump that the checker cannot follow"),
        };
        let is_call = behaviour.any(|node| matches!(node, Node::Jump { link: true, .. }));
        let target_bits = machine.ports[operation.inputs[conditions.len()]].width;
        let lands = self.address + machine.delay_slots() as usize + 1;
        if let Some(port) = machine.return_address().filter(|_| is_call) {
            let address = terms.constant(lands as u64);
            self.set(terms, Storage::Port(port), address, 0);
        }
        self.jump
            .replace(Jump { test, target, target_bits, is_call, role, lands })
            .map_or(Ok(()), |_| Err("is in the delay slot of another jump"))
    }
}
