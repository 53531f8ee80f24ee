//! What operations do.
//!
//! A [`Definition`] is the text that a user or the built-in library gives. Elaborating it for the
//! ports and memory of one unit unrolls its loops and folds its constants, which leaves a
//! [`Behaviour`]: a list of nodes over the closed set of [`Primitive`]s. Everything that runs or
//! reasons about operations knows only those.

mod behaviour;
mod builder;
mod definition;
mod float;
mod functions;
mod language;
mod library;
mod primitive;
mod proof;

pub use behaviour::{Access, Behaviour, ByteOrder, Environment, Node, NodeId, Trap, lookup};
pub use definition::{Context, Definition};
pub use float::float_bits;
pub use library::Library;
pub use primitive::Primitive;
pub use proof::{Claim, Feed, LongShifts, scramble};
