//! Runs a behaviour on trial inputs. That tells most different ones apart far faster than a proof.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::Width;
use crate::operation::{Access, Behaviour, Environment, Trap};

/// A number that looks random.
pub fn scramble(seed: u64) -> u64 {
    (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(27).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}

/// A world whose memory is a hash of the address, and which sums up what is done to it.
#[derive(Default)]
struct Recorder {
    digest: u64,
    state: u64,
}

impl Recorder {
    fn note(&mut self, event: impl Hash) {
        self.digest = FxBuildHasher.hash_one((self.digest, event));
    }
}

fn bytes(access: Access) -> Width {
    Width::clamped(8 * u32::from(access.cells))
}

impl Environment for Recorder {
    type Error = Trap;

    fn load(&mut self, access: Access, address: u64) -> Result<u64, Trap> {
        self.note((access.normal(), address));
        Ok(bytes(access).cut(self.digest))
    }

    fn store(&mut self, access: Access, address: u64, value: u64) -> Result<(), Trap> {
        self.note((access.normal(), address, bytes(access).cut(value)));
        Ok(())
    }

    fn state(&mut self, _: &Arc<str>) -> &mut u64 {
        &mut self.state
    }

    fn output(&mut self, byte: u8) {
        self.note(byte);
    }

    fn receive(&mut self) -> Option<u8> {
        None
    }

    fn cycle(&self) -> u64 {
        0
    }

    fn jump(&mut self, target: u64) -> Result<(), Trap> {
        self.note(target);
        Ok(())
    }
}

impl Behaviour {
    /// A hash of the low `word` of each result and of every effect, unless it traps.
    pub fn sample(&self, inputs: &[u64], word: Width) -> Option<u64> {
        let mut recorder = Recorder::default();
        self.run(inputs, &mut recorder).ok()?.into_iter().for_each(|result| recorder.note(word.cut(result)));
        Some(recorder.digest)
    }
}
