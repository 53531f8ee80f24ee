//! Moves temporaries to the frame, and finds those that plainly cannot have registers.

use std::collections::BTreeSet;

use adf::Line;
use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_sched::{Operand, Temp};

use crate::code::{Function, Slot, Step, Uses, Work};
use crate::liveness::Liveness;

/// Loads each of `temps` before every use, and stores it after every write.
pub fn spill(function: &mut Function, temps: &BTreeSet<Temp>) {
    for id in function.blocks.keys() {
        let mut steps = Vec::new();
        for mut step in std::mem::take(&mut function.blocks[id].steps) {
            let line = step.line;
            let mut stand_ins = FxHashMap::default();
            for temp in step.uses().filter(|temp| temps.contains(temp)).unique() {
                stand_ins.insert(temp, reload(function, temp, line, &mut steps));
            }
            let kept = step.kept().and_then(|temp| stand_ins.get(&temp).copied());
            step.uses_mut().for_each(|temp| *temp = stand_ins.get(temp).copied().unwrap_or(*temp));

            if let Some((from, to)) = step.as_copy().filter(|(_, to)| temps.contains(to)) {
                steps.push(Step::new(Work::Store(Slot::Spill(function.slot_of(to))), &[from], &[], line));
                continue;
            }
            let mut stores = Vec::new();
            for output in step.outputs.iter_mut().filter(|output| temps.contains(output)) {
                let slot = Slot::Spill(function.slot_of(*output));
                *output = kept.unwrap_or_else(|| function.scratch(function.temps[*output].variable));
                stores.push(Step::new(Work::Store(slot), &[Operand::Temp(*output)], &[], line));
            }
            steps.push(step);
            steps.extend(stores);
        }
        for temp in function.blocks[id].exit.uses().filter(|temp| temps.contains(temp)).unique().collect_vec() {
            let loaded = reload(function, temp, function.blocks[id].line, &mut steps);
            function.blocks[id].exit.uses_mut().filter(|used| **used == temp).for_each(|used| *used = loaded);
        }
        function.blocks[id].steps = steps;
    }
}

fn reload(function: &mut Function, temp: Temp, line: Line, steps: &mut Vec<Step>) -> Temp {
    let loaded = function.scratch(function.temps[temp].variable);
    steps.push(Step::new(Work::Load(Slot::Spill(function.slot_of(temp))), &[], &[loaded], line));
    loaded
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
