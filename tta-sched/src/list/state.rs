//! A schedule in the making: where each value is, what each port holds, how full each file is.
//!
//! Every change is journalled, so that a way of placing a step can be tried and taken back.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use adf::{BusSet, FileId, Line, PortId, Register, Storage, Width};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{LongImmediate, Move, Row};

use super::plan::{Input, Plan, Task, ValueId, ValueInfo};
use super::{Caution, Policy, Schedule};
use crate::{Cycle, Region, Table, Target, Temp};

/// The end of a stay that lasts until the value's last use is placed.
pub(super) const FOREVER: Cycle = Cycle::MAX;

#[derive(Clone, Default)]
pub(super) struct Value {
    pub data_uses: u32,
    pub guard_uses: u32,
    pub port: Option<Stay>,
    pub holdings: SmallVec<[Holding; 1]>,
    /// The flag that it was last given, and the start of its tenancy there.
    pub flag: Option<(Register, Cycle)>,
    /// Whether that flag is kept for all its remaining uses.
    pub keeps_flag: bool,
    /// The first cycle in which its own register could be written, in case that write is dropped.
    pub writable: Cycle,
    /// The last cycle in which a guard tests it.
    pub last_guard: Cycle,
}

/// A value's time in the result port that it landed in.
#[derive(Clone, Copy)]
pub(super) struct Stay {
    pub port: PortId,
    /// The start of its tenancy.
    pub start: Cycle,
    pub ready: Cycle,
}

/// A value's time in a register.
#[derive(Clone, Copy)]
pub(super) struct Holding {
    pub register: Register,
    pub ready: Cycle,
    pub last_read: Option<Cycle>,
    /// Whether the register is kept for all the value's remaining uses.
    pub is_open: bool,
    /// The move that filled it, if that can go when nothing reads the register.
    pub optional_write: Option<Move>,
}

impl Holding {
    pub fn last_cycle(&self) -> Cycle {
        self.last_read.unwrap_or(self.ready)
    }
}

/// A stretch of cycles in which a port, a flag or an immediate register must keep one value.
#[derive(Clone, Copy)]
pub(super) struct Tenancy {
    pub until: Cycle,
    /// With the number of its low bits that are right. Absent if no later move may rely on it.
    pub holds: Option<(Input, Width)>,
}

/// How many registers of a file are taken in each cycle.
#[derive(Clone, Default)]
struct Pressure {
    counts: Vec<i32>,
    /// In every cycle after those.
    beyond: i32,
}

impl Pressure {
    fn add(&mut self, cycles: &RangeInclusive<Cycle>, change: i32) {
        let (start, is_open) = (*cycles.start() as usize, *cycles.end() == FOREVER);
        let end = if is_open { start.max(self.counts.len()) } else { *cycles.end() as usize + 1 };
        self.counts.resize(end.max(self.counts.len()), self.beyond);
        self.counts[start.min(end)..end].iter_mut().for_each(|count| *count += change);
        self.beyond += if is_open { change } else { 0 };
    }

    fn peak(&self, cycles: &RangeInclusive<Cycle>) -> i32 {
        let known = self.counts.iter().take(*cycles.end() as usize + 1).skip(*cycles.start() as usize);
        let beyond = (*cycles.end() as usize >= self.counts.len()).then_some(self.beyond);
        known.copied().chain(beyond).max().unwrap_or(0)
    }
}

enum Undo {
    Move(Cycle, Move),
    Row(Cycle, Row),
    Value(ValueId, Value),
    Tenancy(Storage, Cycle, Option<Tenancy>),
    Pressure(FileId, RangeInclusive<Cycle>, i32),
    Register,
}

pub(super) struct Scheduler<'a> {
    pub target: &'a Target<'a>,
    pub region: &'a Region<'a>,
    pub plan: &'a Plan,
    pub policy: Policy,
    pub table: Table<'a>,
    pub values: PrimaryMap<ValueId, Value>,
    tenancies: FxHashMap<Storage, BTreeMap<Cycle, Tenancy>>,
    pressure: SecondaryMap<FileId, Pressure>,
    added: Vec<Option<Temp>>,
    journal: Vec<Undo>,
    /// The latest cycle of any step but the jump.
    pub frontier: Cycle,
    /// From this cycle on, nothing has been reserved.
    pub horizon: Cycle,
    /// The last cycle that reads the return address.
    pub link_read: Cycle,
    // Of the attempt under way:
    pub line: Line,
    /// How many cycles ahead of its use a value may be sent.
    pub patience: Cycle,
    /// Whether to go over a file's size rather than wait, and leave it to the allocator.
    pub overdraw: bool,
    /// Whether to go through a register even where one bus would do. That helps where the two ends
    /// of a move, or two moves of one step, need the same port.
    pub may_detour: bool,
}

impl<'a> Scheduler<'a> {
    pub fn new(target: &'a Target<'a>, region: &'a Region<'a>, plan: &'a Plan, policy: Policy) -> Self {
        let unplaced =
            |info: &ValueInfo| Value { data_uses: info.data_uses, guard_uses: info.guard_uses, ..Value::default() };
        let mut scheduler = Self {
            target,
            region,
            plan,
            policy,
            table: Table::new(target.machine, Vec::new()),
            values: plan.values.values().map(unplaced).collect(),
            tenancies: FxHashMap::default(),
            pressure: SecondaryMap::new(),
            added: Vec::new(),
            journal: Vec::new(),
            frontier: 0,
            horizon: 0,
            link_read: 0,
            line: Line::default(),
            patience: 0,
            overdraw: false,
            may_detour: false,
        };
        for (value, info) in plan.values.iter().filter(|(_, info)| info.is_live_in) {
            scheduler.hold(value, info.home.expect("what is live into a region has a register"), 0, None);
        }
        scheduler.values[plan.return_address].port =
            target.machine.return_address().map(|port| Stay { port, start: 0, ready: 0 });
        scheduler.journal.clear();
        scheduler
    }

    pub fn finish(self, length: Cycle) -> Schedule {
        Schedule { instructions: self.table.into_instructions(length), added: self.added }
    }

    /// Keeps the changes of `action` only if it succeeds.
    pub fn attempt<T>(&mut self, action: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.journal.len();
        let result = action(self);
        if result.is_none() {
            self.roll_back(mark);
        }
        result
    }

    /// How many slots and long immediates the changes since the last commit take.
    pub fn cost(&self) -> usize {
        self.journal.iter().filter(|undo| matches!(undo, Undo::Move(..) | Undo::Row(..))).count()
    }

    pub fn roll_back(&mut self, mark: usize) {
        while self.journal.len() > mark {
            match self.journal.pop().expect("it is longer than the mark") {
                Undo::Move(cycle, transport) => _ = self.table.row_mut(cycle).remove(&transport),
                Undo::Row(cycle, row) => *self.table.row_mut(cycle) = row,
                Undo::Value(id, value) => self.values[id] = value,
                Undo::Tenancy(storage, start, old) => _ = self.replace_tenancy(storage, start, old),
                Undo::Pressure(file, cycles, change) => self.pressure[file].add(&cycles, -change),
                Undo::Register => _ = self.added.pop(),
            }
        }
    }

    /// Makes the changes so far final.
    pub fn commit(&mut self) {
        let machine = self.target.machine;
        for undo in self.journal.drain(..) {
            if let Undo::Move(cycle, transport) = undo {
                self.horizon = self
                    .horizon
                    .max(cycle + transport.destination.opcode().map_or(1, |opcode| machine.busy_cycles(opcode)));
                if transport.source.port().is_some_and(|port| Some(port) == machine.return_address()) {
                    self.link_read = self.link_read.max(cycle);
                }
            }
        }
    }

    pub fn put(&mut self, cycle: Cycle, transport: Move, options: BusSet) -> Option<()> {
        let fit = self.table.fit(cycle, transport, options).ok()?;
        self.table.row_mut(cycle).commit(fit);
        self.journal.push(Undo::Move(cycle, transport));
        Some(())
    }

    pub fn put_immediate(&mut self, cycle: Cycle, immediate: LongImmediate) -> Option<()> {
        let fit = self.table.fit_immediate(cycle, immediate).ok()?;
        self.journal.push(Undo::Row(cycle, self.table.row(cycle).clone()));
        self.table.row_mut(cycle).commit(fit);
        Some(())
    }

    pub fn value_mut(&mut self, id: ValueId) -> &mut Value {
        self.journal.push(Undo::Value(id, self.values[id].clone()));
        &mut self.values[id]
    }

    /// A virtual register in `file`, which stands for `temp` if it is kept for all its uses.
    pub fn new_register(&mut self, file: FileId, temp: Option<Temp>) -> Register {
        self.journal.push(Undo::Register);
        self.added.push(temp);
        Register::new_virtual(file, (self.region.temps.len() + self.added.len() - 1) as u32)
    }

    /// The tenancy of `storage` that starts last, by `cycle` at the latest.
    pub fn tenant(&self, storage: Storage, cycle: Cycle) -> Option<(Cycle, Tenancy)> {
        self.tenancies.get(&storage)?.range(..=cycle).next_back().map(|(&start, &tenancy)| (start, tenancy))
    }

    pub fn next_tenancy(&self, storage: Storage, after: Cycle) -> Cycle {
        let next = self.tenancies.get(&storage).and_then(|timeline| timeline.range(after + 1..).next());
        next.map_or(FOREVER, |(&start, _)| start)
    }

    pub fn is_vacant(&self, storage: Storage, cycles: RangeInclusive<Cycle>) -> bool {
        self.tenant(storage, *cycles.end()).is_none_or(|(_, tenancy)| tenancy.until < *cycles.start())
    }

    pub fn occupy(&mut self, storage: Storage, start: Cycle, tenancy: Tenancy) {
        let old = self.replace_tenancy(storage, start, Some(tenancy));
        self.journal.push(Undo::Tenancy(storage, start, old));
    }

    /// Lengthens the tenancy that began at `start`, unless another begins by `until`.
    pub fn extend(&mut self, storage: Storage, start: Cycle, until: Cycle) -> Option<()> {
        let (_, tenancy) = self.tenant(storage, until).filter(|&(latest, _)| latest == start)?;
        if tenancy.until < until {
            self.occupy(storage, start, Tenancy { until, ..tenancy });
        }
        Some(())
    }

    fn replace_tenancy(&mut self, storage: Storage, start: Cycle, tenancy: Option<Tenancy>) -> Option<Tenancy> {
        let timeline = self.tenancies.entry(storage).or_default();
        match tenancy {
            Some(tenancy) => timeline.insert(start, tenancy),
            None => timeline.remove(&start),
        }
    }

    /// How many registers of `file` stay free, once everything placed so far is over.
    pub fn spare(&self, file: FileId) -> i32 {
        self.target.registers[file].len() as i32 - self.pressure[file].beyond
    }

    /// Whether one more register of `file` can be taken for `cycles`, or waiting would not help.
    pub fn has_room(&self, file: FileId, cycles: RangeInclusive<Cycle>) -> bool {
        self.overdraw
            || self.policy.caution == Caution::Greedy
            || self.spare(file) <= 0
            || self.pressure[file].peak(&cycles) < self.target.registers[file].len() as i32
    }

    pub fn add_pressure(&mut self, register: Register, cycles: RangeInclusive<Cycle>, change: i32) {
        if self.target.is_assignable(register) && !cycles.is_empty() {
            self.pressure[register.file].add(&cycles, change);
            self.journal.push(Undo::Pressure(register.file, cycles, change));
        }
    }

    /// Records that `register` holds `value` from `ready` on, for all its uses.
    pub fn hold(&mut self, value: ValueId, register: Register, ready: Cycle, optional_write: Option<Move>) {
        self.value_mut(value).holdings.push(Holding {
            register,
            ready,
            last_read: None,
            is_open: true,
            optional_write,
        });
        self.add_pressure(register, ready..=FOREVER, 1);
    }

    /// Whether `value` has uses to come that only its result port could serve.
    pub fn needs_port(&self, id: ValueId) -> bool {
        let value = &self.values[id];
        let has_uses = value.data_uses > 0 || value.guard_uses > 0 && !value.keeps_flag;
        has_uses && !value.holdings.iter().any(|holding| holding.is_open)
    }

    pub fn takes_waiting_result(&self, task: &Task) -> bool {
        task.used().any(|value| self.needs_port(value))
    }

    /// How many more values are live after `task` than before it.
    pub fn growth(&self, task: &Task) -> i32 {
        let counts = |&value: &ValueId| self.plan.values[value].takes_register(self.target);
        let is_last_use = |&id: &ValueId| {
            let uses = task.used().filter(|&other| other == id).count() as u32;
            self.values[id].data_uses + self.values[id].guard_uses == uses && !self.plan.values[id].is_live_out
        };
        let dying: SmallVec<[_; 4]> = task.used().filter(counts).filter(is_last_use).collect();
        let distinct =
            dying.iter().enumerate().filter(|&(index, value)| !dying[..index].iter().contains(value)).count();
        task.outputs.iter().filter(|value| counts(value)).count() as i32 - distinct as i32
    }
}
