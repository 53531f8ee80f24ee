//! Follows control through machine code, from the start of one block of the IR to the starts of the next.

use adf::{Diagnostic, Storage, Width};
use tta_asm::Role;
use tta_ir::{BlockId, Edge, Function, Operand, Terminator};

use super::expectation::{Contents, Expectation};
use super::hazards::Hazards;
use super::terms::{Form, History, Term, Terms, Test};
use super::{Context, Facts, Location, Name};

/// A block that is reached, the span where it starts, and what is known there.
type Arrival = (BlockId, usize, Facts);
pub(super) type Flaw = &'static str;

#[derive(Clone)]
pub(super) struct Path<'a> {
    pub context: &'a Context<'a>,
    pub expectation: &'a Expectation<'a>,
    pub contents: Contents,
    /// Each with the cycles that it has left after this one.
    pub in_flight: Vec<(u32, Location, Term)>,
    pub history: History,
    pub hazards: Hazards<'a>,
    pub jump: Option<Jump>,
    /// The edge that the block's branch has taken, once it has.
    edge: Option<&'a Edge>,
    pub address: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub test: Option<Test>,
    pub target: Term,
    /// The width of the port that it went through.
    pub target_bits: Width,
    pub is_call: bool,
    pub role: Role,
    /// The address after its delay slots.
    pub lands: usize,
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
                self.call(terms, jump)?;
                Ok(vec![(self, falls.ok_or("a call returns to nothing")?)])
            }
            (Jump { is_call: false, test: None, .. }, Some(target), _) => Ok(vec![(self, target)]),
            (Jump { is_call: false, test: None, .. }, None, _) => {
                self.finish(terms, address, Some(jump)).map(|()| Vec::new())
            }
            (
                Jump { is_call: false, test: Some((bit, inverted)), .. },
                Some(target),
                Terminator::Branch(_, edges) | Terminator::BranchBy(.., edges),
            ) if self.edge.is_none() => {
                (self.expectation.test == Some(bit)).then_some(()).ok_or("a jump tests the wrong value")?;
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

    fn call(&mut self, terms: &mut Terms, jump: Jump) -> Result<(), Flaw> {
        let context = self.context;
        self.has_settled()?;
        let expected = self.expectation.calls.get(self.history.calls as usize);
        let &(callee, arguments, results) = expected.ok_or("there is a call that the program does not make")?;
        (terms.cut(callee, jump.target_bits) == jump.target)
            .then_some(())
            .ok_or("a call goes to the wrong function")?;
        let link = context.machine.return_address().map(|port| self.get(terms, Location::Storage(Storage::Port(port))));
        let pointer = context.stack_pointer().map(|location| (location, self.get(terms, location)));
        let base =
            pointer.map_or(Some(0), |(_, term)| self.frame_offset(terms, term)).ok_or("the stack pointer is lost")?;

        let is_aligned = !context.has_locals || base % i64::from(Function::LOCALS_ALIGNMENT) == 0;
        let words = arguments.max(results).max(context.certificate.registers.len());
        let first_safe = context.passed_in(words, base);
        if context.function.locals > 0 && first_safe > Location::Frame(-i64::from(context.function.locals))
            || !is_aligned
        {
            return Err("the stack pointer is misaligned, or the callee's frame overlaps the locals");
        }
        let arguments = (0..arguments).map(|index| self.get(terms, context.passed_in(index, base))).collect();
        let call = terms.term(Form::Call { callee, arguments, after: self.history.clone() }, Width::MAX);
        if !self.expectation.runs.contains(&call) || link != Some(terms.constant(jump.lands as u64)) {
            return Err("a call has the wrong arguments or return address, or is out of order");
        }
        self.history.calls += 1;
        // The callee may change whatever lies below its last argument or result.
        self.contents.retain(|location, _| matches!(location, Location::Frame(_)) && *location >= first_safe);
        self.in_flight.clear();
        self.contents.extend(pointer);
        self.contents.extend(
            (0..results)
                .map(|index| (context.passed_in(index, base), terms.term(Form::Result(call, index), Width::MAX))),
        );
        Ok(())
    }

    /// Control leaves the function: for `address` if that is constant, by `jump` if there is one.
    fn finish(&mut self, terms: &mut Terms, address: Option<u64>, jump: Option<Jump>) -> Result<(), Flaw> {
        let context = self.context;
        let (terminator, role) = (&self.expectation.block.terminator, jump.map(|jump| jump.role));
        let failure = if let Terminator::Fail(failure) = terminator { Some(Role::Fails(*failure)) } else { None };
        if !terminator.edges().is_empty() || role.filter(|role| matches!(role, Role::Fails(_))) != failure {
            return Err("control goes where the program does not");
        }
        let results = terminator.operands();
        self.has_settled()?;
        let holds = |this: &mut Self, terms: &mut Terms, index, result: Operand| {
            this.get(terms, context.passed_in(index, 0)) == this.expectation.term(terms, result)
        };
        if self.history != self.expectation.history
            || !results.iter().enumerate().all(|(index, &result)| holds(self, terms, index, result))
        {
            return Err("an effect is missing, or a result is wrong");
        }
        let is_proper = if context.is_entry() || !matches!(terminator, Terminator::Return(_)) {
            let last = context.certificate.spans.last().and_then(|(_, spans)| spans.last());
            let code = context.certificate.registers.first().copied().filter(|_| !results.is_empty());
            address == last.map(|span| span.addresses.end as u64)
                && (context.program.exit_code == code || failure.is_some())
        } else {
            let pointer = context.stack_pointer().map(|location| self.get(terms, location));
            jump.map(|jump| jump.target) == Some(terms.named(Name::ReturnAddress))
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
