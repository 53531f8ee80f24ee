//! `check`, `schedule` and `reorg`.

use std::path::Path;

use adf::{Diagnostic, Machine};
use anyhow::Result;
use serde_json::json;
use tta_asm::{Code, Program};

use crate::arguments::{Check, Reorg, Schedule};
use crate::diagnostics::{printable, say};
use crate::files::{self, Files};
use crate::inputs::{ProgramFormat, load_machine, load_program, read_program};
use crate::{Exit, comparison, report};

pub(crate) fn check(arguments: &Check) -> Result<Exit> {
    let mut files = Files::default();
    let machine = load_machine(&mut files, &arguments.machine.machine, &arguments.machine.operations)?;
    let name = arguments.machine.machine.display();
    say(&printable(&match arguments.program.first() {
        Some(path) => {
            let loaded = load_program(&mut files, &arguments.program, &machine, &arguments.compiling, &[])?;
            format!("`{}` runs on `{name}`, as {} instructions", path.display(), loaded.program.instructions.len())
        }
        None => format!("`{name}` is a valid machine"),
    }));
    Ok(Exit::Success)
}

pub(crate) fn schedule(arguments: &Schedule) -> Result<Exit> {
    let mut files = Files::default();
    let machine = load_machine(&mut files, &arguments.machine.machine, &arguments.machine.operations)?;
    let loaded = load_program(&mut files, &arguments.program, &machine, &arguments.compiling, &[])?;
    arguments.report.iter().try_for_each(|path| files.check_output(path))?;
    write_program(&files, arguments.output.as_deref(), &machine, &loaded.program)?;
    if let Some(path) = &arguments.report {
        let figures = json!({
            "instructions": loaded.program.instructions.len(),
            "loops": report::loops(&loaded),
            "compile_seconds": loaded.compile_time.as_secs_f64(),
        });
        files.write(path, &report::to_json(&figures))?;
    }
    Ok(Exit::Success)
}

pub(crate) fn reorg(arguments: &Reorg) -> Result<Exit> {
    let mut files = Files::default();
    let machine = load_machine(&mut files, &arguments.machine.machine, &arguments.machine.operations)?;
    let (source, code) = read_program(&mut files, &arguments.program, &machine)?;
    let Code::Scheduled(program) = code else {
        return Err(source.blame(
            Diagnostic::new("this code is not scheduled yet").help("`tta schedule` schedules and reorganizes it"),
        ));
    };
    let reorganized = tta_reorg::reorganize_program(&machine, &program, !arguments.no_bypass);
    write_program(&files, arguments.output.as_deref(), &machine, &reorganized.program)?;
    let comparison = comparison::show(&machine, &program, &reorganized);
    match arguments.output {
        Some(_) => files::print(&comparison)?,
        None => say(comparison.trim_end()),
    }
    Ok(Exit::Success)
}

fn write_program(files: &Files, path: Option<&Path>, machine: &Machine, program: &Program) -> Result<()> {
    let Some(path) = path else { return files::print(&tta_asm::write_tta(machine, program)) };
    let text = match ProgramFormat::of(path)? {
        ProgramFormat::Tta => tta_asm::write_tta(machine, program),
        ProgramFormat::Tceasm => tta_asm::write_tceasm(machine, program)?,
    };
    files.write(path, text.as_bytes())
}
