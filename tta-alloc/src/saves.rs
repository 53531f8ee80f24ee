//! Saves temporaries around calls: only if they have changed, and back only where they are used.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_sched::{Operand, Temp};

use crate::code::{BlockId, Exit, Function, Slot, Step, Uses, Work};
use crate::liveness::{Calls, Liveness};

pub(crate) fn save_around_calls(function: &mut Function) {
    let calls =
        function.blocks.keys().filter(|&id| matches!(function.blocks[id].exit, Exit::Call { .. })).collect_vec();
    if calls.is_empty() {
        return;
    }
    let liveness = Liveness::new(function, Calls::Preserve);
    let changed = changed_since_last_call(function, &liveness);
    for &id in &calls {
        let block = &function.blocks[id];
        let written: FxHashMap<Temp, usize> = block
            .steps
            .iter()
            .enumerate()
            .flat_map(|(at, step)| step.outputs.iter().map(move |&it| (it, at + 1)))
            .collect();
        let (line, temps) = (block.line, changed[id.index()].intersection(&liveness.live_in[id.next()]).copied());
        let temps = temps.filter(|&temp| !function.is_fixed(temp)).collect_vec();
        let store = |temp| {
            (
                written.get(&temp).copied().unwrap_or(0),
                Step::new(Work::Store(Slot::Save(function.slot_of(temp))), &[Operand::Temp(temp)], &[], line),
            )
        };
        let stores = temps.into_iter().map(store).collect();
        insert(function, id, stores);
    }

    let liveness = Liveness::new(function, Calls::Clobber);
    for id in calls {
        let steps = &function.blocks[id.next()].steps;
        let read: FxHashMap<Temp, usize> =
            steps.iter().enumerate().rev().flat_map(|(at, step)| step.uses().map(move |it| (it, at))).collect();
        let (line, end) = (function.blocks[id].line, steps.len());
        let temps = liveness.live_in[id.next()].iter().copied().filter(|&temp| !function.is_fixed(temp)).collect_vec();
        let load = |temp| {
            (
                read.get(&temp).copied().unwrap_or(end),
                Step::new(Work::Load(Slot::Save(function.slot_of(temp))), &[], &[temp], line),
            )
        };
        let loads = temps.into_iter().map(load).collect();
        insert(function, id.next(), loads);
    }
}

/// For the end of each block, the temporaries whose slot may be out of date. That is liveness on
/// the reversed graph: a write is the use, and a call cuts the edge.
fn changed_since_last_call(function: &Function, liveness: &Liveness) -> Vec<BTreeSet<Temp>> {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.blocks.iter().filter(|(_, block)| !matches!(block.exit, Exit::Call { .. })) {
        block.exit.successors(id).into_iter().for_each(|next| predecessors[next.index()].push(id.index()));
    }
    let written = function
        .blocks
        .values()
        .map(|block| block.steps.iter().flat_map(|step| step.outputs.iter().copied()).collect());
    tta_ir::live_in(&predecessors, written.collect(), |block, temp| {
        liveness.live_in[BlockId::new(block)].contains(&temp)
    })
}

/// Each step goes before the one that is now at its position.
fn insert(function: &mut Function, block: BlockId, mut additions: Vec<(usize, Step)>) {
    let steps = &mut function.blocks[block].steps;
    additions.sort_by_key(|&(position, _)| position);
    *steps = additions
        .into_iter()
        .merge_by(steps.drain(..).enumerate(), |new, old| new.0 <= old.0)
        .map(|(_, step)| step)
        .collect();
}
