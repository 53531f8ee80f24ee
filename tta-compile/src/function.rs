//! One function through the scheduler, the reorganizer and the allocator, until its registers fit.
//!
//! Every round that fails either spills a temporary or schedules a block more cautiously. Both can
//! happen only so often, so the loop ends; when neither is possible, the machine is too small.

use std::collections::BTreeSet;

use adf::Diagnostic;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use tta_alloc::{BlockId, Convention, Function, Labels, Prepared, Refusal, Scheduled, Shortage};
use tta_asm::Instruction;
use tta_reorg::Surroundings;
use tta_sched::{Caution, Policy, Schedule, Target, Temp};

use crate::memo::Memo;
use crate::{Notes, Options};

/// After this many rounds, spilling alone is not getting there.
const PATIENT_ROUNDS: usize = 5;

type Cautions = SecondaryMap<BlockId, Caution>;

pub(crate) fn finish(
    convention: &Convention,
    labels: &Labels,
    mut function: Function,
    place: (bool, bool),
    options: &Options,
) -> Result<(Scheduled, Notes), Refusal> {
    let (target, mut cautions) = (&convention.target, Cautions::new());
    let mut earlier: Vec<Option<(Memo, Schedule)>> = function.block_ids().map(|_| None).collect();
    for round in 0.. {
        let prepared = tta_alloc::prepare(convention, labels, &mut function, place)?;
        let schedule = |(index, earlier): (usize, Option<(Memo, Schedule)>)| {
            let block = BlockId::new(index);
            let (region, caution) = (prepared.region(block), cautions[block]);
            let memo = Memo::of(&region, caution);
            if let Some(schedule) = earlier.and_then(|(earlier, schedule)| memo.reuse(&earlier, schedule)) {
                return Ok((memo, schedule));
            }
            let policy = Policy { bypass: options.bypass, caution, is_hot: prepared.is_in_loop(block) || !place.0 };
            let schedule = tta_sched::schedule(target, &region, policy)?;
            Ok((
                memo,
                Schedule {
                    instructions: reorganize(target, &prepared, block, schedule.instructions, options),
                    ..schedule
                },
            ))
        };
        // Gathering every result first keeps the error that is reported the same on any number of threads.
        let results: Vec<Result<_, Diagnostic>> = earlier.into_par_iter().enumerate().map(schedule).collect();
        let (memos, schedules): (Vec<Memo>, Vec<Schedule>) = results.into_iter().collect::<Result<_, _>>()?;
        let schedules = PrimaryMap::from(schedules);

        let routed_copies =
            schedules.values().flat_map(|schedule| &schedule.added).filter(|temp| temp.is_none()).count();
        let shortage = match tta_alloc::colour(target, &prepared, &schedules) {
            Ok(code) => {
                let notes = Notes { spills: function.spill_count(), routed_copies };
                return Ok(((function, code), notes));
            }
            Err(shortage) => shortage,
        };
        let spills = relieve(shortage, &mut cautions, round).ok_or_else(|| {
            let count = target.register_count() + usize::from(convention.frames.is_some());
            Diagnostic::new(format!("{count} registers are too few for this program, even with every value spilled"))
                .help("add registers to the machine, or raise `--regs`")
        })?;
        tta_alloc::spill(&mut function, &spills);
        earlier = memos.into_iter().zip(schedules).map(|(memo, (_, schedule))| Some((memo, schedule))).collect();
    }
    unreachable!("the rounds have no end")
}

fn reorganize(
    target: &Target,
    prepared: &Prepared,
    block: BlockId,
    instructions: Vec<Instruction>,
    options: &Options,
) -> Vec<Instruction> {
    if !options.reorganize {
        return instructions;
    }
    let live_out = prepared.live_out(block);
    let surroundings = Surroundings { is_live_out: &|register| Some(live_out.contains(&register)), overhang: &|_| 0 };
    tta_reorg::reorganize(target.machine, instructions, &surroundings, options.bypass)
}

/// Makes some blocks more cautious and returns what to spill, unless nothing is left to try.
fn relieve(shortage: Shortage, cautions: &mut Cautions, round: usize) -> Option<BTreeSet<Temp>> {
    let Shortage { mut spills, crowded, stuck } = shortage;
    // A little less parallelism is cheaper than a spill, so that is tried first.
    let bold: BTreeSet<BlockId> = crowded.iter().copied().filter(|&block| cautions[block] == Caution::Bold).collect();
    let mut tighten = bold.clone();
    if round == 0 && !bold.is_empty() {
        spills.clear();
    } else {
        tighten.extend(crowded.iter().filter(|_| round >= PATIENT_ROUNDS));
        for (block, cheapest) in stuck {
            spills.extend(cheapest.filter(|_| cautions[block] > Caution::Bold));
            tighten.extend((cheapest.is_none() || cautions[block] == Caution::Bold).then_some(block));
        }
    }
    tighten.retain(|&block| cautions[block].next().inspect(|&next| cautions[block] = next).is_some());
    (!spills.is_empty() || !tighten.is_empty()).then_some(spills)
}
