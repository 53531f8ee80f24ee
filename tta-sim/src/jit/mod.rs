//! The JIT: decides which blocks to translate and when, and enters the translations.

mod arithmetic;
mod memory;
mod native;
mod region;
mod steps;
mod translate;

use rustc_hash::FxHashMap;

use self::native::{Backend, Code};
use self::region::{MOST_INSTRUCTIONS, Region};
use crate::block::BlockId;
use crate::interpreter::{Departure, Interpreter};

// The currency is the time that the interpreter takes for a cycle.
const COST_PER_INSTRUCTION: u64 = 3000;
/// Spent before any translation is considered, which also gives it a profile to go by.
const LEAST_INVESTMENT: u64 = 300_000;
const COST_OF_ENTERING: u64 = 30;

/// How many instructions a forced JIT translates before it has a profile.
const WARM_UP_INSTRUCTIONS: u64 = 20_000;

struct Translation {
    code: Code,
    exits: Vec<Departure>,
    /// The most cycles that it runs between two looks at the limit.
    margin: u64,
    /// How many links there were when it was made.
    links_seen: usize,
}

pub(crate) struct Jit {
    /// Made on first use; absent inside if Cranelift does not support the host.
    backend: Option<Option<Backend>>,
    /// By entry, and by whether they watch a cycle limit, which costs speed.
    translations: FxHashMap<(BlockId, bool), Translation>,
    /// Time spent outside translated code since the last translation.
    credit: u64,
    /// The credit at which to think of translating again.
    wanted: u64,
    /// How many more instructions may be translated before they have ever run.
    warm_up: Option<u64>,
    /// Of translated code.
    pub cycles: u64,
}

impl Jit {
    pub fn new(eager: bool) -> Self {
        let warm_up = eager.then_some(WARM_UP_INSTRUCTIONS);
        Self {
            backend: None,
            translations: FxHashMap::default(),
            credit: 0,
            wanted: LEAST_INVESTMENT,
            warm_up,
            cycles: 0,
        }
    }

    /// For how many cycles the interpreter should run before it offers control again.
    pub fn patience(&self) -> u64 {
        if self.warm_up.is_some() { 0 } else { self.wanted.saturating_sub(self.credit) }
    }

    pub fn note_interpreted(&mut self, cycles: u64) {
        self.credit += cycles;
    }

    /// Runs translated code from `block`, if there is some or it pays to make some. Inside, the
    /// result is absent if a step faulted.
    pub fn run(&mut self, engine: &mut Interpreter, block: BlockId) -> Option<Option<Departure>> {
        let (start, mut limit) = (engine.state.cycle, engine.limit);
        // Code made without a profile is slow, so it must not keep control for long.
        if self.warm_up.is_some() && start >= LEAST_INVESTMENT {
            (self.warm_up, self.credit) = (None, u32::MAX.into());
            self.translations.drain().for_each(|((entry, _), _)| engine.blocks.all[entry].is_translated = false);
        } else if self.warm_up.is_some() {
            limit = limit.min(2 * LEAST_INVESTMENT);
        }

        let key = (block, limit != u64::MAX);
        self.consider(engine, key);
        let translation = self.translations.get(&key)?;
        let last_start = limit.checked_sub(translation.margin).filter(|&last| start <= last)?;
        let exit = translation.code.call(engine.state, engine.profile, &mut engine.console, last_start);
        self.credit += COST_OF_ENTERING;
        self.cycles += engine.state.cycle - start;
        Some(exit.map(|exit| translation.exits[exit]))
    }

    /// Translates from a block once as much time has been lost without it as translating takes.
    /// The block at which that happens is a random sample of where the time goes.
    fn consider(&mut self, engine: &mut Interpreter, key @ (entry, bounded): (BlockId, bool)) {
        let existing = self.translations.get(&key);
        if !self.warm_up.map_or(self.credit >= self.wanted, |left| left > 0 && existing.is_none()) {
            return;
        } else if existing.is_some_and(|translation| translation.links_seen == engine.blocks.link_count) {
            return self.wanted = self.credit + LEAST_INVESTMENT;
        }
        // A loop too long for one translation is shared out, instead of being translated over again.
        let is_taken =
            |block| self.translations.get(&(block, bounded)).is_some_and(|it| it.margin >= MOST_INSTRUCTIONS);
        let region = Region::around(engine, entry, bounded, self.warm_up.is_some(), is_taken);
        let cost = region.cycles * COST_PER_INSTRUCTION;
        match &mut self.warm_up {
            Some(left) => *left = left.saturating_sub(region.cycles),
            None if self.credit < cost => {
                return self.wanted = cost.max(self.credit + LEAST_INVESTMENT);
            }
            None => (self.credit, self.wanted) = (0, LEAST_INVESTMENT),
        }

        let is_mapped = engine.state.memories.values().all(|memory| memory.mapping.is_some());
        let Some(backend) = self.backend.get_or_insert_with(Backend::new).as_mut().filter(|_| is_mapped) else {
            return (self.warm_up, self.wanted) = (None, u64::MAX);
        };
        let (code, exits) = backend.compile(|function| translate::translate(function, engine, &region));
        engine.blocks.all[entry].is_translated = true;
        self.translations
            .insert(key, Translation { code, exits, margin: region.cycles, links_seen: engine.blocks.link_count });
    }
}
