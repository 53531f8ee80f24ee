//! A run of one program: hands control between the engines, and shows the state from outside.

use std::io::{self, Read, Write};

use adf::operation::Node;
use adf::{Machine, PortId, SpaceId, Storage, Width};
use cranelift_entity::EntityRef;
use tta_asm::Program;

use crate::block::Blocks;
use crate::console::{Console, Streams};
use crate::decode::{Decoded, Step};
use crate::interpreter::{Interpreter, Outcome};
use crate::jit::Jit;
use crate::profile::Profile;
use crate::state::State;
use crate::stepper::{self, Stop};
use crate::{Cause, Fault, Statistics};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Interprets, and translates the code that has run long enough to pay for it.
    #[default]
    Auto,
    Interpreter,
    /// Translates from the first cycle.
    Jit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// There is more to run.
    Paused,
    Finished,
    Faulted(Box<Fault>),
}

/// A result that has not reached its port yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InFlight {
    pub port: PortId,
    pub value: u64,
    /// Cycles until a move can read it.
    pub cycles_left: u32,
}

/// A change made to memory from outside.
struct Edit {
    cycle: u64,
    space: SpaceId,
    address: u64,
    cells: Vec<u32>,
}

pub struct Simulator<'a> {
    machine: &'a Machine,
    program: &'a Program,
    decoded: Decoded,
    state: State,
    status: Status,
    profile: Profile,
    blocks: Blocks,
    jit: Option<Jit>,
    streams: Streams,
    edits: Vec<Edit>,
}

impl<'a> Simulator<'a> {
    /// `program` must be legal on `machine`, as those from `tta_asm` and the compiler are.
    pub fn new(machine: &'a Machine, program: &'a Program, engine: Engine) -> Self {
        let decoded = Decoded::new(machine, program);
        let state = State::new(machine, program, &decoded);
        Self {
            machine,
            program,
            status: if decoded.len() == 0 { Status::Finished } else { Status::Paused },
            profile: Profile::new(decoded.len()),
            blocks: Blocks::default(),
            jit: (engine != Engine::Interpreter).then(|| Jit::new(engine == Engine::Jit)),
            decoded,
            state,
            streams: Streams::default(),
            edits: Vec::new(),
        }
    }

    /// Gives the program something to read. Otherwise its input is empty.
    pub fn set_input(&mut self, input: impl Read + 'static) {
        self.streams.source = Some(Box::new(input));
    }

    /// All that has been taken from the input so far.
    pub fn input(&self) -> &[u8] {
        &self.streams.received
    }

    /// Runs one cycle, in the interpreter.
    pub fn step(&mut self, output: &mut dyn Write) -> io::Result<Status> {
        self.step_to(self.state.cycle + 1, output)?;
        Ok(self.status.clone())
    }

    /// Runs to the end, or until the cycle count reaches `limit`. Fails only if `output` or the input does.
    pub fn run(&mut self, limit: Option<u64>, output: &mut dyn Write) -> io::Result<Status> {
        let limit = limit.unwrap_or(u64::MAX);
        if self.status == Status::Paused {
            let mut interpreter = Interpreter {
                decoded: &mut self.decoded,
                blocks: &mut self.blocks,
                state: &mut self.state,
                profile: &mut self.profile,
                console: Console { sink: output, streams: &mut self.streams, error: None },
                limit,
            };
            let outcome = interpreter.run(self.jit.as_mut());
            interpreter.console.error.map_or(Ok(()), Err)?;
            match outcome {
                Outcome::Stopped(stop) => self.note(stop),
                Outcome::FaultsAfter(cycle) => self.replay(cycle, output)?,
            }
        }
        // What is left is the part of a block before the limit, or before a fault.
        self.step_to(limit, output)?;
        Ok(self.status.clone())
    }

    fn step_to(&mut self, limit: u64, output: &mut dyn Write) -> io::Result<()> {
        while self.status == Status::Paused && self.state.cycle < limit {
            let mut console = Console { sink: output, streams: &mut self.streams, error: None };
            let stop = stepper::cycle(&self.decoded, &mut self.state, &mut self.profile, &mut console);
            console.error.map_or(Ok(()), Err)?;
            self.note(stop);
        }
        Ok(())
    }

    /// Brings back the state of an earlier `cycle` by running from the start.
    ///
    /// Blocks keep no state for their fault checks, which is much of their speed. The price
    /// is this second run, paid once and only by a run that faults.
    fn replay(&mut self, cycle: u64, output: &mut dyn Write) -> io::Result<()> {
        self.state = State::new(self.machine, self.program, &self.decoded);
        self.profile.counts.values_mut().for_each(|count| *count = 0);
        self.streams.rewind();
        self.jit.iter_mut().for_each(|jit| jit.cycles = 0);
        for edit in std::mem::take(&mut self.edits) {
            self.run(Some(edit.cycle), output)?;
            self.write_memory(edit.space, edit.address, edit.cells);
        }
        self.run(Some(cycle), output).map(drop)
    }

    fn note(&mut self, stop: Stop) {
        let State { cycle, pc, .. } = self.state;
        let fault = |address, transport, cause| Status::Faulted(Box::new(Fault { cycle, address, transport, cause }));
        self.status = match stop {
            Stop::Paused if pc < self.decoded.len() => Status::Paused,
            Stop::Paused | Stop::Finished => Status::Finished,
            Stop::Failed(step) => {
                let blame = self.decoded.blame(step);
                let cause = match self.decoded.steps[step] {
                    Step::Load { space, access, address, .. } | Step::Store { space, access, address, .. } => {
                        Cause::Memory { space, address: self.state.slots[address.index()], cells: access.cells }
                    }
                    _ => blame.cause.clone().expect("other steps know their cause"),
                };
                fault(pc, blame.transport, cause)
            }
            Stop::BadTarget(target) => {
                let jumps = |&address: &usize| {
                    let mut moves = self.program.instructions[address].moves.iter();
                    Some((address, *moves.find(|transport| transport.triggers(self.machine, Node::is_control))?))
                };
                let latest = (pc - 1).saturating_sub(self.machine.delay_slots() as usize);
                let found = (0..=latest).rev().chain(latest..self.decoded.len()).find_map(|address| jumps(&address));
                let (address, transport) = found.expect("something jumped");
                fault(address, transport, Cause::JumpPastEnd(target))
            }
        };
    }

    /// The number of cycles that have run.
    pub fn cycle(&self) -> u64 {
        self.state.cycle
    }

    /// How many of those ran as translated code.
    pub fn translated_cycles(&self) -> u64 {
        self.jit.as_ref().map_or(0, |jit| jit.cycles)
    }

    /// The address of the instruction that runs next, or that faulted.
    pub fn pc(&self) -> usize {
        self.state.pc
    }

    pub fn value(&self, storage: Storage) -> u64 {
        self.state.slots[self.decoded.slots.of(storage).index()]
    }

    /// In the order of their ports, then of their arrival.
    pub fn in_flight(&self) -> Vec<InFlight> {
        let to_port = |port| {
            let posts = self
                .state
                .posts
                .pending(self.state.cycle)
                .filter(move |&(_, slot, _)| slot == self.decoded.slots.of(Storage::Port(port)));
            posts.map(move |(ahead, _, value)| InFlight { port, value, cycles_left: u32::from(ahead) + 1 })
        };
        self.machine.ports.keys().flat_map(to_port).collect()
    }

    pub fn exit_code(&self) -> i64 {
        self.program.exit_code.map_or(0, |register| {
            let storage = Storage::Register(register);
            self.machine.width_of(storage).min(Width::WORD).signed(self.value(storage))
        })
    }

    /// `address` must lie in the space.
    pub fn read_memory(&self, space: SpaceId, address: u64) -> u32 {
        self.state.memories[space].get(address)
    }

    /// The cells must lie in the space, and fit its addressable unit.
    pub fn write_memory(&mut self, space: SpaceId, address: u64, cells: Vec<u32>) {
        self.state.memories[space].set_all(address, &cells);
        self.edits.push(Edit { cycle: self.state.cycle, space, address, cells });
    }

    pub fn statistics(&self) -> Statistics {
        Statistics::gather(self.machine, self.program, &self.decoded, &self.state, &self.profile)
    }
}
