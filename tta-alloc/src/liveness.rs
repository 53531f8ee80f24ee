//! Which temporaries are live between blocks.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tta_sched::Temp;

use crate::code::{BlockId, Exit, Function, Uses};

pub(crate) struct Liveness {
    pub live_in: PrimaryMap<BlockId, BTreeSet<Temp>>,
    /// When the block has ended, so without what only its jump reads.
    pub live_out: PrimaryMap<BlockId, BTreeSet<Temp>>,
}

/// What becomes of a temporary at a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Calls {
    /// What the program means.
    Preserve,
    /// What the machine does.
    Clobber,
}

impl Liveness {
    pub fn new(function: &Function, calls: Calls) -> Self {
        let mut successors = function.successors();
        let (mut exposed, mut written) = (Vec::new(), Vec::new());
        for (id, block) in &function.blocks {
            let mut reads: BTreeSet<Temp> = block.exit.passed().iter().copied().chain(block.exit.uses()).collect();
            let mut writes = FxHashSet::default();
            for step in block.steps.iter().rev() {
                step.outputs.iter().for_each(|output| _ = reads.remove(output));
                writes.extend(step.outputs.iter().copied());
                reads.extend(step.uses());
            }
            if let Exit::Call { results, .. } = &block.exit {
                writes.extend(results.iter().copied());
                successors[id.index()].retain(|_| calls == Calls::Preserve);
            }
            exposed.push(reads);
            written.push(writes);
        }
        let live_in = tta_ir::live_in(&successors, exposed, |block, temp| !written[block].contains(&temp));
        let live_out = function.blocks.values().zip(&successors).map(|(block, successors)| {
            let is_result =
                |temp: &Temp| matches!(&block.exit, Exit::Call { results, .. } if results.iter().contains(temp));
            let onward = successors.iter().flat_map(|&next| &live_in[next]).filter(|temp| !is_result(temp));
            onward.chain(block.exit.passed()).copied().collect()
        });
        Self { live_out: live_out.collect(), live_in: live_in.into_iter().collect() }
    }

    /// What is live after the last step of a block, before its jump.
    pub fn before_exit(&self, function: &Function, block: BlockId) -> impl Iterator<Item = Temp> {
        self.live_out[block].iter().copied().chain(function.blocks[block].exit.uses())
    }
}
