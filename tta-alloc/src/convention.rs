//! The calling convention, and the operations that the compiler adds to a program.
//!
//! Arguments and results go in the first registers of the main file, and the rest at the bottom of
//! the caller's frame. The caller saves what it needs. The stack grows down, and has a register
//! only in programs that need one.

use std::sync::Arc;

use adf::{Diagnostic, Register, Width};
use tta_asm::Stack;
use tta_ir::{Function, Module};
use tta_sched::{Guards, Operator, Target};

const MOST_ARGUMENT_REGISTERS: usize = 4;
/// What is left of the main file for working out the arguments.
const WORKING_REGISTERS: usize = 3;

/// Loads and stores that can move a word, with how many addressable units they take. Those with
/// `a` add an offset themselves.
const FRAME_OPERATIONS: [(u32, &str, &str); 17] = [
    (1, "aldu8", "ast8"),
    (1, "ldu8", "st8"),
    (1, "ld8", "st8"),
    (1, "ldqu", "stq"),
    (1, "ldq", "stq"),
    (2, "aldu16", "ast16"),
    (2, "ldu16", "st16"),
    (2, "ld16", "st16"),
    (2, "ldhu", "sth"),
    (2, "ldh", "sth"),
    (4, "ald32", "ast32"),
    (4, "ld32", "st32"),
    (4, "ldu32", "st32"),
    (4, "ldw", "stw"),
    (8, "ald64", "ast64"),
    (8, "ld64", "st64"),
    (8, "ldd", "std"),
];

/// Why a program cannot be compiled as it was tried.
#[derive(Debug)]
pub enum Refusal {
    /// It needs a frame, so try again with a stack.
    NeedsStack,
    /// Its code addresses need this many bits.
    WiderLabels(Width),
    Impossible(Diagnostic),
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self::Impossible(error)
    }
}

pub struct Convention<'a> {
    pub target: Target<'a>,
    /// Of arguments and results alike.
    pub registers: Vec<Register>,
    pub frames: Option<Frames>,
    /// How to branch on a bit that is 1, and on one that is 0.
    pub(crate) branches: [Option<Branch>; 2],
    pub(crate) jump: Option<Arc<Operator>>,
    pub(crate) call: Option<Arc<Operator>>,
    pub(crate) arithmetic: Arithmetic,
}

pub struct Frames {
    pub stack: Stack,
    /// The addressable units that a word takes.
    pub slot_size: u32,
    /// Every frame has a multiple of this many slots.
    pub(crate) alignment: u32,
    pub load: Arc<Operator>,
    pub store: Arc<Operator>,
    /// Whether those two add an offset themselves.
    pub is_indexed: bool,
}

/// On whole words.
pub(crate) struct Arithmetic {
    pub add: Option<Arc<Operator>>,
    pub sub: Option<Arc<Operator>>,
    pub shl: Option<Arc<Operator>>,
}

#[derive(Clone)]
pub(crate) struct Branch {
    /// An operation with a constant that the condition has to pass through first.
    pub mask: Option<(Arc<Operator>, i64)>,
    pub operator: Arc<Operator>,
    pub form: Form,
}

/// How the jump gets its condition.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Guarded,
    Tests,
    ComparesWithZero,
}

impl<'a> Convention<'a> {
    pub fn new(mut target: Target<'a>, module: &Module, with_stack: bool) -> Result<Self, Diagnostic> {
        let frames = with_stack.then(|| frames(&mut target, module)).transpose()?;
        let main = &target.registers[target.main_file()];
        let registers = main[..main.len().saturating_sub(WORKING_REGISTERS).clamp(1, MOST_ARGUMENT_REGISTERS)].to_vec();
        let jump = target.standard("jump", None);
        let [add, sub, shl] = ["add", "sub", "shl"].map(|name| on_words(&target, name));
        Ok(Self {
            registers,
            frames,
            branches: [false, true].map(|inverted| branch(&target, jump.as_ref(), inverted)),
            jump,
            call: target.standard("call", None).filter(|_| target.machine.return_address().is_some()),
            arithmetic: Arithmetic { add, sub, shl },
            target,
        })
    }

    /// Of whole words.
    pub fn add(&self) -> Option<&Operator> {
        self.arithmetic.add.as_deref()
    }

    /// Whether ordinary moves can have a guard of this polarity.
    pub fn can_guard(&self, inverted: bool) -> bool {
        matches!(self.target.guards, Guards::Flags(_)) && !self.target.guard_buses(inverted).is_empty()
    }
}

pub(crate) fn required<'o>(
    operator: &'o Option<Arc<Operator>>,
    name: &str,
    purpose: &str,
) -> Result<&'o Arc<Operator>, Diagnostic> {
    operator.as_ref().ok_or_else(|| {
        Diagnostic::new(format!("the machine has no `{name}` that works on whole words, which it needs {purpose}"))
            .help(format!("add `{name}` to a unit"))
    })
}

fn on_words(target: &Target, name: &str) -> Option<Arc<Operator>> {
    let narrow = target.standard(name, None).filter(|_| target.word <= Width::WORD);
    narrow.or_else(|| target.standard(&format!("{name}64"), None))
}

fn branch(target: &Target, jump: Option<&Arc<Operator>>, inverted: bool) -> Option<Branch> {
    let guarded = || {
        let operator =
            jump.filter(|jump| jump.trigger_buses(target.machine).meets(target.guard_buses(inverted)))?.clone();
        let mask = if let Guards::Port(port) = target.guards { Some(target.relay_to(port)?) } else { None };
        Some(Branch { mask, operator, form: Form::Guarded })
    };
    let by_operation = |name, masks: bool, form| {
        let mask = if masks { Some((on_words(target, "and")?, 1)) } else { None };
        Some(Branch { mask, operator: target.standard(name, None)?, form })
    };
    guarded()
        .or_else(|| by_operation(if inverted { "bz1" } else { "bnz1" }, false, Form::Tests))
        .or_else(|| by_operation("bnz", true, Form::Tests).filter(|_| !inverted))
        .or_else(|| by_operation(if inverted { "beq" } else { "bne" }, true, Form::ComparesWithZero))
}

fn frames(target: &mut Target, module: &Module) -> Result<Frames, Diagnostic> {
    let lacking = |what: String| {
        Diagnostic::new(format!(
            "the program needs a stack, for calls or for values that outnumber the registers, but the machine has no {what}"
        ))
    };
    let space = target.machine.default_space().ok_or_else(|| lacking("data memory".to_owned()))?;
    let pointer = target.reserve()?;
    let exactly = |name: &str| target.standard(name, Some(space)).filter(|operator| operator.name == name);
    let holds_word = |&&(cells, load, _): &&(u32, &str, &str)| {
        let width = target.machine.library.get(load).map(|definition| definition.width());
        cells * target.machine.spaces[space].cell.bits() >= target.word.bits() && width >= Some(target.word)
    };
    let (slot_size, load, store) = (FRAME_OPERATIONS.iter().filter(holds_word))
        .find_map(|&(cells, load, store)| Some((cells, exactly(load)?, exactly(store)?)))
        .ok_or_else(|| {
            lacking(format!("{}-bit load and store", target.word)).help("add them to a unit, or add registers")
        })?;
    let unit = if module.has_locals() { Function::LOCALS_ALIGNMENT } else { slot_size };
    let top = module.stack.end / u64::from(unit) * u64::from(unit);
    Ok(Frames {
        stack: Stack { pointer, space, limit: module.stack.start.next_multiple_of(unit.into()).min(top), top },
        alignment: unit / slot_size,
        slot_size,
        is_indexed: load.name.starts_with('a'),
        load,
        store,
    })
}
