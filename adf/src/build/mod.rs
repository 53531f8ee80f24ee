//! Validation: turns a description into a [`Machine`], or into the list of all its errors.
//!
//! A part with an error is repaired or left out, so that what follows is still checked.

pub(crate) mod defaults;
mod interconnect;
mod storage;
mod units;

use crate::description::{Description, Path, PortKind, Report};
use crate::{
    Bus, BusSet, Diagnostic, Diagnostics, Library, Machine, Owner, Parts, Port, PortId, Socket, SocketId, Width,
};

/// The most ports in a machine, which bounds its units and register files too.
const MOST_PORTS: usize = 4096;

struct Builder<'a> {
    description: &'a Description,
    report: Report<'a>,
    parts: Parts,
    /// The width of whatever does not give its own.
    width: Width,
}

pub(crate) fn machine<'a>(
    description: &'a Description,
    library: &Library,
    mut report: Report<'a>,
) -> Result<Machine, Diagnostics> {
    let mut parts = Parts {
        name: description.name.as_ref().map(|name| name.0.clone()),
        byte_order: description.byte_order.unwrap_or_default(),
        flags: description.flags.clone(),
        ..Parts::default()
    };
    parts.flags.sort();
    parts.flags.dedup();
    parts.library.add(&description.operations, &mut report);
    parts.library.custom.extend(library.custom.clone());

    let width = description.width.unwrap_or(Width::WORD);
    let mut builder = Builder { description, report, parts, width };
    builder.buses();
    builder.memories();
    builder.units();
    builder.files();
    if builder.parts.ports.len() > MOST_PORTS {
        return Err(Diagnostic::new(format!("a machine has at most {MOST_PORTS} ports")).into());
    }
    builder.templates();
    builder.sockets();
    builder.guards();
    builder.bridges();
    builder.report.finish(Machine(builder.parts))
}

impl Builder<'_> {
    fn buses(&mut self) {
        let section = Path::from("buses");
        if !(1..=BusSet::CAPACITY).contains(&self.description.buses.len()) {
            let error = Diagnostic::new(format!("a machine has 1 to {} buses", BusSet::CAPACITY));
            self.report.error(&section, error.help("list them by name, as in `buses: { B0: {} }`"));
        }
        for (name, bus) in self.description.buses.iter().take(BusSet::CAPACITY) {
            let path = section.join(name);
            self.report.check_name(&path, name);
            let width = bus.width.unwrap_or(self.width);
            let immediate = bus.immediate.unwrap_or(width.bits());
            self.parts.buses.push(Bus {
                name: name.clone(),
                width,
                immediate: self.report.within(&path, "immediate", immediate, 0, width.bits()),
                extension: bus.extension.unwrap_or_default(),
            });
        }
    }

    /// A port that reaches every bus, until the `sockets` section says otherwise.
    fn port(&mut self, path: &Path, name: &str, owner: Owner, kind: PortKind, width: Width) -> PortId {
        self.report.check_name(path, name);
        let first_socket = 2 * self.parts.ports.next_key().as_u32();
        let socket = |id| Socket { id: SocketId::from_u32(id), buses: self.parts.all_buses(), is_shared: false };
        let input = (kind != PortKind::Out).then(|| socket(first_socket));
        let output = matches!(kind, PortKind::Out | PortKind::InOut).then(|| socket(first_socket + 1));
        self.parts.ports.push(Port { name: name.to_owned(), owner, width, input, output, no_register: false })
    }

    /// Reports the keys that were given although they belong to another kind of component.
    fn refuse_keys(&mut self, path: &Path, belong_to: &str, keys: &[(&str, bool)]) {
        for (key, _) in keys.iter().filter(|(_, given)| *given) {
            let error = Diagnostic::new(format!("`{key}` has no meaning here"));
            self.report.error(&path.join(key), error.help(format!("it belongs to {belong_to}")));
        }
    }
}
