//! A scheduled block in the scheduler's own table, and the rules for which moves may change.

use adf::operation::Node;
use adf::{BusSet, Flag, Guard, Machine, Owner, Storage, UnitId, Width};
use tta_asm::{Instruction, Move, Row, Source, connecting_buses};
use tta_sched::graph::{self, Graph, Placed};
use tta_sched::{Cycle, Table};

use crate::Surroundings;

pub(crate) struct Block<'a> {
    pub machine: &'a Machine,
    pub surroundings: &'a Surroundings<'a>,
    table: Table<'a>,
    pub length: Cycle,
}

impl<'a> Block<'a> {
    pub fn new(machine: &'a Machine, instructions: Vec<Instruction>, surroundings: &'a Surroundings<'a>) -> Self {
        let length = instructions.len() as Cycle;
        let row = |instruction| {
            Row::new(instruction, |transport| buses_for(machine, transport, carried_bits(machine, transport)))
        };
        Self { machine, surroundings, table: Table::new(machine, instructions.into_iter().map(row).collect()), length }
    }

    pub fn into_instructions(self) -> Vec<Instruction> {
        self.table.into_instructions(self.length)
    }

    /// Its nodes are in the order of their cycles.
    pub fn graph(&self) -> Graph<Placed> {
        let moves = (0..self.length)
            .flat_map(|cycle| self.table.row(cycle).moves().iter().map(move |&transport| Placed { cycle, transport }));
        graph::of_schedule(self.machine, moves)
    }

    pub fn is_full(&self, cycle: Cycle) -> bool {
        self.table.is_full(cycle)
    }

    pub fn remove(&mut self, placed: Placed) {
        self.table.row_mut(placed.cycle).remove(&placed.transport);
    }

    /// Puts `new`, carrying `bits`, in place of `old` if the resources allow.
    pub fn replace(&mut self, old: Placed, new: Placed, bits: Width) -> bool {
        let (before, options) = self.table.row_mut(old.cycle).remove(&old.transport).expect("the move is in its row");
        match self.table.fit(new.cycle, new.transport, buses_for(self.machine, &new.transport, bits)) {
            Ok(fit) => self.table.row_mut(new.cycle).commit(fit),
            Err(_) => {
                self.table.row_mut(old.cycle).restore(before, options);
                return false;
            }
        }
        true
    }

    /// Whether a move depends on more than the graph of this block can show.
    pub fn is_pinned(&self, Placed { cycle, transport }: Placed) -> bool {
        let machine = self.machine;
        let is_delicate = |storage: Storage| match storage {
            Storage::Register(register) => {
                machine.files[register.file].immediate.is_some()
                    || machine.is_zero_register(register)
                    || self.has_slow_guard(storage)
            }
            Storage::Port(port) => match machine.ports[port].owner {
                Owner::Unit(unit) => cycle < (self.surroundings.overhang)(unit) || self.has_timed_ports(unit),
                Owner::File(_) => true,
            },
        };
        transport.guard.is_some()
            || transport
                .triggers(machine, |node| node.is_control() || matches!(node, Node::Cycle | Node::ProgramCounter))
            || transport.source.storage().into_iter().chain([transport.destination.storage(machine)]).any(is_delicate)
    }

    /// Such a guard can look back from the next block into this one.
    fn has_slow_guard(&self, storage: Storage) -> bool {
        let guard = Guard { storage, inverted: false };
        self.machine.guard_latency(storage) > 1
            && [guard, guard.opposite()].iter().any(|guard| self.machine.guards.contains_key(guard))
    }

    fn has_timed_ports(&self, unit: UnitId) -> bool {
        let is_timed = |&port| self.machine.ports[port].no_register || self.has_slow_guard(Storage::Port(port));
        self.machine.has(Flag::TriggerInvalidatesOldResults) || self.machine.units[unit].ports.iter().any(is_timed)
    }
}

fn end_bits(machine: &Machine, transport: &Move) -> Width {
    let source = match transport.source {
        Source::Storage(storage) => machine.width_of(storage),
        Source::Constant(constant) => Width::of(constant.value as u64),
    };
    source.min(machine.width_of(transport.destination.storage(machine)))
}

/// How many low bits of its source a move delivers.
pub(crate) fn carried_bits(machine: &Machine, transport: &Move) -> Width {
    end_bits(machine, transport).min(machine.buses[transport.bus].width)
}

/// The buses on which a move would deliver exactly `bits`.
fn buses_for(machine: &Machine, transport: &Move, bits: Width) -> BusSet {
    let ends = end_bits(machine, transport);
    connecting_buses(machine, transport).filter(|bus| machine.buses[bus].width.min(ends) == bits)
}
