//! Gives a result a register when it must leave its port, and takes it back after the last use.

use adf::{Direction, FileId, Flag, Storage};
use smallvec::SmallVec;

use super::plan::{Input, ValueId};
use super::state::{FOREVER, Holding, Scheduler, Tenancy};
use super::transport::LOOK_BACK;
use crate::Cycle;

impl Scheduler<'_> {
    /// Gets `value` out of its result port by `deadline`, to somewhere that serves all its
    /// remaining uses.
    pub fn save(&mut self, value: ValueId, deadline: Cycle) -> Option<()> {
        let stay = self.values[value].port?;
        let cycles =
            stay.ready.max(deadline.saturating_sub(LOOK_BACK))..=deadline.min(stay.ready.max(self.horizon) + LOOK_BACK);
        let must_write = self.target.machine.has(Flag::AlwaysWriteBackResults);
        if self.values[value].data_uses == 0
            && !must_write
            && self.attempt(|this| this.save_in_flag(value, cycles.clone())).is_some()
        {
            return Some(());
        }
        let is_reusable = |holding: &Holding| {
            holding.last_cycle() + LOOK_BACK >= deadline
                && self.has_room(holding.register.file, holding.last_cycle() + 1..=FOREVER)
        };
        if let Some(index) = self.values[value]
            .holdings
            .iter()
            .position(|holding| is_reusable(holding) && self.spare(holding.register.file) > 1)
        {
            let holding = &mut self.value_mut(value).holdings[index];
            holding.is_open = true;
            let (register, from) = (holding.register, holding.last_cycle() + 1);
            self.add_pressure(register, from..=FOREVER, 1);
            return Some(());
        }

        let (target, info) = (self.target, &self.plan.values[value]);
        let outward = target.buses_at(Storage::Port(stay.port), Direction::Out) & target.carrying(info.bits);
        let detours =
            |file| info.wanted.iter().filter(|wanted| !wanted.meets(target.file_buses(file, Direction::Out))).count();
        let files = target.routes.files().filter(|&file| target.file_buses(file, Direction::In).meets(outward));
        let mut files: SmallVec<[FileId; 2]> = files.collect();
        files.sort_by_key(|&file| (-self.spare(file).min(2), detours(file), -self.spare(file)));
        // A full file is the last resort, and not a way around a busy one.
        let has_spare = files.iter().any(|&file| self.spare(file) > 0);
        files.retain(|file| !has_spare || self.spare(*file) > 0);
        files.into_iter().find_map(|file| {
            self.attempt(|this| {
                let register = this.new_register(file, info.temp);
                let sink = this.register_sink(register, None, Input::Value(value));
                let write = |cycle| {
                    Some((
                        cycle,
                        (!this.table.is_full(cycle) && this.has_room(file, cycle + 1..=FOREVER))
                            .then(|| this.bypass(value, sink, cycle))??,
                    ))
                };
                let (cycle, write) = cycles.clone().find_map(write)?;
                this.hold(value, register, cycle + 1, (!must_write).then_some(write));
                Some(())
            })
        })
    }

    /// Gives back the registers and the flag of `value` if its last use has been placed.
    pub fn release(&mut self, id: ValueId) {
        let value = &self.values[id];
        if let (Some((flag, start)), true, 0) = (value.flag, value.keeps_flag, value.guard_uses) {
            self.occupy(Storage::Register(flag), start, Tenancy { until: value.last_guard.max(start), holds: None });
            self.value_mut(id).keeps_flag = false;
        }
        if self.values[id].data_uses + self.values[id].guard_uses > 0 || self.plan.values[id].is_live_out {
            return;
        }
        for index in 0..self.values[id].holdings.len() {
            let holding = self.values[id].holdings[index];
            if holding.is_open {
                self.value_mut(id).holdings[index].is_open = false;
                self.add_pressure(
                    holding.register,
                    holding.last_read.map_or(holding.ready, |read| read + 1)..=FOREVER,
                    -1,
                );
            }
        }
    }

    /// Dead-result elimination, for a saved result whose uses were all bypassed after all.
    pub fn drop_unread_writes(&mut self, id: ValueId) {
        let is_dead =
            |holding: &mut Holding| !holding.is_open && holding.last_read.is_none() && holding.optional_write.is_some();
        self.values[id].holdings.retain(|holding| {
            let dead = holding.optional_write.filter(|_| is_dead(holding));
            !dead.is_some_and(|write| self.table.row_mut(holding.ready - 1).remove(&write))
        });
    }
}
