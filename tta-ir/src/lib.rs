//! Operations in SSA form, in a control-flow graph, with the interpreter that defines their meaning.
//!
//! ```
//! let machine = adf::built_in_machine("small", &Default::default()).unwrap();
//! let text = "50 -> sub_o; 8 -> sub_t; return sub_r";
//! let Ok(tta_asm::Code::Sequential(program)) = tta_asm::read_tta(&machine, text) else { panic!() };
//! let module = tta_ir::lift(&machine, &program).unwrap();
//! assert_eq!(tta_ir::Interpreter::new(&machine, &module).run(None), Ok(42));
//! ```

mod builder;
mod extent;
mod graph;
mod interpret;
mod ir;
mod layout;
mod lift;
mod module;
mod operation;
mod reference;
mod simplify;
mod unguard;
mod verify;

pub use builder::Builder;
pub use extent::{Extent, Extents};
pub use graph::{live_in, loop_depths, reverse_post_order};
pub use interpret::{Interpreter, Stop};
pub use ir::*;
pub use layout::{order_blocks, renumber_values};
pub use lift::lift;
pub use module::{Module, Pointer, address_of, function_at};
pub use operation::Operation;
pub use reference::{Object, Reference};
pub use simplify::simplify;
pub use unguard::replace_guards_with_branches;
pub use verify::verify;
