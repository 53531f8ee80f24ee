//! A scheduled block in the scheduler's own table, with changes that can be tried and taken back.

use adf::{BusSet, Machine, Storage, Width};
use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use tta_asm::{Instruction, LongImmediate, Move, Row, Source, connecting_buses};
use tta_sched::graph::{Cell, Phase, touches};
use tta_sched::{Cycle, Table};

use crate::timeline::{EntryId, Event, Time, Timeline, at};
use crate::{Change, Reason, Surroundings};

/// A value with more reads than this is taken to have no end of them, which keeps every query short.
const MOST_READS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Item {
    /// With how many low bits of its source it delivers. Its bus is out of date.
    Move(Move, Width),
    Immediate(LongImmediate),
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub cycle: Cycle,
    pub item: Item,
    pub is_present: bool,
    /// Why it came, or why it went. Absent for an entry of the input that is still there.
    reason: Option<Reason>,
}

pub(crate) struct Block<'a> {
    pub machine: &'a Machine,
    pub surroundings: &'a Surroundings<'a>,
    pub may_bypass: bool,
    pub table: Table<'a>,
    pub length: Cycle,
    /// Those of the input come first, in the order of their cycles.
    pub entries: PrimaryMap<EntryId, Entry>,
    inputs: usize,
    pub timeline: Timeline,
    /// Given to what comes and goes from now on.
    pub reason: Reason,
    /// Each entry that came or went in the attempts under way, with its row as it was before.
    journal: Vec<(EntryId, Option<Reason>, Row)>,
    attempts: usize,
}

/// What happens to one value of a register or a port.
pub(crate) struct Life {
    pub reads: SmallVec<[Event; 2]>,
    /// The write that replaces it.
    pub end: Option<Event>,
    /// Whether something other than `reads` may need it.
    pub escapes: bool,
}

impl<'a> Block<'a> {
    pub fn new(
        machine: &'a Machine,
        instructions: Vec<Instruction>,
        surroundings: &'a Surroundings<'a>,
        may_bypass: bool,
    ) -> Self {
        let (length, mut entries) = (instructions.len() as Cycle, PrimaryMap::new());
        for (cycle, instruction) in (0..).zip(&instructions) {
            let moves =
                instruction.moves.iter().map(|&transport| Item::Move(transport, carried_bits(machine, &transport)));
            let items = moves.chain(instruction.immediates.iter().copied().map(Item::Immediate));
            items.for_each(|item| _ = entries.push(Entry { cycle, item, is_present: false, reason: None }));
        }
        let row = |instruction| {
            Row::new(instruction, |transport| buses_for(machine, transport, carried_bits(machine, transport)))
        };
        let (table, inputs) = (Table::new(machine, instructions.into_iter().map(row).collect()), entries.len());
        let (timeline, journal) = Default::default();
        let mut block = Self {
            machine,
            surroundings,
            may_bypass,
            table,
            length,
            entries,
            inputs,
            timeline,
            reason: Reason::Slack,
            journal,
            attempts: 0,
        };
        block.entries.keys().for_each(|id| block.toggle(id));
        block
    }

    pub fn into_instructions(self) -> Vec<Instruction> {
        self.table.into_instructions(self.length)
    }

    /// Why a move has come, unless it is one of the input.
    pub fn reason_for(&self, id: EntryId) -> Option<Reason> {
        self.entries[id].reason
    }

    pub fn changes(&self) -> Vec<Change> {
        let change = |(index, entry): (usize, &Entry)| match (entry.item, entry.reason) {
            (Item::Move(transport, _), Some(reason)) if entry.is_present != (index < self.inputs) => {
                Some(Change { cycle: entry.cycle, transport, has_gone: !entry.is_present, reason })
            }
            _ => None,
        };
        self.entries.values().enumerate().filter_map(change).collect()
    }

    /// The cycle of a move that is there, the move, and its bits.
    pub fn get(&self, id: EntryId) -> Option<(Cycle, Move, Width)> {
        match self.entries[id] {
            Entry { cycle, item: Item::Move(transport, bits), is_present: true, .. } => Some((cycle, transport, bits)),
            _ => None,
        }
    }

    /// In the order of their cycles.
    pub fn moves(&self) -> Vec<EntryId> {
        let mut ids: Vec<_> = self.entries.keys().filter(|&id| self.get(id).is_some()).collect();
        ids.sort_by_key(|&id| self.entries[id].cycle);
        ids
    }

    fn toggle(&mut self, by: EntryId) {
        let Entry { cycle, item, is_present, .. } = self.entries[by];
        self.entries[by].is_present = !is_present;
        let mut set = |cell, delay: i32, phase| {
            self.timeline.set(cell, Event { time: (i64::from(cycle) + i64::from(delay), phase), by }, !is_present)
        };
        match item {
            Item::Move(transport, _) => {
                touches(self.machine, &transport, |cell, touch| set(cell, touch.delay, touch.phase))
            }
            Item::Immediate(immediate) => set(Cell::Storage(Storage::Register(immediate.register)), 0, Phase::Land),
        }
    }

    fn record(&mut self, id: EntryId) {
        let entry = &mut self.entries[id];
        let reason = entry.reason.replace(self.reason);
        if self.attempts > 0 {
            self.journal.push((id, reason, self.table.row(entry.cycle).clone()));
        }
        self.toggle(id);
    }

    /// Keeps the changes of `action` only if it succeeds.
    pub fn attempt<T>(&mut self, action: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.journal.len();
        self.attempts += 1;
        let result = action(self);
        self.attempts -= 1;
        while result.is_none() && self.journal.len() > mark {
            let (id, reason, row) = self.journal.pop().expect("it is longer than the mark");
            *self.table.row_mut(self.entries[id].cycle) = row;
            self.entries[id].reason = reason;
            self.toggle(id);
        }
        if self.attempts == 0 {
            self.journal.clear();
        }
        result
    }

    /// Adds `item` if the resources allow. It is for the caller to see to the dependences.
    pub fn add(&mut self, cycle: Cycle, item: Item) -> Option<EntryId> {
        let fit = match item {
            Item::Move(transport, bits) => self.table.fit(cycle, transport, buses_for(self.machine, &transport, bits)),
            Item::Immediate(immediate) => self.table.fit_immediate(cycle, immediate),
        };
        let (fit, id) = (fit.ok()?, self.entries.push(Entry { cycle, item, is_present: false, reason: None }));
        self.record(id);
        self.table.row_mut(cycle).commit(fit);
        Some(id)
    }

    pub fn remove(&mut self, id: EntryId) {
        self.record(id);
        let Entry { cycle, item, .. } = self.entries[id];
        match item {
            Item::Move(transport, _) => self.table.row_mut(cycle).remove(&transport),
            Item::Immediate(immediate) => self.table.row_mut(cycle).remove_immediate(immediate),
        };
    }

    /// Puts `transport` in `cycle` in place of `old`, if the resources allow.
    pub fn replace(&mut self, old: EntryId, cycle: Cycle, transport: Move, bits: Width) -> Option<EntryId> {
        let item = Item::Move(transport, bits);
        // Only in its own cycle or its own unit can a move be in its own way.
        if cycle != self.entries[old].cycle
            && transport.destination.opcode().is_none_or(|it| self.machine.units[it.unit].safe_distance <= 1)
        {
            return self.add(cycle, item).inspect(|_| self.remove(old));
        }
        self.attempt(|this| {
            this.remove(old);
            this.add(cycle, item)
        })
    }

    /// The write whose value `storage` holds at `time`, if that is in the block. Absent outside if
    /// there are too many reads to tell.
    pub fn writer(&self, storage: Storage, time: Time) -> Option<Option<Event>> {
        let mut earlier = self.timeline.before(Cell::Storage(storage), time);
        match earlier.by_ref().take(MOST_READS).find(|event| event.writes()) {
            None if earlier.next().is_some() => None,
            found => Some(found),
        }
    }

    /// From `time` on, of the value that `storage` then holds.
    pub fn life(&self, storage: Storage, time: Time) -> Life {
        let mut later = self.timeline.after(Cell::Storage(storage), time).peekable();
        let reads: SmallVec<_> =
            std::iter::from_fn(|| later.next_if(|event| !event.writes())).take(MOST_READS).collect();
        let end = later.next();
        // A result that lands after the block has ended leaves the old one to be read there first.
        let lasts =
            end.is_none_or(|end| end.cycle() >= self.length) && (self.surroundings.is_live_out)(storage) != Some(false);
        Life { escapes: lasts || end.is_some_and(|end| !end.writes()), reads, end }
    }

    /// Whether `storage` can be given a new value for these times, apart from what `except` does to it.
    pub fn is_free(&self, storage: Storage, from: Time, until: Time, except: Option<EntryId>) -> bool {
        let is_idle = self.timeline.during(Cell::Storage(storage), from..=until).all(|event| Some(event.by) == except);
        is_idle && matches!(self.life(storage, until), Life { reads, escapes: false, .. } if reads.is_empty())
    }

    /// The value that the move `id` writes, if it is a register's.
    pub fn definition(&self, id: EntryId) -> Option<Life> {
        let (cycle, transport, _) = self.get(id)?;
        Some(self.life(Storage::Register(transport.destination.register()?), at(cycle, Phase::Write)))
    }

    /// The move behind `event`, if all that it does with `storage` is take it as its source.
    pub fn reader(&self, event: Event, storage: Storage) -> Option<(Cycle, Move, Width)> {
        let is_only_source = |transport: &Move| {
            transport.source == Source::Storage(storage)
                && transport.guard.is_none_or(|guard| {
                    guard.storage != storage && transport.destination.storage(self.machine) != storage
                })
        };
        self.get(event.by).filter(|(_, transport, _)| is_only_source(transport))
    }
}

pub(crate) fn end_bits(machine: &Machine, transport: &Move) -> Width {
    let source = match transport.source {
        Source::Storage(storage) => machine.width_of(storage),
        Source::Constant(constant) => Width::of(constant.value as u64),
    };
    source.min(machine.width_of(transport.destination.storage(machine)))
}

/// How many low bits of its source a move delivers.
fn carried_bits(machine: &Machine, transport: &Move) -> Width {
    end_bits(machine, transport).min(machine.buses[transport.bus].width)
}

/// The buses on which a move would deliver exactly `bits`.
fn buses_for(machine: &Machine, transport: &Move, bits: Width) -> BusSet {
    let ends = end_bits(machine, transport);
    connecting_buses(machine, transport).filter(|bus| machine.buses[bus].width.min(ends) == bits)
}
