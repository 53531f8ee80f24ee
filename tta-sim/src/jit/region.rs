//! Chooses the instructions of one translation, and the state that it keeps in host registers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decode::{Decoded, Kind, Slot, Step};
use crate::profile::Profile;

/// Register allocation in the host compiler grows faster than the code.
const MOST_INSTRUCTIONS: usize = 5000;
/// State beyond this many slots stays in memory, where it costs a store but no register.
const MOST_PROMOTED: usize = 32;

pub(super) struct Region {
    members: FxHashSet<usize>,
    /// Where jumps have gone from each address.
    targets: FxHashMap<usize, Vec<usize>>,
    joins: FxHashSet<usize>,
    pub promoted: Vec<Slot>,
}

impl Region {
    /// The hottest code that the run has reached from `entry`. With `guess`, it also takes code
    /// that has not run yet.
    pub fn around(entry: usize, decoded: &Decoded, profile: &Profile, guess: bool) -> Self {
        let flow = profile.flow(entry);
        let mut targets = profile.taken().map(|(edge, _)| (edge.from, edge.to)).into_group_map();
        let mut members = FxHashSet::default();
        let mut frontier = BinaryHeap::from([(0, Reverse(entry))]);
        while let Some((_, Reverse(address))) =
            frontier.pop().filter(|_| members.len() < MOST_INSTRUCTIONS)
        {
            if !members.insert(address) {
                continue;
            }
            for step in decoded.steps_at(address).iter().filter(|_| guess) {
                if let Step::Post { to: Slot::JUMP, from, delay } = *step {
                    let target = decoded.slots.as_constant(from).map(|target| target as usize);
                    targets.entry(address + usize::from(delay)).or_default().extend(target);
                }
            }
            let falls = (guess || flow.fell_through[address]).then_some(address + 1);
            let successors = targets.get(&address).into_iter().flatten().copied().chain(falls);
            frontier.extend(
                successors.filter_map(|next| Some((*flow.executed.get(next)?, Reverse(next)))),
            );
        }

        let mut heat = FxHashMap::<Slot, u64>::default();
        for &address in &members {
            for slot in decoded.steps_at(address).iter().flat_map(|step| step.slots()) {
                if let Kind::Stored(_) = decoded.slots.kinds[slot] {
                    *heat.entry(slot).or_default() += flow.executed[address] + 1;
                }
            }
        }
        let hottest = heat
            .into_iter()
            .sorted_by_key(|&(slot, heat)| (Reverse(heat), slot))
            .map(|(slot, _)| slot);
        let promoted = hottest.take(MOST_PROMOTED).collect();
        let targets: FxHashMap<_, _> =
            targets.into_iter().filter(|(from, _)| members.contains(from)).collect();
        let joins = targets.values().flatten().copied().chain([entry]).collect();
        Self { members, targets, joins, promoted }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn contains(&self, address: usize) -> bool {
        self.members.contains(&address)
    }

    /// Whether control reaches `address` by a jump too.
    pub fn is_join(&self, address: usize) -> bool {
        self.joins.contains(&address)
    }

    pub fn targets(&self, from: usize) -> impl Iterator<Item = usize> {
        self.targets
            .get(&from)
            .into_iter()
            .flatten()
            .copied()
            .filter(|&to| self.contains(to))
            .unique()
    }
}
