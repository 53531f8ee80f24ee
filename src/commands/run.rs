//! `run`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use adf::{Diagnostic, Machine};
use anyhow::{Context, Result, anyhow};
use tta_asm::Program;
use tta_ir::Interpreter;
use tta_sim::{Engine, Simulator, Status};

use crate::arguments::{self, Run};
use crate::diagnostics::{self, Source, say};
use crate::files::Files;
use crate::inputs::{load_machine, load_program};
use crate::regions::Region;
use crate::report::{self, Report};
use crate::{Exit, verify};

pub(crate) fn run(arguments: &Run) -> Result<Exit> {
    let mut files = Files::default();
    let machine = load_machine(&mut files, &arguments.machine.machine, &arguments.machine.operations)?;
    let places =
        arguments.load.iter().chain(&arguments.set).chain(&arguments.dump).filter_map(|text| text.split('=').next());
    let names: Vec<&str> = places.filter(|place| !place.contains(':')).collect();
    let loaded = load_program(&mut files, &arguments.program, &machine, &arguments.compiling, &names)?;
    let program = &loaded.program;
    let mut reference =
        loaded.module.as_ref().filter(|_| arguments.verify).map(|module| Interpreter::new(&machine, module));
    if arguments.verify && reference.is_none() {
        let error = Diagnostic::new("scheduled code has no unscheduled program to be verified against");
        let source = Source { name: arguments.program[0].display().to_string(), text: String::new() };
        return Err(source.blame(error.help("leave out `--verify`, or give the sequential source")));
    }
    let contents = initial_contents(arguments, &mut files, &machine, program)?;
    let dumps = dumps(arguments, &files, &machine, program)?;
    arguments.report.iter().try_for_each(|path| files.check_output(path))?;

    let start = Instant::now();
    let mut simulator = Simulator::new(&machine, program, engine(arguments.engine));
    simulator.set_input(io::stdin());
    for (region, cells) in contents {
        reference.iter_mut().for_each(|reference| reference.memories[region.space].set_all(region.address, &cells));
        simulator.write_memory(region.space, region.address, cells);
    }
    let mut output = Output { stdout: io::stdout().lock(), copy: arguments.verify.then(Vec::new), last: b'\n' };
    let status =
        match simulator.run(arguments.max_cycles, &mut output).and_then(|status| output.flush().map(|()| status)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(Exit::Failed),
            result => result.context("cannot read the program's input or write its output")?,
        };
    let elapsed = start.elapsed();
    if output.last != b'\n' {
        say("");
    }

    let (name, failure) = match &status {
        Status::Finished => {
            let copy = output.copy.unwrap_or_default();
            let difference = reference
                .and_then(|mut reference| verify::compare(&machine, program, &simulator, &copy, &mut reference).err());
            ("finished", difference.map(|difference| anyhow!("verification failed: {difference}")))
        }
        Status::Paused => (
            "limit",
            Some(anyhow!("the run reached its limit of {} cycles, at address {}", simulator.cycle(), simulator.pc())),
        ),
        Status::Faulted(fault) => ("fault", Some(loaded.sources.blame(fault.explain(&machine, program)))),
    };
    for (text, region, file) in dumps {
        match file {
            Some(path) => files.write(path, &region.bytes(&machine, &simulator))?,
            None => say(&format!("{text} = {}", region.show(&machine, &simulator))),
        }
    }
    let report = Report::new(&machine, &loaded, &simulator, name, elapsed);
    say(&report.summary());
    arguments.report.iter().try_for_each(|path| files.write(path, &report::to_json(&report)))?;

    if let Some(failure) = failure {
        diagnostics::print(&failure);
        return Ok(Exit::Failed);
    } else if arguments.verify {
        say("verified          output, exit code and memory match the reference interpreter");
    }
    if simulator.exit_code() == 0 {
        return Ok(Exit::Success);
    }
    say(&format!("exit code         {}", simulator.exit_code()));
    Ok(Exit::NonZero)
}

fn engine(choice: Option<arguments::Engine>) -> Engine {
    match choice {
        None => Engine::Auto,
        Some(arguments::Engine::Interp) => Engine::Interpreter,
        Some(arguments::Engine::Jit) => Engine::Jit,
    }
}

/// What `--load` and then `--set` put where.
fn initial_contents(
    arguments: &Run,
    files: &mut Files,
    machine: &Machine,
    program: &Program,
) -> Result<Vec<(Region, Vec<u32>)>> {
    let options =
        arguments.load.iter().map(|text| ("--load", text)).chain(arguments.set.iter().map(|text| ("--set", text)));
    let mut contents = |option: &str, text: &str| {
        let (place, value) = text.split_once('=').context("it needs a place, then `=`, then what to put there")?;
        let region = Region::parse(machine, program, place)?;
        let cells = match option {
            "--load" => {
                region.cells_of_bytes(machine, &files.read_bytes(Path::new(value), region.room_in_bytes(machine))?)?
            }
            _ => region.cells_of_numbers(machine, value)?,
        };
        anyhow::Ok((region, cells))
    };
    options.map(|(option, text)| contents(option, text).with_context(|| format!("`{option} {text}`"))).collect()
}

type Dump<'a> = (&'a str, Region, Option<&'a Path>);

fn dumps<'a>(arguments: &'a Run, files: &Files, machine: &Machine, program: &Program) -> Result<Vec<Dump<'a>>> {
    let dump = |text: &'a String| {
        let (place, file) =
            text.split_once('=').map_or((text.as_str(), None), |(place, file)| (place, Some(Path::new(file))));
        file.iter().try_for_each(|path| files.check_output(path))?;
        Ok((place, Region::parse(machine, program, place).with_context(|| format!("`--dump {text}`"))?, file))
    };
    arguments.dump.iter().map(dump).collect()
}

/// The program's own output.
struct Output<'a> {
    stdout: io::StdoutLock<'a>,
    /// Kept for verification.
    copy: Option<Vec<u8>>,
    /// Tells whether the summary needs a line break before it.
    last: u8,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write_all(bytes)?;
        self.copy.iter_mut().for_each(|copy| copy.extend(bytes));
        self.last = bytes.last().copied().unwrap_or(self.last);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}
