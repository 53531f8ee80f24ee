//! `#@` comments, which carry what a compiler knows through both text forms.
//!
//! Other assemblers skip them as comments. One that stands alone describes the program, and one
//! that ends an instruction gives the origin of each of its moves.

use adf::{Diagnostic, Machine, Storage};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::terms::Term;
use crate::{Instruction, Move, Origin, Program, Stack, VariableId};

pub(crate) const MARK: &str = "#@";

/// The lines that describe `program` as a whole.
pub(crate) fn write_header(machine: &Machine, program: &Program) -> String {
    let name = |register| machine.name_of(Storage::Register(register));
    let source = program.source.as_ref().map(|source| format!("source {}", source.replace(char::is_control, "?")));
    let exit = program.exit_code.map(|register| format!("exit {}", name(register)));
    let stack = program.stack.map(|Stack { pointer, space, limit, top }| {
        format!("stack {} {} {limit:#x} {top:#x}", name(pointer), machine.spaces[space].name)
    });
    source.into_iter().chain(exit).chain(stack).map(|note| format!("{MARK} {note}\n")).join("")
}

/// `#@ 12:sum 13 14!`, where `!` marks a return; or nothing if there is nothing to say.
pub(crate) fn write_origins(program: &Program, instruction: &Instruction) -> Option<String> {
    let origin = |transport: &Move| {
        let Origin { line, variable, returns } = transport.origin;
        let name = variable.map(|variable| format!(":{}", program.variables[variable])).unwrap_or_default();
        format!("{line}{name}{}", if returns { "!" } else { "" })
    };
    let has_lines = program.source.is_some() && !instruction.moves.is_empty();
    let has_return = instruction.moves.iter().any(|transport| transport.origin.returns);
    (has_lines || has_return).then(|| format!("{MARK} {}", instruction.moves.iter().map(origin).join(" ")))
}

#[derive(Default)]
pub(crate) struct NoteReader {
    variables: FxHashMap<String, VariableId>,
}

impl NoteReader {
    /// Reads a note that stands alone.
    pub fn header(&self, machine: &Machine, program: &mut Program, note: &str) -> Result<(), Diagnostic> {
        let register = |text| Term::parse(machine, text)?.storage.register().ok_or_else(|| malformed(note));
        let address = |text| adf::parse_integer(text).map(|value| value as u64).ok_or_else(|| malformed(note));
        match note.split_whitespace().collect_vec()[..] {
            ["source", _, ..] => program.source = note.trim().strip_prefix("source").map(|name| name.trim().to_owned()),
            ["exit", place] => program.exit_code = Some(register(place)?),
            ["stack", pointer, space, limit, top] if address(limit)? <= address(top)? => {
                let (pointer, space) = (register(pointer)?, machine.find_space(space)?);
                program.stack = Some(Stack { pointer, space, limit: address(limit)?, top: address(top)? });
            }
            _ => return Err(malformed(note)),
        }
        Ok(())
    }

    /// Gives `moves` the origins in `note`. They keep the lines of this file unless the program
    /// names another as its source.
    ///
    /// A note with the wrong count is stale, because someone edited the instruction, and is dropped.
    pub fn origins(&mut self, program: &mut Program, moves: &mut [Move], note: Option<&str>) {
        if program.source.is_some() {
            moves.iter_mut().for_each(|transport| transport.origin.line = 0);
        }
        let words = note.unwrap_or_default().split_whitespace();
        if words.clone().count() != moves.len() {
            return;
        }
        for (transport, word) in moves.iter_mut().zip(words) {
            transport.origin.returns |= word.ends_with('!');
            let mut parts = word.trim_end_matches('!').splitn(2, ':');
            if program.source.is_some() {
                transport.origin.line = parts.next().and_then(|line| line.parse().ok()).unwrap_or(0);
                transport.origin.variable = parts.next().map(|name| {
                    *self.variables.entry(name.to_owned()).or_insert_with(|| program.variables.push(name.to_owned()))
                });
            }
        }
    }
}

fn malformed(note: &str) -> Diagnostic {
    Diagnostic::new(format!("cannot read the note `{MARK} {}`", note.trim())).help(
        "notes are `source FILE`, `exit REGISTER` and `stack REGISTER MEMORY LIMIT TOP`; a comment starts with `# `",
    )
}
