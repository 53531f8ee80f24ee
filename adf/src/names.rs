//! Between the names of a machine's parts and their ids, in both directions.

use crate::{BusId, Diagnostic, FileId, Guard, Owner, Parts, PortId, Register, RegisterFile, SpaceId, Storage, UnitId};

impl Parts {
    pub fn bus_named(&self, name: &str) -> Option<BusId> {
        self.buses.keys().find(|&bus| self.buses[bus].name == name)
    }

    pub fn unit_named(&self, name: &str) -> Option<UnitId> {
        self.units.keys().find(|&unit| self.units[unit].name == name)
    }

    pub fn file_named(&self, name: &str) -> Option<FileId> {
        self.files.keys().find(|&file| self.files[file].name == name)
    }

    pub fn find_bus(&self, name: &str) -> Result<BusId, Diagnostic> {
        let known = self.buses.values().map(|bus| &bus.name);
        self.bus_named(name).ok_or_else(|| Diagnostic::unknown("bus", name, known))
    }

    pub fn find_space(&self, name: &str) -> Result<SpaceId, Diagnostic> {
        let known = self.spaces.values().map(|space| &space.name);
        (self.spaces.keys().find(|&space| self.spaces[space].name == name))
            .ok_or_else(|| Diagnostic::unknown("memory", name, known))
    }

    pub fn find_port(&self, among: &[PortId], name: &str) -> Result<PortId, Diagnostic> {
        let known = among.iter().map(|&port| &self.ports[port].name);
        (among.iter().copied().find(|&port| self.ports[port].name == name))
            .ok_or_else(|| Diagnostic::unknown("port", name, known))
    }

    pub fn find_register(&self, file: FileId, index: &str) -> Result<Register, Diagnostic> {
        let RegisterFile { name, size, .. } = &self.files[file];
        match index.parse() {
            Ok(index) if index < *size => Ok(Register { file, index }),
            _ => Err(Diagnostic::new(format!("`{name}` has no register {index}"))
                .help(format!("its registers are numbered 0 to {}", size - 1))),
        }
    }

    /// The names of all units, register files and immediate units.
    pub fn component_names(&self) -> impl Iterator<Item = &String> {
        self.units.values().map(|unit| &unit.name).chain(self.files.values().map(|file| &file.name))
    }

    pub fn owner_name(&self, owner: Owner) -> &str {
        match owner {
            Owner::Unit(unit) => &self.units[unit].name,
            Owner::File(file) => &self.files[file].name,
        }
    }

    /// `RF.3` or `ALU.out1`.
    pub fn name_of(&self, storage: Storage) -> String {
        match storage {
            Storage::Register(register) => {
                let file = &self.files[register.file].name;
                match register.virtual_id() {
                    Some(id) => format!("{file}.v{id}"),
                    None => format!("{file}.{}", register.index),
                }
            }
            Storage::Port(port) => {
                format!("{}.{}", self.owner_name(self.ports[port].owner), self.ports[port].name)
            }
        }
    }

    /// `?BOOL.0` or `!ALU.out1`.
    pub fn guard_name(&self, guard: Guard) -> String {
        format!("{}{}", if guard.inverted { '!' } else { '?' }, self.name_of(guard.storage))
    }
}
