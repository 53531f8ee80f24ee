//! Symbolic values. Equal terms are the same id, so comparing two values is comparing two ids.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use adf::{Machine, SpaceId, UnitId, Width};
use cranelift_entity::{PrimaryMap, entity_impl};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::Program;
use tta_ir::{Module, Operation};

use super::Name;
use super::probe::Probe;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);
entity_impl!(Term, "term");

/// A bit, and whether the condition is that it is 0.
pub(super) type Test = (Term, bool);
pub(super) type Inputs = SmallVec<[Term; 3]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Named(Name),
    Unknown(u32),
    Cut(Term, Width),
    Select {
        bit: Term,
        one: Term,
        zero: Term,
    },
    /// An operation, after so many writes to each of the things that it touches.
    Run {
        operation: usize,
        inputs: Inputs,
        guard: Option<Test>,
        after: SmallVec<[u32; 2]>,
    },
    Call {
        callee: Term,
        arguments: Inputs,
        after: History,
    },
    Result(Term, usize),
}

/// What operations can change besides their results.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Thing {
    Memory(SpaceId),
    Output,
    State(Option<UnitId>, Arc<str>),
}

/// How many calls there have been in a block, and how many writes to each thing.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct History {
    pub calls: u32,
    writes: BTreeMap<Thing, u32>,
}

/// An operation, and what the checker needs to know of it.
pub(super) struct Signature {
    index: usize,
    pub operation: Operation,
    demands: Vec<Width>,
    commuting: Vec<[usize; 2]>,
    /// Each with whether it is written.
    pub touches: Vec<(Thing, bool)>,
    /// Its name without the 64-bit ending, and its width, if it is built in.
    standard: Option<(String, Width)>,
}

pub(super) struct Terms<'a> {
    machine: &'a Machine,
    word: Width,
    stack_bits: Width,
    address_bits: Width,
    forms: PrimaryMap<Term, (Form, Width)>,
    ids: FxHashMap<Form, Term>,
    signatures: FxHashMap<(String, Option<SpaceId>, Option<UnitId>), Rc<Signature>>,
}

impl<'a> Terms<'a> {
    pub fn new(machine: &'a Machine, program: &Program, module: &Module) -> Self {
        Self {
            machine,
            word: module.word,
            stack_bits: program.stack.map_or(module.word, |stack| Width::of(stack.top.saturating_sub(1))),
            address_bits: Width::of(program.instructions.len().saturating_sub(1) as u64),
            forms: PrimaryMap::new(),
            ids: FxHashMap::default(),
            signatures: FxHashMap::default(),
        }
    }

    pub fn clear(&mut self) {
        (self.forms, self.ids) = Default::default();
    }

    /// A term of at most `bits` significant bits.
    pub fn term(&mut self, form: Form, bits: Width) -> Term {
        *self.ids.entry(form).or_insert_with_key(|form| self.forms.push((form.clone(), bits.min(self.word))))
    }

    pub fn named(&mut self, name: Name) -> Term {
        let bits = match name {
            Name::Constant(value) => Width::of(value),
            Name::Stack(_) => self.stack_bits,
            Name::ReturnAddress => self.address_bits,
            Name::Value(_) => self.word,
        };
        self.term(Form::Named(name), bits)
    }

    pub fn name_of(&self, term: Term) -> Option<Name> {
        if let Form::Named(name) = self.forms[term].0 { Some(name) } else { None }
    }

    pub fn constant(&mut self, value: u64) -> Term {
        self.named(Name::Constant(self.word.cut(value)))
    }

    pub fn as_constant(&self, term: Term) -> Option<u64> {
        if let Some(Name::Constant(value)) = self.name_of(term) { Some(value) } else { None }
    }

    pub fn unknown(&mut self) -> Term {
        self.term(Form::Unknown(self.forms.len() as u32), self.word)
    }

    pub fn bits(&self, term: Term) -> Width {
        self.forms[term].1
    }

    pub fn cut(&mut self, term: Term, width: Width) -> Term {
        match self.forms[term].0 {
            _ if self.bits(term) <= width => term,
            Form::Named(Name::Constant(value)) => self.constant(width.cut(value)),
            Form::Cut(inner, _) => self.cut(inner, width),
            _ => self.term(Form::Cut(term, width), width),
        }
    }

    pub fn test(&mut self, term: Term, inverted: bool) -> Test {
        (self.cut(term, Width::BIT), inverted)
    }

    pub fn select(&mut self, (bit, inverted): Test, then: Term, otherwise: Term) -> Term {
        let (one, zero) = if inverted { (otherwise, then) } else { (then, otherwise) };
        if one == zero { one } else { self.term(Form::Select { bit, one, zero }, self.word) }
    }

    /// `unit` is the one that holds its state, if it has any.
    pub fn signature(&mut self, name: &str, space: Option<SpaceId>, unit: Option<UnitId>) -> Option<Rc<Signature>> {
        let key = (name.to_owned(), space, unit);
        if let Some(known) = self.signatures.get(&key) {
            return Some(known.clone());
        }
        let operation = Operation::new(self.machine, name, space, self.word).ok()?;
        let (definition, behaviour) = (self.machine.library.get(name)?, &operation.behaviour);
        let memory = operation.space.map(|space| (Thing::Memory(space), behaviour.stores()));
        let output = behaviour.meets_the_world().then_some((Thing::Output, true));
        let state = behaviour.state().unique().map(|name| (Thing::State(unit, name.clone()), true));
        let signature = Rc::new(Signature {
            index: self.signatures.len(),
            demands: operation.demanded_bits(self.machine),
            commuting: (0..behaviour.inputs).array_combinations().filter(|&[a, b]| definition.commutes(a, b)).collect(),
            touches: memory.into_iter().chain(output).chain(state).collect(),
            standard: self
                .machine
                .library
                .is_standard(name)
                .then(|| (name.trim_end_matches("64").to_owned(), definition.width())),
            operation,
        });
        Some(self.signatures.entry(key).or_insert(signature).clone())
    }

    /// The results of a pure operation, where they are simpler than the operation: constants,
    /// offsets from the stack pointer, and the low bits of something.
    pub fn fold(&mut self, signature: &Signature, inputs: &[Term]) -> Option<Inputs> {
        let behaviour = &signature.operation.behaviour;
        let constants: Option<SmallVec<[u64; 3]>> = inputs.iter().map(|&input| self.as_constant(input)).collect();
        if let Some(values) = constants.filter(|_| behaviour.is_pure()) {
            let results = behaviour.run(&values, &mut Probe::default()).ok()?;
            return Some(results.into_iter().map(|value| self.constant(value)).collect());
        }
        let ((name, width), &[a, b]) = (signature.standard.as_ref()?, inputs) else { return None };
        let (term, constant) = match (self.as_constant(a), self.as_constant(b)) {
            (_, Some(constant)) => (a, constant),
            (Some(constant), _) if name != "sub" => (b, constant),
            _ => return None,
        };
        let (offset, is_whole) = (self.word.signed(constant), *width >= self.word);
        let result = match (name.as_str(), self.name_of(term), constant) {
            ("add", Some(Name::Stack(base)), _) if is_whole => self.named(Name::Stack(base + offset)),
            ("sub", Some(Name::Stack(base)), _) if is_whole => self.named(Name::Stack(base - offset)),
            ("and", _, 1) => self.cut(term, Width::BIT),
            ("add" | "ior" | "xor", _, 0) => self.cut(term, *width),
            _ => return None,
        };
        Some(SmallVec::from_slice(&[result]))
    }

    /// The term for running an operation after `history`.
    pub fn run(&mut self, signature: &Signature, inputs: &[Term], guard: Option<Test>, history: &History) -> Term {
        let mut inputs: Inputs =
            inputs.iter().zip(&signature.demands).map(|(&input, &bits)| self.cut(input, bits)).collect();
        for &[a, b] in &signature.commuting {
            if inputs[a] > inputs[b] {
                inputs.swap(a, b);
            }
        }
        let after = signature
            .touches
            .iter()
            .flat_map(|(thing, _)| [history.calls, history.writes.get(thing).copied().unwrap_or(0)])
            .collect();
        self.term(Form::Run { operation: signature.index, inputs, guard, after }, self.word)
    }

    /// The bit that says whether a branch operation jumps, given all its inputs but the target.
    pub fn decision(&mut self, signature: &Signature, conditions: &[Term]) -> Term {
        let inputs: Inputs = conditions.iter().copied().chain([self.constant(0)]).collect();
        let run = self.run(signature, &inputs, None, &History::default());
        self.term(Form::Result(run, 0), Width::BIT)
    }

    pub fn results(&mut self, signature: &Signature, run: Term) -> Inputs {
        signature
            .operation
            .result_bits()
            .enumerate()
            .map(|(index, bits)| self.term(Form::Result(run, index), bits))
            .collect()
    }
}

impl History {
    pub fn record(&mut self, signature: &Signature) {
        for (thing, _) in signature.touches.iter().filter(|(_, writes)| *writes) {
            *self.writes.entry(thing.clone()).or_default() += 1;
        }
    }
}
