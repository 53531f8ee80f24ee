//! Assembles scheduled `.tta` code, finding the units and buses that it leaves out.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use adf::{BusSet, Diagnostic, Diagnostics, Machine, Opcode, Storage};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Globals, defined_twice};
use super::ports::{self, Role};
use super::syntax::{Form, Item, Kind, Line, Word};
use crate::notes::NoteReader;
use crate::terms::{Term, find_opcode};
use crate::{
    Conflict, Constant, Instruction, Label, Move, Origin, Program, Row, Source, Symbol, check_instruction,
    connecting_buses,
};

pub(super) fn assemble(machine: &Machine, lines: &[Line]) -> Result<Program, Diagnostics> {
    let (mut program, mut errors, mut notes) = (Program::default(), Diagnostics::default(), NoteReader::default());
    let (mut cycles, mut names) = (Vec::new(), FxHashSet::default());
    for line in lines {
        for item in &line.items {
            let label = |name: Word| Label { name: name.text.to_owned(), address: cycles.len() };
            match item.kind {
                Kind::Label(name) if !names.insert(name.text) => errors.push(defined_twice(name)),
                Kind::Label(name) => _ = program.labels.push(label(name)),
                Kind::Procedure(name) => program.procedures.push(label(name)),
                Kind::Function(..) | Kind::EndOfFunction | Kind::Call { .. } | Kind::Return(_) => errors.push(
                    item.whole
                        .error("this belongs in sequential code")
                        .help("scheduled code calls with `label -> call`, and returns with `ra -> jump`"),
                ),
                _ => {}
            }
        }
        if line
            .items
            .iter()
            .any(|item| matches!(item.kind, Kind::Move { .. } | Kind::LongImmediate(..) | Kind::EmptySlot))
        {
            cycles.push(line);
        } else if let Some(note) = line.note {
            errors.keep(notes.header(machine, &mut program, note.text).map_err(|error| note.blame(error)));
        }
    }

    let globals = Globals::declare(machine, lines, &program.labels, &mut errors);
    let assembler =
        Assembler { machine, globals: &globals, units: choose_units(machine, &cycles), symmetric: RefCell::default() };
    for line in cycles {
        let before = errors.0.len();
        let (mut written, buses) = assembler.read(line, &mut errors);
        notes.origins(&mut program, &mut written.moves, line.note.map(|note| note.text));
        if errors.is_full() {
            break;
        } else if errors.0.len() == before {
            program.instructions.extend(errors.keep(seat_and_check(machine, line, written, &buses)));
        }
    }
    program.data = globals.data;
    if program.procedures.is_empty() {
        program.procedures = called_labels(machine, &program);
    }
    errors.or(program)
}

/// Without procedures the first return would end the run, so each label that is called starts one.
fn called_labels(machine: &Machine, program: &Program) -> Vec<Label> {
    let called =
        program.moves().filter(|transport| transport.is_call(machine)).filter_map(|transport| match transport.source {
            Source::Constant(Constant { symbol: Some(Symbol::Code(label)), .. }) => Some(label),
            _ => None,
        });
    called.sorted().dedup().map(|label| program.labels[label].clone()).collect()
}

fn seat_and_check(
    machine: &Machine,
    line: &Line,
    written: Instruction,
    buses: &[BusSet],
) -> Result<Instruction, Diagnostic> {
    let items = || line.items.iter().filter(|item| matches!(item.kind, Kind::Move { .. }));
    let explain = |(conflict, culprit): (Conflict, Option<Move>)| {
        let error = conflict.explain(machine, culprit.as_ref());
        let is_culprit =
            |(it, _): &(&Move, &Item)| culprit.is_some_and(|culprit| culprit == Move { bus: culprit.bus, ..**it });
        match written.moves.iter().zip(items()).filter(is_culprit).last() {
            Some((_, item)) => item.whole.blame(error),
            None => error.at_line(line.number),
        }
    };
    let instruction = seat(machine, &written, buses).map_err(explain)?;
    check_instruction(machine, &instruction).map_err(explain)?;
    Ok(instruction)
}

/// Puts each move on one of its `named` buses, the most constrained first. Of those that connect
/// it, it takes one that cuts the fewest bits.
pub(super) fn seat(
    machine: &Machine,
    written: &Instruction,
    named: &[BusSet],
) -> Result<Instruction, (Conflict, Option<Move>)> {
    if named.iter().all(|buses| buses.len() == 1) {
        let on_its_bus =
            |(transport, buses): (&Move, &BusSet)| buses.iter().map(|bus| Move { bus, ..*transport }).next();
        let moves =
            written.moves.iter().zip(named).filter_map(on_its_bus).sorted_by_key(|transport| transport.bus).collect();
        return Ok(Instruction { moves, immediates: written.immediates.clone() });
    }
    let options = |(transport, &named): (&Move, &BusSet)| {
        let buses = connecting_buses(machine, transport) & named;
        let ends = transport.source.storage().into_iter().chain([transport.destination.storage(machine)]);
        let widest = buses.iter().map(|bus| machine.buses[bus].width).max();
        let needed = ends.map(|end| machine.width_of(end)).chain(widest).min();
        (*transport, buses.filter(|bus| Some(machine.buses[bus].width) >= needed))
    };
    let mut row =
        Row::new(Instruction { moves: Vec::new(), immediates: written.immediates.clone() }, |_| BusSet::EMPTY);
    for (transport, options) in written.moves.iter().zip(named).map(options).sorted_by_key(|(_, options)| options.len())
    {
        row.commit(row.fit(machine, transport, options).map_err(|conflict| (conflict, Some(transport)))?);
    }
    Ok(row.into_instruction())
}

/// A unit for each operation that is used without one. An operation keeps its unit throughout,
/// and avoids those of operations in use over the same cycles.
fn choose_units(machine: &Machine, cycles: &[&Line]) -> FxHashMap<String, Opcode> {
    let mut spans = FxHashMap::<String, RangeInclusive<usize>>::default();
    for (cycle, line) in cycles.iter().enumerate() {
        for item in &line.items {
            let Kind::Move { source, destination, .. } = &item.kind else { continue };
            let words = [source.whole, *destination].into_iter().chain(item.guard.map(|(word, _)| word));
            for (name, _) in
                words.filter_map(|word| ports::split(word.text)).filter(|(name, _)| machine.file_named(name).is_none())
            {
                let span = spans.entry(name.to_lowercase()).or_insert(cycle..=cycle);
                *span = *span.start()..=cycle;
            }
        }
    }
    let mut chosen = FxHashMap::<String, Opcode>::default();
    for (name, span) in
        spans.iter().sorted_by_key(|&(name, span)| (machine.units_with(name).count(), span.start(), name))
    {
        let rivals = |opcode: &Opcode| {
            let overlaps = |other: &String| spans[other].start() <= span.end() && span.start() <= spans[other].end();
            chosen.iter().filter(|(other, taken)| taken.unit == opcode.unit && overlaps(other)).count()
        };
        let best = machine.units_with(name).min_by_key(rivals);
        chosen.extend(best.map(|opcode| (name.clone(), opcode)));
    }
    chosen
}

struct Assembler<'a> {
    machine: &'a Machine,
    globals: &'a Globals<'a>,
    units: FxHashMap<String, Opcode>,
    /// Whether each operation seen so far means the same with its trigger as its last input.
    symmetric: RefCell<FxHashMap<Opcode, bool>>,
}

impl Assembler<'_> {
    /// The moves of a line in the order written, and the buses that each may take.
    fn read(&self, line: &Line, errors: &mut Diagnostics) -> (Instruction, Vec<BusSet>) {
        let (mut written, mut buses) = (Instruction::default(), Vec::new());
        for item in &line.items {
            errors.keep(self.item(line.number, item, &mut written, &mut buses));
        }
        (written, buses)
    }

    fn item(
        &self,
        line: u32,
        item: &Item,
        written: &mut Instruction,
        buses: &mut Vec<BusSet>,
    ) -> Result<(), Diagnostic> {
        let machine = self.machine;
        match &item.kind {
            Kind::Move { memory: Some(memory), .. } => {
                return Err(memory
                    .error("in scheduled code the unit decides the memory")
                    .help("name the unit instead"));
            }
            Kind::Move { source, destination, bus, .. } => {
                let target = self.term(*destination)?;
                let source = match source.form {
                    Form::Term if !self.globals.defines(source.whole.text) => {
                        Source::Storage(self.term(source.whole)?.storage)
                    }
                    _ => Source::Constant(self.globals.constant(source, target.input(machine))?),
                };
                let guard =
                    item.guard.map(|(word, inverted)| self.term(word).map(|term| term.guard(inverted))).transpose()?;
                let destination = target.destination(machine).map_err(|error| destination.blame(error))?;
                buses.push(match bus {
                    Some(bus) => BusSet::only(machine.find_bus(bus.text).map_err(|error| bus.blame(error))?),
                    None => machine.all_buses(),
                });
                written.moves.push(Move {
                    guard,
                    origin: Origin { line: line.into(), ..Origin::default() },
                    ..Move::new(source, destination)
                });
            }
            Kind::LongImmediate(register, value) => {
                let target = self.term(*register)?;
                let constant = self.globals.constant(value, None)?;
                written
                    .immediates
                    .push(target.long_immediate(machine, constant).map_err(|error| register.blame(error))?);
            }
            _ => {}
        }
        Ok(())
    }

    fn term(&self, word: Word) -> Result<Term, Diagnostic> {
        self.resolve(word.text).map_err(|error| word.blame(error))
    }

    fn resolve(&self, text: &str) -> Result<Term, Diagnostic> {
        let machine = self.machine;
        if let Some((owner, rest)) =
            text.split_once('.').filter(|(owner, _)| machine.component_names().any(|name| name == owner))
        {
            let unit =
                machine.unit_named(owner).filter(|&unit| machine.find_port(&machine.units[unit].ports, rest).is_err());
            return match unit.zip(ports::split(rest).filter(|_| !rest.contains('.'))) {
                Some((unit, (name, role))) => self.port(find_opcode(machine, unit, name)?, role),
                None => Term::parse(machine, text),
            };
        }
        if let Some((name, role)) = ports::split(text) {
            let known = || machine.operation_names().chain(machine.component_names().map(String::as_str));
            let opcode = self.units.get(&name.to_lowercase());
            return self.port(*opcode.ok_or_else(|| Diagnostic::unknown("operation or unit", name, known()))?, role);
        }
        // `r2` is register 2 of the file called `r`, or else of the first general-purpose file.
        let (stem, index) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let first_general =
            machine.files.keys().find(|&file| stem.eq_ignore_ascii_case("r") && machine.files[file].is_general());
        match (machine.file_named(stem).or(first_general), machine.return_address()) {
            (Some(file), _) if !index.is_empty() => {
                Ok(Term { storage: Storage::Register(machine.find_register(file, index)?), opcode: None })
            }
            (_, Some(port)) if text.eq_ignore_ascii_case("ra") => Ok(Term::port(port, None)),
            _ if text.contains('.') => Term::parse(machine, text),
            _ => {
                let help = adf::near_miss(text, self.globals.names()).map(|name| format!("did you mean `{name}`?"));
                let help =
                    help.unwrap_or_else(|| "scheduled code has no variables; use a register such as `r1`".to_owned());
                Err(Diagnostic::new(format!("unknown name `{text}`")).help(help))
            }
        }
    }

    fn port(&self, opcode: Opcode, role: Role) -> Result<Term, Diagnostic> {
        let operation = self.machine.operation(opcode);
        let (name, inputs, trigger) = (&operation.name, operation.inputs.len(), operation.trigger);
        let commutes =
            || operation.meaning.as_ref().is_none_or(|meaning| meaning.definition.commutes(trigger, inputs - 1));
        if matches!(role, Role::Operand | Role::Trigger)
            && trigger + 1 != inputs
            && !*self.symmetric.borrow_mut().entry(opcode).or_insert_with(commutes)
        {
            let numbered = (1..=inputs).map(|number| format!("`{name}.{number}`")).join(" and ");
            return Err(Diagnostic::new(format!(
                "`_o` and `_t` would swap the inputs of `{name}`, which operand {} triggers here",
                trigger + 1
            ))
            .help(format!("write {numbered}; the move to `{name}.{}` starts it", trigger + 1)));
        }
        Term::operand(self.machine, opcode, 1 + role.index(name, inputs, operation.outputs.len(), trigger)?)
    }
}
