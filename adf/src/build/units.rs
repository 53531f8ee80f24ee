//! Function units and the control unit: their ports, and each operation's binding and timing.

use itertools::{Itertools, iproduct};

use super::storage::LONGEST_GUARD_LATENCY;
use super::{Builder, defaults};
use crate::description::{self, Holds, Op, Path, PortKind, ShortOr};
use crate::operation::{Context, Definition};
use crate::{
    Control, Diagnostic, Hold, Meaning, Operation, Output, Owner, PortId, Resource, Space, SpaceId, Unit, Width,
};

const LONGEST_LATENCY: u32 = 1024;
const MOST_DELAY_SLOTS: u32 = 64;
const MOST_HOLDS: usize = 256;

/// One item of a unit's `ops`.
struct Entry {
    path: Path,
    name: String,
    own: Op,
}

impl Builder<'_> {
    pub(super) fn units(&mut self) {
        let control = match &self.description.control {
            Some(ShortOr::Short(false)) => None,
            Some(ShortOr::Full(control)) => Some(control.clone()),
            _ => Some(description::Unit::default()),
        };
        let path = Path::from("control");
        let code = control.as_ref().and_then(|control| self.code_space(&path, control));

        for (name, unit) in &self.description.units {
            let path = Path::from("units").join(name);
            let keys = [
                ("name", unit.name.is_some()),
                ("delay_slots", unit.delay_slots.is_some()),
                ("guard_latency", unit.guard_latency.is_some()),
                ("return_address", unit.return_address.is_some()),
            ];
            self.refuse_keys(&path, "`control`", &keys);
            let named = unit
                .memory
                .as_ref()
                .and_then(|memory| self.report.keep(&path.join("memory"), self.parts.find_space(memory)));
            let space =
                named.or_else(|| self.parts.data_space_besides(code).filter(|_| self.needs_memory(&path, unit)));
            let unit = self.unit(&path, name, unit, space, false);
            self.parts.units.push(unit);
        }
        if let Some(control) = control {
            self.control(&path, &control, code);
        }
    }

    fn code_space(&mut self, path: &Path, control: &description::Unit) -> Option<SpaceId> {
        match &control.memory {
            Some(memory) => self.report.keep(&path.join("memory"), self.parts.find_space(memory)),
            None => Some(self.parts.find_space(defaults::CODE_MEMORY).unwrap_or_else(|_| {
                self.parts.spaces.push(Space {
                    name: defaults::CODE_MEMORY.to_owned(),
                    cell: Width::BYTE,
                    first: 0,
                    last: defaults::LAST_ADDRESS,
                    ids: Vec::new(),
                    shared: true,
                })
            })),
        }
    }

    fn control(&mut self, path: &Path, control: &description::Unit, code: Option<SpaceId>) {
        let name = control.name.as_deref().unwrap_or(defaults::CONTROL_NAME);
        if self.parts.unit_named(name).is_some() {
            let error = Diagnostic::new(format!("the control unit and a function unit are both called `{name}`"));
            self.report.error(path, error.help("rename one of them"));
        }
        let unit = self.unit(path, name, control, code, true);
        let return_address = match &control.return_address {
            Some(port) => self.report.keep(&path.join("return_address"), self.parts.find_port(&unit.ports, port)),
            None => self.parts.find_port(&unit.ports, defaults::RETURN_ADDRESS).ok(),
        };
        let delay_slots = control.delay_slots.unwrap_or(defaults::DELAY_SLOTS);
        let guard_latency = control.guard_latency.unwrap_or(defaults::GUARD_LATENCY);
        self.parts.control = Some(Control {
            unit: self.parts.units.push(unit),
            return_address,
            delay_slots: self.report.within(path, "delay_slots", delay_slots, 0, MOST_DELAY_SLOTS),
            guard_latency: self.report.within(path, "guard_latency", guard_latency, 0, LONGEST_GUARD_LATENCY),
        });
    }

    fn needs_memory(&self, path: &Path, unit: &description::Unit) -> bool {
        let definitions =
            entries(path, unit, false).into_iter().filter_map(|entry| self.parts.library.get(&entry.name));
        definitions
            .flat_map(|definition| definition.elaborate(&Context::default()))
            .any(|behaviour| behaviour.uses_memory())
    }

    fn unit(
        &mut self,
        path: &Path,
        name: &str,
        described: &description::Unit,
        space: Option<SpaceId>,
        is_control: bool,
    ) -> Unit {
        self.report.check_name(path, name);
        let entries = entries(path, described, is_control);
        let mut unit = Unit {
            name: name.to_owned(),
            ports: Vec::new(),
            trigger: None,
            operations: Vec::new(),
            space,
            safe_distance: 1,
        };
        self.unit_ports(path, described, &entries, &mut unit, is_control);
        for entry in &entries {
            self.report.check_name(&entry.path, &entry.name);
            let operation = if unit.operations.iter().any(|other| other.name == entry.name) {
                Err(Diagnostic::new(format!("`{name}` lists `{}` twice", entry.name)).help("remove one"))
            } else {
                self.operation(entry, described, &unit, is_control)
            };
            // A definition with an error of its own has been reported where it stands.
            let is_broken = self.parts.library.get(&entry.name).is_none()
                && self.description.operations.keys().any(|name| name.eq_ignore_ascii_case(&entry.name));
            if !is_broken {
                unit.operations.extend(self.report.keep(&entry.path, operation));
            }
        }
        let timings = unit.operations.iter().dedup_by(|a, b| a.holds == b.holds).collect_vec();
        let collisions = iproduct!(&timings, &timings).flat_map(|(first, later)| first.collisions(later));
        unit.safe_distance = collisions.map(|(distances, _)| distances.end).max().unwrap_or(1);
        unit
    }

    fn unit_ports(
        &mut self,
        path: &Path,
        described: &description::Unit,
        entries: &[Entry],
        unit: &mut Unit,
        is_control: bool,
    ) {
        let definitions = || entries.iter().filter_map(|entry| self.parts.library.get(&entry.name));
        let most = |count: fn(&Definition) -> usize, own: fn(&Op) -> usize| {
            definitions()
                .map(|definition| count(definition))
                .chain(entries.iter().map(|entry| own(&entry.own)))
                .max()
                .unwrap_or(0)
        };
        let inputs = most(Definition::input_count, |op| op.inputs.as_ref().map_or(0, |ports| ports.0.len()));
        let outputs = most(Definition::output_count, |op| op.outputs.as_ref().map_or(0, |ports| ports.0.len()));
        let width = described
            .width
            .unwrap_or_else(|| defaults::port_width(self.width, definitions().map(|definition| definition.width())));
        let ports = described.ports.clone().unwrap_or_else(|| {
            let ports = defaults::unit_ports(inputs, outputs, is_control).into_iter();
            ports.map(|(name, kind)| (name, ShortOr::Short(kind))).collect()
        });

        let owner = Owner::Unit(self.parts.units.next_key());
        for (name, port) in ports {
            let path = path.join("ports").join(&name);
            let port = match port {
                ShortOr::Short(kind) => description::Port { kind, ..Default::default() },
                ShortOr::Full(port) => port,
            };
            let id = self.port(&path, &name, owner, port.kind, port.width.unwrap_or(width));
            self.parts.ports[id].no_register = port.no_register.unwrap_or(false);
            unit.ports.push(id);
            if port.kind == PortKind::Trigger && unit.trigger.replace(id).is_some() {
                let error = Diagnostic::new(format!("`{}` has two trigger ports", unit.name));
                self.report.error(&path, error.help("make all but one of them `in`"));
            }
        }
    }

    fn operation(
        &self,
        entry: &Entry,
        described: &description::Unit,
        unit: &Unit,
        is_control: bool,
    ) -> Result<Operation, Diagnostic> {
        let Entry { name, own, .. } = entry;
        let definition = self.parts.library.get(name);
        let (inputs, outputs) = self.binding(entry, described, unit, is_control)?;
        let trigger = inputs.iter().position(|&port| Some(port) == unit.trigger).ok_or_else(|| {
            Diagnostic::new(format!("no input of `{name}` goes to a trigger port"))
                .help("mark one port as `trigger`, and bind an input to it")
        })?;

        let latencies = own.latency.as_ref().or(described.latency.as_ref()).map_or(&[1][..], |list| &list.0);
        if latencies.is_empty() || latencies.iter().any(|latency| !(1..=LONGEST_LATENCY).contains(latency)) {
            return Err(Diagnostic::new(format!("the latency of `{name}` is out of range"))
                .help(format!("choose from 1 to {LONGEST_LATENCY} cycles; 1 is readable in the next cycle")));
        }
        if own.latency.is_some() && latencies.len() > 1 && latencies.len() != outputs.len() {
            return Err(Diagnostic::new(format!(
                "`{name}` has {} results but {} latencies",
                outputs.len(),
                latencies.len()
            ))
            .help("give one for each result, or one for all"));
        }
        let output =
            |(index, port): (usize, PortId)| Output { port, latency: latencies[index.min(latencies.len() - 1)] };
        let outputs = outputs.into_iter().enumerate().map(output).collect();

        let mut operation =
            Operation { name: name.clone(), inputs, trigger, outputs, holds: Vec::new(), meaning: None };
        operation.holds = holds(&operation, own.holds.as_ref().or(described.holds.as_ref()))?;
        if let Some(definition) = definition {
            let ports = operation.inputs.iter().map(|&port| self.parts.ports[port].width).collect();
            let cell = unit.space.map_or(Width::BYTE, |space| self.parts.spaces[space].cell);
            let behaviour = definition.elaborate(&Context { ports, cell })?;
            if behaviour.uses_memory() && unit.space.is_none() {
                return Err(Diagnostic::new(format!("`{name}` needs a memory, but `{}` has none", unit.name))
                    .help("list one under `memories`, and name it in the unit's `memory`"));
            }
            if behaviour.is_control() && !is_control {
                return Err(Diagnostic::new(format!("`{name}` is a control operation"))
                    .help("list it in the `ops` of `control`"));
            }
            operation.meaning = Some(Meaning { definition: definition.clone(), behaviour });
        }
        Ok(operation)
    }

    /// The ports of an operation's inputs and outputs.
    fn binding(
        &self,
        entry: &Entry,
        described: &description::Unit,
        unit: &Unit,
        is_control: bool,
    ) -> Result<(Vec<PortId>, Vec<PortId>), Diagnostic> {
        let (Entry { name, own, .. }, parts) = (entry, &self.parts);
        let definition = parts.library.get(name);
        let named = |names: &[String]| {
            names.iter().map(|name| parts.find_port(&unit.ports, name)).collect::<Result<Vec<_>, _>>()
        };
        let inputs =
            match (&own.inputs, definition) {
                (Some(names), _) => named(&names.0)?,
                (None, Some(definition)) => {
                    let trigger = described.trigger.unwrap_or(defaults::trigger(is_control));
                    defaults::inputs(parts, unit, trigger, definition.input_count())
                }
                (None, None) => {
                    let mut error = Diagnostic::unknown("operation", name, parts.library.names());
                    error.help.get_or_insert_with(|| format!(
                    "define it under `operations`, or keep its place with `{name}: {{ in: [in1t], out: [out1] }}`"
                ));
                    return Err(error);
                }
            };
        let outputs = match &own.outputs {
            Some(names) => named(&names.0)?,
            None => defaults::outputs(parts, unit, definition.map_or(0, |definition| definition.output_count())),
        };

        if let Some(definition) = definition
            && (inputs.len(), outputs.len()) != (definition.input_count(), definition.output_count())
        {
            return Err(Diagnostic::new(format!(
                "`{name}` has {} inputs and {} results, but gets ports for {} and {}",
                definition.input_count(),
                definition.output_count(),
                inputs.len(),
                outputs.len(),
            ))
            .help("give every operand a port"));
        }
        let backwards = (inputs.iter().filter(|&&port| parts.ports[port].input.is_none()))
            .chain(outputs.iter().filter(|&&port| parts.ports[port].output.is_none()));
        let shared = inputs.iter().duplicates().chain(outputs.iter().duplicates());
        if let Some(&port) = backwards.chain(shared).next() {
            return Err(Diagnostic::new(format!("`{name}` cannot use port `{}` that way", parts.ports[port].name))
                .help("each input needs an input port of its own, and each result an output port"));
        }
        Ok((inputs, outputs))
    }
}

fn entries(path: &Path, unit: &description::Unit, is_control: bool) -> Vec<Entry> {
    let entry = |path, name: &str, own| Entry { path, name: name.to_lowercase(), own };
    let Some(ops) = &unit.ops else {
        let names = defaults::CONTROL_OPS.iter().filter(|_| is_control);
        return names.map(|name| entry(path.clone(), name, Op::default())).collect();
    };
    let items = ops.0.iter().enumerate().flat_map(|(index, item)| {
        let path = path.join("ops").join(index);
        match item {
            ShortOr::Short(name) => vec![entry(path, name, Op::default())],
            ShortOr::Full(ops) => ops.iter().map(|(name, op)| entry(path.join(name), name, op.clone())).collect(),
        }
    });
    items.collect()
}

/// What `operation` holds: its ports for one cycle each unless `given` says more, and the
/// resources that `given` names.
fn holds(operation: &Operation, given: Option<&Holds>) -> Result<Vec<Hold>, Diagnostic> {
    let name = &operation.name;
    let mut operands = defaults::operand_cycles(operation).map(|cycles| vec![cycles]).collect_vec();
    let mut holds = Vec::new();
    for (key, ranges) in given.into_iter().flatten() {
        let ranges = ranges.0.iter().map(|cycles| cycles.0.clone());
        if let Ok(number) = key.0.parse::<usize>() {
            *operands.get_mut(number.wrapping_sub(1)).ok_or_else(|| {
                Diagnostic::new(format!("`{name}` has no operand {number} to hold"))
                    .help("operands count from 1, inputs first")
            })? = ranges.collect();
        } else if description::is_name(&key.0) {
            holds.extend(ranges.map(|cycles| Hold { resource: Resource::Named(key.0.clone()), cycles }));
        } else {
            return Err(Diagnostic::new(format!(
                "`{name}` holds something that is neither a name nor an operand number"
            )));
        }
    }
    for (output, ranges) in operation.outputs.iter().zip(&operands[operation.inputs.len()..]) {
        if ranges.iter().map(|cycles| cycles.end).max() != Some(output.latency) {
            return Err(Diagnostic::new(format!("`{name}` must hold a result's port up to its latency"))
                .help(format!("end that range at {}", output.latency)));
        }
    }
    for (port, ranges) in operation.operands().zip(operands) {
        holds.extend(ranges.into_iter().map(|cycles| Hold { resource: Resource::Port(port), cycles }));
    }
    if holds.len() > MOST_HOLDS || holds.iter().any(|hold| hold.cycles.end > LONGEST_LATENCY) {
        return Err(Diagnostic::new(format!("`{name}` holds too much"))
            .help(format!("an operation has at most {MOST_HOLDS} ranges, within {LONGEST_LATENCY} cycles")));
    }
    holds.sort_by_key(|hold| (hold.resource.clone(), hold.cycles.start));
    holds.dedup();
    Ok(holds)
}
