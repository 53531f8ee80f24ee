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
pub enum Phase {
    Read,
    Write,
    Execute,
    Land,
}

impl Phase {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Land)
    }
}

/// When a move reads or writes a cell.
#[derive(Clone, Copy)]
pub struct Touch {
    /// In cycles after its own.
    pub delay: i32,
    pub phase: Phase,
    /// The kind of edge that leads here from the write before.
    kind: Kind,
}

impl Touch {
    fn new(phase: Phase, kind: Kind) -> Self {
        Self { delay: 0, phase, kind }
    }

    fn delayed(self, delay: i64) -> Self {
        Self { delay: delay as i32, ..self }
    }

    fn of_channel(channel: Channel, writes: bool, role: Role) -> Self {
        let kind =
            if matches!(channel, Channel::Memory(_) | Channel::Frame(_)) { Kind::Memory } else { Kind::UnitState };
        Self::new(if writes || role == Role::Volatile { Phase::Land } else { Phase::Execute }, kind)
    }
}

/// Adds the edges for accesses that come in the order in which they take effect. Each access gets
/// one edge in and at most one out, so the graph is linear in the code.
fn connect<M, C: Hash + Eq>(graph: &mut Graph<M>, accesses: impl IntoIterator<Item = (C, MoveId, Touch)>) {
    type Access = (MoveId, Touch);
    let mut cells = FxHashMap::<C, (Option<Access>, SmallVec<[Access; 2]>)>::default();
    let mut order = |(earlier, first): Access, (later, then): Access, kind| {
        if earlier != later {
            let latency = first.delay - then.delay + i32::from(first.phase >= then.phase);
            graph.add_edge(earlier, later, Dependence { kind, latency });
        }
    };
    for (cell, by, touch) in accesses {
        let (write, reads) = cells.entry(cell).or_default();
        write.iter().for_each(|&write| order(write, (by, touch), touch.kind));
        if touch.phase.writes() {
            let kind = if touch.kind == Kind::RegisterOutput { Kind::RegisterAnti } else { touch.kind };
            reads.drain(..).for_each(|read| order(read, (by, touch), kind));
            *write = Some((by, touch));
        } else {
            reads.push((by, touch));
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
            accesses.push((cell, by, Touch::new(Phase::Read, Kind::RegisterTrue)));
        }
        accesses
            .extend(step.guard.map(|guard| (Cell::Temp(guard.test), trigger, Touch::new(Phase::Read, Kind::Guard))));
        let write = |temp, by| (Cell::Temp(temp), by, Touch::new(Phase::Write, Kind::RegisterOutput));
        let Some(operator) = step.action.operator() else {
            accesses.push(write(step.outputs[0], trigger));
            continue;
        };

        for &operand in operands {
            accesses.push((Cell::Port(operand), operand, Touch::new(Phase::Write, Kind::PortReuse)));
            accesses.push((Cell::Port(operand), trigger, Touch::new(Phase::Execute, Kind::OperandTrigger)));
        }
        for &(channel, writes) in &operator.channels {
            let channel =
                if let Action::FrameAccess(_, offset, _) = step.action { Channel::Frame(offset) } else { channel };
            accesses.push((Cell::Channel(channel), trigger, Touch::of_channel(channel, writes, step.action.role())));
        }
        accesses.extend(operator.is_call.then_some((
            Cell::ReturnAddress,
            trigger,
            Touch::new(Phase::Land, Kind::UnitState),
        )));
        for (&output, &latency) in step.outputs.iter().zip(&operator.latencies) {
            let result = graph.add_node(index);
            accesses.push((
                Cell::Port(result),
                trigger,
                Touch::new(Phase::Land, Kind::PortReuse).delayed(i64::from(latency) - 1),
            ));
            accesses.push((Cell::Port(result), result, Touch::new(Phase::Read, Kind::TriggerResult)));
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

/// What moves depend on each other through, once they are scheduled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cell {
    Storage(Storage),
    Channel(Channel),
}

/// Visits all that a scheduled move reads and writes. A guarded write counts as a read too, since
/// it may keep the value.
pub fn touches(machine: &Machine, transport: &Move, mut visit: impl FnMut(Cell, Touch)) {
    let mut touch = |storage, touch| visit(Cell::Storage(storage), touch);
    let by_kind = |storage: Storage, register, port| if storage.register().is_some() { register } else { port };
    let destination = transport.destination.storage(machine);
    if let Some(source) = transport.source.storage() {
        touch(source, Touch::new(Phase::Read, by_kind(source, Kind::RegisterTrue, Kind::TriggerResult)));
    }
    if let Some(guard) = transport.guard {
        touch(
            guard.storage,
            Touch::new(Phase::Read, Kind::Guard).delayed(1 - i64::from(machine.guard_latency(guard.storage))),
        );
        touch(destination, Touch::new(Phase::Read, Kind::Guard));
    }
    touch(destination, Touch::new(Phase::Write, by_kind(destination, Kind::RegisterOutput, Kind::PortReuse)));

    let Destination::Trigger(opcode) = transport.destination else { return };
    let (operation, role) = (machine.operation(opcode), transport.origin.role);
    for &port in &operation.inputs {
        let read = Touch::new(Phase::Execute, Kind::OperandTrigger);
        touch(Storage::Port(port), read);
        if operation.keeps(port) > 0 {
            touch(Storage::Port(port), read.delayed(operation.keeps(port).into()));
        }
    }
    let link = machine.return_address().filter(|_| transport.is_call(machine));
    for (port, latency) in
        operation.outputs.iter().map(|output| (output.port, output.latency)).chain(link.map(|port| (port, 1)))
    {
        if transport.guard.is_some() {
            touch(Storage::Port(port), Touch::new(Phase::Execute, Kind::Guard).delayed(i64::from(latency) - 1));
        }
        touch(Storage::Port(port), Touch::new(Phase::Land, Kind::PortReuse).delayed(i64::from(latency) - 1));
    }
    for (channel, writes) in
        operation.behaviour().into_iter().flat_map(|it| Channel::touched_by(machine, opcode.unit, it))
    {
        // Spills keep their order among themselves, and nothing else can alias them.
        let channel = if role == Role::Spill { Channel::Frame(0) } else { channel };
        visit(Cell::Channel(channel), Touch::of_channel(channel, writes, role));
    }
}

/// The moves of scheduled code, whose nodes are numbered in the order given.
pub fn of_schedule(machine: &Machine, moves: impl Iterator<Item = Placed>) -> Graph<Placed> {
    let (mut graph, mut accesses) = (Graph::new(), Vec::new());
    for placed in moves {
        let by = graph.add_node(placed);
        touches(machine, &placed.transport, |cell, touch| accesses.push((cell, by, touch)));
    }
    accesses.sort_by_key(|&(_, by, touch)| (i64::from(graph[by].cycle) + i64::from(touch.delay), touch.phase));
    connect(&mut graph, accesses);
    graph
}
