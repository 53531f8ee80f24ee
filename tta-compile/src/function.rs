//! One function through the scheduler, the reorganizer and the allocator, until its registers fit.
//!
//! Every round that fails spills a temporary, schedules a block more cautiously, sets a register
//! aside or enlarges the frame. Each can happen only so often, so the loop ends; when none is
//! possible, the machine is too small.

use std::collections::BTreeSet;

use adf::Diagnostic;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use tta_alloc::{BlockId, Convention, Function, Labels, Numbering, Refusal, Scheduled, Shortage};
use tta_sched::{Caution, Temp};

use crate::block::{Job, Outcome};
use crate::memo::Memo;
use crate::{Notes, Options, Order};

/// After this many rounds, spilling alone is not getting there.
const PATIENT_ROUNDS: usize = 5;

/// A larger function is scheduled once, as `on-demand` does it, and then reorganized. Comparing
/// several schedules of each block would take four times as long.
const MOST_STEPS_TO_RETRY: usize = 2000;

type Cautions = SecondaryMap<BlockId, Caution>;

pub(crate) fn finish(
    convention: &Convention,
    labels: &Labels,
    mut function: Function,
    place: (bool, bool),
    options: &Options,
) -> Result<(Scheduled, Notes), Refusal> {
    let target = &convention.target;
    let order = match options.order {
        Order::Reorganize if function.step_count() > MOST_STEPS_TO_RETRY => Order::OnDemand,
        order => order,
    };
    let first = if matches!(order, Order::OnDemand | Order::AllocateFirst) { Caution::Bold } else { Caution::Greedy };
    let mut cautions = Cautions::with_default(first);
    let mut numbering = if order == Order::AllocateFirst { Numbering::First { spare: 0 } } else { Numbering::Last };
    let mut earlier: Vec<Option<(Memo, Outcome)>> = function.block_ids().map(|_| None).collect();
    for round in 0.. {
        let prepared = tta_alloc::prepare(convention, labels, &mut function, place, numbering)?;
        let schedule = |(index, earlier): (usize, Option<(Memo, Outcome)>)| {
            let block = BlockId::new(index);
            let (region, job) = (
                prepared.region(block),
                Job {
                    convention,
                    prepared: &prepared,
                    block,
                    options,
                    may_retry: order == Order::Reorganize,
                    is_hot: prepared.is_in_loop(block) || !place.0,
                },
            );
            let memo = Memo::of(&region, cautions[block]);
            let kept = earlier
                .and_then(|(earlier, mut outcome)| memo.reuse(&earlier, &mut outcome.schedule).then_some(outcome));
            kept.map_or_else(|| job.run(&region, cautions[block]), Ok).map(|outcome| (memo, outcome))
        };
        // Gathering every result first keeps the error that is reported the same on any number of threads.
        let results: Vec<Result<_, Diagnostic>> = earlier.into_par_iter().enumerate().map(schedule).collect();
        let results: Vec<(Memo, Outcome)> = results.into_iter().collect::<Result<_, _>>()?;
        let schedules: PrimaryMap<BlockId, _> = results.iter().map(|(_, outcome)| &outcome.schedule).collect();
        let slots = results.iter().map(|(_, outcome)| outcome.slots).max().unwrap_or(0);

        match tta_alloc::colour(target, &prepared, &schedules) {
            Ok(_) if slots > function.scratch_slots => function.scratch_slots = slots,
            Ok(code) => {
                let routed_copies =
                    schedules.values().flat_map(|schedule| &schedule.added).filter(|temp| temp.is_none()).count();
                let notes = Notes { spills: function.spill_count() + slots as usize, routed_copies };
                return Ok((Scheduled { function, code, frame_slots: prepared.frame_slots }, notes));
            }
            Err(shortage) => {
                let roomier = numbering.with_more_spare();
                match (relieve(shortage, &mut cautions, order, round, roomier.is_some()), roomier) {
                    (Some(spills), _) => tta_alloc::spill(&mut function, &spills),
                    (None, Some(roomier)) => (numbering, cautions) = (roomier, Cautions::with_default(first)),
                    (None, None) => return Err(too_few_registers(convention).into()),
                }
            }
        }
        earlier = results.into_iter().map(Some).collect();
    }
    unreachable!("the rounds have no end")
}

fn too_few_registers(convention: &Convention) -> Diagnostic {
    let count = convention.target.register_count() + usize::from(convention.frames.is_some());
    Diagnostic::new(format!("{count} registers are too few for this program, even with every value spilled"))
        .help("add registers to the machine")
}

/// Makes some blocks more cautious and returns what to spill, unless nothing is left to try.
fn relieve(
    shortage: Shortage,
    cautions: &mut Cautions,
    order: Order,
    round: usize,
    can_spare_more: bool,
) -> Option<BTreeSet<Temp>> {
    let Shortage { mut spills, crowded, stuck } = shortage;
    // A scheduler that rations registers tries a little less parallelism before it tries a spill.
    let is_bold = |block: BlockId| order == Order::OnDemand && cautions[block] == Caution::Bold;
    let mut tighten: BTreeSet<BlockId> = crowded.iter().copied().filter(|&block| is_bold(block)).collect();
    if round == 0 && !tighten.is_empty() {
        spills.clear();
    } else {
        tighten.extend(crowded.iter().filter(|_| round >= PATIENT_ROUNDS));
        for (block, cheapest) in stuck {
            let may_spill = cautions[block] > Caution::Bold;
            spills.extend(cheapest.filter(|_| may_spill));
            tighten.extend((cheapest.is_none() || !may_spill).then_some(block));
        }
    }
    // Running one step at a time costs more than any spill or spare register.
    let last = if spills.is_empty() && !can_spare_more { Caution::Serial } else { Caution::InOrder };
    let next = |caution: Caution| caution.next().filter(|&next| next <= last);
    tighten.retain(|&block| next(cautions[block]).inspect(|&next| cautions[block] = next).is_some());
    (!spills.is_empty() || !tighten.is_empty()).then_some(spills)
}
