//! What operations hold inside their units, counted down cycle by cycle.

use std::ops::Range;

use adf::{Machine, Resource, Storage, UnitId};
use tta_asm::{Instruction, Move};

/// Each hold's cycles count from the present one.
#[derive(Clone, Default)]
pub(super) struct Hazards<'a>(Vec<(UnitId, &'a Resource, Range<u32>)>);

impl<'a> Hazards<'a> {
    /// Passes one cycle, or gives the move that needs something that is taken.
    pub fn cycle<'i>(&mut self, machine: &'a Machine, instruction: &'i Instruction) -> Result<(), &'i Move> {
        let earlier = self.0.len();
        for (index, transport) in instruction.moves.iter().enumerate() {
            let may_clash = |other: &Move| {
                other.destination.storage(machine) == transport.destination.storage(machine)
                    && !other.excludes(transport)
            };
            if instruction.moves[..index].iter().any(may_clash) {
                return Err(transport);
            }
            if let Storage::Port(port) = transport.destination.storage(machine)
                && self.0[..earlier].iter().any(|(_, resource, _)| **resource == Resource::Port(port))
            {
                return Err(transport);
            }
            let Some(opcode) = transport.destination.opcode().filter(|opcode| !machine.is_control_unit(opcode.unit))
            else {
                continue;
            };
            for hold in &machine.operation(opcode).holds {
                let overlaps = |cycles: &Range<u32>| cycles.start < hold.cycles.end && hold.cycles.start < cycles.end;
                if self.0[..earlier].iter().any(|(unit, resource, cycles)| {
                    *unit == opcode.unit && **resource == hold.resource && overlaps(cycles)
                }) {
                    return Err(transport);
                }
                self.0.push((opcode.unit, &hold.resource, hold.cycles.clone()));
            }
        }
        self.0.iter_mut().for_each(|(.., cycles)| *cycles = cycles.start.saturating_sub(1)..cycles.end - 1);
        self.0.retain(|(.., cycles)| !cycles.is_empty());
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}
