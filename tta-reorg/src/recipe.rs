//! How a value comes about, apart from the cycles and the units that it takes now.

use std::ops::RangeInclusive;

use adf::{Opcode, Storage, Width};
use tta_asm::{Constant, LongImmediate, Origin, Role, Source};
use tta_sched::graph::{Cell, Phase, touches};
use tta_sched::{Channel, Cycle};

use crate::block::{Block, Item};
use crate::timeline::{EntryId, Event, at};

/// Of operations that feed each other through bypasses.
const DEEPEST: usize = 3;

pub(crate) enum Recipe {
    Short(Constant),
    Long(LongImmediate),
    /// What `writer` leaves in a register or a port, to be read in one of `cycles`.
    Held {
        storage: Storage,
        writer: Option<Event>,
        cycles: RangeInclusive<Cycle>,
    },
    Run(Run),
}

pub(crate) struct Run {
    /// Any unit that has the same operation on the same ports will do.
    pub opcode: Opcode,
    pub inputs: Vec<Supply>,
    /// For its trigger.
    pub cycles: RangeInclusive<Cycle>,
    pub role: Role,
}

pub(crate) struct Supply {
    pub recipe: Recipe,
    /// The most low bits that get through.
    pub bits: Width,
    pub origin: Origin,
}

/// The recipe for what a move carries, and what is there for that alone.
pub(crate) struct Tree {
    pub supply: Supply,
    pub members: Vec<EntryId>,
    /// Whether it takes moves that would also have to stay for others.
    pub has_copies: bool,
}

impl Block<'_> {
    /// With `copy`, what others use too is part of the recipe. Otherwise it is read where it is.
    pub fn tree(&self, id: EntryId, copy: bool) -> Option<Tree> {
        let mut builder = TreeBuilder { block: self, members: Vec::new(), has_copies: false, copy };
        let supply = builder.supply(id, true, DEEPEST)?;
        Some(Tree { supply, members: builder.members, has_copies: builder.has_copies })
    }

    /// What `storage` holds in `cycle`, for as long as reading it makes no live range longer.
    pub fn held(&self, storage: Storage, cycle: Cycle) -> Option<Recipe> {
        let (writer, life) =
            (self.writer(storage, at(cycle, Phase::Read))?, self.life(storage, at(cycle, Phase::Read)));
        let is_general = storage.register().is_some_and(|register| self.machine.files[register.file].is_general());
        let last = match is_general && (life.end.is_some() || (self.surroundings.is_live_out)(storage) != Some(true)) {
            true => life
                .reads
                .iter()
                .filter(|read| self.get(read.by).is_some_and(|it| it.1.guard.is_none()))
                .map(|read| read.cycle())
                .fold(cycle, Cycle::max),
            false => self.last_cycle_with(storage, cycle),
        };
        Some(Recipe::Held { storage, writer, cycles: writer.map_or(0, |writer| writer.cycle() + 1)..=last })
    }

    /// Whether `reader` alone needs the value that `write` gives `storage`.
    fn is_private(&self, storage: Storage, write: Event, reader: EntryId) -> bool {
        let life = self.life(storage, write.time);
        !life.escapes && life.reads.iter().all(|read| read.by == reader)
    }

    /// Whether a long immediate can leave its instruction, and leave a template behind.
    fn is_alone(&self, id: EntryId) -> bool {
        self.machine.empty_template && self.table.row(self.entries[id].cycle).immediates().len() == 1
    }

    /// The cycles between the stores around a load.
    fn between_stores(&self, channel: Channel, cycle: Cycle) -> RangeInclusive<Cycle> {
        const MOST_LOADS: usize = 32;
        let (cell, now) = (Cell::Channel(channel), at(cycle, Phase::Execute));
        let bound = |events: &mut dyn Iterator<Item = Event>| {
            events.enumerate().find(|&(index, it)| it.writes() || index == MOST_LOADS).map(|(_, it)| it.cycle())
        };
        bound(&mut self.timeline.before(cell, now)).map_or(0, |store| store + 1).min(cycle)
            ..=bound(&mut self.timeline.after(cell, now)).unwrap_or(Cycle::MAX)
    }
}

struct TreeBuilder<'b, 'a> {
    block: &'b Block<'a>,
    members: Vec<EntryId>,
    has_copies: bool,
    copy: bool,
}

impl TreeBuilder<'_, '_> {
    /// `is_own` says whether the move `id` goes away with the tree.
    fn supply(&mut self, id: EntryId, is_own: bool, depth: usize) -> Option<Supply> {
        let block = self.block;
        let (cycle, transport, bits) =
            block.get(id).filter(|(cycle, transport, _)| !block.is_pinned(*cycle, transport))?;
        self.include(id, is_own);
        let origin = Origin { role: Role::Plain, ..transport.origin };
        let storage = match transport.source {
            Source::Constant(constant) => return Some(Supply { recipe: Recipe::Short(constant), bits, origin }),
            Source::Storage(storage) => storage,
        };
        let writer = block.writer(storage, at(cycle, Phase::Read))?;
        let is_own = is_own && writer.is_some_and(|writer| block.is_private(storage, writer, id));
        let (mark, had_copies) = (self.members.len(), self.has_copies);
        let made = match writer.filter(|_| is_own || self.copy).map(|writer| (writer.by, block.entries[writer.by].item))
        {
            Some((by, Item::Immediate(immediate))) if block.is_alone(by) => {
                Some(Recipe::Long(immediate)).inspect(|_| self.include(by, is_own))
            }
            Some((by, _)) if storage.port().is_some() && depth > 0 => self.run(by, is_own, depth - 1).map(Recipe::Run),
            _ => None,
        };
        let recipe = made.or_else(|| {
            self.members.truncate(mark);
            self.has_copies = had_copies;
            block.held(storage, cycle)
        })?;
        Some(Supply { recipe, bits, origin })
    }

    fn include(&mut self, id: EntryId, is_own: bool) {
        self.members.extend(is_own.then_some(id));
        self.has_copies |= !is_own;
    }

    /// Only what has one result and changes nothing else can run at another time or in another unit.
    fn run(&mut self, trigger: EntryId, is_own: bool, depth: usize) -> Option<Run> {
        let (block, machine) = (self.block, self.block.machine);
        let (cycle, transport, _) = block.get(trigger)?;
        let (opcode, role) = (transport.destination.opcode()?, transport.origin.role);
        let (operation, mut cycles, mut changes) = (machine.operation(opcode), 0..=Cycle::MAX, role == Role::Volatile);
        touches(machine, &transport, |cell, touch| {
            if let Cell::Channel(channel) = cell {
                (cycles, changes) = (block.between_stores(channel, cycle), changes || touch.phase.writes());
            }
        });
        (operation.outputs.len() == 1
            && !changes
            && operation.operands().all(|port| !machine.ports[port].is_two_way()))
        .then_some(())?;
        let input = |&port| {
            let write = block.writer(Storage::Port(port), at(cycle, Phase::Execute))??;
            let is_private = block.is_private(Storage::Port(port), write, trigger);
            // A trigger cannot stay behind as a mere operand, nor be repeated as one.
            let triggers = block.get(write.by)?.1.destination.opcode().is_some();
            (triggers == (write.by == trigger) && (is_private || !triggers)).then_some(())?;
            self.supply(write.by, is_own && is_private, depth)
        };
        Some(Run { opcode, inputs: operation.inputs.iter().map(input).collect::<Option<_>>()?, cycles, role })
    }
}
