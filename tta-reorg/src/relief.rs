//! What is done where a register file is still too full after sinking.
//!
//! In the first cycle that is over, the value whose next use is farthest gives up its register, in
//! the cheapest way that fits the empty slots: it waits in its operand port, is computed again, is
//! parked in another file or in an idle unit, or is spilled. What none of these can free is left
//! to the allocator, whose spill code may add cycles.

use std::cmp::Reverse;

use adf::{FileId, Opcode, Register, Storage, Width};
use itertools::Itertools;
use tta_asm::{Destination, Move, Origin, Role, Source};
use tta_sched::graph::{Cell, Phase};
use tta_sched::{Cycle, Target};

use crate::Reason;
use crate::block::Block;
use crate::bypass::send_early;
use crate::place::Placer;
use crate::pressure::{Gap, profile};
use crate::recipe::{Recipe, Run, Supply};
use crate::timeline::{EntryId, at};

/// How many values are asked to give way in one cycle.
const MOST_CANDIDATES: usize = 6;
/// How many cycles are tried for a move to a register.
const MOST_CYCLES: usize = 4;
/// A block that is further over than this is past mending in its empty slots.
const MOST_EXCESS: usize = 8;

/// The registers that a block has, and the means to do with fewer.
pub struct Budget<'a> {
    pub target: &'a Target<'a>,
    pub limit: &'a dyn Fn(FileId) -> usize,
    /// With those that only pass through.
    pub live_out: &'a [Register],
    /// The number of the first virtual register that is not in use.
    pub first_free: u32,
    /// An operation that gives back its first input if the second is 0.
    pub relay: Option<Opcode>,
    pub frame: Option<Frame>,
}

/// The slots that spills within one block may take.
#[derive(Clone, Copy)]
pub struct Frame {
    pub pointer: Register,
    /// Whether the block starts by setting the pointer.
    pub has_prologue: bool,
    pub first_offset: i64,
    pub slot_size: i64,
    pub load: Opcode,
    pub store: Opcode,
    /// Absent if the load and the store add the offset themselves.
    pub add: Option<Opcode>,
}

impl Budget<'_> {
    fn gaps(&self, block: &Block) -> Vec<Gap> {
        block.gaps(self.live_out, |register| self.target.is_assignable(register))
    }

    /// Summed over the files.
    pub(crate) fn excess(&self, block: &Block) -> usize {
        let gaps = self.gaps(block);
        let peak = |file| profile(&gaps, file, block.length).into_iter().max().unwrap_or(0);
        self.target.routes.files().map(|file| peak(file).saturating_sub((self.limit)(file))).sum()
    }
}

struct Relief<'b, 'a> {
    block: &'b mut Block<'a>,
    budget: &'b Budget<'b>,
    added: Vec<Register>,
    slots: u32,
}

/// Gives the original of each register that it added, and the slots that it took. It stops at the
/// first cycle that it cannot mend, since the block will be scheduled again then.
pub(crate) fn relieve(block: &mut Block, budget: &Budget) -> (Vec<Register>, u32) {
    let rounds = if budget.excess(block) <= MOST_EXCESS { block.length } else { 0 };
    let mut relief = Relief { block, budget, added: Vec::new(), slots: 0 };
    (0..rounds).try_for_each(|_| relief.free_one());
    (relief.added, relief.slots)
}

impl<'a> Relief<'_, 'a> {
    fn free_one(&mut self) -> Option<()> {
        let (budget, gaps) = (self.budget, self.budget.gaps(self.block));
        let profiles =
            budget.target.routes.files().map(|file| (file, profile(&gaps, file, self.block.length))).collect_vec();
        let first_over = |(file, profile): &(FileId, Vec<usize>)| {
            Some((profile.iter().position(|&live| live > (budget.limit)(*file))? as Cycle, *file))
        };
        let (cycle, file) = profiles.iter().filter_map(first_over).min()?;

        let can_give_way = |gap: &&Gap| {
            gap.register.file == file
                && gap.register.virtual_id().is_some()
                && gap.before.is_some()
                && (gap.first..=gap.last).contains(&cycle)
        };
        let candidates = gaps
            .iter()
            .filter(can_give_way)
            .sorted_by_key(|gap| (Reverse(gap.last), gap.first, gap.before.map(|read| read.by)))
            .take(MOST_CANDIDATES);
        let has_room = |gap: &Gap, (other, profile): &(FileId, Vec<usize>)| {
            profile[gap.first as usize..=gap.last as usize].iter().all(|&live| live < (budget.limit)(*other))
        };
        let mut each = |way: &dyn Fn(&mut Self, &Gap) -> Option<()>| candidates.clone().find_map(|gap| way(self, gap));
        each(&|this, gap| this.wait_in_operand_port(gap, cycle))
            .or_else(|| each(&|this, gap| this.recompute(gap, cycle)))
            .or_else(|| {
                each(&|this, gap| {
                    profiles
                        .iter()
                        .filter(|it| has_room(gap, it))
                        .find_map(|&(other, _)| this.park_in_file(gap, cycle, other))
                })
            })
            .or_else(|| each(&|this, gap| this.park_in_unit(gap, cycle)))
            .or_else(|| each(&|this, gap| this.spill(gap, cycle)))
    }

    /// The moves that read the value after the gap, if they are all that it is kept for.
    fn later_reads(&self, gap: &Gap) -> Option<Vec<(EntryId, Cycle, Move, Width)>> {
        let storage = Storage::Register(gap.register);
        let life =
            Some(self.block.life(storage, (i64::from(gap.first) - 1, Phase::Land))).filter(|life| !life.escapes)?;
        life.reads
            .iter()
            .map(|&read| {
                self.block.reader(read, storage).map(|(cycle, transport, bits)| (read.by, cycle, transport, bits))
            })
            .collect()
    }

    /// The value as it is in its register before `cycle`.
    fn before(&self, gap: &Gap, cycle: Cycle) -> Option<Supply> {
        let storage = Storage::Register(gap.register);
        let writer = self.block.writer(storage, at(gap.first, Phase::Read))?;
        let cycles = writer.map_or(0, |writer| writer.cycle() + 1)..=cycle.checked_sub(1)?;
        let origin = Origin { role: Role::Plain, ..self.block.get(gap.before?.by)?.1.origin };
        Some(Supply { recipe: Recipe::Held { storage, writer, cycles }, bits: self.budget.target.word, origin })
    }

    fn wait_in_operand_port(&mut self, gap: &Gap, cycle: Cycle) -> Option<()> {
        let [(id, _, transport, bits)] = self.later_reads(gap)?[..] else { return None };
        send_early(
            self.block,
            id,
            transport,
            bits,
            gap.first.saturating_sub(u32::from(gap.after.is_some_and(|it| !it.writes())))..=cycle.checked_sub(1)?,
        )
        .map(drop)
    }

    /// Serves the reads after the gap from `supply`: straight if there is one, and otherwise through
    /// a new register of `file`, written in `cycles`. `prepare` goes first, in the same attempt.
    fn serve(
        &mut self,
        gap: &Gap,
        (file, cycles): (FileId, std::ops::Range<Cycle>),
        prepare: impl FnOnce(&mut Placer<'_, 'a>) -> Option<Supply>,
    ) -> Option<()> {
        let (reads, register) =
            (self.later_reads(gap)?, Register::new_virtual(file, self.budget.first_free + self.added.len() as u32));
        let (storage, is_parked) = (Storage::Register(register), file != gap.register.file);
        let takes_register = self.block.place(|placer| {
            let supply = prepare(placer)?;
            reads.iter().for_each(|&(id, ..)| placer.remove(&[id]));
            if let [(_, cycle, transport, bits)] = reads[..]
                && !is_parked
                && placer.deliver(&supply, transport, bits, cycle).is_some()
            {
                return Some(false);
            }
            for &(_, cycle, transport, bits) in &reads {
                placer.put(cycle, Move { source: Source::Storage(storage), ..transport }, bits)?;
            }
            let write =
                Move { origin: supply.origin, ..Move::new(Source::Storage(storage), Destination::Storage(storage)) };
            cycles
                .rev()
                .take(MOST_CYCLES)
                .find_map(|cycle| placer.deliver(&supply, write, Width::MAX, cycle))
                .map(|_| true)
        })?;
        self.added.extend(takes_register.then_some(gap.register));
        Some(())
    }

    fn recompute(&mut self, gap: &Gap, cycle: Cycle) -> Option<()> {
        let definition = self.block.writer(Storage::Register(gap.register), at(gap.first, Phase::Read))??;
        let tree = self.block.tree(definition.by, true)?;
        // Loading it again would be spill code, which comes last.
        (!reloads(&tree.supply) || gap.after == Some(definition) && !tree.has_copies).then_some(())?;
        self.block.reason = Reason::Recomputed;
        self.serve(gap, (gap.register.file, cycle..gap.last), |placer| {
            placer.remove(if gap.after == Some(definition) { &tree.members } else { &[] });
            Some(tree.supply)
        })
    }

    fn park_in_file(&mut self, gap: &Gap, cycle: Cycle, file: FileId) -> Option<()> {
        let supply = self.before(gap, cycle)?;
        self.block.reason = Reason::Parked;
        // Where nothing has read it yet, it can go to the other file in the first place.
        let redirected = gap.after.filter(|after| after.writes()).and_then(|definition| {
            let ((cycle, write, bits), machine) = (self.block.get(definition.by)?, self.block.machine);
            let recipe = match write.source {
                _ if write.guard.is_some() || machine.width_of(Storage::Register(gap.register)) < bits => return None,
                Source::Constant(constant) => Recipe::Short(constant),
                Source::Storage(storage) => self.block.held(storage, cycle)?,
            };
            self.serve(gap, (file, cycle..cycle + 1), |placer| {
                Some(Supply { recipe, bits, origin: write.origin }).inspect(|_| placer.remove(&[definition.by]))
            })
        });
        redirected.or_else(|| self.serve(gap, (file, gap.first..cycle), |_| Some(supply)))
    }

    fn park_in_unit(&mut self, gap: &Gap, cycle: Cycle) -> Option<()> {
        let value = self.before(gap, cycle)?;
        let (origin, zero) = (value.origin, self.constant(0, value.origin));
        let supply = self.result(self.budget.relay?, vec![value, zero], Role::Plain, origin);
        self.block.reason = Reason::Parked;
        self.serve(gap, (gap.register.file, cycle..gap.last), |_| Some(supply))
    }

    /// Only a value that lives within the block. Any other is cheaper to spill once for all blocks.
    fn spill(&mut self, gap: &Gap, cycle: Cycle) -> Option<()> {
        let (frame, value) = (self.budget.frame?, self.before(gap, cycle)?);
        gap.after?;
        let origin = value.origin;
        let inputs = self.address(frame, origin)?.into_iter().chain([value]).collect();
        let store = Run { opcode: frame.store, inputs, cycles: 0..=cycle, role: Role::Spill };
        let mut load = self.result(frame.load, self.address(frame, origin)?, Role::Spill, origin);
        self.block.reason = Reason::Spilled;
        self.serve(gap, (gap.register.file, cycle..gap.last), |placer| {
            let stored = placer.run(&store)?;
            if let Recipe::Run(run) = &mut load.recipe {
                run.cycles = stored + 1..=Cycle::MAX;
            }
            Some(load)
        })?;
        self.slots += 1;
        Some(())
    }

    /// The inputs that address the next slot, while the stack pointer has its value for the body.
    fn address(&self, frame: Frame, origin: Origin) -> Option<Vec<Supply>> {
        let (storage, origin) = (Storage::Register(frame.pointer), Origin { variable: None, ..origin });
        let writes =
            self.block.timeline.after(Cell::Storage(storage), (-1, Phase::Land)).filter(|event| event.writes());
        let mut writes = writes.map(Some).chain([None]);
        let writer = if frame.has_prologue { writes.next()? } else { None };
        let cycles =
            writer.map_or(0, |it| it.cycle() + 1)..=writes.next().flatten().map_or(Cycle::MAX, |it| it.cycle());
        let pointer =
            Supply { recipe: Recipe::Held { storage, writer, cycles }, bits: self.budget.target.word, origin };
        let offset = frame.first_offset + i64::from(self.slots) * frame.slot_size;
        Some(match frame.add {
            Some(_) if offset == 0 => vec![pointer],
            Some(add) => vec![self.result(add, vec![pointer, self.constant(offset, origin)], Role::Plain, origin)],
            None => vec![pointer, self.constant(offset, origin)],
        })
    }

    fn constant(&self, value: i64, origin: Origin) -> Supply {
        Supply {
            recipe: Recipe::Short(value.into()),
            bits: self.budget.target.word,
            origin: Origin { variable: None, ..origin },
        }
    }

    fn result(&self, opcode: Opcode, inputs: Vec<Supply>, role: Role, origin: Origin) -> Supply {
        Supply {
            recipe: Recipe::Run(Run { opcode, inputs, cycles: 0..=Cycle::MAX, role }),
            bits: self.budget.target.word,
            origin,
        }
    }
}

fn reloads(supply: &Supply) -> bool {
    matches!(&supply.recipe, Recipe::Run(run) if run.role == Role::Spill || run.inputs.iter().any(reloads))
}
