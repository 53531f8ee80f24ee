//! The front end: C through clang, and LLVM's textual IR, to one module of SSA operations.
//!
//! ```
//! let machine = adf::built_in_machine("small", &Default::default()).unwrap();
//! let text = "define i32 @main() {\n  %sum = add i32 40, 2\n  ret i32 %sum\n}".to_owned();
//! let inputs = [tta_llvm::Input::Ir { name: "answer.ll".to_owned(), text }];
//! let linked = tta_llvm::compile(&machine, &inputs, &Default::default(), &mut |_, _| true).unwrap();
//! assert_eq!(tta_ir::Interpreter::new(&machine, &linked.module).run(None), Ok(42));
//! ```

mod alignment;
mod clang;
mod data;
mod lines;
mod link;
mod operations;
mod runtime;
mod syntax;
mod translate;

use std::path::PathBuf;

use adf::operation::Primitive;
use adf::{Diagnostic, Flag, Line, Machine};
use rayon::prelude::*;
use tta_ir::Module;

use self::clang::Clang;
use self::lines::Lines;
use self::link::{Linker, Origin};
pub use self::runtime::runtime_source;

pub enum Input {
    C(PathBuf),
    Ir { name: String, text: String },
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The program to run. By default it is the newest clang on the path.
    pub clang: Option<PathBuf>,
    /// Each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    /// Globals that are read or written from outside, so that nothing may be assumed of them.
    pub keep: Vec<String>,
    pub data_start: Option<u64>,
    pub stack_top: Option<u64>,
    /// In bytes. By default the heap has three quarters of what the data leaves free.
    pub heap_size: Option<u64>,
}

/// Whether the machine computes a primitive without a routine, given its second input if that is a number.
pub type Abilities<'a> = dyn FnMut(Primitive, Option<u32>) -> bool + 'a;

#[derive(Debug)]
pub struct Linked {
    pub module: Module,
    /// In the form that clang prints them.
    pub warnings: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// All that clang said.
    #[error("{0}")]
    Clang(String),
    /// Its line counts in one of `sources`, or its bytes in the only one.
    #[error("{problem}")]
    Refused { problem: Diagnostic, sources: Vec<String> },
}

impl From<Diagnostic> for Error {
    fn from(problem: Diagnostic) -> Self {
        Self::Refused { problem, sources: Vec::new() }
    }
}

impl Options {
    /// A `static` can also be named with the number of its file.
    fn keeps(&self, name: &str) -> bool {
        let is_numbered = |rest: &str| rest.strip_prefix('_').is_some_and(|number| number.parse::<u32>().is_ok());
        self.keep
            .iter()
            .any(|kept| kept.strip_prefix(&identifier(name)).is_some_and(|rest| rest.is_empty() || is_numbered(rest)))
    }
}

impl Input {
    fn name(&self) -> String {
        match self {
            Self::C(path) => path.display().to_string(),
            Self::Ir { name, .. } => name.clone(),
        }
    }
}

/// Links `inputs` as one program, with the parts of the runtime that it needs and nothing that it
/// cannot reach.
pub fn compile(
    machine: &Machine,
    inputs: &[Input],
    options: &Options,
    abilities: &mut Abilities,
) -> Result<Linked, Error> {
    if machine.has(Flag::Bitness64) {
        return Err(Diagnostic::new("C is not supported on a `bitness64` machine yet")
            .help("use a 32-bit machine, or move code")
            .into());
    }
    let (clang, mut linker, mut lines) =
        (Clang::new(machine, options), Linker::default(), Lines::new(inputs.iter().map(Input::name)));
    let read = |input: &Input| match input {
        Input::C(path) => clang.compile(path),
        Input::Ir { name, text } => syntax::parse(text)
            .map(|unit| (unit, String::new()))
            .map_err(|problem| Error::Refused { problem, sources: vec![name.clone()] }),
    };
    let (mut warnings, units) = (String::new(), inputs.par_iter().map(read).collect::<Vec<_>>());
    for ((file, input), unit) in (0..).zip(inputs).zip(units) {
        let (unit, said) = unit?;
        let origin = if let Input::C(_) = input { Origin::C(file) } else { Origin::Ir(file) };
        linker.add(machine, unit, origin, &mut lines).map_err(|problem| lines.blame(problem))?;
        warnings += &said;
    }

    // Translating shows which routines are needed, and those may need others in turn.
    let mut routines = Vec::new();
    loop {
        let reach = linker.reach(&routines, options, &mut lines).map_err(|problem| lines.blame(problem))?;
        let (module, wanted) = translate::module(machine, &linker, &reach, options, abilities, &mut lines)
            .map_err(|problem| lines.blame(problem))?;
        if wanted.is_empty() && reach.missing.is_empty() {
            let sources = lines.names();
            warnings.extend(reach.loose_pointer.map(|Line { file, number }| {
                format!("{}:{number}: warning: this points to a misaligned member, so every access through a pointer goes byte by byte\n", sources[file as usize])
            }));
            return Ok(Linked { module: Module { sources, ..module }, warnings });
        }
        let absent = reach.missing.iter().chain(&wanted).filter(|name| !linker.defines(name));
        for unit in
            runtime::files_for(absent).into_par_iter().map(|file| clang.compile_runtime(file)).collect::<Vec<_>>()
        {
            linker.add(machine, unit?, Origin::Runtime, &mut lines)?;
        }
        routines.extend(wanted);
    }
}

/// `name` as move code can spell it.
fn identifier(name: &str) -> String {
    let plain = name.trim_start_matches(['.', '\u{1}']).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if plain.starts_with(|c: char| c.is_ascii_digit()) || plain.len() < 2 && !plain.contains(char::is_alphabetic) {
        format!("__{plain}")
    } else {
        plain
    }
}
