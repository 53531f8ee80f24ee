//! Gets conditions to where guards can see them. Flags are handed out here, like ports.

use std::ops::RangeInclusive;

use adf::{Guard, Register, Storage, Width};
use tta_asm::Destination;

use super::plan::{Input, ValueId};
use super::state::{FOREVER, Scheduler, Tenancy};
use super::transport::LOOK_BACK;
use crate::{Cycle, Guards};

impl Scheduler<'_> {
    /// Keeps a condition in a flag, as long as that leaves another for everything else.
    pub fn save_in_flag(&mut self, value: ValueId, cycles: RangeInclusive<Cycle>) -> Option<()> {
        let Guards::Flags(flags) = &self.target.guards else { return None };
        let is_kept = |flag: Register| {
            self.tenant(Storage::Register(flag), FOREVER).is_some_and(|(_, tenancy)| tenancy.until == FOREVER)
        };
        if flags.iter().filter(|&&flag| !is_kept(flag)).count() < 2 {
            return None;
        }
        let current =
            self.values[value].flag.and_then(|(flag, start)| self.extend(Storage::Register(flag), start, FOREVER));
        current.or_else(|| {
            cycles
                .into_iter()
                .find_map(|cycle| flags.iter().find_map(|&flag| self.fill_flag(value, flag, cycle, FOREVER)))
        })?;
        self.value_mut(value).keeps_flag = true;
        Some(())
    }

    /// Writes `value` to `flag` in `cycle`, for guards to see up to `until`.
    fn fill_flag(&mut self, value: ValueId, flag: Register, cycle: Cycle, until: Cycle) -> Option<()> {
        let (storage, input) = (Storage::Register(flag), Input::Value(value));
        let start = cycle + self.target.machine.guard_latency(storage);
        if start > until || !self.is_vacant(storage, start..=until) {
            return None;
        }
        self.deliver(input, self.sink(Destination::Storage(storage), None, Width::BIT, input), cycle)?;
        self.occupy(storage, start, Tenancy { until, holds: Some((input, Width::BIT)) });
        self.value_mut(value).flag = Some((flag, start));
        Some(())
    }

    /// A guard that sees `value` in `cycle`.
    pub fn guard(&mut self, (value, inverted): (ValueId, bool), cycle: Cycle) -> Option<Guard> {
        let flags = match &self.target.guards {
            Guards::Flags(flags) => flags,
            Guards::Port(port) => {
                let (stay, storage) =
                    (self.values[value].port.filter(|stay| stay.port == *port)?, Storage::Port(*port));
                let seen = (cycle + 1)
                    .checked_sub(self.target.machine.guard_latency(storage))
                    .filter(|&seen| seen >= stay.ready)?;
                return self.extend(storage, stay.start, seen).map(|()| Guard { storage, inverted });
            }
            Guards::None => return None,
        };
        let current =
            self.values[value].flag.and_then(|(flag, start)| self.extend(Storage::Register(flag), start, cycle));
        if current.is_none() && !self.values[value].keeps_flag {
            // A result goes to its flag at once, which frees its unit; a register can wait.
            let first = self.available(Input::Value(value)).max(cycle.saturating_sub(LOOK_BACK));
            let is_urgent = self.needs_port(value);
            let mut cycles = (first..cycle).map(|write| if is_urgent { write } else { first + (cycle - 1 - write) });
            cycles.find_map(|write| flags.iter().find_map(|&flag| self.fill_flag(value, flag, write, cycle)))?;
        } else {
            current?;
        }
        let (flag, _) = self.values[value].flag?;
        let value = self.value_mut(value);
        value.last_guard = value.last_guard.max(cycle);
        Some(Guard { storage: Storage::Register(flag), inverted })
    }
}
