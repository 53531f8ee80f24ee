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

mod block;
mod check;
mod function;
mod loops;
mod memo;

use adf::{Diagnostic, Flag, Machine, Register};
pub use check::check;
use cranelift_entity::SecondaryMap;
pub use loops::Loop;
use rayon::prelude::*;
use tta_alloc::{Convention, Labels, Refusal, Span};
use tta_asm::Program;
use tta_ir::{FunctionId, Module, Terminator};
use tta_sched::Target;

/// When registers are heeded. All four share one scheduler and one allocator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Numbers the registers, and then schedules around the dependences that this adds.
    AllocateFirst,
    /// Schedules as if there were no end of registers, and spills until the result fits.
    ScheduleFirst,
    /// The scheduler takes registers as it goes, and waits when there are none.
    OnDemand,
    /// Schedules first, and has the reorganizer bring the pressure under the limit.
    Reorganize,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most general-purpose registers to use, the stack pointer included.
    pub registers: Option<usize>,
    pub bypass: bool,
    pub order: Order,
    pub balance: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { registers: None, bypass: true, order: Order::Reorganize, balance: true }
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
    frame_slots: SecondaryMap<FunctionId, u32>,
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
    let works_with = |registers| compile_once(machine, module, &Options { registers, ..*options }).is_ok();
    match (compile_once(machine, module, options), options.registers) {
        (Err(Error::Refused(_)), Some(limit)) if works_with(None) => {
            let least = (limit + 1..).find(|&limit| works_with(Some(limit))).expect("a large enough limit is none");
            let error =
                Diagnostic::new(format!("`--regs {limit}` is too few registers for this program on this machine"));
            Err(Error::Refused(error.help(format!("the smallest limit that works is {least}"))))
        }
        (result, _) => result,
    }
}

fn compile_once(machine: &Machine, module: &Module, options: &Options) -> Result<Compiled, Error> {
    let module = optimize(machine, verified(module.clone())?, options).map_err(Error::Refused)?;
    let module = verified(module)?;
    // Branches work wherever a program can run at all, so they are the fallback for guards.
    let with_branches = || {
        let mut module = module.clone();
        module.functions.values_mut().for_each(tta_ir::replace_guards_with_branches);
        with_or_without_stack(machine, module, options)
    };
    let compiled = match guards(&module).next() {
        None => with_or_without_stack(machine, module.clone(), options),
        Some(_) => with_or_without_stack(machine, module.clone(), options).or_else(|_| with_branches()),
    };
    let compiled = compiled.map_err(Error::Refused)?;
    check(machine, &compiled.program, &compiled.certificate).map_err(Error::Defect)?;
    Ok(compiled)
}

fn verified(module: Module) -> Result<Module, Error> {
    tta_ir::verify(&module).pop().map_or(Ok(module), |flaw| Err(Error::Defect(Diagnostic::new(flaw))))
}

fn optimize(machine: &Machine, mut module: Module, options: &Options) -> Result<Module, Diagnostic> {
    let target = target(machine, &module, options)?;
    tta_opt::select(&target, &mut module)?;
    if options.balance {
        tta_opt::balance(&target, &mut module);
    }
    Ok(module)
}

fn target<'a>(machine: &'a Machine, module: &Module, options: &Options) -> Result<Target<'a>, Diagnostic> {
    let mut blocks = module.functions.values().flat_map(|function| function.blocks.values());
    let branches = blocks.any(|block| matches!(block.terminator, Terminator::Branch(..)));
    Target::new(machine, module.word, options.registers, branches || guards(module).next().is_some())
}

/// The stack pointer costs a register, so a program gets one only when it turns out to need it.
fn with_or_without_stack(machine: &Machine, mut module: Module, options: &Options) -> Result<Compiled, Diagnostic> {
    let target = target(machine, &module, options)?;
    let (mut with_stack, mut label_bits) = (module.has_locals(), None);
    loop {
        let convention = Convention::new(target.clone(), &module, with_stack)?;
        if !guards(&module).all(|instruction| can_guard(&convention, &module, instruction)) {
            return Err(Diagnostic::new("the machine cannot guard these moves"));
        }
        match pipeline(&convention, &mut module, options, label_bits) {
            Ok((linked, notes)) => {
                let slot_size = convention.frames.as_ref().map_or(0, |frames| frames.slot_size);
                let certificate = Certificate {
                    module,
                    spans: linked.spans,
                    frame_slots: linked.frame_slots,
                    registers: convention.registers,
                    slot_size,
                };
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
    module: &mut Module,
    options: &Options,
    label_bits: Option<adf::Width>,
) -> Result<(tta_alloc::Linked, Notes), Refusal> {
    let functions = tta_alloc::lower(convention, module)?;
    let mut labels = Labels::new(convention, &functions);
    labels.bits = label_bits.unwrap_or(labels.bits);
    let last = functions.len() - 1;
    let finish =
        |(index, function)| function::finish(convention, &labels, function, (index == 0, index == last), options);
    // Gathering every result first keeps the error that is reported the same on any number of threads.
    let finished: Vec<_> = functions.into_par_iter().enumerate().map(finish).collect();
    let (finished, notes): (Vec<_>, Vec<Notes>) = finished.into_iter().collect::<Result<_, _>>()?;
    let notes = Notes {
        spills: notes.iter().map(|it| it.spills).sum(),
        routed_copies: notes.iter().map(|it| it.routed_copies).sum(),
    };
    Ok((tta_alloc::link(convention, &labels, module, finished)?, notes))
}

impl Compiled {
    /// Tells `source`, which this was compiled from, where its functions have come to lie.
    pub fn place_functions(&self, machine: &Machine, source: &mut Module) {
        let spans = self.certificate.spans.iter();
        source.place_functions(
            machine,
            &spans.map(|(id, spans)| (*id, spans[0].addresses.start as u64)).collect::<Vec<_>>(),
        );
    }
}

fn guards(module: &Module) -> impl Iterator<Item = &tta_ir::Instruction> {
    module.functions.values().flat_map(tta_ir::Function::instructions).filter(|instruction| instruction.guard.is_some())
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
