//! Fits a recipe into the empty slots and idle units of a block, backwards from where it is wanted.
//!
//! A unit is checked once for the whole operation, before any of its moves goes in.

use adf::{Opcode, PortId, Storage, Width};
use tta_asm::{Destination, Move, Origin, Source};
use tta_sched::Cycle;
use tta_sched::graph::Phase;

use crate::block::{Block, Item, end_bits};
use crate::recipe::{Recipe, Run, Supply};
use crate::timeline::{EntryId, at};

/// How many cycles are tried for each move, from the latest that could work.
const MOST_CYCLES: usize = 6;
/// How many moves are tried for one recipe.
const MOST_TRIES: u32 = 120;

pub(crate) struct Placer<'b, 'a> {
    block: &'b mut Block<'a>,
    tries: &'b mut u32,
}

impl<'a> Block<'a> {
    /// All of `action` or none.
    pub fn place<T>(&mut self, action: impl FnOnce(&mut Placer<'_, 'a>) -> Option<T>) -> Option<T> {
        Placer { block: self, tries: &mut 0 }.attempt(action)
    }
}

impl Recipe {
    /// The last cycle in which it can be moved to something.
    fn latest(&self) -> Cycle {
        if let Self::Held { cycles, .. } = self { *cycles.end() } else { Cycle::MAX }
    }
}

impl<'a> Placer<'_, 'a> {
    fn attempt<T>(&mut self, action: impl FnOnce(&mut Placer<'_, 'a>) -> Option<T>) -> Option<T> {
        let tries = &mut *self.tries;
        self.block.attempt(|block| action(&mut Placer { block, tries }))
    }

    pub fn remove(&mut self, ids: &[EntryId]) {
        ids.iter().for_each(|&id| self.block.remove(id));
    }

    pub fn put(&mut self, cycle: Cycle, transport: Move, bits: Width) -> Option<EntryId> {
        self.block.add(cycle, Item::Move(transport, bits))
    }

    /// Adds a move like `like` in `cycle`, with its source from `supply` and at most `bits` of it.
    pub fn deliver(&mut self, supply: &Supply, like: Move, bits: Width, cycle: Cycle) -> Option<EntryId> {
        (!self.block.table.is_full(cycle)).then_some(())?;
        let (machine, bits) = (self.block.machine, bits.min(supply.bits));
        let add = |this: &mut Placer, source| {
            let transport = Move { source, ..like };
            let is_usable = source.storage().is_none_or(|storage| !this.block.is_delicate(cycle, storage))
                && (this.block.may_bypass || !transport.is_bypass(machine));
            *this.tries += 1;
            (*this.tries < MOST_TRIES && is_usable).then_some(())?;
            this.block.add(cycle, Item::Move(transport, bits.min(end_bits(machine, &transport))))
        };
        match &supply.recipe {
            Recipe::Short(constant) => add(self, Source::Constant(*constant)),
            &Recipe::Held { storage, writer, ref cycles } => {
                (cycles.contains(&cycle) && self.block.writer(storage, at(cycle, Phase::Read)) == Some(writer))
                    .then_some(())?;
                add(self, Source::Storage(storage))
            }
            &Recipe::Long(immediate) => self.attempt(|this| {
                let register = Storage::Register(immediate.register);
                let id = add(this, Source::Storage(register))?;
                (0..cycle).rev().take(MOST_CYCLES).find_map(|load| {
                    this.block
                        .is_free(register, at(load, Phase::Land), at(cycle, Phase::Read), Some(id))
                        .then_some(())?;
                    this.block.add(load, Item::Immediate(immediate)).map(|_| id)
                })
            }),
            Recipe::Run(run) => self.units(run.opcode).into_iter().find_map(|opcode| {
                let output = machine.operation(opcode).outputs[0];
                let last = cycle.checked_sub(output.latency)?;
                self.attempt(|this| {
                    let id = add(this, Source::Storage(Storage::Port(output.port)))?;
                    this.run_in(opcode, run, last, Some((id, cycle))).map(|_| id)
                })
            }),
        }
    }

    /// An operation whose result, if it has one, is not read. Gives the cycle of its trigger.
    pub fn run(&mut self, run: &Run) -> Option<Cycle> {
        self.units(run.opcode).into_iter().find_map(|opcode| self.run_in(opcode, run, Cycle::MAX, None))
    }

    /// Its own first.
    fn units(&self, own: Opcode) -> Vec<Opcode> {
        let machine = self.block.machine;
        let shape = |opcode: Opcode| {
            let widths: Vec<Width> =
                machine.operation(opcode).operands().map(|port| machine.ports[port].width).collect();
            (
                widths,
                machine.units[opcode.unit].space,
                machine.operation(opcode).operands().any(|port| machine.ports[port].is_two_way()),
            )
        };
        let others = machine
            .units_with(&machine.operation(own).name)
            .filter(|&other| other != own && shape(other) == shape(own));
        [own].into_iter().chain(others).collect()
    }

    /// Triggers it by `last`, and keeps its result until the move `reader` has had it.
    fn run_in(&mut self, opcode: Opcode, run: &Run, last: Cycle, reader: Option<(EntryId, Cycle)>) -> Option<Cycle> {
        let (machine, operation) = (self.block.machine, self.block.machine.operation(opcode));
        let last = last
            .min(*run.cycles.end())
            .min(run.inputs[operation.trigger].recipe.latest())
            .min(self.block.length.checked_sub(machine.busy_cycles(opcode))?);
        let (trigger_port, supply) = (operation.inputs[operation.trigger], &run.inputs[operation.trigger]);
        let trigger = Move {
            origin: Origin { role: run.role, ..supply.origin },
            ..Move::new(Source::Constant(0.into()), Destination::Trigger(opcode))
        };
        (*run.cycles.start()..=last).rev().take(MOST_CYCLES).find_map(|cycle| {
            let has_unit = |block: &Block| {
                let keeps_result = |(output, (id, read)): (&adf::Output, _)| {
                    block.is_free(
                        Storage::Port(output.port),
                        at(cycle + output.latency - 1, Phase::Land),
                        at(read, Phase::Read),
                        Some(id),
                    )
                };
                operation.outputs.iter().zip(reader).all(keeps_result)
                    && block.is_free(
                        Storage::Port(trigger_port),
                        at(cycle, Phase::Write),
                        at(cycle + operation.keeps(trigger_port), Phase::Execute),
                        None,
                    )
                    && block.table.pipeline(cycle, opcode).is_ok()
                    && !block.is_pinned(cycle, &trigger)
            };
            (!self.block.table.is_full(cycle) && has_unit(self.block)).then_some(())?;
            self.attempt(|this| {
                let operands = operation.inputs.iter().zip(&run.inputs).filter(|&(&port, _)| port != trigger_port);
                let writes: Vec<_> = operands
                    .map(|(&port, supply)| Some((port, this.operand(supply, port, cycle, operation.keeps(port))?)))
                    .collect::<Option<_>>()?;
                // What feeds one operand can have run in this unit too.
                let is_intact = |&(port, id): &(PortId, EntryId)| {
                    let until = at(cycle + operation.keeps(port), Phase::Execute);
                    this.block.writer(Storage::Port(port), until).flatten().is_some_and(|writer| writer.by == id)
                };
                (writes.iter().all(is_intact) && has_unit(this.block)).then_some(())?;
                this.deliver(supply, trigger, Width::MAX, cycle).map(|_| cycle)
            })
        })
    }

    fn operand(&mut self, supply: &Supply, port: PortId, trigger: Cycle, keeps: Cycle) -> Option<EntryId> {
        let storage = Storage::Port(port);
        let like =
            Move { origin: supply.origin, ..Move::new(Source::Constant(0.into()), Destination::Storage(storage)) };
        (0..=trigger.min(supply.recipe.latest())).rev().take(MOST_CYCLES).find_map(|cycle| {
            let is_free =
                self.block.is_free(storage, at(cycle, Phase::Write), at(trigger + keeps, Phase::Execute), None);
            (is_free && !self.block.is_delicate(cycle, storage))
                .then(|| self.deliver(supply, like, Width::MAX, cycle))?
        })
    }
}
