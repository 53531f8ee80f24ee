//! Why a run stopped short.

use adf::operation::Trap;
use adf::{Diagnostic, Machine, PortId, Resource, SpaceId, Storage, Width};
use tta_asm::{Conflict, Failure, Move, Program};

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The cycle that could not run, counted from 0.
    pub cycle: u64,
    pub address: usize,
    pub transport: Move,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The operation refused its inputs.
    Trap(Trap),
    Memory {
        space: SpaceId,
        address: u64,
        cells: u8,
    },
    /// The program gave up.
    Failure(Failure),
    NullCall,
    StoresOverlap,
    Busy(Resource),
    WrittenTwice(Storage),
    /// A port without a register was used outside the one cycle that it holds its value.
    NotHeld(PortId),
    Invalidated(PortId),
    JumpInDelaySlot,
    JumpPastEnd(u64),
    NestedLoop,
    StackOverflow,
}

impl Fault {
    /// The cycle, the move and the cause, located at the move's source line.
    pub fn explain(&self, machine: &Machine, program: &Program) -> Diagnostic {
        let port = |port| machine.name_of(Storage::Port(port));
        let error = |message: String, help: &str| Diagnostic::new(message).help(help);
        let cause = match &self.cause {
            Cause::Trap(trap) => Diagnostic::new(trap.to_string()),
            &Cause::Memory { space, address, cells } => {
                let (space, error) = (
                    &machine.spaces[space],
                    Diagnostic::new(machine.spaces[space].refuses(address, cells).unwrap_or_default()),
                );
                let help = format!("sizes count this memory's {}-bit units, so `ld8` and `st8` move one", space.cell);
                Diagnostic { help: (cells > 1 && space.cell != Width::BYTE).then_some(help), ..error }
            }
            Cause::Failure(failure) => {
                return Diagnostic::new(format!("cycle {}: {failure}", self.cycle)).at_line(self.transport.origin.line);
            }
            Cause::NullCall => Diagnostic::new("a call goes through a null pointer"),
            Cause::StoresOverlap => error("two stores write one address".into(), "put them in different cycles"),
            Cause::Busy(resource) => {
                let name = match resource {
                    Resource::Port(held) => port(*held),
                    Resource::Named(name) => name.clone(),
                };
                error(format!("an earlier operation of this unit still needs `{name}`"), "move this to a later cycle")
            }
            &Cause::WrittenTwice(storage) => Conflict::WrittenTwice(storage).explain(machine, None),
            &Cause::NotHeld(used) => error(
                format!("`{}` has no register, and holds no value now", port(used)),
                "use it in the one cycle that its value is there",
            ),
            &Cause::Invalidated(read) => error(
                format!("a later trigger has invalidated `{}`", port(read)),
                "read each result before the unit's next trigger",
            ),
            Cause::JumpInDelaySlot => {
                error("a jump is taken while another is under way".into(), "keep taken jumps out of delay slots")
            }
            Cause::JumpPastEnd(target) => Diagnostic::new(format!(
                "the jump goes to {target}, but the program ends at {}",
                program.instructions.len()
            )),
            Cause::NestedLoop => Diagnostic::new("a hardware loop starts inside another"),
            Cause::StackOverflow => {
                error("the stack overflowed".into(), "recurse less deeply, or make the memory larger")
            }
        };
        let transport = program.show_move(machine, &self.transport);
        let message = format!("cycle {}: `{transport}` at address {}: {}", self.cycle, self.address, cause.message);
        Diagnostic { message, ..cause }.at_line(self.transport.origin.line)
    }
}
