//! Merges temporaries that a copy joins and that never hold different values at once.
//!
//! This comes before scheduling, because a copy that is removed afterwards has already cost a slot.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_sched::{Operand, Temp};

use crate::code::{Function, Uses};
use crate::liveness::{Calls, Liveness};

pub(crate) fn coalesce(function: &mut Function) {
    let hottest_first = function.blocks.values().sorted_by_key(|block| std::cmp::Reverse(block.depth));
    let copies = hottest_first
        .flat_map(|block| &block.steps)
        .filter_map(Uses::as_copy)
        .filter_map(|(from, to)| Some((from.temp()?, to)));
    let copies = copies.filter(|&(from, to)| !function.is_fixed(from) && !function.is_fixed(to)).collect_vec();
    if copies.is_empty() {
        return;
    }

    let mut groups = Groups::default();
    for &(from, to) in &copies {
        groups.union(from, to);
    }
    let mut rivals = interference(function, &mut groups);

    let mut merged = Groups::default();
    for (from, to) in copies {
        let [small, large] = {
            let mut pair = [merged.find(from), merged.find(to)];
            pair.sort_by_key(|&temp| rivals[temp].len());
            pair
        };
        if small != large && !rivals[small].iter().any(|&rival| merged.find(rival) == large) {
            merged.union(small, large);
            let inherited = std::mem::take(&mut rivals[small]);
            rivals[large].extend(inherited);
            function.temps[large].variable = function.temps[to].variable.or(function.temps[from].variable);
        }
    }

    for block in function.blocks.values_mut() {
        for step in &mut block.steps {
            step.uses_mut().for_each(|temp| *temp = merged.find(*temp));
            step.outputs.iter_mut().for_each(|temp| *temp = merged.find(*temp));
        }
        block.exit.uses_mut().for_each(|temp| *temp = merged.find(*temp));
        block.steps.retain(|step| step.as_copy().is_none_or(|(from, to)| from != Operand::Temp(to)));
    }
}

/// For each temporary, those of its group that are live where it is written or the other way round.
fn interference(function: &Function, groups: &mut Groups) -> SecondaryMap<Temp, Vec<Temp>> {
    let liveness = Liveness::new(function, Calls::Preserve);
    let mut rivals = SecondaryMap::<Temp, Vec<Temp>>::new();
    let mut live = FxHashMap::<Temp, FxHashSet<Temp>>::default();
    for (id, block) in &function.blocks {
        live.clear();
        liveness.before_exit(function, id).for_each(|temp| _ = live.entry(groups.find(temp)).or_default().insert(temp));
        for step in block.steps.iter().rev() {
            let source = step.as_copy().and_then(|(from, _)| from.temp());
            step.outputs.iter().for_each(|&output| _ = live.entry(groups.find(output)).or_default().insert(output));
            for &output in &step.outputs {
                for &other in
                    live[&groups.find(output)].iter().filter(|&&other| other != output && Some(other) != source)
                {
                    rivals[output].push(other);
                    rivals[other].push(output);
                }
            }
            step.outputs.iter().for_each(|output| _ = live.entry(groups.find(*output)).or_default().remove(output));
            step.uses().for_each(|temp| _ = live.entry(groups.find(temp)).or_default().insert(temp));
        }
    }
    rivals
}

/// Disjoint sets in which the caller chooses the representative.
#[derive(Default)]
struct Groups(SecondaryMap<Temp, Option<Temp>>);

impl Groups {
    fn find(&mut self, mut temp: Temp) -> Temp {
        while let Some(parent) = self.0[temp] {
            self.0[temp] = self.0[parent].or(Some(parent));
            temp = parent;
        }
        temp
    }

    /// The representative of `into` stays.
    fn union(&mut self, temp: Temp, into: Temp) {
        let (root, into) = (self.find(temp), self.find(into));
        self.0[root] = (root != into).then_some(into);
    }
}
