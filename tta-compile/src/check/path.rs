//! Runs machine code on terms, from the start of one block of the IR to the starts of the next.

use adf::operation::Behaviour;
use adf::{Diagnostic, Flag, Opcode, PortId, Storage, Width};
use itertools::Itertools;
use tta_asm::{Instruction, Move, Source};
use tta_ir::{BlockId, Edge, Operand, Terminator};

use super::expectation::{Contents, Expectation};
use super::hazards::Hazards;
use super::probe::Probe;
use super::terms::{Form, History, Inputs, Signature, Term, Terms, Test, Thing};
use super::{Context, Facts, Location, Name};

/// A block that is reached, the span where it starts, and what is known there.
type Arrival = (BlockId, usize, Facts);
type Flaw = &'static str;

#[derive(Clone)]
pub(super) struct Path<'a> {
    context: &'a Context<'a>,
    expectation: &'a Expectation<'a>,
    contents: Contents,
    /// Each with the cycles that it has left after this one.
    in_flight: Vec<(u32, Location, Term)>,
    history: History,
    hazards: Hazards<'a>,
    jump: Option<Jump>,
    /// The edge that the block's branch has taken, once it has.
    edge: Option<&'a Edge>,
    address: usize,
}

#[derive(Clone, Copy)]
struct Jump {
    test: Option<Test>,
    target: Term,
    is_call: bool,
    /// The address after its delay slots.
    lands: usize,
}

impl<'a> Path<'a> {
    pub fn follow(
        context: &'a Context<'a>,
        terms: &mut Terms,
        expectation: &'a Expectation<'a>,
        span: usize,
        contents: Contents,
    ) -> Result<Vec<Arrival>, Diagnostic> {
        let edge = if let Terminator::Jump(edge) = &expectation.block.terminator { Some(edge) } else { None };
        let start = Self {
            context,
            expectation,
            contents,
            in_flight: Vec::new(),
            history: History::default(),
            hazards: Hazards::default(),
            jump: None,
            edge,
            address: 0,
        };
        let (mut arrivals, mut pending) = (Vec::new(), vec![(start, span)]);
        while let Some((mut path, index)) = pending.pop() {
            for address in context.spans[index].addresses.clone() {
                path.address = address;
                path.cycle(terms, &context.program.instructions[address])?;
            }
            let place = format!("{}, up to address {}", context.function.name, context.spans[index].addresses.end);
            let explain = |flaw| Diagnostic::new(format!("{place}: {flaw}")).at_line(expectation.block.line);
            for (path, next) in path.leave(terms, index).map_err(explain)? {
                match context.spans[next].begins {
                    Some(block) => arrivals.push((block, next, path.arrive(terms, block).map_err(explain)?)),
                    None if next > index => pending.push((path, next)),
                    None => return Err(explain("it loops within a block")),
                }
            }
        }
        Ok(arrivals)
    }

    fn get(&mut self, terms: &mut Terms, location: Location) -> Term {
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

    fn cycle(&mut self, terms: &mut Terms, instruction: &Instruction) -> Result<(), Diagnostic> {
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
            triggers.extend(transport.destination.opcode().map(|opcode| (transport, (opcode, guard, value))));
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
        (opcode, guard, value): (Opcode, Option<Test>, Term),
        before: &History,
    ) -> Result<Option<(Location, Term)>, Flaw> {
        let machine = self.context.machine;
        let operation = machine.operation(opcode);
        let behaviour = operation.behaviour().ok_or("has no behaviour")?;
        let mut inputs: Inputs =
            operation.inputs.iter().map(|&port| self.get(terms, Location::Storage(Storage::Port(port)))).collect();
        inputs[operation.trigger] = terms.cut(value, machine.ports[operation.inputs[operation.trigger]].width);
        if behaviour.is_control() {
            return self.start_jump(terms, behaviour, &inputs, guard).map(|()| None);
        }

        let space = machine.units[opcode.unit].space.filter(|_| behaviour.uses_memory());
        let signature = terms.signature(&operation.name, space).ok_or("is not an operation that a program can use")?;
        let results = if let Some(results) = terms.fold(&signature, &inputs).filter(|_| guard.is_none()) {
            results
        } else if let Some(run) =
            Some(terms.run(&signature, &inputs, guard, before)).filter(|run| self.expectation.runs.contains(run))
        {
            let is_repeated = run != terms.run(&signature, &inputs, guard, &self.history)
                && signature.touches.iter().any(|(_, writes)| *writes);
            let mut state = signature.touches.iter().filter(|(thing, _)| matches!(thing, Thing::State(_)));
            if is_repeated
                || state.any(|(thing, _)| *terms.homes.entry(thing.clone()).or_insert(opcode.unit) != opcode.unit)
            {
                return Err("changes something twice in one cycle, or in two units");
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
    fn frame_offset(&self, terms: &Terms, term: Term) -> Option<i64> {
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
        (is_plain && is_slot).then_some((Location::Frame(offset), data))
    }

    /// A branch operation is tried with its one unknown bit set and clear.
    fn start_jump(
        &mut self,
        terms: &mut Terms,
        behaviour: &Behaviour,
        inputs: &[Term],
        guard: Option<Test>,
    ) -> Result<(), Flaw> {
        let machine = self.context.machine;
        let (&target, conditions) = inputs.split_last().ok_or("has no target")?;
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
            (Some(&bit), None, Some(on_zero), Some(on_one)) if on_zero != on_one && terms.bits(bit) == Width::BIT => {
                Some((bit, on_zero))
            }
            _ => return Err("is a jump that the checker cannot follow"),
        };
        let is_call = behaviour.any(|node| matches!(node, adf::operation::Node::Jump { link: true, .. }));
        let lands = self.address + machine.delay_slots() as usize + 1;
        if let Some(port) = machine.return_address().filter(|_| is_call) {
            let address = terms.constant(lands as u64);
            self.set(terms, Storage::Port(port), address, 0);
        }
        self.jump
            .replace(Jump { test, target, is_call, lands })
            .map_or(Ok(()), |_| Err("is in the delay slot of another jump"))
    }

    /// The paths that go on from the end of a span, each with the index of its next span.
    fn leave(mut self, terms: &mut Terms, index: usize) -> Result<Vec<(Self, usize)>, Flaw> {
        let (context, span) = (self.context, &self.context.spans[index]);
        let end = span.addresses.end;
        let falls = (context.spans.get(index + 1).is_some_and(|next| next.addresses.start == end)).then_some(index + 1);
        let Some(jump) = self.jump.take() else {
            return match span.target {
                Some(next) if Some(next) == falls => Ok(vec![(self, next)]),
                _ => self.finish(terms, Some(end as u64), None).map(|()| Vec::new()),
            };
        };
        let address = terms.as_constant(jump.target);
        let target = span
            .target
            .filter(|&target| context.spans.get(target).is_some_and(|it| Some(it.addresses.start as u64) == address));
        match (jump, target, &self.expectation.block.terminator) {
            _ if jump.lands != end => Err("a jump's delay slots do not end with its block"),
            (Jump { is_call: true, test: None, .. }, ..) => {
                self.call(terms, address, end)?;
                Ok(vec![(self, falls.ok_or("a call returns to nothing")?)])
            }
            (Jump { is_call: false, test: None, .. }, Some(target), _) => Ok(vec![(self, target)]),
            (Jump { is_call: false, test: None, .. }, None, _) => {
                self.finish(terms, address, Some(jump.target)).map(|()| Vec::new())
            }
            (
                Jump { is_call: false, test: Some((bit, inverted)), .. },
                Some(target),
                Terminator::Branch(test, edges),
            ) if self.edge.is_none() => {
                let expected = self.expectation.term(terms, *test);
                (terms.cut(expected, Width::BIT) == bit).then_some(()).ok_or("a jump tests the wrong value")?;
                let taken = Self { edge: Some(&edges[usize::from(inverted)]), ..self.clone() };
                let fallen = Self { edge: Some(&edges[usize::from(!inverted)]), ..self };
                Ok(vec![(taken, target), (fallen, falls.ok_or("a branch falls off its function")?)])
            }
            _ => Err("a jump goes where the program does not"),
        }
    }

    fn has_settled(&self) -> Result<(), Flaw> {
        let is_late = |(_, location, _): &(u32, Location, Term)| !matches!(location, Location::Seen(_));
        if self.in_flight.iter().any(is_late) || !self.hazards.is_idle() {
            Err("a result is still in flight")
        } else {
            Ok(())
        }
    }

    fn call(&mut self, terms: &mut Terms, address: Option<u64>, back: usize) -> Result<(), Flaw> {
        let context = self.context;
        self.has_settled()?;
        let is_callee = |(_, spans): &&(_, Vec<tta_alloc::Span>)| Some(spans[0].addresses.start as u64) == address;
        let &(callee, _) = context.certificate.spans.iter().rfind(is_callee).ok_or("a call goes to no function")?;
        let link = context.machine.return_address().map(|port| self.get(terms, Location::Storage(Storage::Port(port))));
        let pointer = context.stack_pointer().map(|location| (location, self.get(terms, location)));
        let base =
            pointer.map_or(Some(0), |(_, term)| self.frame_offset(terms, term)).ok_or("the stack pointer is lost")?;

        let function = &context.certificate.module.functions[callee];
        let arguments =
            (0..function.parameters().len()).map(|index| self.get(terms, context.passed_in(index, base))).collect();
        let call = terms.term(Form::Call { callee, arguments, after: self.history.clone() }, Width::MAX);
        if !self.expectation.runs.contains(&call) || link != Some(terms.constant(back as u64)) {
            return Err("a call has the wrong arguments or return address, or is out of order");
        }
        self.history.calls += 1;
        // The callee may change whatever lies below its last argument or result.
        let words = function.parameters().len().max(function.results).max(context.certificate.registers.len());
        let first_safe = context.passed_in(words, base);
        self.contents.retain(|location, _| matches!(location, Location::Frame(_)) && *location >= first_safe);
        self.in_flight.clear();
        self.contents.extend(pointer);
        self.contents.extend(
            (0..function.results)
                .map(|index| (context.passed_in(index, base), terms.term(Form::Result(call, index), Width::MAX))),
        );
        Ok(())
    }

    /// Control leaves the function: for `address` if that is constant, by a jump to `target` if any.
    fn finish(&mut self, terms: &mut Terms, address: Option<u64>, target: Option<Term>) -> Result<(), Flaw> {
        let context = self.context;
        let Terminator::Return(results) = &self.expectation.block.terminator else {
            return Err("control goes where the program does not");
        };
        self.has_settled()?;
        let holds = |this: &mut Self, terms: &mut Terms, index, result: Operand| {
            this.get(terms, context.passed_in(index, 0)) == this.expectation.term(terms, result)
        };
        if self.history != self.expectation.history
            || !results.iter().enumerate().all(|(index, &result)| holds(self, terms, index, result))
        {
            return Err("an effect is missing, or a result is wrong");
        }
        let is_proper = if context.is_entry() {
            let last = context.certificate.spans.last().and_then(|(_, spans)| spans.last());
            let code = context.certificate.registers.first().copied().filter(|_| !results.is_empty());
            address == last.map(|span| span.addresses.end as u64) && context.program.exit_code == code
        } else {
            let pointer = context.stack_pointer().map(|location| self.get(terms, location));
            target == Some(terms.named(Name::ReturnAddress))
                && pointer.is_none_or(|term| term == terms.named(Name::Stack(0)))
        };
        is_proper.then_some(()).ok_or("the function does not return properly")
    }

    fn arrive(self, terms: &mut Terms, block: BlockId) -> Result<Facts, Flaw> {
        let edge = self.edge.filter(|edge| edge.target == block).ok_or("control goes where the program does not")?;
        self.has_settled()?;
        (self.history == self.expectation.history).then_some(()).ok_or("a store, an output or a call is missing")?;
        Ok(self.expectation.facts_after(self.context, terms, edge, &self.contents))
    }
}
