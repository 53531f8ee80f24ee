//! Shows code before and after reorganizing, side by side.
//!
//! ```text
//! address  live  before        after         why
//!       1   0 0  add_r -> r3 *  ...
//!       5   1 0  ...            add_r -> r3 *  sunk towards its first use
//! ```
//!
//! `live` counts the registers that are live on entry, before and after. A `*` marks each move that
//! has gone from the left, and each that has come on the right.

use adf::Machine;
use itertools::{EitherOrBoth, Itertools};
use tta_asm::{Move, Program};
use tta_reorg::{Change, Reason, Reorganization};

/// Each move and long immediate of an instruction, with the reason if it is among `changes`.
fn lines(machine: &Machine, program: &Program, address: usize, changes: &[&Change]) -> Vec<(String, Option<Reason>)> {
    let instruction = &program.instructions[address];
    let line = |transport: &Move| {
        let reason = changes
            .iter()
            .find(|change| Move { bus: transport.bus, ..change.transport } == *transport)
            .map(|change| change.reason);
        (format!("{} {}", if reason.is_some() { '*' } else { ' ' }, program.show_move(machine, transport)), reason)
    };
    let immediates = instruction
        .immediates
        .iter()
        .map(|immediate| (format!("  {}", program.show_immediate(machine, immediate)), None));
    let lines = instruction.moves.iter().map(line).chain(immediates).collect_vec();
    if lines.is_empty() { vec![("  ...".to_owned(), None)] } else { lines }
}

pub fn show(
    machine: &Machine,
    before: &Program,
    Reorganization { program: after, changes, wild_jump }: &Reorganization,
) -> String {
    if let Some((address, jump)) = wild_jump {
        return format!(
            "nothing was changed, because `{}` at address {address} could land anywhere\n",
            before.show_move(machine, jump)
        );
    }
    let pressures = [before, after]
        .map(|program| tta_reorg::pressure(machine, program).unwrap_or_else(|| vec![0; program.instructions.len()]));
    let changes = changes.iter().into_group_map_by(|change| (change.cycle as usize, change.has_gone));
    let mut rows = vec![["address", "live", "  before", "live", "  after", "why"].map(str::to_owned)];
    for (address, (&old, &new)) in pressures[0].iter().zip(&pressures[1]).enumerate() {
        let side = |program, has_gone| {
            lines(machine, program, address, changes.get(&(address, has_gone)).map_or(&[], |changes| changes))
        };
        for (index, pair) in side(before, true).into_iter().zip_longest(side(after, false)).enumerate() {
            let ((left, gone), (right, come)) = EitherOrBoth::or_default(pair);
            let first = |number: usize| if index == 0 { number.to_string() } else { String::new() };
            let why = gone.filter(|&reason| reason == Reason::Unread).into_iter().chain(come).join("; ");
            rows.push([first(address), first(old), left, first(new), right, why]);
        }
    }
    let [left, right] = [2, 4].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let table = rows.iter().map(|[address, old, before, new, after, why]| {
        format!("{address:>7}  {old:>4} {before:left$}  {new:>4} {after:right$}  {why}").trim_end().to_owned()
    });
    format!("{}\n\n{}", table.format("\n"), summary(machine, [before, after], &pressures))
}

fn summary(machine: &Machine, programs: [&Program; 2], pressures: &[Vec<usize>; 2]) -> String {
    let count = |end: fn(&Move) -> Option<adf::Register>| {
        programs.map(|program| {
            program
                .moves()
                .filter_map(end)
                .filter(|register| machine.files[register.file].is_general())
                .count()
                .to_string()
        })
    };
    let figures = [
        ("register reads", count(|transport| transport.source.register())),
        ("register writes", count(|transport| transport.destination.register())),
        ("peak pressure", pressures.each_ref().map(|live| live.iter().max().unwrap_or(&0).to_string())),
        (
            "mean pressure",
            pressures
                .each_ref()
                .map(|live| format!("{:.2}", live.iter().sum::<usize>() as f64 / live.len().max(1) as f64)),
        ),
    ];
    figures.iter().map(|(name, [before, after])| format!("{name:<18}{before} -> {after}\n")).collect()
}
