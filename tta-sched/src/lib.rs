//! Schedules moves: the dependence graph, the reservation table and the list scheduler.
//!
//! [`schedule`] takes a [`Region`] of operations on temporaries and gives instructions on virtual
//! registers. It picks the units, buses and register files; register numbers come later.

pub mod graph;
mod list;
mod operator;
mod region;
mod table;
mod target;

pub use list::{Caution, Policy, Schedule, schedule};
pub use operator::{Channel, Operator};
pub use region::*;
pub use table::{Cycle, Obstacle, Table};
pub use target::{Guards, Target};
