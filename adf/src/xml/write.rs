//! Writes a machine as `.adf`, in the order that OpenASIP's schema demands.
//!
//! All text is a number or a validated name, so nothing needs escaping.

use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;

use super::FLAGS;
use crate::operation::ByteOrder;
use crate::{
    BusId, Direction, Extension, FileId, Flag, Guard, Machine, Operation, PortId, Resource, SocketId, Storage, Unit,
};

const SEGMENT: &str = "seg1";

pub(crate) fn write(machine: &Machine) -> String {
    let text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<adf version=\"1.20\">\n".to_owned();
    let mut writer = Writer { machine, text, depth: 1, sockets: BTreeMap::new() };
    writer.machine();
    writer.text + "</adf>\n"
}

struct Writer<'a> {
    machine: &'a Machine,
    text: String,
    depth: usize,
    sockets: BTreeMap<SocketId, String>,
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    fn flag(&mut self, tag: &str, is_set: bool) {
        if is_set {
            self.line(format!("<{tag}/>"));
        }
    }

    fn leaf(&mut self, tag: &str, content: impl Display) {
        self.line(format!("<{tag}>{content}</{tag}>"));
    }

    fn keyword(&mut self, tag: &str, value: impl std::fmt::Debug) {
        self.leaf(tag, format!("{value:?}").to_lowercase());
    }

    /// An empty `name` leaves the attribute out.
    fn element(&mut self, tag: &str, name: &str, content: impl FnOnce(&mut Self)) {
        self.line(if name.is_empty() { format!("<{tag}>") } else { format!("<{tag} name=\"{name}\">") });
        self.depth += 1;
        content(self);
        self.depth -= 1;
        self.line(format!("</{tag}>"));
    }

    fn machine(&mut self) {
        let machine = self.machine;
        for (tag, flag) in FLAGS {
            self.flag("little-endian", flag == Flag::Bitness64 && machine.byte_order == ByteOrder::Little);
            self.flag(tag, machine.has(flag));
        }
        machine.buses.keys().for_each(|bus| self.bus(bus));
        machine.ports.keys().for_each(|port| self.sockets_of(port));
        for bridge in &machine.bridges {
            self.element("bridge", &bridge.name, |w| {
                w.leaf("reads-from", &machine.buses[bridge.from].name);
                w.leaf("writes-to", &machine.buses[bridge.to].name);
            });
        }
        let control = machine.control.as_ref().map(|control| control.unit);
        for (_, unit) in machine.units.iter().filter(|&(id, _)| Some(id) != control) {
            self.element("function-unit", &unit.name, |w| {
                unit.ports.iter().for_each(|&port| w.unit_port("port", unit, port));
                w.operations("operation", unit);
            });
        }
        let (registers, immediates): (Vec<_>, Vec<_>) =
            machine.files.keys().partition(|&file| machine.files[file].immediate.is_none());
        registers.into_iter().for_each(|file| self.file("register-file", file));
        for space in machine.spaces.values() {
            self.element("address-space", &space.name, |w| {
                w.leaf("width", space.cell);
                w.leaf("min-address", space.first);
                w.leaf("max-address", space.last);
                if !space.shared {
                    w.leaf("shared-memory", false);
                }
                space.ids.iter().for_each(|id| w.leaf("numerical-id", id));
            });
        }
        self.control();
        immediates.into_iter().for_each(|file| self.file("immediate-unit", file));
        for slot in &machine.immediate_slots {
            self.line(format!("<immediate-slot name=\"{slot}\"/>"));
        }
    }

    fn bus(&mut self, id: BusId) {
        let (machine, bus) = (self.machine, &self.machine.buses[id]);
        self.element("bus", &bus.name, |w| {
            w.leaf("width", bus.width);
            w.element("guard", "", |w| w.flag("always-true", true));
            for (&guard, _) in machine.guards.iter().filter(|(_, buses)| buses.contains(id)) {
                w.element("guard", "", |w| w.guard(guard));
            }
            w.element("segment", SEGMENT, |w| w.flag("writes-to", true));
            w.element("short-immediate", "", |w| {
                w.keyword("extension", bus.extension);
                w.leaf("width", bus.immediate);
            });
        });
    }

    fn guard(&mut self, guard: Guard) {
        let machine = self.machine;
        self.element(if guard.inverted { "inverted-expr" } else { "simple-expr" }, "", |w| match guard.storage {
            Storage::Register(register) => w.element("bool", "", |w| {
                w.leaf("name", &machine.files[register.file].name);
                w.leaf("index", register.index);
            }),
            Storage::Port(port) => w.element("unit", "", |w| {
                w.leaf("name", machine.owner_name(machine.ports[port].owner));
                w.leaf("port", &machine.ports[port].name);
            }),
        });
    }

    /// Writes and names the sockets that this port is the first to use.
    fn sockets_of(&mut self, id: PortId) {
        let (machine, port) = (self.machine, &self.machine.ports[id]);
        for (direction, link, suffix) in [(Direction::In, "reads-from", "_i"), (Direction::Out, "writes-to", "_o")] {
            let Some(socket) = port.socket(direction).filter(|it| !self.sockets.contains_key(&it.id)) else {
                continue;
            };
            let suffix = if port.is_two_way() { suffix } else { "" };
            let wanted = format!("{}_{}{suffix}", machine.owner_name(port.owner), port.name);
            let name = unused(wanted, |name| self.sockets.values().contains(name));
            self.element("socket", &name, |w| {
                for bus in socket.buses.iter() {
                    w.element(link, "", |w| {
                        w.leaf("bus", &machine.buses[bus].name);
                        w.leaf("segment", SEGMENT);
                    });
                }
            });
            self.sockets.insert(socket.id, name);
        }
    }

    fn connections(&mut self, port: PortId) {
        let port = &self.machine.ports[port];
        for socket in port.input.iter().chain(&port.output) {
            self.leaf("connects-to", self.sockets[&socket.id].clone());
        }
    }

    fn unit_port(&mut self, tag: &str, unit: &Unit, id: PortId) {
        let port = &self.machine.ports[id];
        self.element(tag, &port.name, |w| {
            w.connections(id);
            w.leaf("width", port.width);
            w.flag("triggers", unit.trigger == Some(id));
            w.flag("sets-opcode", unit.trigger == Some(id));
            w.flag("no-register", port.no_register);
        });
    }

    fn operations(&mut self, tag: &str, unit: &Unit) {
        let machine = self.machine;
        for operation in &unit.operations {
            self.element(tag, "", |w| {
                w.leaf("name", &operation.name);
                for (number, port) in (1..).zip(operation.operands()) {
                    w.line(format!("<bind name=\"{number}\">{}</bind>", machine.ports[port].name));
                }
                w.element("pipeline", "", |w| w.pipeline(operation));
            });
        }
        self.leaf("address-space", unit.space.map_or("", |space| &machine.spaces[space].name));
    }

    fn pipeline(&mut self, operation: &Operation) {
        let entries = operation.holds.iter().map(|hold| match &hold.resource {
            Resource::Named(name) => (0, name.clone(), &hold.cycles),
            Resource::Port(_) => {
                let index = operation.operand_of(hold).expect("only operand ports are held");
                (if index < operation.inputs.len() { 1 } else { 2 }, (index + 1).to_string(), &hold.cycles)
            }
        });
        for (kind, name, cycles) in entries.sorted_by_key(|(kind, name, _)| (*kind, name.clone())) {
            self.element(["resource", "reads", "writes"][kind], &name, |w| {
                w.leaf("start-cycle", cycles.start);
                w.leaf("cycles", cycles.len());
            });
        }
    }

    fn control(&mut self) {
        let machine = self.machine;
        let Some(control) = &machine.control else { return };
        let unit = &machine.units[control.unit];
        self.element("global-control-unit", &unit.name, |w| {
            let ordinary = unit.ports.iter().filter(|&&port| Some(port) != control.return_address);
            ordinary.for_each(|&port| w.unit_port("port", unit, port));
            control.return_address.iter().for_each(|&port| w.unit_port("special-port", unit, port));
            w.leaf("return-address", control.return_address.map_or("", |port| &machine.ports[port].name));
            w.operations("ctrl-operation", unit);
            w.leaf("delay-slots", control.delay_slots);
            w.leaf("guard-latency", control.guard_latency);
        });
    }

    fn file(&mut self, tag: &str, id: FileId) {
        let (machine, file) = (self.machine, &self.machine.files[id]);
        let count = |direction| machine.port_count(id, direction);
        self.element(tag, &file.name, |w| {
            w.keyword("type", file.usage);
            w.leaf("size", file.size);
            w.leaf("width", file.width);
            w.leaf("max-reads", count(Direction::Out).max(1));
            w.leaf("max-writes", count(Direction::In).max(1));
            if file.guard_latency > 0 {
                w.leaf("guard-latency", file.guard_latency);
            }
            file.immediate.iter().for_each(|extension: &Extension| w.keyword("extension", extension));
            for &port in &file.ports {
                w.element("port", &machine.ports[port].name, |w| w.connections(port));
            }
            if file.zero_register {
                w.leaf("zero-register", true);
            }
            if file.immediate.is_some() {
                w.templates(id);
            }
        });
    }

    fn templates(&mut self, file: FileId) {
        let templates = &self.machine.templates;
        if self.machine.empty_template {
            let name = unused("no_limm".to_owned(), |name| templates.iter().any(|template| template.name == *name));
            self.line(format!("<template name=\"{name}\"/>"));
        }
        for template in templates {
            for field in template.fields.iter().filter(|field| field.file == file) {
                self.element("template", &template.name, |w| {
                    for (slot, bits) in &field.slots {
                        w.element("slot", "", |w| {
                            w.leaf("name", slot);
                            w.leaf("width", bits);
                        });
                    }
                });
            }
        }
    }
}

fn unused(mut name: String, is_taken: impl Fn(&String) -> bool) -> String {
    while is_taken(&name) {
        name.push('_');
    }
    name
}
