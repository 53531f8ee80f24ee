//! The reads and writes of every register, port and memory, in the order in which they happen.
//!
//! It holds the same accesses as the dependence graph, in a form that stays true as moves come and go.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use cranelift_entity::entity_impl;
use rustc_hash::FxHashMap;
use tta_sched::Cycle;
use tta_sched::graph::{Cell, Phase};

/// A move or a long immediate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId(u32);
entity_impl!(EntryId, "entry");

/// A guard can look back to before the block, so the cycle has a sign.
pub(crate) type Time = (i64, Phase);

pub(crate) fn at(cycle: Cycle, phase: Phase) -> Time {
    (cycle.into(), phase)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Event {
    pub time: Time,
    pub by: EntryId,
}

impl Event {
    pub fn writes(self) -> bool {
        self.time.1.writes()
    }

    pub fn cycle(self) -> Cycle {
        self.time.0.max(0) as Cycle
    }
}

#[derive(Default)]
pub(crate) struct Timeline(FxHashMap<Cell, BTreeSet<Event>>);

fn first_at(time: Time) -> Event {
    Event { time, by: EntryId(0) }
}

fn last_at(time: Time) -> Event {
    Event { time, by: EntryId(u32::MAX) }
}

impl Timeline {
    pub fn set(&mut self, cell: Cell, event: Event, happens: bool) {
        let events = self.0.entry(cell).or_default();
        _ = if happens { events.insert(event) } else { events.remove(&event) };
    }

    pub fn cells(&self) -> impl Iterator<Item = (Cell, &BTreeSet<Event>)> {
        self.0.iter().map(|(cell, events)| (*cell, events))
    }

    /// The latest first.
    pub fn before(&self, cell: Cell, time: Time) -> impl Iterator<Item = Event> {
        self.0.get(&cell).into_iter().flat_map(move |events| events.range(..first_at(time)).rev().copied())
    }

    pub fn after(&self, cell: Cell, time: Time) -> impl Iterator<Item = Event> {
        self.0.get(&cell).into_iter().flat_map(move |events| events.range(last_at(time)..).copied())
    }

    pub fn during(&self, cell: Cell, times: RangeInclusive<Time>) -> impl Iterator<Item = Event> {
        let range = first_at(*times.start())..last_at(*times.end());
        self.0
            .get(&cell)
            .filter(|_| !times.is_empty())
            .into_iter()
            .flat_map(move |events| events.range(range.clone()).copied())
    }
}
