//! Loads the machine and the program that a command names.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use adf::{Diagnostic, Library, Machine};
use anyhow::Result;
use itertools::Itertools;
use tta_asm::{Code, Program};
use tta_compile::{Loop, Order};
use tta_ir::Module;

use crate::arguments::{self, Compiling, Operations};
use crate::c;
use crate::diagnostics::{Source, Sources};
use crate::files::{self, Files, LARGEST_MACHINE, LARGEST_PROGRAM};

#[derive(Clone, Copy, PartialEq)]
pub enum MachineFormat {
    Yaml,
    Adf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ProgramFormat {
    Tta,
    Tceasm,
}

impl MachineFormat {
    pub fn of(path: &Path) -> Result<Self, Diagnostic> {
        match files::extension(path).as_str() {
            "yaml" | "yml" => Ok(Self::Yaml),
            "adf" => Ok(Self::Adf),
            _ => Err(Diagnostic::new(format!("`{}` is not named like a machine file", path.display()))
                .help("end it in `.yaml` or `.adf`")),
        }
    }
}

impl ProgramFormat {
    pub fn of(path: &Path) -> Result<Self, Diagnostic> {
        match files::extension(path).as_str() {
            "tta" => Ok(Self::Tta),
            "tceasm" => Ok(Self::Tceasm),
            _ => Err(Diagnostic::new(format!("`{}` is not named like a move program", path.display()))
                .help("end it in `.tta` or `.tceasm`")),
        }
    }
}

/// Where the custom operations of an `.adf` file are kept.
pub fn operations_beside(adf: &Path) -> PathBuf {
    adf.with_extension("ops.yaml")
}

pub fn load_library(files: &mut Files, paths: impl Iterator<Item = PathBuf>) -> Result<Library> {
    let mut library = Library::default();
    for path in paths {
        let source = files.read_text(&path, LARGEST_MACHINE)?;
        library.add_yaml(&source.text).map_err(|errors| source.blame(errors))?;
    }
    Ok(library)
}

pub fn built_in(name: &str) -> Result<Source, Diagnostic> {
    let text = adf::built_in_yaml(name)?;
    Ok(Source { name: name.to_owned(), text: text.to_owned() })
}

pub fn load_machine(files: &mut Files, path: &Path, operations: &Operations) -> Result<Machine> {
    let is_name = path.extension().is_none() && path.components().count() == 1;
    let (source, format) = match is_name {
        true => (built_in(&path.to_string_lossy())?, MachineFormat::Yaml),
        false => MachineFormat::of(path)
            .map(|format| Ok::<_, anyhow::Error>((files.read_text(path, LARGEST_MACHINE)?, format)))??,
    };
    let beside = Some(operations_beside(path)).filter(|beside| format == MachineFormat::Adf && beside.exists());
    let library = load_library(files, beside.into_iter().chain(operations.files.iter().cloned()))?;
    let read = if format == MachineFormat::Adf { Machine::from_adf } else { Machine::from_yaml };
    read(&source.text, &library).map_err(|errors| source.blame(errors))
}

/// A program that is ready to run.
pub struct Loaded {
    pub sources: Sources,
    pub program: Program,
    /// What it was compiled from, unless it came scheduled.
    pub module: Option<Module>,
    pub loops: Vec<Loop>,
    pub compile_time: Duration,
}

pub fn read_program(files: &mut Files, path: &Path, machine: &Machine) -> Result<(Source, Code)> {
    let format = ProgramFormat::of(path)?;
    let source = files.read_text(path, LARGEST_PROGRAM)?;
    let code = match format {
        ProgramFormat::Tta => tta_asm::read_tta(machine, &source.text),
        ProgramFormat::Tceasm => tta_asm::read_tceasm(machine, &source.text).map(Code::Scheduled),
    };
    let code = code.map_err(|errors| source.blame(errors))?;
    Ok((source, code))
}

/// `places` are the variables that will be read or written from outside.
pub fn load_program(
    files: &mut Files,
    paths: &[PathBuf],
    machine: &Machine,
    compiling: &Compiling,
    places: &[&str],
) -> Result<Loaded> {
    let start = Instant::now();
    let (mut module, sources) = match (paths, paths.iter().find(|path| !c::is_c_or_ir(path))) {
        (_, None) => c::load(files, paths, machine, compiling, places)?,
        ([path], _) => match read_move_code(files, path, machine, compiling)? {
            (source, Code::Scheduled(program)) => {
                let (sources, compile_time) = (source.of_lines(&program), start.elapsed());
                return Ok(Loaded { sources, program, module: None, loops: Vec::new(), compile_time });
            }
            (source, Code::Sequential(sequential)) => {
                let module = tta_ir::lift(machine, &sequential).map_err(|errors| source.blame(errors))?;
                (Module { sources: vec![source.name.clone()], ..module }, Sources(vec![source]))
            }
        },
        (_, Some(other)) => {
            let error = Diagnostic::new(format!("`{}` cannot be linked with other files", other.display()));
            return Err(error.help("a program is one file of move code, or any number of `.c` and `.ll` files").into());
        }
    };
    let options = tta_compile::Options {
        registers: compiling.regs,
        bypass: !compiling.no_bypass,
        order: order(compiling)?,
        balance: !compiling.no_balance,
    };
    let compiled = tta_compile::compile(machine, &module, &options).map_err(|error| sources.blame(error.into()))?;
    compiled.place_functions(machine, &mut module);
    let loops = compiled.loops(machine);
    Ok(Loaded { sources, program: compiled.program, module: Some(module), loops, compile_time: start.elapsed() })
}

fn order(compiling: &Compiling) -> Result<Order, Diagnostic> {
    Ok(match (compiling.order, compiling.no_reorg) {
        (Some(arguments::Order::AllocateFirst), _) => Order::AllocateFirst,
        (Some(arguments::Order::ScheduleFirst), _) => Order::ScheduleFirst,
        (Some(arguments::Order::OnDemand), _) | (None, true) => Order::OnDemand,
        (_, false) => Order::Reorganize,
        (_, true) => {
            return Err(
                Diagnostic::new("`--order reorganize` and `--no-reorg` contradict each other").help("leave one out")
            );
        }
    })
}

fn read_move_code(files: &mut Files, path: &Path, machine: &Machine, compiling: &Compiling) -> Result<(Source, Code)> {
    ProgramFormat::of(path)
        .map_err(|error| error.help("end move code in `.tta` or `.tceasm`, C in `.c`, and LLVM IR in `.ll`"))?;
    let c = &compiling.c;
    if c.data_start.or(c.stack_top).or(c.heap_size).is_some() {
        let error = Diagnostic::new("`--data-start`, `--stack-top` and `--heap-size` lay out C, and this is move code");
        return Err(error.help("place its data with `at`; the stack takes the largest gap").into());
    }
    let (source, code) = read_program(files, path, machine)?;
    if let Code::Scheduled(program) = &code {
        check_register_limit(machine, program, compiling.regs).map_err(|error| source.blame(error))?;
    }
    Ok((source, code))
}

fn check_register_limit(machine: &Machine, program: &Program, limit: Option<usize>) -> Result<(), Diagnostic> {
    let registers = program.moves().flat_map(|transport| transport.reads().chain(transport.destination.register()));
    let general = registers.filter(|register| machine.files[register.file].is_general());
    match limit.map(|limit| (limit, general.unique().count())) {
        Some((limit, used)) if used > limit => {
            Err(Diagnostic::new(format!("this code is already scheduled, with {used} registers"))
                .help("`--regs` can lower that only for sequential code"))
        }
        _ => Ok(()),
    }
}

impl Source {
    /// The texts that the lines of `program` count in. One that is not at hand keeps just its name.
    pub fn of_lines(&self, program: &Program) -> Sources {
        let source = |name: &String| {
            if *name == self.name { self.clone() } else { Source { name: name.clone(), text: String::new() } }
        };
        Sources(if program.sources.is_empty() {
            vec![self.clone()]
        } else {
            program.sources.iter().map(source).collect()
        })
    }
}
