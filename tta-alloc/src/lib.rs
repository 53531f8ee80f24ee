//! Everything between SSA and a linked program except the placing of moves: the calling
//! convention, frames, spills, register numbers and addresses.
//!
//! A function is [`lower`]ed once. Then, until its registers suffice, a copy is [`prepare`]d for
//! the scheduler, and the scheduled code is [`colour`]ed. At last the functions are [`link`]ed.

mod coalesce;
mod code;
mod colour;
mod constants;
mod convention;
mod early;
mod expand;
mod graph;
mod homes;
mod link;
mod liveness;
mod local;
mod lower;
mod prepare;
mod saves;
mod spill;

pub use code::{BlockId, Function};
pub use colour::colour;
pub use convention::{Convention, Refusal};
pub use graph::Shortage;
pub use link::{Linked, Scheduled, Span, link};
pub use lower::{Labels, lower};
pub use prepare::{Numbering, Prepared, prepare};
pub use spill::spill;
