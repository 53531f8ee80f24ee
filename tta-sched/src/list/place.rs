//! Places all the moves of one step: finds its cycle and unit, feeds it, and makes room for its
//! results.

use adf::{Diagnostic, Direction, Flag, Guard, Output, PortId, Storage, Width};
use itertools::Itertools;
use smallvec::SmallVec;
use tta_asm::{Destination, Role};

use super::Caution;
use super::plan::{Input, Task, ValueId};
use super::state::{FOREVER, Scheduler, Stay, Tenancy};
use super::transport::{LOOK_BACK, Sink};
use crate::operator::Choice;
use crate::{Cycle, Guards};

/// How many cycles ahead of its use a value is normally sent.
const PATIENCE: Cycle = 6;
/// How far past the horizon a step waits for a register, before it takes one that is not there.
const WAIT_FOR_REGISTERS: Cycle = 3;
/// How far past the horizon a step tries the shortest routes only.
const WAIT_FOR_ROUTE: Cycle = 8;
/// A step that finds no place this far past the horizon, per operand, never will.
const GIVE_UP: Cycle = 10;

impl<'a> Scheduler<'a> {
    /// Places a step at `earliest` or later, and returns the cycle of its trigger.
    pub fn place(&mut self, index: usize, earliest: Cycle) -> Result<Cycle, Diagnostic> {
        let (step, task) = (&self.region.steps[index], &self.plan.tasks[index]);
        self.line = step.line;
        let floor =
            if self.policy.caution == Caution::Serial { self.horizon } else { self.frontier.saturating_sub(LOOK_BACK) };
        let inputs = task.inputs.iter().copied().chain(task.guard.map(|(value, _)| Input::Value(value)));
        let mut earliest = inputs.map(|input| self.available(input)).fold(earliest.max(floor), Cycle::max);

        let cycle = match step.action.operator() {
            None => self.search(task, earliest, &[()], |_| 0, |this, (), cycle| this.copy(task, cycle)),
            Some(operator) => {
                earliest = earliest.max(if operator.is_call { self.link_read } else { 0 });
                let (choices, obstacles): (Vec<_>, Vec<_>) =
                    operator.choices.iter().map(|it| self.check_routes(task, it).map(|()| it)).partition_result();
                if choices.is_empty() {
                    return Err(obstacles.into_iter().next().expect("an operator has a choice").at_line(step.line));
                }
                let machine = self.target.machine;
                let latency = |choice: &Choice| {
                    machine.operation(choice.opcode).outputs.iter().map(|output| output.latency).max().unwrap_or(0)
                };
                self.search(task, earliest, &choices, latency, |this, choice, cycle| {
                    this.operation(task, choice, step.action.role(), cycle)
                })
            }
        };
        let cycle = cycle.ok_or_else(|| {
            let what =
                step.action.operator().map_or("a copy between registers".to_owned(), |operator| {
                    format!("`{}`", operator.name)
                });
            let guarded = if task.guard.is_some() { " under a guard" } else { "" };
            Diagnostic::new(format!("the interconnect has no way to carry out {what}{guarded}"))
                .at_line(step.line)
                .help("connect its ports to more buses; a port with `no_register` needs a bus and a source of its own in the trigger's cycle")
        })?;

        self.commit();
        task.used().for_each(|value| self.drop_unread_writes(value));
        if Some(index) != self.plan.jump {
            self.frontier = self.frontier.max(cycle);
        }
        Ok(cycle)
    }

    /// Makes the choice that finishes first and, among those, takes the fewest moves.
    fn search<C: Copy>(
        &mut self,
        task: &Task,
        earliest: Cycle,
        choices: &[C],
        latency: impl Fn(C) -> Cycle,
        place: impl Fn(&mut Self, C, Cycle) -> Option<()>,
    ) -> Option<Cycle> {
        let (shortest, longest) = choices.iter().map(|&choice| latency(choice)).minmax().into_option()?;
        let guard_latency = match &self.target.guards {
            Guards::Flags(flags) => self.target.machine.guard_latency(Storage::Register(flags[0])),
            _ => 0,
        };
        let settled = self.horizon.max(earliest);
        let last = settled + GIVE_UP * (task.inputs.len() + task.outputs.len() + 1) as Cycle + guard_latency;
        for finish in earliest + shortest..=last + longest {
            let place = |this: &mut Self, choice| {
                let cycle = finish
                    .checked_sub(latency(choice))
                    .filter(|&cycle| cycle >= earliest && !this.table.is_full(cycle))?;
                this.overdraw = cycle > settled + WAIT_FOR_REGISTERS;
                this.may_detour = cycle > settled + WAIT_FOR_ROUTE;
                this.patience = PATIENCE.max(cycle.saturating_sub(settled));
                this.attempt(|this| place(this, choice, cycle)).map(|()| cycle)
            };
            let mut best: Option<(usize, C)> = None;
            for (index, &choice) in choices.iter().enumerate() {
                let Some(cycle) = place(self, choice) else { continue };
                let is_best = best.is_none_or(|(cost, _)| self.cost() < cost);
                if is_best && (index + 1 == choices.len() || self.cost() == 1) {
                    return Some(cycle);
                } else if is_best {
                    best = Some((self.cost(), choice));
                }
                self.roll_back(0);
            }
            if let Some(cycle) = best.and_then(|(_, choice)| place(self, choice)) {
                return Some(cycle);
            }
        }
        None
    }

    /// Fails if some input can never reach the unit.
    fn check_routes(&self, task: &Task, choice: &Choice) -> Result<(), Diagnostic> {
        let (target, machine) = (self.target, self.target.machine);
        for (index, (&input, &(port, bits))) in task.inputs.iter().zip(&choice.inputs).enumerate() {
            let mut sink = self.sink(Destination::Storage(Storage::Port(port)), None, bits, input);
            let guard = task.guard.filter(|_| index == choice.trigger);
            guard.iter().for_each(|&(_, inverted)| sink.buses = sink.buses & target.guard_buses(inverted));
            let (from, to) = self.route(input, sink);
            if target.routes.stops(from, to).is_none() {
                let (port, guarded) =
                    (machine.name_of(Storage::Port(port)), if guard.is_some() { " under a guard" } else { "" });
                return Err(match input {
                    Input::Constant(constant) if to.meets(target.register_buses(Direction::Out)) || from.is_empty() => {
                        let bits = Width::of(constant.value.unsigned_abs());
                        Diagnostic::new(format!("no immediate can bring a {bits}-bit constant to `{port}`{guarded}"))
                            .help("widen a short immediate, or add a long one")
                    }
                    _ => Diagnostic::new(format!("no route of {bits} bits leads to `{port}`{guarded}"))
                        .help("connect it to a bus that a register file can drive"),
                });
            }
        }
        Ok(())
    }

    /// The first cycle in which the register of `value` can be written.
    fn writable(&self, value: ValueId) -> Cycle {
        let info = &self.plan.values[value];
        let holdings = info.previous.into_iter().flat_map(|previous| &self.values[previous].holdings);
        holdings
            .filter(|holding| Some(holding.register) == info.home)
            .map(|holding| holding.last_cycle())
            .fold(info.previous.map_or(0, |previous| self.values[previous].writable), Cycle::max)
    }

    /// Counts the uses that `task` makes.
    fn consume(&mut self, task: &Task) {
        let data_uses = task.used().count() - usize::from(task.guard.is_some());
        for (index, id) in task.used().enumerate() {
            let value = self.value_mut(id);
            *(if index < data_uses { &mut value.data_uses } else { &mut value.guard_uses }) -= 1;
            self.release(id);
        }
    }

    fn guard_of(&mut self, task: &Task, cycle: Cycle) -> Option<Option<Guard>> {
        task.guard.map_or(Some(None), |condition| self.guard(condition, cycle).map(Some))
    }

    fn copy(&mut self, task: &Task, cycle: Cycle) -> Option<()> {
        let (input, output) = (task.inputs[0], task.outputs[0]);
        let register = self.plan.values[output].home.expect("a copy goes to a register");
        if cycle < self.writable(output) {
            return None;
        }
        let guard = self.guard_of(task, cycle)?;
        self.deliver(input, self.register_sink(register, guard, Input::Value(output)), cycle)?;
        if let Some(kept) = task.kept {
            self.value_mut(kept)
                .holdings
                .iter_mut()
                .filter(|it| it.register == register)
                .for_each(|it| it.last_read = Some(cycle));
        }
        self.consume(task);
        self.has_room(register.file, cycle + 1..=FOREVER).then_some(())?;
        // The copy is the same bits, so its uses can still be bypassed from the port.
        if let (Input::Value(original), None) = (input, guard) {
            self.value_mut(output).port = self.values[original].port.filter(|_| original != self.plan.return_address);
        }
        self.hold(output, register, cycle + 1, None);
        self.release(output);
        Some(())
    }

    fn operation(&mut self, task: &Task, choice: &Choice, role: Role, cycle: Cycle) -> Option<()> {
        let machine = self.target.machine;
        let operation = machine.operation(choice.opcode);
        self.table.pipeline(cycle, choice.opcode).ok()?;
        let landings = self.landings(choice, cycle);
        landings.iter().all(|&(port, start, ready)| self.is_vacant(Storage::Port(port), start..=ready)).then_some(())?;

        let (input, (port, bits)) = (task.inputs[choice.trigger], choice.inputs[choice.trigger]);
        let until = cycle + operation.keeps(port);
        self.is_vacant(Storage::Port(port), cycle..=until).then_some(())?;
        let guard = self.guard_of(task, cycle)?;
        let mut sink = self.sink(Destination::Trigger(choice.opcode), guard, bits, input);
        if role != Role::Returns || input != Input::Value(self.plan.return_address) {
            sink.origin.role = role;
        }
        self.deliver(input, sink, cycle)?;
        self.occupy(Storage::Port(port), cycle, Tenancy { until, holds: None });
        for (index, (&input, &(port, bits))) in task.inputs.iter().zip(&choice.inputs).enumerate() {
            if index != choice.trigger {
                self.operand(input, port, bits, cycle, cycle + operation.keeps(port))?;
            }
        }
        self.consume(task);

        for &(port, start, ready) in &landings {
            let storage = Storage::Port(port);
            if let Some((_, Tenancy { holds: Some((Input::Value(waiting), _)), .. })) = self.tenant(storage, ready)
                && self.needs_port(waiting)
            {
                self.save(waiting, start - 1)?;
            }
            self.is_vacant(storage, start..=ready).then_some(())?;
            let result =
                operation.outputs.iter().position(|output| output.port == port).map(|index| task.outputs[index]);
            self.occupy(
                storage,
                start,
                Tenancy { until: ready, holds: result.map(|value| (Input::Value(value), Width::MAX)) },
            );
            result.into_iter().for_each(|value| self.value_mut(value).port = Some(Stay { port, start, ready }));
        }
        task.outputs.iter().try_for_each(|&value| self.result(value))
    }

    /// The result ports that a trigger in `cycle` disturbs: from when, and until its own result is there.
    fn landings(&self, choice: &Choice, cycle: Cycle) -> SmallVec<[(PortId, Cycle, Cycle); 2]> {
        let machine = self.target.machine;
        let outputs = &machine.operation(choice.opcode).outputs;
        if !machine.has(Flag::TriggerInvalidatesOldResults) {
            return outputs.iter().map(|&Output { port, latency }| (port, cycle + latency, cycle + latency)).collect();
        }
        let latency = |port| outputs.iter().find(|output| output.port == port).map_or(1, |output| output.latency);
        let ports = machine.units[choice.opcode.unit].ports.iter().filter(|&&port| machine.ports[port].input.is_none());
        ports.map(|&port| (port, cycle + 1, cycle + latency(port))).collect()
    }

    /// Has `input` in `port` from `trigger` to `until`: shared with an earlier operation if it is
    /// there already, bypassed if it can be, and otherwise sent as late as there is room.
    fn operand(&mut self, input: Input, port: PortId, bits: Width, trigger: Cycle, until: Cycle) -> Option<()> {
        let storage = Storage::Port(port);
        let latches = !self.target.machine.ports[port].no_register;
        let tenant = self.tenant(storage, until);
        if let Some((start, Tenancy { holds: Some((held, held_bits)), .. })) = tenant
            && (held, latches) == (input, true)
            && held_bits >= bits
            && start <= trigger
        {
            return self.extend(storage, start, until);
        }
        let vacant = tenant.map_or(0, |(_, tenancy)| tenancy.until + 1);
        let first =
            vacant.max(self.available(input)).max(trigger.saturating_sub(if latches { self.patience } else { 0 }));
        let sink: Sink = self.sink(Destination::Storage(storage), None, bits, input);
        let bypassed = match input {
            Input::Value(value) => (first..=trigger)
                .rev()
                .find(|&cycle| !self.table.is_full(cycle) && self.bypass(value, sink, cycle).is_some()),
            Input::Constant(_) => None,
        };
        let cycle =
            bypassed.or_else(|| (first..=trigger).rev().find(|&cycle| self.deliver(input, sink, cycle).is_some()))?;
        self.occupy(storage, cycle, Tenancy { until, holds: Some((input, bits)) });
        Some(())
    }

    /// Writes a new result to its own register if it has one, and saves it if it cannot wait.
    fn result(&mut self, value: ValueId) -> Option<()> {
        let (machine, stay) = (self.target.machine, self.values[value].port?);
        let storage = Storage::Port(stay.port);
        let deadline =
            if machine.ports[stay.port].no_register { stay.ready } else { self.next_tenancy(storage, stay.start) - 1 };
        if let Some(register) = self.plan.values[value].home {
            let (input, first) = (Input::Value(value), stay.ready.max(self.writable(value)));
            let sink = self.register_sink(register, None, input);
            let mut cycles = first..=first.min(deadline) + self.patience;
            let (cycle, write) = cycles.find_map(|cycle| {
                Some((
                    cycle,
                    self.has_room(register.file, cycle + 1..=FOREVER).then(|| self.deliver(input, sink, cycle))??,
                ))
            })?;
            let is_optional = write.source.port().is_some()
                && !machine.has(Flag::AlwaysWriteBackResults)
                && self.target.is_assignable(register);
            self.value_mut(value).writable = self.writable(value);
            self.hold(value, register, cycle + 1, is_optional.then_some(write));
        } else if machine.has(Flag::AlwaysWriteBackResults)
            || self.needs_port(value) && (deadline < FOREVER - 1 || !self.policy.bypass)
        {
            self.save(value, deadline.min(stay.ready + LOOK_BACK))?;
        }
        self.release(value);
        Some(())
    }
}
