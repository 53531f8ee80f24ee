//! The JIT: decides what to translate and when, and enters and leaves translated code.
//!
//! Translated code is specialized for the posts in flight when it is entered, so that pipelines,
//! delay slots and most hazards are resolved once instead of every cycle.

mod arithmetic;
mod memory;
mod native;
mod region;
mod shape;
mod steps;
mod translate;

use rustc_hash::FxHashMap;

use self::native::{Backend, Code};
use self::region::Region;
use self::shape::Shape;
use self::translate::Exit;
use crate::decode::{Decoded, Slot};
use crate::interpreter::{Stop, follow};
use crate::profile::Profile;
use crate::state::{Console, State};

// The currency is the time that the interpreter takes for a cycle.
const COST_PER_INSTRUCTION: u64 = 1500;
/// Spent before any translation is considered, which also gives it a profile to go by.
const LEAST_INVESTMENT: u64 = 100_000;
const COST_OF_ENTERING: u64 = 30;

/// How many instructions a forced JIT translates before it has a profile.
const WARM_UP_INSTRUCTIONS: usize = 20_000;

pub(crate) enum Outcome {
    Stopped(Stop),
    /// A fault comes soon after this cycle. The state is no longer valid.
    FaultsAfter(u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Entry {
    pc: usize,
    shape: Shape,
    /// Whether the code watches a cycle limit, which costs speed.
    bounded: bool,
}

struct Translation {
    code: Code,
    exits: Vec<Exit>,
    /// The most cycles that it runs between two looks at the limit.
    margin: u64,
    /// How many edges had been taken when it was made.
    edges_seen: usize,
}

pub(crate) struct Jit {
    /// Made on first use; absent inside if Cranelift does not support the host.
    backend: Option<Option<Backend>>,
    translations: FxHashMap<Entry, Translation>,
    /// Whether each address has a translation.
    is_entry: Vec<bool>,
    /// Time spent outside translated code since the last translation.
    credit: u64,
    /// The credit at which to think of translating again.
    wanted: u64,
    /// While it lasts, code is translated before it has ever run.
    warm_up: Option<usize>,
}

impl Jit {
    pub fn new(decoded: &Decoded, eager: bool) -> Self {
        Self {
            backend: None,
            translations: FxHashMap::default(),
            is_entry: vec![false; decoded.len() + 1],
            credit: 0,
            wanted: LEAST_INVESTMENT,
            warm_up: eager.then_some(WARM_UP_INSTRUCTIONS),
        }
    }

    /// When the interpreter, starting at `cycle`, should offer control after a jump.
    pub fn wants_control(&self, cycle: u64) -> impl Fn(usize, u64) -> bool {
        let patience =
            if self.warm_up.is_some() { 0 } else { self.wanted.saturating_sub(self.credit) };
        let due = cycle.saturating_add(patience);
        move |pc, cycle| cycle >= due || self.is_entry[pc]
    }

    pub fn note_interpreted(&mut self, cycles: u64) {
        self.credit += cycles;
    }

    /// Runs translated code from the present state, if there is some or it pays to make some.
    pub fn run(
        &mut self,
        decoded: &Decoded,
        state: &mut State,
        profile: &mut Profile,
        console: &mut Console,
        mut limit: u64,
    ) -> Option<Outcome> {
        // Code made without a profile is slow, so it must not keep control for long.
        if self.warm_up.is_some() && state.cycle >= LEAST_INVESTMENT {
            (self.warm_up, self.credit) = (None, u64::from(u32::MAX));
            self.translations.clear();
            self.is_entry.fill(false);
        } else if self.warm_up.is_some() {
            limit = limit.min(2 * LEAST_INVESTMENT);
        }

        let (shape, values) = Shape::of(decoded, state);
        let entry = Entry { pc: state.pc, shape, bounded: limit != u64::MAX };
        self.consider(&entry, decoded, state, profile);
        let translation = self.translations.get(&entry)?;
        let last_start =
            limit.checked_sub(translation.margin).filter(|&last| state.cycle <= last)?;
        self.credit += COST_OF_ENTERING;

        let (exit, exchange) = translation.code.call(state, profile, console, last_start, values);
        let Some(exit) = exit.map(|exit| &translation.exits[exit]) else {
            return Some(Outcome::FaultsAfter(state.cycle));
        };
        state.pc = exit.pc;
        exit.shape.restore(state, &exchange);
        Some(Outcome::Stopped(match exit.reason {
            translate::Reason::Continue => Stop::Paused,
            translate::Reason::End => Stop::Finished,
            translate::Reason::Jump => {
                let target = state.slots[Slot::JUMP.as_u32() as usize];
                follow(decoded, profile, exit.pc - 1, target).map_or(
                    Stop::BadTarget(target),
                    |target| {
                        state.pc = target;
                        Stop::Paused
                    },
                )
            }
        }))
    }

    /// Translates from `entry` once as much time has been lost without it as translating takes.
    /// The entry at which that happens is a random sample of where the time goes.
    fn consider(&mut self, entry: &Entry, decoded: &Decoded, state: &State, profile: &mut Profile) {
        let existing = self.translations.get(entry);
        let is_due = match self.warm_up {
            Some(left) => left > 0 && existing.is_none(),
            None => self.credit >= self.wanted,
        };
        if !is_due {
            return;
        }
        let edges_seen = profile.taken().count();
        if existing.is_some_and(|translation| translation.edges_seen == edges_seen) {
            self.wanted = self.credit + LEAST_INVESTMENT;
            return;
        }
        let region = Region::around(entry.pc, decoded, profile, self.warm_up.is_some());
        let cost = region.len() as u64 * COST_PER_INSTRUCTION + decoded.len() as u64;
        match &mut self.warm_up {
            Some(left) => *left = left.saturating_sub(region.len()),
            None if self.credit < cost => {
                return self.wanted = cost.max(self.credit + decoded.len() as u64);
            }
            None => (self.credit, self.wanted) = (0, LEAST_INVESTMENT),
        }

        let is_mapped = state.memories.values().all(|memory| memory.mapping.is_some());
        let Some(backend) =
            self.backend.get_or_insert_with(Backend::new).as_mut().filter(|_| is_mapped)
        else {
            (self.warm_up, self.wanted) = (None, u64::MAX);
            return;
        };
        let (code, exits) = backend.compile(|function| {
            translate::translate(function, decoded, state, profile, &region, entry)
        });
        self.is_entry[entry.pc] = true;
        self.translations.insert(
            entry.clone(),
            Translation { code, exits, margin: region.len() as u64, edges_seen },
        );
    }
}
