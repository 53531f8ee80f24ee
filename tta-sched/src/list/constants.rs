//! Puts constants on buses: as short immediates, or as long ones by way of an immediate unit.

use adf::{BusSet, Direction, FileId, Storage};
use tta_asm::{Constant, LongImmediate, Move, Source};

use super::plan::Input;
use super::state::{Scheduler, Tenancy};
use super::transport::Sink;
use crate::Cycle;

impl Scheduler<'_> {
    pub fn immediate(&mut self, constant: Constant, sink: Sink, cycle: Cycle) -> Option<Move> {
        let target = self.target;
        let mut shorts = target
            .spellings(constant, sink.bits)
            .map(|(constant, wide)| (constant, target.short_buses(constant, wide & sink.buses)));
        if let Some((constant, buses)) = shorts.find(|(_, buses)| !buses.is_empty()) {
            let transport = sink.from(Source::Constant(constant));
            return self.put(cycle, transport, buses).map(|()| transport);
        }
        target.spellings(constant, sink.bits).find_map(|(constant, wide)| {
            target.long_units(constant, sink.bits).find_map(|unit| {
                let buses = target.file_buses(unit, Direction::Out) & wide & sink.buses;
                self.attempt(|this| this.long_immediate(constant, unit, buses, sink, cycle))
            })
        })
    }

    /// Uses a register of `unit` that still has the constant, or loads one just ahead.
    fn long_immediate(
        &mut self,
        constant: Constant,
        unit: FileId,
        buses: BusSet,
        sink: Sink,
        cycle: Cycle,
    ) -> Option<Move> {
        const MOST_REGISTERS: usize = 16;
        let machine = self.target.machine;
        let holds = Some((Input::Constant(constant), machine.files[unit].width));
        let registers = || machine.registers(unit).take(MOST_REGISTERS).filter(|_| !buses.is_empty());
        // Keeping it there can shut out another constant of the same step, so a step in need reloads.
        let may_keep = !self.overdraw;
        let loaded = registers().filter(|_| may_keep).find_map(|register| {
            let (start, _) =
                self.tenant(Storage::Register(register), cycle).filter(|(_, tenancy)| tenancy.holds == holds)?;
            self.extend(Storage::Register(register), start, cycle).map(|()| register)
        });
        let register = loaded.or_else(|| {
            (cycle.saturating_sub(self.patience)..cycle).rev().find_map(|load| {
                // The one unused for longest is the least likely to be wanted again.
                let last_use =
                    |&register: &_| self.tenant(Storage::Register(register), cycle).map(|(_, tenancy)| tenancy.until);
                let register = registers()
                    .filter(|&it| self.is_vacant(Storage::Register(it), load + 1..=cycle))
                    .min_by_key(last_use)?;
                self.put_immediate(load, LongImmediate { register, constant })?;
                self.occupy(Storage::Register(register), load + 1, Tenancy { until: cycle, holds });
                Some(register)
            })
        })?;
        let transport = sink.from(Source::Storage(Storage::Register(register)));
        self.put(cycle, transport, buses).map(|()| transport)
    }
}
