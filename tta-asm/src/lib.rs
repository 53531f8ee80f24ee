//! Move programs: what they are, their text forms, and whether a machine can run them.
//!
//! ```
//! let machine = adf::built_in_machine("guzma", &Default::default()).unwrap();
//! let text = "scheduled\n3 -> add_o; 4 -> add_t\nadd_r -> r1\n";
//! let tta_asm::Code::Scheduled(program) = tta_asm::read_tta(&machine, text).unwrap() else {
//!     panic!("the header says that it is scheduled")
//! };
//! assert_eq!(program.instructions.len(), 2);
//! ```

mod data;
mod legality;
mod notes;
mod program;
mod row;
pub mod sequential;
mod sockets;
mod tceasm;
mod terms;
mod tta;

pub use data::{Data, Datum, DatumId, Element, Number};
pub use legality::{Conflict, check_instruction, connecting_buses};
pub use program::*;
pub use row::{Fit, Row};
pub use tceasm::{read_tceasm, write_tceasm};
pub use tta::{Code, read_tta, write_tta};
