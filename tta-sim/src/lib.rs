//! A cycle-accurate simulator with two engines, which run one decoded form of the program.
//!
//! ```
//! use tta_sim::{Engine, Simulator, Status};
//!
//! let machine = adf::built_in_machine("tiny", &Default::default()).unwrap();
//! let program = tta_asm::read_tceasm(&machine, "CODE ; 72 -> IO.stdout.1 ;").unwrap();
//! let mut output = Vec::new();
//! let mut simulator = Simulator::new(&machine, &program, Engine::Auto);
//! assert_eq!(simulator.run(None, &mut output).unwrap(), Status::Finished);
//! assert_eq!((simulator.cycle(), output), (1, b"H".to_vec()));
//! ```

mod block;
mod console;
mod decode;
mod execute;
mod fault;
mod interpreter;
mod jit;
mod memory;
mod pressure;
mod profile;
mod simulator;
mod state;
mod statistics;
mod stepper;

pub use fault::{Cause, Fault};
pub use simulator::{Engine, InFlight, Simulator, Status};
pub use statistics::Statistics;
