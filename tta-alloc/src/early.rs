//! Numbers the registers before scheduling, with the steps in the order given.
//!
//! Two values that share a register then have to keep their order. The scheduler still bypasses
//! them, and drops the writes that nothing reads.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_sched::{Home, Operand, Target, Temp};

use crate::code::{Function, Uses};
use crate::graph::{Graph, Transfer};
use crate::liveness::Liveness;

/// Puts each result that lives within a block in the file with the most room at its last use.
pub(crate) fn house_locals(target: &Target, function: &mut Function, liveness: &Liveness) {
    let Function { blocks, temps, .. } = function;
    for (id, block) in blocks.iter() {
        let mut live: FxHashSet<Temp> = liveness.live_out[id].iter().copied().collect();
        for step in block.steps.iter().rev() {
            step.outputs.iter().for_each(|output| _ = live.remove(output));
            for temp in step.uses() {
                if temps[temp].home == Home::Anywhere {
                    let taken = |file| {
                        live.iter()
                            .filter(|&&other| temps[other].register(other).is_some_and(|it| it.file == file))
                            .count()
                    };
                    let emptiest = target
                        .routes
                        .files()
                        .min_by_key(|&file| taken(file) as isize - target.registers[file].len() as isize);
                    temps[temp].home = Home::File(emptiest.expect("a target has a register file"));
                }
                live.insert(temp);
            }
        }
    }
}

/// Leaves `spare` registers of each file to the copies and addresses that come later. Fails with what to spill.
pub(crate) fn number(
    target: &Target,
    function: &mut Function,
    liveness: &Liveness,
    spare: usize,
) -> Result<(), BTreeSet<Temp>> {
    let traffic = function.traffic();
    let register = |temp: Temp| function.temps[temp].register(temp);
    let mut graph = Graph::new(target, function, &traffic, &|_, _| None, spare);
    for (id, block) in &function.blocks {
        let transfers = |step: &crate::code::Step| match step.as_copy() {
            Some((from, to)) => {
                vec![Transfer { read: from.temp().and_then(register), written: register(to), is_certain: true }]
            }
            None => {
                let reads = step.uses().map(|temp| Transfer { read: register(temp), written: None, is_certain: true });
                reads
                    .chain(step.outputs.iter().map(|&temp| Transfer {
                        read: None,
                        written: register(temp),
                        is_certain: true,
                    }))
                    .collect()
            }
        };
        graph.add_block(
            id,
            liveness.before_exit(function, id).filter_map(register).collect(),
            block.steps.iter().map(transfers),
        );
    }
    let colours = graph.colour(true).map_err(|shortage| {
        shortage
            .spills
            .into_iter()
            .chain(shortage.stuck.into_iter().filter_map(|(_, cheapest)| cheapest))
            .collect::<BTreeSet<_>>()
    })?;

    let numbered = function.temps.iter().filter(|(_, info)| matches!(info.home, Home::File(_)));
    let numbered = numbered.filter_map(|(temp, _)| Some((temp, *colours.get(&(register(temp)?, None))?))).collect_vec();
    let names: FxHashMap<Temp, Temp> =
        numbered.into_iter().map(|(temp, colour)| (temp, function.fixed(colour))).collect();
    let rename = |temp: &mut Temp| *temp = names.get(temp).copied().unwrap_or(*temp);
    for block in function.blocks.values_mut() {
        for step in &mut block.steps {
            step.uses_mut().for_each(rename);
            step.outputs.iter_mut().for_each(rename);
        }
        block.exit.uses_mut().for_each(rename);
        block.steps.retain(|step| step.as_copy().is_none_or(|(from, to)| from != Operand::Temp(to)));
    }
    Ok(())
}
