//! How the innermost loops came out.

use adf::{Line, Machine};
use tta_opt::Timing;
use tta_sched::Target;

use crate::Compiled;

/// A loop without branches or calls inside.
#[derive(Clone, Debug)]
pub struct Loop {
    pub function: String,
    /// Of its branch.
    pub line: Line,
    pub operations: usize,
    /// The cycles of its longest chain of dependent operations.
    pub critical_path: u32,
    /// Of one iteration.
    pub cycles: usize,
}

impl Compiled {
    /// In the order of their addresses.
    pub fn loops(&self, machine: &Machine) -> Vec<Loop> {
        let module = &self.certificate.module;
        let Ok(target) = Target::new(machine, module.word, None, false) else { return Vec::new() };
        let (timing, mut loops) = (Timing::new(&target, module), Vec::new());
        for (id, spans) in &self.certificate.spans {
            let function = &module.functions[*id];
            for (index, first) in spans.iter().enumerate() {
                let Some(block) = first.begins.map(|id| &function.blocks[id]) else { continue };
                let mut own =
                    spans[index..].iter().take_while(|span| span.begins.is_none() || span.begins == first.begins);
                let has_calls = block.instructions.iter().any(tta_ir::Instruction::is_call);
                loops.extend(own.find(|span| span.target == Some(index) && !has_calls).map(|last| Loop {
                    function: function.name.clone(),
                    line: block.line,
                    operations: block.instructions.len(),
                    critical_path: timing.critical_path(&block.instructions),
                    cycles: last.addresses.end - first.addresses.start,
                }));
            }
        }
        loops
    }
}
