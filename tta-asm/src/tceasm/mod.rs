//! OpenASIP's assembly language, in which the n-th slot of an instruction is the n-th bus.

mod read;
mod write;

pub use read::read_tceasm;
pub use write::write_tceasm;

/// The annotation that marks a jump as a return.
const RETURN_ANNOTATION: i128 = 0x11060;
