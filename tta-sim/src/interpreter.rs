//! Runs blocks, and hands those that have translations to the JIT.

use adf::operation::{Access, ByteOrder, Primitive};
use adf::{SpaceId, Width};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::block::{self, Block, BlockId, Blocks, Condition, Onward};
use crate::console::Console;
use crate::decode::{Decoded, Slot, Step};
use crate::execute::{World, execute};
use crate::jit::Jit;
use crate::profile::Profile;
use crate::state::State;
use crate::stepper::Stop;

macro_rules! quick {
    ($($primitive:ident),*) => {
        /// A step whose commonest forms have cases of their own, so that one dispatch finds them.
        #[derive(Clone, Copy)]
        pub(crate) enum Quick {
            $($primitive { to: Slot, a: Slot, b: Slot },)*
            LoadWord { to: Slot, space: SpaceId, address: Slot },
            Select { to: Slot, test: Slot, then: Slot, otherwise: Slot },
            /// The block's step at the same index.
            Other,
        }

        impl From<Step> for Quick {
            fn from(step: Step) -> Self {
                match step {
                    $(Step::Apply { primitive: Primitive::$primitive, width: Width::WORD, to, a, b } => Self::$primitive { to, a, b },)*
                    Step::Load { to, space, access: WORD_ACCESS, address } => Self::LoadWord { to, space, address },
                    Step::Select { to, test, then, otherwise } => Self::Select { to, test, then, otherwise },
                    _ => Self::Other,
                }
            }
        }

        /// Absent if a step faults.
        #[inline(always)]
        fn run_steps(block: &Block, slots: &mut [u64], world: &mut World) -> Option<()> {
            let mut index = 0;
            while let Some(&quick) = block.quick.get(index) {
                index += 1 + match quick {
                    $(Quick::$primitive { to, a, b } => {
                        execute(Step::Apply { primitive: Primitive::$primitive, width: Width::WORD, to, a, b }, slots, world)
                    })*
                    Quick::LoadWord { to, space, address } => execute(Step::Load { to, space, access: WORD_ACCESS, address }, slots, world),
                    Quick::Select { to, test, then, otherwise } => execute(Step::Select { to, test, then, otherwise }, slots, world),
                    Quick::Other => execute_rare(block.steps[index], slots, world),
                }?;
            }
            Some(())
        }
    };
}

quick!(Add, Sub, Mul, And, Or, Xor, Shl, ShrSigned, ShrUnsigned, Eq, Ne, LtSigned, LtUnsigned);

const WORD_ACCESS: Access = Access { cells: 4, order: ByteOrder::Little };

#[inline(never)]
fn execute_rare(step: Step, slots: &mut [u64], world: &mut World) -> Option<usize> {
    execute(step, slots, world)
}

pub(crate) enum Outcome {
    Stopped(Stop),
    /// A fault comes soon after this cycle. The state is no longer valid.
    FaultsAfter(u64),
}

/// A block, and the index of the way by which it was left.
pub(crate) type Departure = (BlockId, usize);

pub(crate) struct Interpreter<'a> {
    pub decoded: &'a mut Decoded,
    pub blocks: &'a mut Blocks,
    pub state: &'a mut State,
    pub profile: &'a mut Profile,
    pub console: Console<'a>,
    pub limit: u64,
}

impl Interpreter<'_> {
    /// Runs whole blocks, for as long as they end within the limit.
    pub fn run(&mut self, mut jit: Option<&mut Jit>) -> Outcome {
        let mut block = self.blocks.enter(self.decoded, self.state);
        while self.state.cycle + self.blocks.all[block].cycles <= self.limit {
            let translated = jit.as_mut().and_then(|jit| jit.run(self, block));
            let departure = translated.unwrap_or_else(|| {
                let start = self.state.cycle;
                let departure = self.interpret(block, jit.as_ref().map_or(u64::MAX, |jit| jit.patience()));
                jit.iter_mut().for_each(|jit| jit.note_interpreted(self.state.cycle - start));
                departure
            });
            let Some(departure) = departure else { return Outcome::FaultsAfter(self.state.cycle) };
            match self.follow(departure) {
                Ok(next) => block = next,
                Err(stop) => {
                    block::leave(&self.blocks.all[departure.0].ways[departure.1].shape, self.state);
                    return Outcome::Stopped(stop);
                }
            }
        }
        block::leave(&self.blocks.all[block].shape, self.state);
        Outcome::Stopped(Stop::Paused)
    }

    /// Goes on from a way whose writes are made and whose target is in [`Slot::JUMP`].
    fn follow(&mut self, departure @ (from, way): Departure) -> Result<BlockId, Stop> {
        let (end, length) = (self.blocks.all[from].end(), self.decoded.len());
        self.state.pc = end;
        let address = match (self.blocks.all[from].ways[way].onward, self.state.slots[Slot::JUMP.index()]) {
            (Onward::End, _) => return Err(Stop::Finished),
            (Onward::Fall, _) => end,
            (Onward::Jump(_), target) => self.profile.follow(end - 1, target).ok_or(Stop::BadTarget(target))?,
        };
        self.state.pc = address;
        if address == length {
            return Err(Stop::Finished);
        }
        let next = self.blocks.link(self.decoded, self.profile, departure, address).block;
        self.decoded.slots.initialize(&mut self.state.slots);
        Ok(next)
    }

    /// Runs from block to block along known links, for about `patience` cycles at the most.
    /// Absent if a step faults.
    #[inline(never)]
    fn interpret(&mut self, mut id: BlockId, patience: u64) -> Option<Departure> {
        let State { cycle, slots, memories, .. } = self.state;
        let (slots, blocks) = (&mut slots[..], &mut self.blocks.all);
        let mut world = World { decoded: self.decoded, memories, console: &mut self.console, cycle: *cycle };
        let last = self.limit.min(cycle.saturating_add(patience));
        let departure = loop {
            blocks[id].runs += 1;
            let block = &blocks[id];
            if run_steps(block, slots, &mut world).is_none() {
                break None;
            }
            world.cycle += block.cycles;

            let holds = |slots: &[u64], condition: Option<Condition>| {
                condition.is_none_or(|it| slots[it.test.index()] == it.when.into())
            };
            let (index, way) = block
                .ways
                .iter()
                .enumerate()
                .find(|(_, way)| holds(slots, way.condition))
                .expect("the last way has no condition");
            for &(counter, condition) in &way.counts {
                slots[counter.index()] += u64::from(holds(slots, condition));
            }
            let target = if let Onward::Jump(target) = way.onward { slots[target.index()] } else { block.end() as u64 };
            let link = way.links.iter().find(|link| link.address as u64 == target);
            let Some(link) = link
                .filter(|link| !blocks[link.block].is_translated && world.cycle + blocks[link.block].cycles <= last)
            else {
                let values: SmallVec<[u64; 32]> = way.writes.iter().map(|&(_, from)| slots[from.index()]).collect();
                way.writes.iter().zip(values).for_each(|(&(to, _), value)| slots[to.index()] = value);
                slots[Slot::JUMP.index()] = target;
                break Some((id, index));
            };
            for &(to, from) in &link.copies {
                slots[to.index()] = slots[from.index()];
            }
            if let Some(edge) = link.edge {
                self.profile.counts[edge] += 1;
            }
            id = link.block;
        };
        *cycle = world.cycle;
        departure
    }
}
