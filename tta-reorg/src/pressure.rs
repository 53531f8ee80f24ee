//! Where registers are live in a block.

use adf::{FileId, Register, Storage};
use itertools::Itertools;
use tta_sched::Cycle;
use tta_sched::graph::Cell;

use crate::block::Block;
use crate::timeline::Event;

/// A stretch in which a register is live and nothing touches it.
#[derive(Clone, Copy)]
pub(crate) struct Gap {
    pub register: Register,
    /// Absent at the start of the block.
    pub after: Option<Event>,
    /// The read that it is kept for. Absent at the end of the block.
    pub before: Option<Event>,
    /// The register is live at the start of each cycle from `first` to `last`.
    pub first: Cycle,
    pub last: Cycle,
}

impl Block<'_> {
    /// Those of `live_out` that the block never touches have one gap that spans it.
    pub fn gaps(&self, live_out: &[Register], counts: impl Fn(Register) -> bool) -> Vec<Gap> {
        let touched = self.timeline.cells().filter_map(|(cell, events)| match cell {
            Cell::Storage(Storage::Register(register)) if !events.is_empty() => Some((register, Some(events))),
            _ => None,
        });
        let mut gaps = Vec::new();
        for (register, events) in touched
            .chain(live_out.iter().map(|&register| (register, None)))
            .filter(|&(it, _)| counts(it))
            .unique_by(|&(it, _)| it)
        {
            let events = events.into_iter().flatten().copied().map(Some);
            let is_live_out = (self.surroundings.is_live_out)(Storage::Register(register)) == Some(true);
            for (after, before) in [None].into_iter().chain(events).chain([None]).tuple_windows::<(Option<Event>, _)>()
            {
                let (first, last) =
                    (after.map_or(0, |event| event.cycle() + 1), before.map_or(self.length, Event::cycle));
                let is_live = before.map_or(is_live_out, |event| !event.writes());
                gaps.extend((is_live && first <= last).then_some(Gap { register, after, before, first, last }));
            }
        }
        gaps
    }
}

/// How many registers of `file` are live at the start of each cycle, and at the end.
pub(crate) fn profile(gaps: &[Gap], file: FileId, length: Cycle) -> Vec<usize> {
    let mut steps = vec![0isize; length as usize + 2];
    for gap in gaps.iter().filter(|gap| gap.register.file == file) {
        steps[gap.first as usize] += 1;
        steps[gap.last as usize + 1] -= 1;
    }
    steps.pop();
    steps
        .into_iter()
        .scan(0, |live, step| Some(*live + step).inspect(|&now| *live = now))
        .map(|live| live as usize)
        .collect()
}
