//! The reorganizer: shortens live ranges in a finished schedule, without changing its length.
//!
//! A top-down scheduler writes each result to its register as early as it can. This pass walks
//! back from the last cycle and pulls moves down into empty slots, so that values wait in result
//! ports instead of registers. Where a port still holds a value when it is read from a register,
//! the read becomes a bypass, and a write that nothing reads any more goes.

mod block;
mod bypass;
mod program;
mod sink;

use adf::{Machine, Register, UnitId};
pub use program::reorganize_program;
use tta_asm::Instruction;
use tta_sched::Cycle;

/// Each round can open bypasses for the next; after these, almost none remain.
const ROUNDS: usize = 2;

/// What lies before and after a block.
pub struct Surroundings<'a> {
    /// Whether later code reads a register's last value; absent if that is not known.
    pub is_live_out: &'a dyn Fn(Register) -> Option<bool>,
    /// For how many cycles a unit may still be busy with what earlier blocks started.
    pub overhang: &'a dyn Fn(UnitId) -> Cycle,
}

/// Reorganizes instructions that control enters only at the first and leaves only after the last.
/// Their registers may be virtual or real.
pub fn reorganize(
    machine: &Machine,
    instructions: Vec<Instruction>,
    surroundings: &Surroundings,
    bypass: bool,
) -> Vec<Instruction> {
    let mut block = block::Block::new(machine, instructions, surroundings);
    for round in 0..ROUNDS {
        let bypassed = bypass && bypass::bypass(&mut block);
        if !((round == 0 || bypassed) && sink::sink(&mut block)) {
            break;
        }
    }
    block.into_instructions()
}
