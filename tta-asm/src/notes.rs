//! `#@` comments, which carry what a compiler knows through both text forms.
//!
//! Other assemblers skip them as comments. One that stands alone describes the program, and one
//! that ends an instruction gives the origin of each of its moves.

use adf::{Diagnostic, Line, Machine, Storage};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::terms::Term;
use crate::{Failure, Instruction, Move, Origin, Program, Role, Stack, VariableId};

pub(crate) const MARK: &str = "#@";

/// What follows the `!` of a move that is not plain.
const ROLES: [(&str, Role); 9] = [
    ("", Role::Returns),
    ("volatile", Role::Volatile),
    ("spill", Role::Spill),
    ("pointer", Role::CallsPointer),
    ("unreachable", Role::Fails(Failure::Unreachable)),
    ("abort", Role::Fails(Failure::Abort)),
    ("assertion", Role::Fails(Failure::Assertion)),
    ("division", Role::Fails(Failure::DivisionByZero)),
    ("memory", Role::Fails(Failure::OutOfMemory)),
];

/// The lines that describe `program` as a whole.
pub(crate) fn write_header(machine: &Machine, program: &Program) -> String {
    let name = |register| machine.name_of(Storage::Register(register));
    let sources = program.sources.iter().map(|source| format!("source {}", source.replace(char::is_control, "?")));
    let exit = program.exit_code.map(|register| format!("exit {}", name(register)));
    let stack = program.stack.map(|Stack { pointer, space, limit, top }| {
        format!("stack {} {} {limit:#x} {top:#x}", name(pointer), machine.spaces[space].name)
    });
    sources.chain(exit).chain(stack).map(|note| format!("{MARK} {note}\n")).join("")
}

/// `#@ 12:sum 2/13 14!`, where `2/` picks the second source and `!` starts a role; or nothing if
/// there is nothing to say.
pub(crate) fn write_origins(program: &Program, instruction: &Instruction) -> Option<String> {
    let origin = |transport: &Move| {
        let Origin { line, variable, role } = transport.origin;
        let file = if line.file == 0 { String::new() } else { format!("{}/", line.file + 1) };
        let name = variable.map(|variable| format!(":{}", program.variables[variable])).unwrap_or_default();
        let role = ROLES.iter().find(|(_, known)| *known == role).map(|(word, _)| format!("!{word}"));
        format!("{file}{}{name}{}", line.number, role.unwrap_or_default())
    };
    let has_lines = !program.sources.is_empty() && !instruction.moves.is_empty();
    let has_role = instruction.moves.iter().any(|transport| transport.origin.role != Role::Plain);
    (has_lines || has_role).then(|| format!("{MARK} {}", instruction.moves.iter().map(origin).join(" ")))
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
            ["source", _, ..] => {
                program.sources.extend(note.trim().strip_prefix("source").map(|name| name.trim().to_owned()))
            }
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
        if !program.sources.is_empty() {
            moves.iter_mut().for_each(|transport| transport.origin.line = Line::default());
        }
        let words = note.unwrap_or_default().split_whitespace();
        if words.clone().count() != moves.len() {
            return;
        }
        for (transport, word) in moves.iter_mut().zip(words) {
            let (word, role) = word.split_once('!').map_or((word, None), |(word, role)| (word, Some(role)));
            if let Some(&(_, role)) = ROLES.iter().find(|(known, _)| Some(*known) == role) {
                transport.origin.role = role;
            }
            let mut parts = word.splitn(2, ':');
            if !program.sources.is_empty() {
                transport.origin.line = parts.next().and_then(|text| read_line(program, text)).unwrap_or_default();
                transport.origin.variable = parts.next().map(|name| {
                    *self.variables.entry(name.to_owned()).or_insert_with(|| program.variables.push(name.to_owned()))
                });
            }
        }
    }
}

fn read_line(program: &Program, text: &str) -> Option<Line> {
    let (file, number) = text.split_once('/').unwrap_or(("1", text));
    let file = file.parse::<u32>().ok()?.checked_sub(1).filter(|&file| (file as usize) < program.sources.len())?;
    Some(Line { file, number: number.parse().ok()? })
}

fn malformed(note: &str) -> Diagnostic {
    Diagnostic::new(format!("cannot read the note `{MARK} {}`", note.trim())).help(
        "notes are `source FILE`, `exit REGISTER` and `stack REGISTER MEMORY LIMIT TOP`; a comment starts with `# `",
    )
}
