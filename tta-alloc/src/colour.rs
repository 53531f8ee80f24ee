//! Numbers the registers of scheduled code.

use cranelift_entity::PrimaryMap;
use tta_asm::{Instruction, Move};
use tta_sched::{Schedule, Target};

use crate::graph::{Graph, Shortage, Transfer, key};
use crate::{BlockId, Prepared};

pub fn colour(
    target: &Target,
    prepared: &Prepared,
    schedules: &PrimaryMap<BlockId, &Schedule>,
) -> Result<PrimaryMap<BlockId, Vec<Instruction>>, Shortage> {
    let (function, added) = (&prepared.function, |block, index: usize| schedules[block].added[index]);
    let mut graph = Graph::new(target, function, &prepared.traffic, &added, 0);
    let transfer = |it: &Move| Transfer {
        read: it.source.register(),
        written: it.destination.register(),
        is_certain: it.guard.is_none(),
    };
    for (block, schedule) in schedules {
        let cycles = schedule.instructions.iter().map(|instruction| instruction.moves.iter().map(transfer).collect());
        graph.add_block(block, prepared.live_out(block), cycles);
    }
    let colours = graph.colour(false)?;

    let renumber = |(block, schedule): (BlockId, &&Schedule)| {
        let mut instructions = schedule.instructions.clone();
        for Instruction { moves, .. } in &mut instructions {
            for register in moves.iter_mut().flat_map(Move::registers_mut) {
                *register = colours.get(&key(function, *register, block)).copied().unwrap_or(*register);
            }
            moves.retain(|it| it.source.register().is_none_or(|source| it.destination.register() != Some(source)));
        }
        instructions
    };
    Ok(schedules.iter().map(renumber).collect())
}
