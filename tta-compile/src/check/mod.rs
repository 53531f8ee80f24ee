//! The symbolic checker. It shares no logic with the scheduler, the reorganizer or the allocator.
//!
//! It runs each block of the IR and the machine code for it on symbolic values, and requires that:
//!
//! - every instruction is legal on the machine, and no two operations collide in a unit;
//! - every operation that is triggered gets the inputs and the guard that the IR gives it, and
//!   sees the stores, output and state changes that come before it there;
//! - every store, output, state change and call of the IR happens, once;
//! - every jump tests what the IR tests, and goes where the IR goes;
//! - every other load and store is of a slot in the frame;
//! - arguments, results, the stack pointer and the return address are where the convention says.
//!
//! Between blocks it keeps which values each register and frame slot is known to hold, and iterates
//! until those facts hold on every edge.

mod cycle;
mod expectation;
mod hazards;
mod path;
mod probe;
mod terms;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use adf::{Diagnostic, Machine, PortId, Storage};
use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use tta_alloc::Span;
use tta_asm::{Program, check_instruction};
use tta_ir::{BlockId, Function, FunctionId, ValueId};

use self::expectation::Expectation;
use self::path::Path;
use self::terms::Terms;
use crate::Certificate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Location {
    Storage(Storage),
    /// What a guard sees of a register or port.
    Seen(Storage),
    /// The word at this offset from the stack pointer on entry.
    Frame(i64),
}

/// Something that a location can be known to hold between blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Name {
    Value(ValueId),
    Constant(u64),
    /// The stack pointer on entry, plus this.
    Stack(i64),
    ReturnAddress,
}

type Facts = BTreeMap<Location, BTreeSet<Name>>;

/// What stays the same while one function is checked.
struct Context<'a> {
    machine: &'a Machine,
    program: &'a Program,
    certificate: &'a Certificate,
    id: FunctionId,
    function: &'a Function,
    spans: &'a [Span],
    live_in: Vec<BTreeSet<ValueId>>,
    /// Those without a register.
    fleeting_ports: Vec<PortId>,
    /// Whether any function has.
    has_locals: bool,
}

/// The first thing in `program` that does not do what its source means.
pub fn check(machine: &Machine, program: &Program, certificate: &Certificate) -> Result<(), Diagnostic> {
    for (address, instruction) in program.instructions.iter().enumerate() {
        check_instruction(machine, instruction).map_err(|(conflict, transport)| {
            Diagnostic::new(format!("address {address}: {}", conflict.explain(machine, transport.as_ref())))
        })?;
    }
    let starts_with_entry = certificate
        .spans
        .first()
        .is_some_and(|(id, spans)| *id == certificate.module.entry && spans[0].addresses.start == 0);
    let ends_early = certificate.spans.iter().flat_map(|(_, spans)| spans).map(|span| span.addresses.end).max();
    if !starts_with_entry || program.ends(machine).into_iter().take(ends_early.unwrap_or(0)).any(|ends| ends) {
        return Err(Diagnostic::new("the program does not start and end where its source does"));
    }
    let module = &certificate.module;
    let is_placed =
        |(id, spans): &(FunctionId, Vec<Span>)| module.functions[*id].address == Some(spans[0].addresses.start as u64);
    if !certificate.spans.iter().all(is_placed) || program.data != module.data {
        return Err(Diagnostic::new("a function or some data is not where the program has it"));
    }
    let has_locals = module.has_locals();
    let check_function = |terms: &mut Terms, (id, spans): &(FunctionId, Vec<Span>)| {
        let function = &module.functions[*id];
        let is_fleeting = |&port: &PortId| machine.ports[port].no_register && Some(port) != machine.return_address();
        let (live_in, fleeting_ports) = (function.live_in(), machine.ports.keys().filter(is_fleeting).collect());
        Context { machine, program, certificate, id: *id, function, live_in, spans, fleeting_ports, has_locals }
            .check(terms)
    };
    let results = certificate.spans.par_iter().map_init(|| Terms::new(machine, program, module), check_function);
    results.find_first(Result::is_err).unwrap_or(Ok(()))
}

impl Context<'_> {
    /// Facts only shrink, so whatever fails on the way would also fail at the fixed point.
    fn check(&self, terms: &mut Terms) -> Result<(), Diagnostic> {
        let mut facts = SecondaryMap::<BlockId, Option<(usize, Facts)>>::new();
        facts[Function::ENTRY] = Some((0, self.facts_on_entry()));
        let mut stale = BTreeSet::from([Function::ENTRY]);
        while let Some(block) = stale.pop_first() {
            let (span, known) = facts[block].clone().expect("a block is stale only once it has facts");
            terms.clear();
            let (expectation, contents) = Expectation::new(self, terms, block, &known);
            for (target, span, arriving) in Path::follow(self, terms, &expectation, span, contents)? {
                let (first_span, merged) = match &facts[target] {
                    Some((span, known)) => (*span, meet(known, &arriving)),
                    None => (span, arriving),
                };
                if first_span != span {
                    return Err(Diagnostic::new(format!("{}: {target} starts in two places", self.function.name)));
                } else if facts[target].as_ref().is_none_or(|(_, known)| *known != merged) {
                    facts[target] = Some((span, merged));
                    stale.insert(target);
                }
            }
        }
        Ok(())
    }

    fn is_entry(&self) -> bool {
        self.id == self.certificate.module.entry
    }

    /// The offsets that it may touch: its own frame, and what its caller passes it.
    fn frame(&self) -> Range<i64> {
        let Certificate { registers, frame_slots, slot_size, .. } = self.certificate;
        let words = self.function.blocks[Function::ENTRY].parameters.len().max(self.function.results);
        -i64::from(frame_slots[self.id] * slot_size)
            ..words.saturating_sub(registers.len()) as i64 * i64::from(*slot_size)
    }

    /// Where the argument or result at `index` goes, in a frame whose bottom is at `base`.
    fn passed_in(&self, index: usize, base: i64) -> Location {
        let Certificate { registers, slot_size, .. } = self.certificate;
        match registers.get(index) {
            Some(&register) => Location::Storage(Storage::Register(register)),
            None => Location::Frame(base + (index - registers.len()) as i64 * i64::from(*slot_size)),
        }
    }

    fn stack_pointer(&self) -> Option<Location> {
        self.program.stack.map(|stack| Location::Storage(Storage::Register(stack.pointer)))
    }

    fn facts_on_entry(&self) -> Facts {
        let arguments = self
            .function
            .parameters()
            .iter()
            .enumerate()
            .map(|(index, &value)| (self.passed_in(index, 0), Name::Value(value)));
        let link =
            self.machine.return_address().map(|port| (Location::Storage(Storage::Port(port)), Name::ReturnAddress));
        let from_caller = link
            .into_iter()
            .chain(self.stack_pointer().map(|pointer| (pointer, Name::Stack(0))))
            .filter(|_| !self.is_entry());
        arguments.chain(from_caller).map(|(location, name)| (location, BTreeSet::from([name]))).collect()
    }
}

fn meet(a: &Facts, b: &Facts) -> Facts {
    let common = a.iter().filter_map(|(location, names)| Some((*location, names & b.get(location)?)));
    common.filter(|(_, names): &(_, BTreeSet<Name>)| !names.is_empty()).collect()
}
