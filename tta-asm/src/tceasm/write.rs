//! Prints a program as `.tceasm`.

use adf::{Diagnostic, Machine};
use itertools::Itertools;

use super::RETURN_ANNOTATION;
use crate::{Datum, Element, Instruction, Program, Role, Symbol, notes};

const CELLS_PER_LINE: usize = 16;

/// Fails for a machine with names that the language cannot spell.
pub fn write_tceasm(machine: &Machine, program: &Program) -> Result<String, Diagnostic> {
    let ports = machine.ports.values().map(|port| &port.name);
    let spaces = machine.spaces.values().map(|space| &space.name);
    if let Some(name) = machine.component_names().chain(ports).chain(spaces).find(|name| name.contains(':')) {
        return Err(Diagnostic::new(format!("`.tceasm` cannot spell the name `{name}`")).help("write `.tta` instead"));
    }

    let mut text = notes::write_header(machine, program) + "CODE ;\n";
    let mut procedures = program.procedures.iter().peekable();
    let mut labels = program.labels.values().peekable();
    for (address, instruction) in program.instructions.iter().enumerate() {
        for procedure in procedures.peeking_take_while(|it| it.address == address) {
            text += &format!("\n:procedure {} ;\n", procedure.name);
        }
        labels.peeking_take_while(|it| it.address == address).for_each(|label| text += &format!("{}:\n", label.name));
        let note = notes::write_origins(program, instruction).map(|note| format!(" {note}"));
        text += &format!("\t{} ;{}\n", code(machine, program, instruction), note.unwrap_or_default());
    }

    let mut next = None;
    for datum in program.data.values() {
        if next != Some((datum.space, datum.address)) {
            text += &format!("\nDATA {} {} ;\n", machine.spaces[datum.space].name, datum.address);
        }
        next = Some((datum.space, datum.address.wrapping_add(datum.size)));
        text += &declaration(datum);
    }
    Ok(text)
}

fn code(machine: &Machine, program: &Program, instruction: &Instruction) -> String {
    // No label can stand after the last instruction, so that address is written as a number.
    let mut instruction = instruction.clone();
    for constant in instruction.constants_mut() {
        constant.symbol.take_if(|symbol| {
            matches!(symbol, Symbol::Code(_)) && constant.value as usize == program.instructions.len()
        });
    }
    let slot = |bus| match instruction.moves.iter().find(|transport| transport.bus == bus) {
        Some(transport) if transport.origin.role == Role::Returns => {
            format!("{} {{{RETURN_ANNOTATION:#x}}}", program.show_move(machine, transport))
        }
        Some(transport) => program.show_move(machine, transport),
        None => "...".to_owned(),
    };
    let immediates = instruction.immediates.iter().map(|immediate| program.show_immediate(machine, immediate));
    [machine.buses.keys().map(slot).join(", ")].into_iter().chain(immediates).join(" ")
}

fn declaration(datum: &Datum) -> String {
    let labels = datum.names.iter().map(|name| format!("{name}: ")).join("");
    let line = |cells: &[u32]| format!("\n\t{}", cells.iter().map(|cell| format!("1:{cell:#x}")).join(" "));
    let note =
        if datum.element == Element::Cell { String::new() } else { format!(" {} {}", notes::MARK, datum.element) };
    format!("{labels}DA {}{} ;{note}\n", datum.size, datum.cells.chunks(CELLS_PER_LINE).map(line).join(""))
}
