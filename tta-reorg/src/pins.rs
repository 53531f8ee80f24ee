//! Which moves must stay as they are, because they depend on more than their block can show.

use adf::operation::Node;
use adf::{Flag, Guard, Owner, Storage, UnitId};
use tta_asm::Move;
use tta_sched::Cycle;

use crate::block::Block;

impl Block<'_> {
    pub fn is_pinned(&self, cycle: Cycle, transport: &Move) -> bool {
        let (machine, is_timed) =
            (self.machine, |node: &Node| node.is_control() || matches!(node, Node::Cycle | Node::ProgramCounter));
        transport.guard.is_some()
            || transport.triggers(machine, is_timed)
            || transport
                .source
                .storage()
                .into_iter()
                .chain([transport.destination.storage(machine)])
                .any(|it| self.is_delicate(cycle, it))
    }

    pub fn is_delicate(&self, cycle: Cycle, storage: Storage) -> bool {
        match storage {
            Storage::Register(register) => self.machine.is_zero_register(register) || self.has_slow_guard(storage),
            Storage::Port(port) => match self.machine.ports[port].owner {
                Owner::Unit(unit) => cycle < (self.surroundings.overhang)(unit) || self.has_timed_ports(unit),
                Owner::File(_) => true,
            },
        }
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
