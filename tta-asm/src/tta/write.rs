//! Prints a program as scheduled `.tta`.

use adf::{BusSet, Machine};
use itertools::Itertools;

use super::declarations::UNNAMED;
use super::scheduled::seat;
use crate::{Datum, Element, Instruction, Program, notes};

/// Notes line up at this column, so that they stay out of the code's way.
const NOTE_COLUMN: usize = 84;
const VALUES_PER_LINE: usize = 12;

pub fn write_tta(machine: &Machine, program: &Program) -> String {
    let mut text = format!("scheduled\n{}", notes::write_header(machine, program));
    program.data.values().for_each(|datum| text += &declaration(machine, datum));
    let mut procedures = program.procedures.iter().peekable();
    let mut labels = program.labels.values().peekable();
    for address in 0..=program.instructions.len() {
        for procedure in procedures.peeking_take_while(|it| it.address == address) {
            text += &format!("\nprocedure {}\n", procedure.name);
        }
        labels.peeking_take_while(|it| it.address == address).for_each(|label| text += &format!("{}:\n", label.name));
        if let Some(instruction) = program.instructions.get(address) {
            let code = format!("    {}", code(machine, program, instruction));
            text += &match notes::write_origins(program, instruction) {
                Some(note) => format!("{code:NOTE_COLUMN$} {note}\n"),
                None => code + "\n",
            };
        }
    }
    text
}

/// Names the buses only if the assembler would choose others.
fn code(machine: &Machine, program: &Program, instruction: &Instruction) -> String {
    let anywhere: Vec<BusSet> = instruction.moves.iter().map(|_| machine.all_buses()).collect();
    let is_implied = seat(machine, instruction, &anywhere).is_ok_and(|seated| seated == *instruction);
    let moves = instruction.moves.iter().map(|transport| match program.show_move(machine, transport) {
        text if is_implied => text,
        text => format!("{text} on {}", machine.buses[transport.bus].name),
    });
    let immediates = instruction.immediates.iter().map(|immediate| program.show_immediate(machine, immediate));
    Some(moves.chain(immediates).join("; ")).filter(|text| !text.is_empty()).unwrap_or_else(|| "...".to_owned())
}

fn declaration(machine: &Machine, datum: &Datum) -> String {
    let names = if datum.names.is_empty() { UNNAMED.to_owned() } else { datum.names.join(", ") };
    let count = datum.size / u64::from(datum.element.access(machine, datum.space).cells);
    let head = format!(
        "data {names}: {}[{count}] in {} at {:#x}",
        datum.element, machine.spaces[datum.space].name, datum.address
    );
    let show = |bits| match datum.element.show(bits) {
        // Infinity has no literal, but a number that overflows to it does.
        text if matches!(datum.element, Element::Float(_)) => text.replace("inf", "1e999"),
        text => text,
    };
    let lines = datum
        .values(machine)
        .map(show)
        .chunks(VALUES_PER_LINE)
        .into_iter()
        .map(|mut line| line.join(", "))
        .collect_vec();
    match &lines[..] {
        [] => head + "\n",
        [line] => format!("{head} = {line}\n"),
        _ => format!("{head} =\n    {}\n", lines.join(",\n    ")),
    }
}
