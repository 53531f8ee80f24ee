//! An operation together with the ways in which a target can run it.

use std::sync::Arc;

use adf::operation::{Behaviour, Node};
use adf::{BusSet, Diagnostic, Direction, Machine, Opcode, PortId, SpaceId, Storage, UnitId, Width};
use itertools::{Itertools, iproduct};
use smallvec::SmallVec;
use tta_ir::Operation;

use crate::Target;

/// Something other than a register through which operations depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Memory(SpaceId),
    /// The word at this offset in the frame.
    Frame(i64),
    /// Printing, taking input and reading the clock.
    Output,
    State(UnitId),
}

impl Channel {
    /// The channels that `behaviour` touches in `unit`, each with whether it writes.
    pub fn touched_by(machine: &Machine, unit: UnitId, behaviour: &Behaviour) -> SmallVec<[(Self, bool); 1]> {
        let memory = machine.units[unit]
            .space
            .filter(|_| behaviour.uses_memory())
            .map(|space| (Self::Memory(space), behaviour.stores()));
        let output = behaviour.meets_the_world().then_some((Self::Output, true));
        let state = behaviour.state().next().map(|_| (Self::State(unit), true));
        memory.into_iter().chain(output).chain(state).collect()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Operator {
    pub name: String,
    pub(crate) choices: Vec<Choice>,
    pub(crate) result_bits: Vec<Width>,
    pub(crate) channels: SmallVec<[(Channel, bool); 1]>,
    /// Of each result, in the unit where it is shortest.
    pub latencies: Vec<u32>,
    pub(crate) is_control: bool,
    pub(crate) is_call: bool,
}

/// One unit, with one way of giving it the inputs.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub opcode: Opcode,
    /// For each of the step's inputs: its port, and how many low bits must arrive there intact.
    pub inputs: SmallVec<[(PortId, Width); 2]>,
    /// The input that goes to the trigger port.
    pub trigger: usize,
}

impl Operator {
    /// In the first unit that can run it.
    pub fn opcode(&self) -> Opcode {
        self.choices[0].opcode
    }

    /// The units that can run it.
    pub fn units(&self) -> impl Iterator<Item = UnitId> {
        self.choices.iter().map(|choice| choice.opcode.unit).unique()
    }

    /// The buses that can bring `input` to some unit that runs it.
    pub fn input_buses(&self, machine: &Machine, input: usize) -> BusSet {
        self.choices.iter().map(|choice| machine.ports[choice.inputs[input].0].buses(Direction::In)).collect()
    }

    /// The buses that can take `output` from some unit that runs it.
    pub fn output_buses(&self, machine: &Machine, output: usize) -> BusSet {
        let port = |choice: &Choice| machine.operation(choice.opcode).outputs[output].port;
        self.choices.iter().map(|choice| machine.ports[port(choice)].buses(Direction::Out)).collect()
    }

    /// The buses on which it can be triggered.
    pub fn trigger_buses(&self, machine: &Machine) -> BusSet {
        self.choices.iter().map(|choice| machine.ports[choice.inputs[choice.trigger].0].buses(Direction::In)).collect()
    }
}

impl Target<'_> {
    /// Fails if no unit has the operation, with ports that carry all the bits that matter.
    pub fn operator(&self, operation: &Operation) -> Result<Arc<Operator>, Diagnostic> {
        let (machine, name) = (self.machine, &operation.name);
        let is_allowed = |opcode: &Opcode| {
            let homes = operation.behaviour.state().map(|state| operation.home_of(machine, state));
            homes.chain(operation.unit.map(Some)).all(|unit| unit == Some(opcode.unit))
        };
        let (usable, elsewhere): (Vec<_>, Vec<_>) = machine.units_with(name).partition(is_allowed);
        match (usable.is_empty() && !elsewhere.is_empty(), operation.unit) {
            (false, _) => self.operator_among(operation, usable.into_iter()),
            (true, Some(unit)) => {
                Err(Diagnostic::new(format!("the unit `{}` has no `{name}`", machine.units[unit].name))
                    .help("add it to that unit's `ops`, or name another unit"))
            }
            (true, None) => Err(Diagnostic::new(format!(
                "`{name}` shares state with operations of another unit, and each unit has its own"
            ))
            .help("put them all in one unit, or give their state different names")),
        }
    }

    /// Whether registers can give `operator` all its inputs, whole, in some unit.
    pub fn can_feed(&self, operator: &Operator) -> bool {
        let is_reached = |&(port, bits): &(PortId, Width)| {
            let buses = self.machine.ports[port].buses(Direction::In) & self.carrying(bits);
            self.routes.stops(self.register_buses(Direction::Out), buses).is_some()
        };
        operator.choices.iter().any(|choice| choice.inputs.iter().all(is_reached))
    }

    /// The built-in operation of that name on `space`, for code that the compiler adds.
    pub fn standard(&self, name: &str, space: Option<SpaceId>) -> Option<Arc<Operator>> {
        let operation = Operation::new(self.machine, name, space, self.word).ok()?;
        self.operator(&operation).ok().filter(|_| self.machine.library.is_standard(&operation.name))
    }

    /// An operation that takes the low bit of its first input to `port`, with its second input.
    pub fn relay_to(&self, port: PortId) -> Option<(Arc<Operator>, i64)> {
        let machine = self.machine;
        iproduct!([("and", 1), ("ior", 0), ("xor", 0), ("add", 0)], ["", "64"]).find_map(
            |((stem, constant), ending)| {
                let name = Some(format!("{stem}{ending}")).filter(|name| machine.library.is_standard(name))?;
                let operation = Operation::new(machine, &name, None, self.word).ok()?;
                let units =
                    machine.units_with(&name).filter(|&opcode| machine.operation(opcode).outputs[0].port == port);
                Some((self.operator_among(&operation, units).ok()?, constant))
            },
        )
    }

    fn operator_among(
        &self,
        operation: &Operation,
        opcodes: impl Iterator<Item = Opcode>,
    ) -> Result<Arc<Operator>, Diagnostic> {
        let (machine, name) = (self.machine, &operation.name);
        let opcodes = opcodes
            .filter(|opcode| operation.space.is_none_or(|space| machine.units[opcode.unit].space == Some(space)));
        let (mut choices, obstacles): (Vec<_>, Vec<_>) =
            opcodes.map(|opcode| self.choice(operation, opcode)).partition_result();
        let Some(first) = choices.first().map(|choice| choice.opcode) else {
            let place =
                operation.space.map(|space| format!(" on `{}`", machine.spaces[space].name)).unwrap_or_default();
            return Err(obstacles.into_iter().next().unwrap_or_else(|| {
                Diagnostic::new(format!("the machine has no unit for `{name}`{place}"))
                    .help(format!("add `{name}` to the `ops` of a unit"))
            }));
        };

        let definition = machine.library.get(name).expect("an operation has a definition");
        let mut swapped = Vec::new();
        for choice in &choices {
            let others = (0..choice.inputs.len())
                .filter(|&other| other != choice.trigger && definition.commutes(other, choice.trigger));
            swapped.extend(others.map(|other| {
                let mut inputs = choice.inputs.clone();
                inputs.swap(other, choice.trigger);
                Choice { opcode: choice.opcode, inputs, trigger: other }
            }));
        }
        choices.extend(swapped);

        let behaviour = &operation.behaviour;
        let latency = |output| {
            choices
                .iter()
                .map(|choice| machine.operation(choice.opcode).outputs[output])
                .map(|it: adf::Output| it.latency)
                .min()
        };
        Ok(Arc::new(Operator {
            name: name.clone(),
            result_bits: operation.result_bits().map(|bits| bits.min(self.word)).collect(),
            channels: Channel::touched_by(machine, first.unit, behaviour),
            latencies: (0..behaviour.outputs.len()).filter_map(latency).collect(),
            is_control: behaviour.is_control(),
            is_call: behaviour.any(|node| matches!(node, Node::Jump { link: true, .. })),
            choices,
        }))
    }

    fn choice(&self, operation: &Operation, opcode: Opcode) -> Result<Choice, Diagnostic> {
        let (machine, bound) = (self.machine, self.machine.operation(opcode));
        let width = |port: PortId| machine.ports[port].width;
        let unfit = |port, problem: String| {
            let port = machine.name_of(Storage::Port(port));
            Err(Diagnostic::new(format!(
                "`{}` cannot run on `{}`: `{port}` {problem}",
                operation.name, machine.units[opcode.unit].name
            )))
        };
        if let Some(port) = bound.operands().find(|&port| machine.ports[port].is_two_way()) {
            return unfit(port, "is both an input and an output".to_owned());
        }

        let full = machine.library.get(&operation.name).map_or(Width::MAX, |definition| definition.width());
        if let Some(primitive) = operation.behaviour.misreads_narrow_input() {
            let remedy = if primitive.reads_floats() {
                "widen the machine".to_owned()
            } else {
                format!("use its unsigned form, or define it again with `width: {}`", self.word)
            };
            return Err(Diagnostic::new(format!(
                "`{}` works on {full} bits, and would misread the sign of this machine's {}-bit values",
                operation.name, self.word
            ))
            .help(remedy));
        }
        let is_address = operation.space.is_some() || operation.behaviour.is_control();
        let mut inputs = SmallVec::new();
        for (&port, demand) in bound.inputs.iter().zip(operation.demanded_bits(machine)) {
            // A wider port would pad a narrow word, and change what its sign means.
            let pads = self.word < full.min(width(port)) && demand >= self.word && !is_address;
            if width(port) < demand && !operation.behaviour.is_control() || pads {
                return unfit(port, format!("has {} bits, and the program needs {demand}", width(port)));
            }
            // An address must arrive exact, or it would point outside its space.
            inputs.push((port, if is_address { width(port).min(self.word) } else { demand }));
        }
        for (output, bits) in bound.outputs.iter().zip(operation.result_bits().map(|bits| bits.min(self.word))) {
            if width(output.port) < bits {
                return unfit(output.port, format!("has {} bits, and the program needs {bits}", width(output.port)));
            } else if !(machine.ports[output.port].buses(Direction::Out) & self.carrying(bits))
                .meets(self.register_buses(Direction::In))
            {
                return unfit(output.port, format!("has no {bits}-bit route to a register"));
            }
        }
        Ok(Choice { opcode, inputs, trigger: bound.trigger })
    }
}
