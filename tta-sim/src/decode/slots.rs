//! Gives every piece of state its slot.

use std::sync::Arc;

use adf::{FileId, Machine, Opcode, PortId, Storage, UnitId, Width};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::Slot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Keeps a value of this width from cycle to cycle.
    Stored(Width),
    Constant(u64),
    /// Lives within one instruction, or one block.
    Temporary,
    /// Only ever added to.
    Counter,
    /// Only the fact that something is posted to it matters, and for a jump its value.
    Signal,
}

/// State that only some programs need.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Extra {
    Constant(u64),
    Temporary(u32),
    /// What a guard sees of a register or port.
    Delayed(Storage),
    UnitState(UnitId, Arc<str>),
    /// Posted by each operation that holds the same resources as this one.
    Claim(Opcode),
    /// One more than the cycle in which a port without a register holds its value.
    HeldIn(PortId),
    Triggers(UnitId),
    /// The value of `Triggers` for the operation whose result is in this port.
    Producer(PortId),
    LoopCount,
    LoopStart,
    LoopEnd,
    /// Between blocks: the value of the n-th post in flight, which goes to this slot.
    Carried(usize, Slot),
    /// 1 if the n-th post in flight is really there.
    IsCarried(usize),
}

pub(crate) struct Slots {
    pub kinds: PrimaryMap<Slot, Kind>,
    first_port: u32,
    first_register: PrimaryMap<FileId, u32>,
    extras: FxHashMap<Extra, Slot>,
}

impl Slots {
    pub fn new(machine: &Machine) -> Self {
        let mut kinds = PrimaryMap::from(vec![Kind::Signal]);
        let first_port = kinds.len() as u32;
        kinds.extend(machine.ports.values().map(|port| Kind::Stored(port.width)));
        let mut first_register = PrimaryMap::new();
        for file in machine.files.values() {
            first_register.push(kinds.len() as u32);
            kinds.extend((0..file.size).map(|_| Kind::Stored(file.width)));
        }
        Self { kinds, first_port, first_register, extras: FxHashMap::default() }
    }

    pub fn of(&self, storage: Storage) -> Slot {
        Slot::from_u32(match storage {
            Storage::Port(port) => self.first_port + port.as_u32(),
            Storage::Register(register) => self.first_register[register.file] + register.index,
        })
    }

    pub fn extra(&mut self, extra: Extra, kind: Kind) -> Slot {
        *self.extras.entry(extra).or_insert_with(|| self.kinds.push(kind))
    }

    pub fn existing(&self, extra: &Extra) -> Option<Slot> {
        self.extras.get(extra).copied()
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        self.extra(Extra::Constant(value), Kind::Constant(value))
    }

    pub fn wide(&mut self, extra: Extra) -> Slot {
        self.extra(extra, Kind::Stored(Width::MAX))
    }

    pub fn as_constant(&self, slot: Slot) -> Option<u64> {
        match self.kinds[slot] {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// An upper bound on the significant bits of anything but a temporary.
    pub fn bits(&self, slot: Slot) -> Width {
        match self.kinds[slot] {
            Kind::Stored(width) => width,
            Kind::Constant(value) => Width::of(value),
            _ => Width::MAX,
        }
    }

    pub fn is_stored(&self, slot: Slot) -> bool {
        matches!(self.kinds[slot], Kind::Stored(_))
    }

    /// Gives `values` the initial value of each slot that it does not have yet.
    pub fn initialize(&self, values: &mut Vec<u64>) {
        let new = (values.len() as u32..self.kinds.len() as u32).map(Slot::from_u32);
        values.extend(new.map(|slot| self.as_constant(slot).unwrap_or(0)));
    }
}
