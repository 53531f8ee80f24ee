//! Reorganizes a whole program that has real registers and addresses, a block at a time.

use adf::{Machine, Register, Storage, UnitId};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_asm::{Move, Program};
use tta_sched::Cycle;

use crate::block::Block;
use crate::flow::Flow;
use crate::pressure::profile;
use crate::{Change, Surroundings, reorganize};

pub struct Reorganization {
    pub program: Program,
    /// Their cycles are addresses.
    pub changes: Vec<Change>,
    /// A jump that could land anywhere, and its address. With one, nothing is safe to change.
    pub wild_jump: Option<(usize, Move)>,
}

/// Keeps every address, the cycles that a run takes, its output, and the final value of every register.
pub fn reorganize_program(machine: &Machine, program: &Program, bypass: bool) -> Reorganization {
    let flow = match Flow::new(machine, program) {
        Ok(flow) => flow,
        Err(jump) => return Reorganization { program: program.clone(), changes: Vec::new(), wild_jump: Some(jump) },
    };
    let overhangs = overhangs(machine, program, &flow);
    let registers = machine
        .files
        .keys()
        .filter(|&file| machine.files[file].immediate.is_none())
        .flat_map(|file| machine.registers(file));
    let (mut instructions, mut changes) = (Vec::new(), Vec::new());
    for (block, live) in flow.blocks.iter().zip(flow.live_out(registers.map(Storage::Register).collect())) {
        // What is live on some path may be dead on the one that a run takes.
        let is_live_out = &|storage| (!live.contains(&storage)).then_some(false);
        let surroundings = Surroundings { is_live_out, overhang: &|unit| overhangs.get(&unit).copied().unwrap_or(0) };
        let done = reorganize(machine, program.instructions[block.clone()].to_vec(), &surroundings, bypass, None);
        instructions.extend(done.instructions);
        changes.extend(
            done.changes.into_iter().map(|change| Change { cycle: change.cycle + block.start as Cycle, ..change }),
        );
    }
    Reorganization { program: Program { instructions, ..program.clone() }, changes, wild_jump: None }
}

/// For each unit, the most cycles that it stays busy after some block has ended.
fn overhangs(machine: &Machine, program: &Program, flow: &Flow) -> FxHashMap<UnitId, Cycle> {
    let mut overhangs = FxHashMap::<UnitId, Cycle>::default();
    for (block, address) in flow.blocks.iter().flat_map(|block| block.clone().map(move |address| (block, address))) {
        for opcode in program.instructions[address].moves.iter().filter_map(|transport| transport.destination.opcode())
        {
            let overhang = overhangs.entry(opcode.unit).or_default();
            *overhang = machine.busy_cycles(opcode).saturating_sub((block.end - address) as Cycle).max(*overhang);
        }
    }
    overhangs
}

/// How many general-purpose registers are live at each address, unless a jump could land anywhere.
pub fn pressure(machine: &Machine, program: &Program) -> Option<Vec<usize>> {
    let (flow, mut pressure) = (Flow::new(machine, program).ok()?, Vec::new());
    for (block, live) in
        flow.blocks.iter().zip(flow.live_out(program.exit_code.map(Storage::Register).into_iter().collect()))
    {
        let surroundings = Surroundings { is_live_out: &|storage| Some(live.contains(&storage)), overhang: &|_| 0 };
        let counts =
            |register: Register| machine.files[register.file].is_general() && !machine.is_zero_register(register);
        let whole = Block::new(machine, program.instructions[block.clone()].to_vec(), &surroundings, false);
        let gaps = whole.gaps(&live.iter().filter_map(|storage| storage.register()).collect_vec(), counts);
        let profiles = machine.files.keys().map(|file| profile(&gaps, file, whole.length)).collect_vec();
        pressure.extend((0..block.len()).map(|cycle| profiles.iter().map(|profile| profile[cycle]).sum::<usize>()));
    }
    Some(pressure)
}
