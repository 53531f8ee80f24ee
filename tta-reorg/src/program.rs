//! Reorganizes a whole program that has real registers and addresses, a block at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use adf::operation::{Node, NodeId, Primitive};
use adf::{Diagnostic, Machine, Storage, UnitId, Width};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Move, Program, Source};
use tta_sched::Cycle;

use crate::{Surroundings, reorganize};

/// Keeps every address, every cycle count and every register's value between blocks.
///
/// Refuses a program with a jump whose target cannot be told, since it could land in any block.
pub fn reorganize_program(machine: &Machine, program: &Program, bypass: bool) -> Result<Program, Diagnostic> {
    let blocks =
        block_starts(machine, program)?.into_iter().tuple_windows().map(|(start, end)| start..end).collect_vec();
    let mut overhangs = FxHashMap::<UnitId, Cycle>::default();
    for block in &blocks {
        for (address, transport) in
            block.clone().flat_map(|address| program.instructions[address].moves.iter().map(move |it| (address, it)))
        {
            let Some(opcode) = transport.destination.opcode() else { continue };
            let overhang = overhangs.entry(opcode.unit).or_default();
            *overhang = machine.busy_cycles(opcode).saturating_sub((block.end - address) as Cycle).max(*overhang);
        }
    }
    let surroundings =
        Surroundings { is_live_out: &|_| None, overhang: &|unit| overhangs.get(&unit).copied().unwrap_or(0) };
    let reorganized =
        |block: Range<usize>| reorganize(machine, program.instructions[block].to_vec(), &surroundings, bypass);
    let instructions = blocks.into_iter().flat_map(reorganized).collect();
    Ok(Program { instructions, ..program.clone() })
}

/// Every address at which control can arrive other than from the one before, or after which it
/// can leave.
fn block_starts(machine: &Machine, program: &Program) -> Result<BTreeSet<usize>, Diagnostic> {
    let (length, tail) = (program.instructions.len(), machine.delay_slots() as usize + 1);
    let mut starts = BTreeSet::from([0, length]);
    let mut sources = FxHashSet::default();
    starts.extend(program.labels.values().chain(&program.procedures).map(|label| label.address));
    starts.extend(program.ends(machine).into_iter().positions(|ends| ends).map(|address| address + 1));
    for (address, instruction) in program.instructions.iter().enumerate() {
        for jump in instruction.moves.iter().filter(|transport| transport.triggers(machine, Node::is_control)) {
            starts.insert(address + tail);
            // A return lands after the delay slots of some call, where a block starts anyway.
            if !jump.is_return(machine) {
                sources.insert(target_source(machine, jump).ok_or_else(|| {
                    Diagnostic::new(format!(
                        "cannot tell where `{}` goes, so no move is safe to change",
                        program.show_move(machine, jump)
                    ))
                    .at_line(jump.origin.line)
                    .help("only returns and jumps to constant, absolute addresses are supported")
                })?);
            }
        }
    }
    // A jump through an immediate register can go to anything that is ever loaded there.
    let loads = program.instructions.iter().flat_map(|instruction| &instruction.immediates);
    let long = loads
        .filter(|load| sources.contains(&Source::Storage(Storage::Register(load.register))))
        .map(|load| load.constant);
    let short =
        sources.iter().filter_map(|source| if let Source::Constant(target) = source { Some(*target) } else { None });
    starts.extend(short.chain(long).map(|target| target.value as usize));
    starts.retain(|&start| start <= length);
    Ok(starts)
}

/// What a jump's trigger carries, if that is its target and comes from an immediate.
fn target_source(machine: &Machine, jump: &Move) -> Option<Source> {
    let operation = machine.operation(jump.destination.opcode()?);
    let nodes = &operation.behaviour()?.nodes;
    // A port that is wider than the operation is cut to its width first.
    let uncut = |node: NodeId| match nodes[node] {
        Node::Apply { primitive: Primitive::And, a, b, .. } if nodes[b] == Node::Constant(Width::WORD.mask()) => a,
        _ => node,
    };
    let goes_to_trigger = |node: &Node| matches!(*node, Node::Jump { target, .. } if nodes[uncut(target)] == Node::Input(operation.trigger));
    let is_immediate =
        |storage: Storage| storage.register().is_some_and(|register| machine.files[register.file].immediate.is_some());
    let is_known = nodes.values().filter(|node| node.is_control()).all(goes_to_trigger)
        && jump.source.storage().is_none_or(is_immediate);
    is_known.then_some(jump.source)
}
