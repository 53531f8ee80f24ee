//! Frees the scheduler's hands within each block: fewer copies, and no false dependences.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_sched::{Action, Operand, Temp};

use crate::code::{Function, Uses, Work};
use crate::liveness::Liveness;

/// Reads arguments, results and the return address where they arrive, for as long as they stay
/// there, and drops the copies and loads that this leaves unused.
pub(crate) fn forward_arrivals(function: &mut Function, liveness: &Liveness) {
    for id in function.blocks.keys() {
        let mut steps = std::mem::take(&mut function.blocks[id].steps);
        let mut sources = FxHashMap::<Temp, Operand>::default();
        for step in &mut steps {
            step.inputs
                .iter_mut()
                .for_each(|input| *input = input.temp().and_then(|temp| sources.get(&temp).copied()).unwrap_or(*input));
            sources.retain(|temp, source| {
                !step.outputs.iter().any(|output| output == temp || Operand::Temp(*output) == *source)
            });
            let has_arrived = |from: Operand| {
                from == Operand::ReturnAddress || from.temp().is_some_and(|temp| function.is_fixed(temp))
            };
            sources.extend(
                step.as_copy()
                    .filter(|&(from, to)| has_arrived(from) && !function.is_fixed(to))
                    .map(|(from, to)| (to, from)),
            );
        }

        let mut live: FxHashSet<Temp> = liveness.before_exit(function, id).collect();
        steps.reverse();
        steps.retain(|step| {
            let only_moves = matches!(step.action, Work::Machine(Action::Copy) | Work::Load(_));
            if only_moves
                && (!live.contains(&step.outputs[0])
                    || step.as_copy().is_some_and(|(from, to)| from == Operand::Temp(to)))
            {
                return false;
            }
            step.outputs.iter().for_each(|output| _ = live.remove(output));
            live.extend(step.uses());
            true
        });
        steps.reverse();
        function.blocks[id].steps = steps;
    }
}

/// Gives a new name to each result that is used up within its block, and returns those names.
/// They need no home, so the scheduler can leave them in their ports.
pub(crate) fn rename_results(function: &mut Function, liveness: &Liveness) -> FxHashSet<Temp> {
    let mut renamed = FxHashSet::default();
    for id in function.blocks.keys() {
        let mut steps = std::mem::take(&mut function.blocks[id].steps);
        // Walking backwards: the temporaries whose value has to be in their own register.
        let mut anchored: FxHashSet<Temp> = liveness.live_out[id].iter().copied().collect();
        let mut is_local = Vec::new();
        for step in steps.iter().rev() {
            let is_result = !matches!(step.action, Work::Machine(Action::Copy));
            is_local
                .extend(step.outputs.iter().rev().map(|&output| !anchored.remove(&output) && is_result).collect_vec());
            anchored.extend(step.kept());
        }

        let mut names = FxHashMap::default();
        for step in &mut steps {
            step.uses_mut().for_each(|temp| *temp = names.get(temp).copied().unwrap_or(*temp));
            for output in &mut step.outputs {
                names.remove(output);
                if is_local.pop() == Some(true) {
                    let name = function.scratch(function.temps[*output].variable);
                    function.origins[name] = function.origins[*output];
                    names.insert(std::mem::replace(output, name), name);
                    renamed.insert(name);
                }
            }
        }
        let block = &mut function.blocks[id];
        block.exit.uses_mut().for_each(|temp| *temp = names.get(temp).copied().unwrap_or(*temp));
        block.steps = steps;
    }
    renamed
}
