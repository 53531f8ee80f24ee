//! Passes over SSA operations that consult the machine: instruction selection and tree balancing.
//!
//! ```
//! use adf::operation::Primitive;
//!
//! let machine = adf::built_in_machine("small", &Default::default()).unwrap();
//! let target = tta_sched::Target::new(&machine, adf::Width::WORD, None, true).unwrap();
//! let mut repertoire = tta_opt::Repertoire::new(&target);
//! // It has no divider, but it can multiply by a reciprocal.
//! assert!(repertoire.computes_inline(Primitive::DivUnsigned, Some(10)));
//! assert!(!repertoire.computes_inline(Primitive::DivUnsigned, None));
//! ```

mod balance;
mod rewrite;
mod select;
mod timing;

pub use balance::balance;
pub use select::{Repertoire, select};
pub use timing::Timing;
