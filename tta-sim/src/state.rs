//! Everything that changes during a run, in the form that both engines share.

use adf::{Machine, SpaceId};
use cranelift_entity::PrimaryMap;
use tta_asm::Program;

use crate::decode::{Decoded, Slot};
use crate::memory::Memory;

pub(crate) struct State {
    pub cycle: u64,
    pub pc: usize,
    pub slots: Vec<u64>,
    pub posts: Posts,
    pub memories: PrimaryMap<SpaceId, Memory>,
}

impl State {
    pub fn new(machine: &Machine, program: &Program, decoded: &Decoded) -> Self {
        let mut memories: PrimaryMap<SpaceId, Memory> = machine.spaces.values().map(Memory::new).collect();
        for datum in program.data.values() {
            memories[datum.space].set_all(datum.address, &datum.cells);
        }
        let posts = Posts(vec![Vec::new(); (usize::from(decoded.longest_delay) + 1).next_power_of_two()]);
        let mut slots = Vec::new();
        decoded.slots.initialize(&mut slots);
        Self { cycle: 0, pc: 0, slots, posts, memories }
    }
}

/// Values on their way to slots, in a wheel indexed by the cycle at whose end they land.
pub(crate) struct Posts(Vec<Vec<(Slot, u64)>>);

impl Posts {
    #[inline(always)]
    pub fn due(&mut self, cycle: u64) -> &mut Vec<(Slot, u64)> {
        let index = cycle as usize & (self.0.len() - 1);
        &mut self.0[index]
    }

    /// Each post with the cycles that it has left after `now`, the soonest first.
    pub fn pending(&self, now: u64) -> impl Iterator<Item = (u16, Slot, u64)> {
        let mask = self.0.len() - 1;
        (0..=mask).flat_map(move |ahead| {
            self.0[(now as usize + ahead) & mask].iter().map(move |&(slot, value)| (ahead as u16, slot, value))
        })
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }
}
