//! What a description means where it is silent. Writing YAML leaves out whatever equals these.

use std::ops::Range;

use crate::description::{Memory, Named, PortKind, Trigger};
use crate::{Operation, Parts, PortId, Unit, Width};

pub const CONTROL_NAME: &str = "gcu";
pub const CONTROL_OPS: [&str; 2] = ["jump", "call"];
pub const RETURN_ADDRESS: &str = "ra";
pub const DELAY_SLOTS: u32 = 3;
pub const GUARD_LATENCY: u32 = 1;
pub const CODE_MEMORY: &str = "instructions";
pub const LAST_ADDRESS: u64 = (1 << 20) - 1;

/// When an operation holds the port of each operand: inputs as it starts, results as they land.
pub fn operand_cycles(operation: &Operation) -> impl Iterator<Item = Range<u32>> {
    let inputs = operation.inputs.iter().map(|_| 0..1);
    inputs.chain(operation.outputs.iter().map(|output| output.latency - 1..output.latency))
}

pub fn memories() -> Named<Memory> {
    ["data", CODE_MEMORY].into_iter().map(|name| (name.to_owned(), Memory::default())).collect()
}

/// A branch's target is its last input, and belongs in the program counter's port.
pub fn trigger(is_control: bool) -> Trigger {
    if is_control { Trigger::Last } else { Trigger::First }
}

/// Ports are as wide as the machine, or as a 64-bit operation that they serve.
pub fn port_width(machine: Width, operations: impl Iterator<Item = Width>) -> Width {
    operations.filter(|&width| width > Width::WORD).fold(machine, Width::max)
}

pub fn unit_ports(inputs: usize, outputs: usize, is_control: bool) -> Named<PortKind> {
    let trigger = (if is_control { "pc" } else { "in1t" }.to_owned(), PortKind::Trigger);
    let operands = (2..=inputs).map(|number| (format!("in{number}"), PortKind::In));
    let results = (1..=outputs).map(|number| (format!("out{number}"), PortKind::Out));
    let link = is_control.then(|| (RETURN_ADDRESS.to_owned(), PortKind::InOut));
    [trigger].into_iter().chain(operands).chain(results).chain(link).collect()
}

pub fn file_ports(reads: u32, writes: u32) -> Named<PortKind> {
    let writes = (0..writes).map(|number| (format!("w{number}"), PortKind::In));
    writes.chain((0..reads).map(|number| (format!("r{number}"), PortKind::Out))).collect()
}

/// The ports of `count` inputs: one is the trigger, and the rest take the others in order.
/// There are fewer if the unit runs out of ports.
pub fn inputs(parts: &Parts, unit: &Unit, trigger: Trigger, count: usize) -> Vec<PortId> {
    let is_operand = |&port: &PortId| parts.ports[port].output.is_none() && Some(port) != unit.trigger;
    let operands = unit.ports.iter().copied().filter(is_operand).take(count.saturating_sub(1));
    match trigger {
        Trigger::First => unit.trigger.into_iter().chain(operands).collect(),
        Trigger::Last => operands.chain(unit.trigger).collect(),
    }
}

pub fn outputs(parts: &Parts, unit: &Unit, count: usize) -> Vec<PortId> {
    unit.ports.iter().copied().filter(|&port| parts.ports[port].input.is_none()).take(count).collect()
}
