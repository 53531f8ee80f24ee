//! Machines for transport triggered architectures, and the operations that they run.
//!
//! A [`Machine`] exists only once it is valid. It comes from YAML or from OpenASIP's `.adf`, and
//! can be written back as either.
//!
//! ```
//! let yaml = "
//! buses: { B0: {} }
//! registers: { RF: { size: 8 } }
//! units: { ALU: { ops: [add, sub] } }
//! ";
//! let machine = adf::Machine::from_yaml(yaml, &adf::Library::default()).unwrap();
//! assert_eq!(machine.units_with("sub").count(), 1);
//! ```

mod build;
mod builtin;
mod bus_set;
mod describe;
mod description;
mod diagnostic;
mod machine;
mod names;
mod number;
pub mod operation;
mod pages;
mod routes;
mod unit;
mod width;
mod xml;

pub use builtin::{BUILT_IN_MACHINES, DEFAULT_MACHINE, built_in_machine, built_in_yaml};
pub use bus_set::BusSet;
pub use diagnostic::{Diagnostic, Diagnostics, Line, Location, check_nesting, counted, near_miss};
pub use machine::*;
pub use number::parse_integer;
pub use operation::Library;
pub use pages::Pages;
pub use routes::Routes;
pub use unit::*;
pub use width::{Extension, Width};
