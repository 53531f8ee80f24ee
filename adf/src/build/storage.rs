//! Memories, register files, immediate units and the templates that write those.

use itertools::Itertools;

use super::{Builder, defaults};
use crate::description::{File, Named, Path, PortKind};
use crate::{BusSet, Diagnostic, Field, Owner, RegisterFile, Space, Template, Width};

const MOST_REGISTERS: u32 = 65_536;
const MOST_FILE_PORTS: u32 = 64;
pub(super) const LONGEST_GUARD_LATENCY: u32 = 64;

impl Builder<'_> {
    pub(super) fn memories(&mut self) {
        let memories = self.description.memories.clone().unwrap_or_else(defaults::memories);
        for (name, memory) in &memories {
            let path = Path::from("memories").join(name);
            self.report.check_name(&path, name);
            let cell = self.report.within(&path, "cell", memory.cell.unwrap_or(Width::BYTE).bits(), 1, 32);
            let (first, last) = (memory.first.unwrap_or(0), memory.last.unwrap_or(defaults::LAST_ADDRESS));
            if first > last {
                let error = Diagnostic::new(format!("`{name}` starts at {first} but ends at {last}"));
                self.report.error(&path, error.help("`last` is the highest address, and at least `first`"));
            }
            let taken = |id| self.parts.spaces.values().find(|space| space.ids.contains(id));
            if let Some((id, other)) = memory.ids.0.iter().find_map(|id| Some((id, taken(id)?))) {
                let error = Diagnostic::new(format!("id {id} already names `{}`", other.name));
                self.report.error(&path.join("ids"), error.help("give each memory its own"));
            }
            self.parts.spaces.push(Space {
                name: name.clone(),
                cell: Width::clamped(cell),
                first,
                last,
                ids: memory.ids.0.clone(),
                shared: memory.shared.unwrap_or(true),
            });
        }
    }

    pub(super) fn files(&mut self) {
        for (name, file) in &self.description.registers {
            let path = Path::from("registers").join(name);
            self.refuse_keys(&path, "an immediate unit", &[("extension", file.extension.is_some())]);
            self.file(&path, name, file, false);
        }
        for (name, file) in &self.description.immediates {
            let path = Path::from("immediates").join(name);
            let keys = [("writes", file.writes.is_some()), ("zero_register", file.zero_register.is_some())];
            self.refuse_keys(&path, "a register file", &keys);
            self.file(&path, name, file, true);
        }
    }

    fn file(&mut self, path: &Path, name: &str, file: &File, is_immediate: bool) {
        self.report.check_name(path, name);
        if self.parts.file_named(name).is_some() {
            let error = Diagnostic::new(format!("a register file is also called `{name}`"));
            self.report.error(path, error.help("rename one of them"));
        }
        if file.size.is_none() && !is_immediate && !self.report.removed.contains(&path.join("size")) {
            let error = Diagnostic::new(format!("`{name}` has no size"));
            self.report.error(path, error.help("say how many registers it has, as in `size: 16`"));
        }
        let ports = match &file.ports {
            Some(ports) => {
                let keys = [("reads", file.reads.is_some()), ("writes", file.writes.is_some())];
                self.refuse_keys(path, "a file that does not list its `ports`", &keys);
                self.report.within(path, "ports", ports.len() as u32, 0, 2 * MOST_FILE_PORTS);
                ports.clone()
            }
            None => {
                let writes = file.writes.unwrap_or((!is_immediate).into());
                defaults::file_ports(
                    self.report.within(path, "reads", file.reads.unwrap_or(1), 0, MOST_FILE_PORTS),
                    self.report.within(path, "writes", writes, 0, MOST_FILE_PORTS),
                )
            }
        };
        let (owner, width) = (Owner::File(self.parts.files.next_key()), file.width.unwrap_or(self.width));
        let port = |(name, &kind): (&String, &PortKind)| {
            let path = path.join("ports").join(name);
            if kind == PortKind::Trigger || is_immediate && kind != PortKind::Out {
                let error = Diagnostic::new(format!("`{name}` cannot be that kind of port"));
                let help = "a register file has `in`, `out` and `inout` ports; an immediate unit only `out`";
                self.report.error(&path, error.help(help));
            }
            self.port(&path, name, owner, kind, width)
        };
        let ports = ports.iter().map(port).collect();
        let guard_latency = file.guard_latency.unwrap_or(0);
        self.parts.files.push(RegisterFile {
            name: name.to_owned(),
            size: self.report.within(path, "size", file.size.unwrap_or(1), 1, MOST_REGISTERS),
            width,
            ports,
            guard_latency: self.report.within(path, "guard_latency", guard_latency, 0, LONGEST_GUARD_LATENCY),
            zero_register: file.zero_register.unwrap_or(false),
            usage: file.usage.unwrap_or_default(),
            immediate: is_immediate.then(|| file.extension.unwrap_or_default()),
        });
    }

    pub(super) fn templates(&mut self) {
        let description = self.description;
        for (index, name) in description.immediate_slots.iter().enumerate() {
            let path = Path::from("immediate_slots").join(index);
            self.report.check_name(&path, name);
            if description.buses.contains_key(name) || self.parts.immediate_slots.contains(name) {
                let error = Diagnostic::new(format!("another bus or slot is called `{name}`"));
                self.report.error(&path, error.help("rename one of them"));
            }
            self.parts.immediate_slots.push(name.clone());
        }
        self.parts.empty_template = description.empty_template.unwrap_or(true);
        for (name, units) in &description.templates {
            let path = Path::from("templates").join(name);
            self.report.check_name(&path, name);
            let fields = units.iter().filter_map(|(unit, slots)| self.field(&path.join(unit), unit, slots));
            let fields = fields.sorted_by_key(|field| field.file).collect_vec();
            let slots = || fields.iter().flat_map(|field| &field.slots).map(|(slot, _)| slot);
            if let Some(slot) = slots().duplicates().next() {
                let error = Diagnostic::new(format!("`{name}` gives slot `{slot}` to two units"));
                self.report.error(&path, error.help("a slot holds bits of one immediate"));
            }
            let buses: BusSet = slots().filter_map(|slot| self.parts.bus_named(slot)).collect();
            if units.is_empty() {
                self.parts.empty_template = true;
            } else {
                self.parts.templates.push(Template { name: name.clone(), fields, buses });
            }
        }
        // `.adf` lists templates under their units, and so can keep no other order.
        self.parts.templates.sort_by_key(|template| template.fields.first().map(|field| field.file));
        self.parts.empty_template |= self.parts.templates.is_empty();
    }

    fn field(&mut self, path: &Path, unit: &str, slots: &Named<u32>) -> Option<Field> {
        let description = self.description;
        let known = || description.buses.keys().chain(&description.immediate_slots);
        for (slot, &bits) in slots {
            self.report.within(path, slot, bits, 1, Width::MAX.bits());
            if !known().contains(slot) {
                self.report.error(&path.join(slot), Diagnostic::unknown("bus or immediate slot", slot, known()));
            }
        }
        if slots.is_empty() {
            let error = Diagnostic::new(format!("the template gives `{unit}` no bits"));
            self.report.error(path, error.help("list the slots, as in `{ B1: 16, B2: 16 }`"));
        }
        let file = (self.parts.file_named(unit).filter(|_| description.immediates.contains_key(unit)))
            .ok_or_else(|| Diagnostic::unknown("immediate unit", unit, description.immediates.keys()));
        let slots = slots.iter().map(|(slot, &bits)| (slot.clone(), bits.min(64))).collect();
        Some(Field { file: self.report.keep(path, file)?, slots })
    }
}
