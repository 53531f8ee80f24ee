//! The posts in flight at a point, without the values that only a run can supply.

use itertools::Itertools;

use crate::decode::{Decoded, Kind, Slot};
use crate::state::State;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Shape(pub Vec<Pending>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pending {
    /// It lands at the end of the cycle that is this far ahead.
    pub delay: u16,
    pub slot: Slot,
    /// The value of a signal, where it is known. Code is specialized for it.
    pub signal: Option<u64>,
    /// Whether a guard decides if it is there at all.
    pub conditional: bool,
}

/// Translated code takes and leaves each post as a value, then 1 if it is there.
pub(super) const WORDS_PER_POST: usize = 2;

impl Shape {
    /// The shape of the present state, and the words that go with it.
    pub fn of(decoded: &Decoded, state: &State) -> (Self, Vec<u64>) {
        let posts = state
            .posts
            .pending(state.cycle)
            .sorted_by_key(|&(delay, slot, _)| (delay, slot))
            .collect_vec();
        let pending = |&(delay, slot, value): &(u16, Slot, u64)| {
            let signal = (decoded.slots.kinds[slot] == Kind::Signal).then_some(value);
            Pending { delay, slot, signal, conditional: false }
        };
        (
            Self(posts.iter().map(pending).collect()),
            posts.iter().flat_map(|&(.., value)| [value, 1]).collect(),
        )
    }

    pub fn restore(&self, state: &mut State, words: &[u64]) {
        state.posts.clear();
        for (pending, words) in
            self.0.iter().zip(words.chunks(WORDS_PER_POST)).filter(|(_, words)| words[1] != 0)
        {
            state.posts.due(state.cycle + u64::from(pending.delay)).push((pending.slot, words[0]));
        }
    }
}
