//! The `.tta` language, in its sequential and its scheduled form.

mod declarations;
mod ports;
mod scheduled;
mod sequential;
mod syntax;
mod write;

use adf::{Diagnostics, Machine};
pub use write::write_tta;

/// What a `.tta` file holds.
#[derive(Clone, Debug)]
pub enum Code {
    Sequential(crate::sequential::Program),
    Scheduled(crate::Program),
}

/// Scheduled code comes back legal for `machine`. Sequential code comes back with its data laid
/// out there.
pub fn read_tta(machine: &Machine, text: &str) -> Result<Code, Diagnostics> {
    let lines = syntax::parse(text)?;
    let mut items = lines.iter().flat_map(|line| &line.items);
    if items.any(|item| matches!(item.kind, syntax::Kind::Header)) {
        scheduled::assemble(machine, &lines).map(Code::Scheduled)
    } else {
        sequential::resolve(machine, &lines).map(Code::Sequential)
    }
}
