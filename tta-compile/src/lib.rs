//! The compiler's pipeline, from SSA operations to a checked program.
//!
//! ```
//! let machine = adf::built_in_machine("small", &Default::default()).unwrap();
//! let text = "6 -> mul_o; 7 -> mul_t; return mul_r";
//! let Ok(tta_asm::Code::Sequential(source)) = tta_asm::read_tta(&machine, text) else { panic!() };
//! let module = tta_ir::lift(&machine, &source).unwrap();
//! let compiled = tta_compile::compile(&machine, &module, &Default::default()).unwrap();
//! assert_eq!(compiled.program.instructions.len(), 4);
//! ```

mod check;
mod function;
mod memo;

use adf::{Diagnostic, Flag, Machine, Register};
pub use check::check;
use tta_alloc::{Convention, Labels, Refusal, Span};
use tta_asm::Program;
use tta_ir::{FunctionId, Module, Terminator};
use tta_sched::Target;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most general-purpose registers to use, the stack pointer included.
    pub registers: Option<usize>,
    pub bypass: bool,
    pub reorganize: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { registers: None, bypass: true, reorganize: true }
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub program: Program,
    pub certificate: Certificate,
    pub notes: Notes,
}

/// What the checker needs to follow a program. A false one makes the check fail.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// What was compiled: the input, with branches for guards if the machine needed that.
    module: Module,
    spans: Vec<(FunctionId, Vec<Span>)>,
    /// Of arguments and results.
    registers: Vec<Register>,
    slot_size: u32,
}

/// What compiling took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notes {
    /// Values that live in the frame because the registers ran out.
    pub spills: usize,
    /// Copies through a register file, where no bus joins two ports.
    pub routed_copies: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The machine cannot do what the program asks.
    #[error(transparent)]
    Refused(Diagnostic),
    /// The compiler has a defect, which a checker caught.
    #[error("internal error: {0}")]
    Defect(Diagnostic),
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Refused(refusal) => refusal,
            Error::Defect(defect) => Self { message, ..defect }
                .help("the fault is the compiler's; please report it, with this program and machine"),
        }
    }
}

pub fn compile(machine: &Machine, module: &Module, options: &Options) -> Result<Compiled, Error> {
    if let Some(flaw) = tta_ir::verify(module).pop() {
        return Err(Error::Defect(Diagnostic::new(flaw)));
    }
    // Branches work wherever a program can run at all, so they are the fallback for guards.
    let with_branches = || {
        let mut module = module.clone();
        module.functions.values_mut().for_each(tta_ir::replace_guards_with_branches);
        with_or_without_stack(machine, module, options)
    };
    let compiled = match guards(module).next() {
        None => with_or_without_stack(machine, module.clone(), options),
        Some(_) => with_or_without_stack(machine, module.clone(), options).or_else(|_| with_branches()),
    };
    let compiled = compiled.map_err(Error::Refused)?;
    check(machine, &compiled.program, &compiled.certificate).map_err(Error::Defect)?;
    Ok(compiled)
}

/// The stack pointer costs a register, so a program gets one only when it turns out to need it.
fn with_or_without_stack(machine: &Machine, module: Module, options: &Options) -> Result<Compiled, Diagnostic> {
    let branches = module
        .functions
        .values()
        .flat_map(|it| it.blocks.values())
        .any(|it| matches!(it.terminator, Terminator::Branch(..)));
    let target = Target::new(machine, module.word, options.registers, branches || guards(&module).next().is_some())?;
    let (mut with_stack, mut label_bits) = (false, None);
    loop {
        let convention = Convention::new(target.clone(), &module.data, with_stack)?;
        if !guards(&module).all(|instruction| can_guard(&convention, &module, instruction)) {
            return Err(Diagnostic::new("the machine cannot guard these moves"));
        }
        match pipeline(&convention, &module, options, label_bits) {
            Ok((linked, notes)) => {
                let slot_size = convention.frames.as_ref().map_or(0, |frames| frames.slot_size);
                let certificate =
                    Certificate { module, spans: linked.spans, registers: convention.registers, slot_size };
                return Ok(Compiled { program: linked.program, certificate, notes });
            }
            Err(Refusal::NeedsStack) => with_stack = true,
            Err(Refusal::WiderLabels(bits)) => label_bits = Some(bits),
            Err(Refusal::Impossible(error)) => return Err(error),
        }
    }
}

fn pipeline(
    convention: &Convention,
    module: &Module,
    options: &Options,
    label_bits: Option<adf::Width>,
) -> Result<(tta_alloc::Linked, Notes), Refusal> {
    let functions = tta_alloc::lower(convention, module)?;
    let mut labels = Labels::new(convention, &functions);
    labels.bits = label_bits.unwrap_or(labels.bits);
    let (mut notes, last) = (Notes::default(), functions.len() - 1);
    let finish = |(index, function)| {
        function::finish(convention, &labels, function, (index == 0, index == last), options, &mut notes)
    };
    let finished = functions.into_iter().enumerate().map(finish).collect::<Result<_, _>>()?;
    Ok((tta_alloc::link(convention, &labels, module, finished)?, notes))
}

fn guards(module: &Module) -> impl Iterator<Item = &tta_ir::Instruction> {
    let blocks = module.functions.values().flat_map(|function| function.blocks.values());
    blocks.flat_map(|block| &block.instructions).filter(|instruction| instruction.guard.is_some())
}

fn can_guard(convention: &Convention, module: &Module, instruction: &tta_ir::Instruction) -> bool {
    let machine = convention.target.machine;
    let tta_ir::Action::Operation(operation) = instruction.action else {
        return convention.can_guard(false) || convention.can_guard(true);
    };
    // Where results expire, reading that of a squashed operation is a fault.
    let results_expire =
        machine.has(Flag::TriggerInvalidatesOldResults) || machine.ports.values().any(|port| port.no_register);
    instruction.guard.is_some_and(|guard| convention.can_guard(guard.inverted))
        && (module.operations[operation].behaviour.outputs.is_empty() || !results_expire)
}
