//! Which ports reach which buses, and which guards each bus offers.

use itertools::{Itertools, iproduct};

use super::Builder;
use crate::description::Path;
use crate::{Bridge, BusSet, Diagnostic, Direction, Guard, Parts, PortId, Socket, Storage};

/// One side of one port.
type End = (PortId, Direction);

impl Builder<'_> {
    pub(super) fn sockets(&mut self) {
        let mut rules = Vec::new();
        for (selector, names) in &self.description.sockets {
            let path = Path::from("sockets").join(selector);
            let bus = |(index, name): (usize, &String)| self.report.keep(&path.join(index), self.parts.find_bus(name));
            let buses: BusSet = names.0.iter().enumerate().filter_map(bus).collect();
            rules.extend(self.report.keep(&path, select(&self.parts, selector)).map(|ends| (ends, buses)));
        }
        // The more ports a rule covers, the sooner it gives way.
        rules.sort_by_key(|(ends, _)| std::cmp::Reverse(ends.len()));
        for (ends, buses) in rules {
            ends.into_iter().for_each(|end| self.socket(end).buses = buses);
        }

        for (index, selectors) in self.description.shared_sockets.iter().enumerate() {
            let path = Path::from("shared_sockets").join(index);
            let ends = selectors
                .iter()
                .enumerate()
                .filter_map(|(index, selector)| self.report.keep(&path.join(index), select(&self.parts, selector)));
            let ends = ends.flatten().sorted().collect_vec();
            let Some(&first) = ends.first() else { continue };
            let shared = Socket { is_shared: ends.len() > 1, ..*self.socket(first) };
            for end in ends {
                if end.1 != first.1 || self.socket(end).buses != shared.buses {
                    let error = Diagnostic::new("these ports cannot share a socket");
                    self.report.error(&path, error.help("they need the same direction and the same buses"));
                }
                *self.socket(end) = shared;
            }
        }
    }

    fn socket(&mut self, (port, direction): End) -> &mut Socket {
        let port = &mut self.parts.ports[port];
        let socket = if direction == Direction::In { &mut port.input } else { &mut port.output };
        socket.as_mut().expect("selectors give only the ends that exist")
    }

    pub(super) fn guards(&mut self) {
        let description = self.description;
        let files = description.registers.iter().chain(&description.immediates);
        let everywhere =
            files.filter(|(_, file)| file.guards == Some(true)).map(|(name, _)| name.clone()).collect_vec();
        for (id, (name, bus)) in self.parts.buses.keys().zip(&description.buses) {
            for (index, text) in bus.guards.as_ref().map_or(&everywhere, |list| &list.0).iter().enumerate() {
                let path = Path::from("buses").join(name).join("guards").join(index);
                for guard in self.report.keep(&path, guards_named(&self.parts, text)).unwrap_or_default() {
                    let buses = self.parts.guards.entry(guard).or_default();
                    *buses = *buses | BusSet::only(id);
                }
            }
        }
        for guard in self.parts.guards.keys() {
            if let (Storage::Register(register), 0) = (guard.storage, self.parts.guard_latency(guard.storage)) {
                let name = &self.parts.files[register.file].name;
                let error = Diagnostic::new(format!("guards on `{name}` would take no time"))
                    .help("set `guard_latency` to 1, for this file or under `control`");
                self.report.error(&Path::from("registers").join(name), error);
            }
        }
    }

    pub(super) fn bridges(&mut self) {
        for (name, bridge) in &self.description.bridges {
            let path = Path::from("bridges").join(name);
            self.report.check_name(&path, name);
            let from = self.report.keep(&path.join("from"), self.parts.find_bus(&bridge.from));
            let to = self.report.keep(&path.join("to"), self.parts.find_bus(&bridge.to));
            self.parts.bridges.extend(from.zip(to).map(|(from, to)| Bridge { name: name.clone(), from, to }));
        }
    }
}

/// The ends that `ALU`, `ALU.in`, `ALU.out1` or `gcu.ra.out` stands for.
fn select(parts: &Parts, selector: &str) -> Result<Vec<End>, Diagnostic> {
    let mut words = selector.splitn(3, '.').peekable();
    let owner = words.next().unwrap_or_default();
    let mut ports = parts.ports.keys().filter(|&port| parts.owner_name(parts.ports[port].owner) == owner).collect_vec();
    if !parts.component_names().contains(&owner.to_owned()) {
        return Err(Diagnostic::unknown("unit or register file", owner, parts.component_names()));
    }
    let direction = |word: &str| Direction::BOTH.into_iter().find(|direction| direction.name() == word);
    let names_port = |word: &&str| direction(word).is_none() || parts.find_port(&ports, word).is_ok();
    if let Some(name) = words.next_if(names_port) {
        parts.find_port(&ports, name)?;
        ports.retain(|&port| parts.ports[port].name == name);
    }
    let directions = match words.next() {
        Some(word) => vec![direction(word).ok_or_else(|| Diagnostic::unknown("direction", word, ["in", "out"]))?],
        None => Direction::BOTH.to_vec(),
    };
    let exists = |&(port, direction): &End| parts.ports[port].socket(direction).is_some();
    let ends = iproduct!(ports, directions).filter(exists).collect_vec();
    if ends.is_empty() || words.next().is_some() {
        return Err(Diagnostic::new(format!("`{selector}` matches no port")));
    }
    Ok(ends)
}

/// The guards that `BOOL`, `BOOL.0`, `!BOOL.0` or `?ALU.out1` stands for.
fn guards_named(parts: &Parts, text: &str) -> Result<Vec<Guard>, Diagnostic> {
    let (polarities, term) = match text.split_at_checked(1) {
        Some(("?", term)) => (&[false][..], term),
        Some(("!", term)) => (&[true][..], term),
        _ => (&[false, true][..], text),
    };
    let (owner, member) = term.split_once('.').map_or((term, None), |(owner, member)| (owner, Some(member)));
    let names_port = member.is_some_and(|member| !member.starts_with(|c: char| c.is_ascii_digit()));
    let storages = match (parts.file_named(owner), parts.unit_named(owner), member) {
        (_, Some(unit), Some(port)) if names_port => {
            vec![Storage::Port(parts.find_port(&parts.units[unit].ports, port)?)]
        }
        (Some(file), _, Some(index)) => vec![Storage::Register(parts.find_register(file, index)?)],
        (Some(file), _, None) => parts.registers(file).map(Storage::Register).collect(),
        (None, Some(_), _) => {
            return Err(
                Diagnostic::new(format!("`{text}` names no port")).help(format!("write it like `{owner}.out1`"))
            );
        }
        (None, None, _) => {
            return Err(Diagnostic::unknown("register file or unit", owner, parts.component_names()));
        }
    };
    Ok(iproduct!(storages, polarities).map(|(storage, &inverted)| Guard { storage, inverted }).collect())
}
