//! The shortest description of a machine: whatever a default would supply is left out.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::build::defaults;
use crate::description::{self, Cycles, Description, Holds, Named, OneOrMany, Op, PortKind, ShortOr, Text, Trigger};
use crate::{
    Bridge, BusId, BusSet, Direction, FileId, Guard, Machine, Operation, PortId, Resource, Socket, Space, Storage,
    Template, UnitId, Width,
};

pub(crate) fn describe(machine: &Machine) -> Description {
    let width = commonest(machine.buses.values().map(|bus| bus.width)).unwrap_or(Width::WORD);
    let describer = Describer { machine, width };
    let files = |immediate: bool| {
        let files = machine.files.iter().filter(|(_, file)| file.immediate.is_some() == immediate);
        files.map(|(id, file)| (file.name.clone(), describer.file(id))).collect()
    };
    let control = machine.control.as_ref().map(|control| control.unit);
    let units = machine.units.iter().filter(|&(id, _)| Some(id) != control);
    let template = |template: &Template| {
        let fields = template.fields.iter();
        fields.map(|field| (machine.files[field.file].name.clone(), field.slots.iter().cloned().collect())).collect()
    };
    let bridge = |bridge: &Bridge| description::Bridge {
        from: machine.buses[bridge.from].name.clone(),
        to: machine.buses[bridge.to].name.clone(),
    };
    Description {
        name: machine.name.clone().map(Text),
        width: unless(width, Width::WORD),
        byte_order: unless_default(machine.byte_order),
        flags: machine.flags.clone(),
        buses: machine.buses.iter().map(|(id, bus)| (bus.name.clone(), describer.bus(id))).collect(),
        registers: files(false),
        immediates: files(true),
        immediate_slots: machine.immediate_slots.clone(),
        templates: machine.templates.iter().map(|it| (it.name.clone(), template(it))).collect(),
        empty_template: unless(machine.empty_template, true),
        units: units.map(|(id, unit)| (unit.name.clone(), describer.unit(id, false))).collect(),
        control: Some(describer.control()),
        sockets: describer.sockets(),
        shared_sockets: describer.shared_sockets(),
        bridges: machine.bridges.iter().map(|it| (it.name.clone(), bridge(it))).collect(),
        memories: describer.memories(),
        operations: machine.library.to_file().operations,
    }
}

fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}

fn unless_default<T: PartialEq + Default>(value: T) -> Option<T> {
    unless(value, T::default())
}

/// The first of the most frequent values.
fn commonest<T: PartialEq + Clone>(values: impl Iterator<Item = T>) -> Option<T> {
    let values = values.collect_vec();
    values.iter().min_by_key(|&value| Reverse(values.iter().filter(|&other| other == value).count())).cloned()
}

struct Describer<'a> {
    machine: &'a Machine,
    width: Width,
}

impl Describer<'_> {
    fn guards_of(&self, file: FileId) -> impl Iterator<Item = Guard> {
        let guard = |register| Guard { storage: Storage::Register(register), inverted: false };
        self.machine.registers(file).map(guard).flat_map(|guard| [guard, guard.opposite()])
    }

    /// Whether most buses offer every guard on `file`.
    fn is_guard_file(&self, file: FileId) -> bool {
        self.guards_of(file).all(|guard| 2 * self.machine.guard_buses(guard).len() > self.machine.buses.len())
    }

    fn bus(&self, id: BusId) -> description::Bus {
        let (machine, bus) = (self.machine, &self.machine.buses[id]);
        let offered = |guard: Guard| machine.guard_buses(guard).contains(id);
        let guards = machine.guards.keys().copied().filter(|&guard| offered(guard)).collect_vec();
        let usual = machine.files.keys().filter(|&file| self.is_guard_file(file)).flat_map(|file| self.guards_of(file));
        let name = |&guard: &Guard| match offered(guard.opposite()) {
            true => machine.name_of(guard.storage),
            false => machine.guard_name(guard),
        };
        description::Bus {
            width: unless(bus.width, self.width),
            immediate: unless(bus.immediate, bus.width.bits()),
            extension: unless_default(bus.extension),
            guards: (guards != usual.collect_vec()).then(|| guards.iter().map(name).dedup().collect()),
        }
    }

    fn port_kinds(&self, ports: &[PortId], trigger: Option<PortId>) -> Named<PortKind> {
        let kind = |id: PortId| match &self.machine.ports[id] {
            _ if Some(id) == trigger => PortKind::Trigger,
            port if port.is_two_way() => PortKind::InOut,
            port if port.output.is_some() => PortKind::Out,
            _ => PortKind::In,
        };
        ports.iter().map(|&id| (self.machine.ports[id].name.clone(), kind(id))).collect()
    }

    fn file(&self, id: FileId) -> description::File {
        let file = &self.machine.files[id];
        let ports = self.port_kinds(&file.ports, None);
        let count = |kind| ports.values().filter(|&&other| other == kind).count() as u32;
        let (reads, writes) = (count(PortKind::Out), count(PortKind::In));
        let is_usual = ports.iter().eq(&defaults::file_ports(reads, writes));
        description::File {
            size: Some(file.size),
            width: unless(file.width, self.width),
            reads: unless(reads, 1).filter(|_| is_usual),
            writes: unless(writes, file.immediate.is_none().into()).filter(|_| is_usual),
            ports: (!is_usual).then_some(ports),
            guards: unless_default(self.is_guard_file(id)),
            guard_latency: unless_default(file.guard_latency),
            zero_register: unless_default(file.zero_register),
            usage: unless_default(file.usage),
            extension: file.immediate.and_then(unless_default),
        }
    }

    fn control(&self) -> ShortOr<bool, description::Unit> {
        let Some(control) = &self.machine.control else { return ShortOr::Short(false) };
        let unit = self.unit(control.unit, true);
        let usual_ops = defaults::CONTROL_OPS.iter().map(|&name| ShortOr::Short(name.to_owned())).collect();
        let return_address = control.return_address.map(|port| self.machine.ports[port].name.clone());
        ShortOr::Full(description::Unit {
            name: unless(self.machine.units[control.unit].name.clone(), defaults::CONTROL_NAME.into()),
            delay_slots: Some(control.delay_slots),
            guard_latency: unless(control.guard_latency, defaults::GUARD_LATENCY),
            return_address: return_address.filter(|name| name != defaults::RETURN_ADDRESS),
            ops: unit.ops.clone().filter(|ops| *ops != usual_ops),
            memory: unit.memory.clone().filter(|name| name != defaults::CODE_MEMORY),
            ..unit
        })
    }

    fn unit(&self, id: UnitId, is_control: bool) -> description::Unit {
        let (machine, unit) = (self.machine, &self.machine.units[id]);
        let operations = || unit.operations.iter();
        let triggers = operations().filter(|operation| operation.inputs.len() > 1);
        let trigger =
            commonest(triggers.map(|operation| if operation.trigger == 0 { Trigger::First } else { Trigger::Last }))
                .unwrap_or(defaults::trigger(is_control));
        let latency =
            commonest(operations().flat_map(|operation| &operation.outputs).map(|output| output.latency)).unwrap_or(1);
        let shared_holds = operations().map(holds).all_equal_value().unwrap_or_default();

        let entry = |operation: &Operation| {
            let names = |ports: &[PortId]| ports.iter().map(|&port| machine.ports[port].name.clone()).collect();
            let (inputs, outputs) =
                (&operation.inputs, operation.outputs.iter().map(|output| output.port).collect_vec());
            let latencies = operation.outputs.iter().map(|output| output.latency).collect_vec();
            let unknown = operation.meaning.is_none();
            let own = Op {
                inputs: (unknown || *inputs != defaults::inputs(machine, unit, trigger, inputs.len()))
                    .then(|| names(inputs)),
                outputs: (unknown || outputs != defaults::outputs(machine, unit, outputs.len()))
                    .then(|| names(&outputs)),
                latency: latencies.iter().any(|&other| other != latency).then_some(OneOrMany(latencies)),
                holds: unless(holds(operation), shared_holds.clone()),
            };
            match unless_default(own) {
                Some(own) => ShortOr::Full(Named::from([(operation.name.clone(), own)])),
                None => ShortOr::Short(operation.name.clone()),
            }
        };

        let widths = operations().filter_map(|operation| Some(operation.meaning.as_ref()?.definition.width()));
        let usual_width = defaults::port_width(self.width, widths);
        let width = commonest(unit.ports.iter().map(|&port| machine.ports[port].width)).unwrap_or(usual_width);
        let uses_memory = operations().filter_map(Operation::behaviour).any(|behaviour| behaviour.uses_memory());
        let usual_space = machine.default_space().filter(|_| uses_memory);
        description::Unit {
            ops: Some(operations().map(entry).collect()),
            latency: unless(latency, 1).map(|latency| OneOrMany(vec![latency])),
            holds: unless_default(shared_holds.clone()),
            trigger: unless(trigger, defaults::trigger(is_control)),
            memory: unless(unit.space, usual_space).flatten().map(|space| machine.spaces[space].name.clone()),
            width: unless(width, usual_width),
            ports: self.unit_ports(id, width, is_control),
            ..Default::default()
        }
    }

    fn unit_ports(
        &self,
        id: UnitId,
        width: Width,
        is_control: bool,
    ) -> Option<Named<ShortOr<PortKind, description::Port>>> {
        let unit = &self.machine.units[id];
        let port = |((name, kind), &id): ((String, PortKind), &PortId)| {
            let port = &self.machine.ports[id];
            match (unless(port.width, width), unless_default(port.no_register)) {
                (None, None) => (name, ShortOr::Short(kind)),
                (width, no_register) => (name, ShortOr::Full(description::Port { kind, width, no_register })),
            }
        };
        let ports = self.port_kinds(&unit.ports, unit.trigger).into_iter().zip(&unit.ports).map(port).collect_vec();
        let most = |count: fn(&Operation) -> usize| unit.operations.iter().map(count).max().unwrap_or(0);
        let usual = defaults::unit_ports(most(|it| it.inputs.len()), most(|it| it.outputs.len()), is_control);
        let usual = usual.into_iter().map(|(name, kind)| (name, ShortOr::Short(kind))).collect_vec();
        unless(ports, usual).map(Named::from_iter)
    }

    /// Every socket of every port, with the selector that names just it.
    fn ends(&self) -> impl Iterator<Item = (PortId, String, Socket)> {
        self.machine.ports.iter().flat_map(move |(id, port)| {
            Direction::BOTH.into_iter().filter_map(move |direction| {
                let name = self.machine.name_of(Storage::Port(id));
                let name = if port.is_two_way() { format!("{name}.{}", direction.name()) } else { name };
                Some((id, name, port.socket(direction)?))
            })
        })
    }

    fn sockets(&self) -> Named<OneOrMany<String>> {
        let machine = self.machine;
        let names = |buses: BusSet| buses.iter().map(|bus| machine.buses[bus].name.clone()).collect();
        let mut by_owner = IndexMap::<&str, Vec<_>>::new();
        for (port, name, socket) in self.ends() {
            by_owner.entry(machine.owner_name(machine.ports[port].owner)).or_default().push((name, socket.buses));
        }
        let mut rules = Named::new();
        for (owner, ends) in by_owner {
            let usual = ends.iter().map(|&(_, buses)| buses).all_equal_value().unwrap_or(machine.all_buses());
            rules.extend(unless(usual, machine.all_buses()).map(|buses| (owner.to_owned(), names(buses))));
            rules.extend(
                ends.into_iter().filter(|&(_, buses)| buses != usual).map(|(name, buses)| (name, names(buses))),
            );
        }
        rules
    }

    fn shared_sockets(&self) -> Vec<Vec<String>> {
        let groups = self.ends().map(|(_, name, socket)| (socket.id, name)).into_group_map();
        groups.into_iter().sorted().map(|(_, names)| names).filter(|names| names.len() > 1).collect()
    }

    fn memories(&self) -> Option<Named<description::Memory>> {
        let memory = |space: &Space| description::Memory {
            cell: unless(space.cell, Width::BYTE),
            first: unless_default(space.first),
            last: unless(space.last, defaults::LAST_ADDRESS),
            ids: OneOrMany(space.ids.clone()),
            shared: unless(space.shared, true),
        };
        let memories: Named<_> =
            self.machine.spaces.values().map(|space| (space.name.clone(), memory(space))).collect();
        memories.iter().ne(&defaults::memories()).then_some(memories)
    }
}

/// The holds of `operation` that its latencies do not imply.
fn holds(operation: &Operation) -> Holds {
    let number = |index: usize| Text((index + 1).to_string());
    let mut holds: Holds =
        (0..operation.operands().count()).map(|index| (number(index), OneOrMany::default())).collect();
    for hold in &operation.holds {
        let key = match &hold.resource {
            Resource::Named(name) => Some(Text(name.clone())),
            Resource::Port(_) => operation.operand_of(hold).map(number),
        };
        key.into_iter().for_each(|key| holds.entry(key).or_default().0.push(Cycles(hold.cycles.clone())));
    }
    for (index, usual) in defaults::operand_cycles(operation).enumerate() {
        if holds[&number(index)].0 == [Cycles(usual)] {
            holds.shift_remove(&number(index));
        }
    }
    holds
}
