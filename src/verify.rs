//! Compares a finished simulation with the reference interpreter.

use adf::Machine;
use tta_asm::Program;
use tta_ir::Interpreter;
use tta_sim::Simulator;

/// Declared data larger than this is compared only where the reference has written near.
const LARGEST_SWEEP: u64 = 1 << 24;

/// Runs `reference`, and describes the first way in which it ends up unlike `simulator`, which
/// printed `output`.
pub fn compare(
    machine: &Machine,
    program: &Program,
    simulator: &Simulator,
    output: &[u8],
    reference: &mut Interpreter,
) -> Result<(), String> {
    // Far more steps than these cycles could have run, so that only a real loop runs out.
    let fuel = (simulator.cycle() + 1000).saturating_mul(16 * machine.buses.len() as u64);
    reference.input = simulator.input().to_vec().into_iter();
    let exit_code =
        reference.run(Some(fuel)).map_err(|failure| format!("the reference interpreter stopped: {failure}"))?;
    if output != reference.output {
        let same = output.iter().zip(&reference.output).take_while(|(a, b)| a == b).count();
        return Err(format!("the output differs from byte {same} on"));
    }
    // A narrow word is not widened on its way to a wide register.
    let word = reference.word().min(adf::Width::WORD);
    if word.cut(simulator.exit_code() as u64) != word.cut(exit_code as u64) {
        return Err(format!("the exit code is {}, and should be {exit_code}", simulator.exit_code()));
    }

    let has_locals = reference.has_locals();
    let in_stack = |space, address| {
        program.stack.is_some_and(|stack| stack.space == space && (stack.limit..stack.top).contains(&address))
    };
    let touched = reference
        .memories
        .iter()
        .flat_map(|(space, pages)| pages.touched().map(move |(address, cell)| (space, address, cell)));
    let touched = touched.filter(|&(space, address, cell)| {
        machine.spaces[space].contains(address, 1) && (cell != 0 && !has_locals || !in_stack(space, address))
    });
    let declared = program.data.values().filter(|datum| datum.size <= LARGEST_SWEEP).flat_map(|datum| {
        (0..datum.size)
            .map(|offset| datum.address + offset)
            .map(|address| (datum.space, address, reference.memories[datum.space].get(address)))
    });
    let mut settled = declared.chain(touched).filter(|&(space, address, _)| !reference.is_vague(space, address));
    match settled.find(|&(space, address, cell)| simulator.read_memory(space, address) != cell) {
        Some((space, address, cell)) => {
            let (name, found) = (&machine.spaces[space].name, simulator.read_memory(space, address));
            Err(format!("`{name}:{address:#x}` holds {found:#x}, and should hold {cell:#x}"))
        }
        None => Ok(()),
    }
}
