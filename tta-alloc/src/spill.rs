//! Moves temporaries to the frame, and finds those that plainly cannot have registers.

use std::collections::BTreeSet;

use adf::Line;
use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_sched::{Operand, Temp};

use crate::code::{Function, Slot, Step, Uses, Work};
use crate::liveness::{Calls, Liveness};

/// Gives each of `temps` a home in the frame.
///
/// One that lives across blocks is at first loaded once in each block that reads it, into a *copy*
/// that lasts to its last use there. Any other, and a copy that still finds no register, is loaded
/// before every use. Every write is followed by a store, unless a copy will be written again first.
pub fn spill(function: &mut Function, temps: &BTreeSet<Temp>) {
    let liveness = Liveness::new(function, Calls::Preserve);
    let crossing: FxHashSet<Temp> =
        liveness.live_in.values().flat_map(|live| live.intersection(temps)).copied().collect();
    for id in function.blocks.keys() {
        let mut spiller =
            Spiller { function, temps, crossing: &crossing, copies: FxHashMap::default(), steps: Vec::new() };
        std::mem::take(&mut spiller.function.blocks[id].steps).into_iter().for_each(|step| spiller.step(step));
        let (mut exit, line) = (spiller.function.blocks[id].exit.clone(), spiller.function.blocks[id].line);
        let stand_ins = spiller.load_all(exit.uses(), line);
        exit.uses_mut().for_each(|temp| *temp = stand_ins.get(temp).copied().unwrap_or(*temp));
        let steps = without_dead_stores(spiller.steps);
        (function.blocks[id].steps, function.blocks[id].exit) = (steps, exit);
    }
}

struct Spiller<'a> {
    function: &'a mut Function,
    temps: &'a BTreeSet<Temp>,
    crossing: &'a FxHashSet<Temp>,
    /// What holds the value of each spilled temporary at this point of the block.
    copies: FxHashMap<Temp, Temp>,
    steps: Vec<Step>,
}

impl Spiller<'_> {
    fn step(&mut self, mut step: Step) {
        let (line, temps) = (step.line, self.temps);
        if let Some(copy) =
            step.outputs.first().filter(|output| temps.contains(output) && self.function.is_copy(**output))
            && matches!(step.action, Work::Load(Slot::Spill(slot)) if slot == self.function.slot_of(*copy))
        {
            return;
        }
        let stand_ins = self.load_all(step.uses(), line);
        let kept = step.kept().and_then(|temp| stand_ins.get(&temp).copied());
        step.uses_mut().for_each(|temp| *temp = stand_ins.get(temp).copied().unwrap_or(*temp));
        if let Some((from, to)) = step.as_copy().filter(|(_, to)| temps.contains(to)) {
            self.copies.remove(&to);
            return self.store(from, to, line);
        }
        let mut stores = Vec::new();
        for output in step.outputs.iter_mut().filter(|output| temps.contains(output)) {
            let original = *output;
            *output = kept.unwrap_or_else(|| self.stand_in(original));
            stores.push((*output, original));
        }
        self.steps.push(step);
        stores.into_iter().for_each(|(from, to)| self.store(Operand::Temp(from), to, line));
    }

    fn store(&mut self, from: Operand, to: Temp, line: Line) {
        self.steps.push(Step::new(Work::Store(Slot::Spill(self.function.slot_of(to))), &[from], &[], line));
    }

    fn load_all(&mut self, uses: impl Iterator<Item = Temp>, line: Line) -> FxHashMap<Temp, Temp> {
        let temps = self.temps;
        let load = |temp| {
            let loaded = self.copies.get(&temp).copied().unwrap_or_else(|| {
                let loaded = self.stand_in(temp);
                self.steps.push(Step::new(Work::Load(Slot::Spill(self.function.slot_of(temp))), &[], &[loaded], line));
                loaded
            });
            (temp, loaded)
        };
        uses.filter(|temp| temps.contains(temp)).unique().map(load).collect()
    }

    fn stand_in(&mut self, temp: Temp) -> Temp {
        if !self.crossing.contains(&temp) {
            return self.function.scratch(self.function.temps[temp].variable);
        }
        let copy = self.function.copy_of(temp);
        self.copies.insert(temp, copy);
        copy
    }
}

/// Without the stores that another replaces before any load, and those of what has just been loaded
/// from the same slot, which a spilled copy leaves behind.
fn without_dead_stores(steps: Vec<Step>) -> Vec<Step> {
    let slot = |step: &Step| match step.action {
        Work::Load(Slot::Spill(slot)) | Work::Store(Slot::Spill(slot)) => {
            Some((slot, matches!(step.action, Work::Store(_))))
        }
        _ => None,
    };
    let mut kept: Vec<Step> = Vec::new();
    for step in steps {
        let gives_back = |load: &Step| {
            slot(load).map(|(slot, stores)| (slot, !stores)) == slot(&step)
                && matches!((&load.outputs[..], &step.inputs[..]), ([loaded], [stored]) if stored.temp() == Some(*loaded))
        };
        if slot(&step).is_none() || !kept.last().is_some_and(gives_back) {
            kept.push(step);
        }
    }
    let mut is_replaced = FxHashMap::default();
    kept.reverse();
    kept.retain(|step| {
        slot(step).is_none_or(|(slot, stores)| !(is_replaced.insert(slot, stores) == Some(true) && stores))
    });
    kept.reverse();
    kept
}

/// What to spill so that no more than `limit` temporaries are live at once, even with the steps in
/// the order given. Those go first that are used least for the time that they are live.
pub(crate) fn excess(function: &Function, liveness: &Liveness, limit: usize) -> BTreeSet<Temp> {
    let (traffic, lengths) = (function.traffic(), live_lengths(function, liveness));
    // The bits of a positive float sort as the float does.
    let worth = |temp: Temp| match function.origins[temp] {
        Some(_) => ((traffic[temp] / lengths[temp].max(1) as f64).to_bits(), temp),
        None => (u64::MAX, temp),
    };
    let mut spilled = BTreeSet::new();
    for (id, block) in &function.blocks {
        let mut live = BTreeSet::new();
        let mut add = |live: &mut BTreeSet<_>, temp: Temp| {
            live.extend(function.origins[temp].is_none_or(|origin| !spilled.contains(&origin)).then(|| worth(temp)));
            if live.len() > limit && live.first().is_some_and(|&(_, cheapest)| function.origins[cheapest].is_some()) {
                spilled.extend(live.pop_first().and_then(|(_, cheapest)| function.origins[cheapest]));
            }
        };
        liveness.before_exit(function, id).for_each(|temp| add(&mut live, temp));
        for step in block.steps.iter().rev() {
            step.outputs.iter().for_each(|&output| _ = live.remove(&worth(output)));
            step.uses().for_each(|temp| add(&mut live, temp));
        }
    }
    spilled
}

/// For how many steps each temporary is live.
fn live_lengths(function: &Function, liveness: &Liveness) -> SecondaryMap<Temp, usize> {
    let mut lengths = SecondaryMap::new();
    for (id, block) in &function.blocks {
        let mut ends: FxHashMap<Temp, usize> =
            liveness.before_exit(function, id).map(|temp| (temp, block.steps.len())).collect();
        for (position, step) in block.steps.iter().enumerate().rev() {
            step.outputs
                .iter()
                .for_each(|output| lengths[*output] += ends.remove(output).map_or(0, |end| end - position));
            step.uses().for_each(|temp| _ = ends.entry(temp).or_insert(position));
        }
        ends.into_iter().for_each(|(temp, end)| lengths[temp] += end + 1);
    }
    lengths
}
