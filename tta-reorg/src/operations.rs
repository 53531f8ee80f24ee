//! Sinks a definition together with the operations and the long immediate that make its value.
//!
//! A single move cannot pass the next use of its unit. The whole operation can, and it can go to
//! another unit. Its inputs are read no later than they are live anyway, so no live range grows.

use adf::{Flag, Width};
use tta_sched::Cycle;

use crate::Reason;
use crate::block::Block;
use crate::recipe::{Recipe, Tree};
use crate::timeline::EntryId;

/// How many cycles are tried for the write, from the latest.
const MOST_CYCLES: usize = 4;

/// From the last cycle to the first. Whether anything moved.
pub(crate) fn sink(block: &mut Block) -> bool {
    block.reason = Reason::Operation;
    block.moves().into_iter().rev().filter(|&id| sink_definition(block, id).is_some()).count() > 0
}

fn sink_definition(block: &mut Block, id: EntryId) -> Option<EntryId> {
    let ((cycle, write, _), life) = (block.get(id)?, block.definition(id)?);
    let register = write.destination.storage(block.machine);
    let needed = life.reads.first().copied().or(life.end).map_or(block.length, |event| event.cycle());
    let Tree { supply, members, has_copies } = block.tree(id, false)?;
    (matches!(supply.recipe, Recipe::Run(_) | Recipe::Long(_))
        && !has_copies
        && block.machine.files[register.register()?.file].is_general())
    .then_some(())?;

    let only_read = match life.reads[..] {
        [read] if !life.escapes && !block.machine.has(Flag::AlwaysWriteBackResults) => {
            block.reader(read, register).map(|it| (read.by, it))
        }
        _ => None,
    };
    let bypassed = only_read.and_then(|(read, (cycle, transport, bits))| {
        block.place(|placer| {
            placer.remove(&members);
            placer.remove(&[read]);
            placer.deliver(&supply, transport, bits, cycle)
        })
    });
    let cycles: std::ops::Range<Cycle> = cycle + 1..needed;
    bypassed.or_else(|| {
        (!cycles.is_empty()).then_some(())?;
        block.place(|placer| {
            placer.remove(&members);
            cycles.rev().take(MOST_CYCLES).find_map(|cycle| placer.deliver(&supply, write, Width::MAX, cycle))
        })
    })
}
