//! Gets a value from where it is to where it is wanted: by a bypass, from a register, or through
//! as many register files as the interconnect demands.

use adf::{BusSet, Direction, FileId, Guard, Register, Storage, Width};
use itertools::Itertools;
use smallvec::SmallVec;
use tta_asm::{Destination, Move, Origin, Role, Source};

use super::plan::{Input, ValueId};
use super::state::{Holding, Scheduler};
use crate::Cycle;

/// How far back a result is saved, or a register kept on for another use.
pub(super) const LOOK_BACK: Cycle = 32;

/// The receiving end of a move.
#[derive(Clone, Copy)]
pub(super) struct Sink {
    pub destination: Destination,
    pub guard: Option<Guard>,
    /// The buses that reach the destination and offer the guard.
    pub buses: BusSet,
    /// How many low bits must arrive intact.
    pub bits: Width,
    pub origin: Origin,
}

impl Sink {
    pub fn from(&self, source: Source) -> Move {
        Move { guard: self.guard, origin: self.origin, ..Move::new(source, self.destination) }
    }
}

impl Scheduler<'_> {
    pub fn sink(&self, destination: Destination, guard: Option<Guard>, bits: Width, carried: Input) -> Sink {
        let machine = self.target.machine;
        let buses = self.target.buses_at(destination.storage(machine), Direction::In);
        let variable = if let Input::Value(value) = carried { self.plan.values[value].variable } else { None };
        Sink {
            destination,
            guard,
            buses: guard.map_or(buses, |guard| buses & machine.guard_buses(guard)),
            bits,
            origin: Origin { line: self.line, variable, role: Role::Plain },
        }
    }

    pub fn register_sink(&self, register: Register, guard: Option<Guard>, carried: Input) -> Sink {
        self.sink(Destination::Storage(Storage::Register(register)), guard, self.target.word, carried)
    }

    /// Moves `input` to `sink` in `cycle`, and returns that last move.
    pub fn deliver(&mut self, input: Input, sink: Sink, cycle: Cycle) -> Option<Move> {
        if self.table.is_full(cycle) {
            return None;
        }
        let direct = match input {
            Input::Value(value) => self.bypass(value, sink, cycle).or_else(|| self.read_register(value, sink, cycle)),
            Input::Constant(constant) => self.immediate(constant, sink, cycle),
        };
        direct.or_else(|| {
            let (from, to) = self.route(input, sink);
            // Where one bus will do, another cycle is better than a detour, unless no cycle is.
            let stops = self.target.routes.stops(from, to)?;
            let stops = stops.max(self.may_detour.into());
            let from = self.sources(input, self.target.word);
            let files =
                self.target.routes.last_stops(from, to).filter(|&(_, moves)| moves <= stops).map(|(file, _)| file);
            let files: SmallVec<[FileId; 2]> = files.sorted_by_key(|&file| -self.spare(file)).collect();
            let may_detour = std::mem::take(&mut self.may_detour);
            let last =
                files.into_iter().find_map(|file| self.attempt(|this| this.pass_through(file, input, sink, cycle)));
            self.may_detour = may_detour;
            last
        })
    }

    /// The buses that `input` can always be put on, and those from which `sink` can take it.
    pub fn route(&self, input: Input, sink: Sink) -> (BusSet, BusSet) {
        let (from, to) =
            (self.sources(input, sink.bits), sink.buses & self.target.carrying(self.bits_of(input, sink.bits)));
        // On its way through a register it has to be a whole word.
        (if from.meets(to) { from } else { self.sources(input, self.target.word) }, to)
    }

    fn bits_of(&self, input: Input, wanted: Width) -> Width {
        match input {
            Input::Value(value) => self.plan.values[value].bits.min(wanted),
            Input::Constant(constant) => Width::of(wanted.cut(constant.value as u64)),
        }
    }

    fn sources(&self, input: Input, wanted: Width) -> BusSet {
        let buses = match input {
            Input::Constant(constant) => return self.target.constant_buses(constant, wanted),
            Input::Value(id) => {
                let value = &self.values[id];
                let registers = value
                    .holdings
                    .iter()
                    .filter(|holding| holding.is_open)
                    .map(|holding| Storage::Register(holding.register));
                let port = value
                    .port
                    .filter(|_| !value.holdings.iter().any(|holding| holding.is_open))
                    .map(|stay| Storage::Port(stay.port));
                registers.chain(port).map(|storage| self.target.buses_at(storage, Direction::Out)).collect::<BusSet>()
            }
        };
        buses & self.target.carrying(self.bits_of(input, wanted))
    }

    /// The first cycle in which `input` can be read.
    pub fn available(&self, input: Input) -> Cycle {
        let Input::Value(id) = input else { return 0 };
        let value = &self.values[id];
        value.holdings.iter().map(|holding| holding.ready).chain(value.port.map(|stay| stay.ready)).min().unwrap_or(0)
    }

    fn send(&mut self, value: ValueId, source: Storage, sink: Sink, cycle: Cycle) -> Option<Move> {
        let transport = sink.from(Source::Storage(source));
        let wide = self.target.carrying(self.bits_of(Input::Value(value), sink.bits));
        self.put(cycle, transport, self.target.buses_at(source, Direction::Out) & sink.buses & wide)?;
        Some(transport)
    }

    /// Takes `value` from its result port.
    pub fn bypass(&mut self, value: ValueId, sink: Sink, cycle: Cycle) -> Option<Move> {
        let stay = self.values[value].port.filter(|stay| stay.ready <= cycle)?;
        let port = Storage::Port(stay.port);
        if Some(stay.port) == self.target.machine.return_address() {
            return self.send(value, port, sink, cycle);
        }
        let has_vanished = self.target.machine.ports[stay.port].no_register && cycle > stay.ready;
        if has_vanished || !self.policy.bypass && sink.destination.register().is_none() {
            return None;
        }
        self.attempt(|this| {
            this.extend(port, stay.start, cycle)?;
            this.send(value, port, sink, cycle)
        })
    }

    fn read_register(&mut self, value: ValueId, sink: Sink, cycle: Cycle) -> Option<Move> {
        (0..self.values[value].holdings.len()).find_map(|index| {
            let holding = self.values[value].holdings[index];
            let longer = holding.last_cycle() + 1..=cycle;
            let is_kept = holding.is_open || longer.is_empty();
            let can_keep =
                || cycle - holding.last_cycle() <= LOOK_BACK && self.has_room(holding.register.file, longer.clone());
            if cycle < holding.ready || !(is_kept || can_keep()) {
                return None;
            }
            let transport = self.send(value, Storage::Register(holding.register), sink, cycle)?;
            self.value_mut(value).holdings[index].last_read = holding.last_read.max(Some(cycle));
            if !is_kept {
                self.add_pressure(holding.register, longer, 1);
            }
            Some(transport)
        })
    }

    /// Delivers `input` by way of a register in `file`, which later uses nearby can share.
    fn pass_through(&mut self, file: FileId, input: Input, sink: Sink, cycle: Cycle) -> Option<Move> {
        let register = self.new_register(file, None);
        let transport = sink.from(Source::Storage(Storage::Register(register)));
        let wide = self.target.carrying(self.bits_of(input, sink.bits));
        self.put(cycle, transport, self.target.file_buses(file, Direction::Out) & sink.buses & wide)?;

        let inward = self.register_sink(register, None, input);
        let mut cycles = (self.available(input).max(cycle.saturating_sub(self.patience))..cycle).rev();
        let ready = 1 + cycles
            .find(|&write| self.has_room(file, write + 1..=cycle) && self.deliver(input, inward, write).is_some())?;
        self.add_pressure(register, ready..=cycle, 1);
        if let Input::Value(value) = input {
            self.value_mut(value).holdings.push(Holding {
                register,
                ready,
                last_read: Some(cycle),
                is_open: false,
                optional_write: None,
            });
        }
        Some(transport)
    }
}
