//! Finds out what an operation does with given inputs, by running it in an empty world.

use std::sync::Arc;

use adf::operation::{Access, Environment, Trap};

#[derive(Default)]
pub(super) struct Probe {
    /// Loads and stores, each with its address.
    pub accesses: Vec<(Access, u64)>,
    pub jump: Option<u64>,
    state: u64,
}

impl Environment for Probe {
    type Error = Trap;

    fn load(&mut self, access: Access, address: u64) -> Result<u64, Trap> {
        self.accesses.push((access, address));
        Ok(0)
    }

    fn store(&mut self, access: Access, address: u64, _: u64) -> Result<(), Trap> {
        self.accesses.push((access, address));
        Ok(())
    }

    fn state(&mut self, _: &Arc<str>) -> &mut u64 {
        &mut self.state
    }

    fn output(&mut self, _: u8) {}

    fn receive(&mut self) -> Option<u8> {
        None
    }

    fn cycle(&self) -> u64 {
        0
    }

    fn jump(&mut self, target: u64) -> Result<(), Trap> {
        self.jump = Some(target);
        Ok(())
    }
}
