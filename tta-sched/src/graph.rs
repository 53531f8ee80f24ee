//! The dependence graph over moves.
//!
//! Registers, ports, memories and unit state are all *cells*, which moves read and write at fixed
//! times relative to their own cycle. Every edge orders two accesses to one cell, so one builder
//! serves code before scheduling, where ports belong to operations, and after, where they belong
//! to units.

use std::hash::Hash;

use adf::{Machine, Storage};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{Destination, Move, Role};

use crate::{Action, Channel, Cycle, Operand, Step, Temp};

pub type MoveId = NodeIndex;
/// Each move's weight is the caller's name for it.
pub type Graph<M> = DiGraph<M, Dependence>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dependence {
    pub kind: Kind,
    /// The later move goes at least this many cycles after the earlier. It is negative where the
    /// later may go first: a trigger can precede the read of the result that it will replace.
    pub latency: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    OperandTrigger,
    TriggerResult,
    /// A port keeps its value until those who need it have had it.
    PortReuse,
    RegisterTrue,
    RegisterAnti,
    RegisterOutput,
    Guard,
    Memory,
    UnitState,
}

/// The order of events within a cycle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Read,
    Write,
    Execute,
    Land,
}

#[derive(Clone, Copy)]
struct Access {
    by: MoveId,
    delay: i32,
    phase: Phase,
    /// The kind of edge that leads to this access from the write before it.
    kind: Kind,
}

impl Access {
    fn new(by: MoveId, phase: Phase, kind: Kind) -> Self {
        Self { by, delay: 0, phase, kind }
    }

    fn delayed(self, delay: i64) -> Self {
        Self { delay: delay as i32, ..self }
    }

    fn writes(self) -> bool {
        matches!(self.phase, Phase::Write | Phase::Land)
    }

    fn of_channel(by: MoveId, channel: Channel, writes: bool, role: Role) -> Self {
        let kind =
            if matches!(channel, Channel::Memory(_) | Channel::Frame(_)) { Kind::Memory } else { Kind::UnitState };
        Self::new(by, if writes || role == Role::Volatile { Phase::Land } else { Phase::Execute }, kind)
    }
}

/// Adds the edges for accesses that come in the order in which they take effect. Each access gets
/// one edge in and at most one out, so the graph is linear in the code.
fn connect<M, C: Hash + Eq>(graph: &mut Graph<M>, accesses: impl IntoIterator<Item = (C, Access)>) {
    let mut cells = FxHashMap::<C, (Option<Access>, SmallVec<[Access; 2]>)>::default();
    let mut order = |first: Access, then: Access, kind| {
        if first.by != then.by {
            let latency = first.delay - then.delay + i32::from(first.phase >= then.phase);
            graph.add_edge(first.by, then.by, Dependence { kind, latency });
        }
    };
    for (cell, access) in accesses {
        let (write, reads) = cells.entry(cell).or_default();
        write.iter().for_each(|&write| order(write, access, access.kind));
        if access.writes() {
            let kind = if access.kind == Kind::RegisterOutput { Kind::RegisterAnti } else { access.kind };
            reads.drain(..).for_each(|read| order(read, access, kind));
            *write = Some(access);
        } else {
            reads.push(access);
        }
    }
}

/// The moves of unscheduled steps, each named by the index of its step. A step has a move for each
/// operand, one for its trigger and one for each result; a copy is a single move.
pub(crate) fn of_steps(steps: &[Step]) -> Graph<usize> {
    #[derive(PartialEq, Eq, Hash)]
    enum Cell {
        Temp(Temp),
        ReturnAddress,
        /// The port of one operand of one step.
        Port(MoveId),
        Channel(Channel),
    }
    let (mut graph, mut accesses) = (Graph::new(), Vec::new());
    for (index, step) in steps.iter().enumerate() {
        let moves: SmallVec<[MoveId; 3]> = step.inputs.iter().map(|_| graph.add_node(index)).collect();
        let (&trigger, operands) = moves.split_last().expect("a step has an input");
        for (&by, operand) in moves.iter().zip(&step.inputs) {
            let cell = match *operand {
                Operand::Temp(temp) => Cell::Temp(temp),
                Operand::ReturnAddress => Cell::ReturnAddress,
                Operand::Constant(_) => continue,
            };
            accesses.push((cell, Access::new(by, Phase::Read, Kind::RegisterTrue)));
        }
        accesses
            .extend(step.guard.map(|guard| (Cell::Temp(guard.test), Access::new(trigger, Phase::Read, Kind::Guard))));
        let write = |temp, by| (Cell::Temp(temp), Access::new(by, Phase::Write, Kind::RegisterOutput));
        let Some(operator) = step.action.operator() else {
            accesses.push(write(step.outputs[0], trigger));
            continue;
        };

        for &operand in operands {
            accesses.push((Cell::Port(operand), Access::new(operand, Phase::Write, Kind::PortReuse)));
            accesses.push((Cell::Port(operand), Access::new(trigger, Phase::Execute, Kind::OperandTrigger)));
        }
        for &(channel, writes) in &operator.channels {
            let channel =
                if let Action::FrameAccess(_, offset) = step.action { Channel::Frame(offset) } else { channel };
            accesses.push((Cell::Channel(channel), Access::of_channel(trigger, channel, writes, step.action.role())));
        }
        accesses.extend(
            operator.is_call.then_some((Cell::ReturnAddress, Access::new(trigger, Phase::Land, Kind::UnitState))),
        );
        for (&output, &latency) in step.outputs.iter().zip(&operator.latencies) {
            let result = graph.add_node(index);
            accesses.push((
                Cell::Port(result),
                Access::new(trigger, Phase::Land, Kind::PortReuse).delayed(i64::from(latency) - 1),
            ));
            accesses.push((Cell::Port(result), Access::new(result, Phase::Read, Kind::TriggerResult)));
            accesses.push(write(output, result));
        }
    }
    connect(&mut graph, accesses);
    graph
}

/// A move in its cycle.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub cycle: Cycle,
    pub transport: Move,
}

/// The moves of scheduled code. A guarded write counts as a read too, since it may keep the value.
pub fn of_schedule(machine: &Machine, moves: impl Iterator<Item = Placed>) -> Graph<Placed> {
    #[derive(PartialEq, Eq, Hash)]
    enum Cell {
        Storage(Storage),
        Channel(Channel),
    }
    let (mut graph, mut accesses) = (Graph::new(), Vec::new());
    for placed in moves {
        let (by, transport) = (graph.add_node(placed), placed.transport);
        let mut touch = |storage, access| accesses.push((Cell::Storage(storage), access));
        let by_kind = |storage: Storage, register, port| {
            if storage.register().is_some() { register } else { port }
        };
        let destination = transport.destination.storage(machine);
        if let Some(source) = transport.source.storage() {
            touch(source, Access::new(by, Phase::Read, by_kind(source, Kind::RegisterTrue, Kind::TriggerResult)));
        }
        if let Some(guard) = transport.guard {
            touch(
                guard.storage,
                Access::new(by, Phase::Read, Kind::Guard).delayed(1 - i64::from(machine.guard_latency(guard.storage))),
            );
            touch(destination, Access::new(by, Phase::Read, Kind::Guard));
        }
        touch(destination, Access::new(by, Phase::Write, by_kind(destination, Kind::RegisterOutput, Kind::PortReuse)));

        let Destination::Trigger(opcode) = transport.destination else { continue };
        let operation = machine.operation(opcode);
        for &port in &operation.inputs {
            let access = Access::new(by, Phase::Execute, Kind::OperandTrigger);
            touch(Storage::Port(port), access);
            if operation.keeps(port) > 0 {
                touch(Storage::Port(port), access.delayed(operation.keeps(port).into()));
            }
        }
        let land = Access::new(by, Phase::Land, Kind::PortReuse);
        operation
            .outputs
            .iter()
            .for_each(|output| touch(Storage::Port(output.port), land.delayed(i64::from(output.latency) - 1)));
        machine
            .return_address()
            .filter(|_| transport.is_call(machine))
            .into_iter()
            .for_each(|port| touch(Storage::Port(port), land));
        let channels = operation
            .behaviour()
            .into_iter()
            .flat_map(|behaviour| Channel::touched_by(machine, opcode.unit, behaviour));
        accesses.extend(channels.map(|(channel, writes)| {
            (Cell::Channel(channel), Access::of_channel(by, channel, writes, transport.origin.role))
        }));
    }
    accesses.sort_by_key(|(_, access)| (i64::from(graph[access.by].cycle) + i64::from(access.delay), access.phase));
    connect(&mut graph, accesses);
    graph
}
