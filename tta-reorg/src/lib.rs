//! The reorganizer: lowers the register pressure of a finished schedule, and never changes its length.
//!
//! A top-down scheduler writes each result to its register as early as it can. This pass works
//! against that, in steps that each take more time than the one before:
//!
//! 1. `bypass` takes reads past the register, and drops the writes that nothing reads any more.
//! 2. `sink` walks up from the last cycle, and pulls moves down into empty slots.
//! 3. `operations` moves whole operations, to another unit if need be.
//! 4. `relief` computes values again, parks them or spills them, where a file is still too full.
//!
//! ```
//! let machine = adf::built_in_machine("guzma", &Default::default()).unwrap();
//! let text = "scheduled\n3 -> add_o; 4 -> add_t\nadd_r -> r1\n...\nr1 -> r2\n";
//! let Ok(tta_asm::Code::Scheduled(program)) = tta_asm::read_tta(&machine, text) else { panic!() };
//! let after = tta_reorg::reorganize_program(&machine, &program, true).program;
//! assert!(after.moves().all(|transport| transport.source.register().is_none()));
//! ```

mod block;
mod bypass;
mod flow;
mod landings;
mod operations;
mod pins;
mod place;
mod pressure;
mod program;
mod recipe;
mod relief;
mod sink;
mod timeline;

use adf::{Machine, Register, Storage, UnitId};
pub use program::{Reorganization, pressure, reorganize_program};
pub use relief::{Budget, Frame};
use tta_asm::{Instruction, Move};
use tta_sched::Cycle;

use self::block::Block;

/// Each round can open chances for the next; after these, almost none remain.
const ROUNDS: usize = 3;

/// What lies before and after a block.
pub struct Surroundings<'a> {
    /// Whether later code reads the last value of a register or a port; absent if it only may.
    pub is_live_out: &'a dyn Fn(Storage) -> Option<bool>,
    /// For how many cycles a unit may still be busy with what earlier blocks started.
    pub overhang: &'a dyn Fn(UnitId) -> Cycle,
}

/// Why a move is new, or not where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Reason {
    #[error("sunk towards its first use")]
    Definition,
    #[error("sunk, so that what it needs can sink")]
    Slack,
    #[error("bypassed")]
    Bypass,
    #[error("sent to its operand port early")]
    EarlyOperand,
    #[error("dropped, since nothing reads it")]
    Unread,
    #[error("moved with its whole operation")]
    Operation,
    #[error("computed again")]
    Recomputed,
    #[error("parked")]
    Parked,
    #[error("spilled")]
    Spilled,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub cycle: Cycle,
    pub transport: Move,
    /// Whether this is a move of the input that has gone, or one of the output that has come.
    pub has_gone: bool,
    pub reason: Reason,
}

pub struct Reorganized {
    pub instructions: Vec<Instruction>,
    pub changes: Vec<Change>,
    /// For each virtual register that it added, the one whose value it holds.
    pub added: Vec<Register>,
    /// How many slots of the frame its spills take.
    pub slots: u32,
    /// The most registers by which the files were over the budget, before and after.
    pub excess: [usize; 2],
}

/// Reorganizes instructions that control enters only at the first and leaves only after the last.
///
/// With a budget their registers are virtual, and it stops when they fit. Without one it does all
/// that takes no extra move.
pub fn reorganize(
    machine: &Machine,
    instructions: Vec<Instruction>,
    surroundings: &Surroundings,
    bypass: bool,
    budget: Option<&Budget>,
) -> Reorganized {
    let mut block = Block::new(machine, instructions, surroundings, bypass);
    let excess = |block: &Block| budget.map_or(0, |budget| budget.excess(block));
    let before = excess(&block);
    for round in 0..ROUNDS {
        let works_hard = budget.is_none() || before > 0 && excess(&block) > 0;
        let changed = bypass::bypass(&mut block) | (works_hard && round > 0 && operations::sink(&mut block));
        if !((round == 0 || changed) && sink::sink(&mut block) || works_hard && round == 0) {
            break;
        }
    }
    let (added, slots) =
        budget.filter(|_| before > 0).map_or((Vec::new(), 0), |budget| relief::relieve(&mut block, budget));
    let after = if before > 0 { excess(&block) } else { 0 };
    Reorganized {
        changes: block.changes(),
        excess: [before, after],
        instructions: block.into_instructions(),
        added,
        slots,
    }
}
