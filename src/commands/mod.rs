//! One function for each command.

mod compile;
mod machine;
mod run;

pub(crate) use compile::{check, reorg, schedule};
pub(crate) use machine::machine;
pub(crate) use run::run;
