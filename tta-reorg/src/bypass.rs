//! Takes reads past their register, straight from the result port or the constant that it was
//! written from, and drops the writes that this leaves unread.

use adf::{Flag, Storage, Width};
use tta_asm::{Destination, Move, Source};
use tta_sched::Cycle;
use tta_sched::graph::{Cell, Phase};

use crate::Reason;
use crate::block::Block;
use crate::timeline::{EntryId, at};

/// How many cycles are tried for a move that goes early.
const MOST_TRIES: usize = 8;

/// Whether anything changed.
pub(crate) fn bypass(block: &mut Block) -> bool {
    let mut changed = false;
    for id in block.moves() {
        let (Some((cycle, write, bits)), Some(life)) = (block.get(id), block.definition(id)) else { continue };
        let last = match write.source {
            _ if block.is_pinned(cycle, &write) => continue,
            Source::Constant(_) => Cycle::MAX,
            Source::Storage(port @ Storage::Port(_)) if block.may_bypass => block.last_cycle_with(port, cycle),
            Source::Storage(_) => continue,
        };
        let register = write.destination.storage(block.machine);
        for read in life.reads {
            let Some((when, transport, read_bits)) = block.reader(read, register) else { continue };
            let (direct, bits) = (Move { source: write.source, ..transport }, bits.min(read_bits));
            block.reason = Reason::Bypass;
            changed |= when <= last && block.replace(read.by, when, direct, bits).is_some()
                || send_early(block, read.by, direct, bits, cycle..=last).is_some();
        }
        changed |= drop_if_unread(block, id);
    }
    changed
}

fn drop_if_unread(block: &mut Block, id: EntryId) -> bool {
    let is_required = |(cycle, write, _): (Cycle, Move, Width)| {
        block.is_pinned(cycle, &write)
            || write.source.port().is_some() && block.machine.has(Flag::AlwaysWriteBackResults)
    };
    let is_unread = block.definition(id).is_some_and(|life| life.reads.is_empty() && !life.escapes)
        && !block.get(id).is_some_and(is_required);
    if is_unread {
        block.reason = Reason::Unread;
        block.remove(id);
    }
    is_unread
}

/// Puts `transport` in place of the move `id` to an operand port, in the last of `cycles` that is
/// earlier and has room. The port then holds the value, however long before its trigger that is.
pub(crate) fn send_early(
    block: &mut Block,
    id: EntryId,
    transport: Move,
    bits: Width,
    cycles: std::ops::RangeInclusive<Cycle>,
) -> Option<EntryId> {
    let (cycle, Destination::Storage(port @ Storage::Port(_))) = (block.entries[id].cycle, transport.destination)
    else {
        return None;
    };
    let previous = block.timeline.before(Cell::Storage(port), at(cycle, Phase::Write)).next();
    let first = previous.map_or(0, |event| event.cycle() + 1).max(*cycles.start());
    block.reason = Reason::EarlyOperand;
    let early = (first..cycle.min(cycles.end().saturating_add(1))).rev().take(MOST_TRIES);
    early.into_iter().find_map(|early| {
        if block.is_pinned(early, &transport) { None } else { block.replace(id, early, transport, bits) }
    })
}

impl Block<'_> {
    /// The last cycle that can read what `storage` holds in `cycle`.
    pub fn last_cycle_with(&self, storage: Storage, cycle: Cycle) -> Cycle {
        self.life(storage, at(cycle, Phase::Read)).end.map_or(Cycle::MAX, |end| end.cycle()).min(self.length - 1)
    }
}
