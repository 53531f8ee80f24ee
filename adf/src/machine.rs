//! The validated machine: its buses, storage and memories, with every name resolved to an id.

use std::collections::BTreeMap;
use std::ops::Deref;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::operation::ByteOrder;
use crate::{
    BusSet, Control, Diagnostics, Extension, Library, Opcode, Operation, Unit, UnitId, Width, build, describe,
    description, xml,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BusId(u32);
entity_impl!(BusId, "bus");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(u32);
entity_impl!(PortId, "port");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketId(u32);
entity_impl!(SocketId, "socket");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(u32);
entity_impl!(SpaceId, "space");

/// A machine that has passed validation. Its [`Parts`] can be read but not changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine(pub(crate) Parts);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parts {
    pub name: Option<String>,
    /// How data declarations are laid out. Each load and store has its own order.
    pub byte_order: ByteOrder,
    pub flags: Vec<Flag>,
    pub buses: PrimaryMap<BusId, Bus>,
    /// The buses on which each guard can be used.
    pub guards: BTreeMap<Guard, BusSet>,
    pub ports: PrimaryMap<PortId, Port>,
    /// Function units, then the control unit.
    pub units: PrimaryMap<UnitId, Unit>,
    pub control: Option<Control>,
    /// Register files, then immediate units.
    pub files: PrimaryMap<FileId, RegisterFile>,
    /// The layouts of instructions that hold long immediates.
    pub templates: Vec<Template>,
    /// Whether an instruction may do without a long immediate.
    pub empty_template: bool,
    pub immediate_slots: Vec<String>,
    pub spaces: PrimaryMap<SpaceId, Space>,
    /// Kept for `.adf` files; no move can use one.
    pub bridges: Vec<Bridge>,
    pub library: Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    TriggerInvalidatesOldResults,
    AlwaysWriteBackResults,
    FuOrdered,
    Bitness64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bus {
    pub name: String,
    pub width: Width,
    /// The bits of its short immediate; 0 if it has none.
    pub immediate: u32,
    pub extension: Extension,
}

impl Bus {
    pub fn encodes(&self, value: i64) -> bool {
        self.extension.encodes(value, self.immediate, self.width)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    pub name: String,
    pub from: BusId,
    pub to: BusId,
}

/// The connection of a port to buses, in one direction. Ports may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Socket {
    pub id: SocketId,
    pub buses: BusSet,
    pub is_shared: bool,
}

/// Seen from the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    In,
    Out,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::In, Self::Out];

    pub fn name(self) -> &'static str {
        match self {
            Self::In => "in",
            Self::Out => "out",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Unit(UnitId),
    File(FileId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub owner: Owner,
    pub width: Width,
    pub input: Option<Socket>,
    pub output: Option<Socket>,
    /// Its value lasts for one cycle only.
    pub no_register: bool,
}

impl Port {
    pub fn socket(&self, direction: Direction) -> Option<Socket> {
        match direction {
            Direction::In => self.input,
            Direction::Out => self.output,
        }
    }

    pub fn buses(&self, direction: Direction) -> BusSet {
        self.socket(direction).map_or(BusSet::EMPTY, |socket| socket.buses)
    }

    pub fn is_two_way(&self) -> bool {
        self.input.is_some() && self.output.is_some()
    }
}

/// A register of a file. While code is being compiled it can be virtual: in a known file, but
/// without a number there yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    pub file: FileId,
    pub index: u32,
}

impl Register {
    const VIRTUAL: u32 = 1 << 31;

    pub fn new_virtual(file: FileId, id: u32) -> Self {
        Self { file, index: Self::VIRTUAL | id }
    }

    pub fn virtual_id(self) -> Option<u32> {
        self.index.checked_sub(Self::VIRTUAL)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RegisterFile {
    pub name: String,
    pub size: u32,
    pub width: Width,
    pub ports: Vec<PortId>,
    /// Cycles that guards on this file take beyond the machine's guard latency.
    pub guard_latency: u32,
    /// Register 0 always reads as zero.
    pub zero_register: bool,
    pub usage: Usage,
    /// Present for an immediate unit, which only long immediates can write.
    pub immediate: Option<Extension>,
}

impl RegisterFile {
    /// Whether it holds general-purpose registers, not flags or immediates.
    pub fn is_general(&self) -> bool {
        self.immediate.is_none() && self.width > Width::BIT
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    #[default]
    Normal,
    Volatile,
    /// The compiler leaves it alone.
    Reserved,
}

/// Something that holds a value. A guard tests its lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    Register(Register),
    Port(PortId),
}

impl Storage {
    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Port(_) => None,
        }
    }

    pub fn port(self) -> Option<PortId> {
        match self {
            Self::Port(port) => Some(port),
            Self::Register(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guard {
    pub storage: Storage,
    pub inverted: bool,
}

impl Guard {
    pub fn opposite(self) -> Self {
        Self { inverted: !self.inverted, ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub name: String,
    /// In the order of the immediate units.
    pub fields: Vec<Field>,
    /// The buses that can carry no move in such an instruction.
    pub buses: BusSet,
}

/// The bits that a template gives to one immediate unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub file: FileId,
    /// Names of buses or immediate slots, the most significant first.
    pub slots: Vec<(String, u32)>,
}

impl Field {
    pub fn bits(&self) -> u32 {
        self.slots.iter().map(|(_, bits)| bits).sum()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub name: String,
    /// The size of one addressable unit.
    pub cell: Width,
    pub first: u64,
    pub last: u64,
    pub ids: Vec<u32>,
    pub shared: bool,
}

impl Space {
    /// Whether `cells` addressable units from `address` all lie inside.
    pub fn contains(&self, address: u64, cells: u64) -> bool {
        let last = address.checked_add(cells.saturating_sub(1));
        address >= self.first && last.is_some_and(|last| last <= self.last)
    }

    /// Why `cells` addressable units at `address` cannot be loaded or stored, if they cannot.
    pub fn refuses(&self, address: u64, cells: u8) -> Option<String> {
        if !self.contains(address, cells.into()) {
            let Self { name, first, last, .. } = self;
            Some(format!("address {address:#x} is outside `{name}`, which spans {first:#x} to {last:#x}"))
        } else if !address.is_multiple_of(cells.into()) {
            Some(format!("address {address:#x} is not a multiple of the access size, {cells}"))
        } else {
            None
        }
    }
}

impl Deref for Machine {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Machine {
    /// The file's own operations join those of `library`, which win where names clash.
    pub fn from_yaml(text: &str, library: &Library) -> Result<Self, Diagnostics> {
        let (description, report) = description::read_yaml(text)?;
        build::machine(&description, library, report)
    }

    pub fn from_adf(text: &str, library: &Library) -> Result<Self, Diagnostics> {
        let (description, report) = xml::read(text)?;
        build::machine(&description, library, report)
    }

    pub fn to_yaml(&self) -> String {
        description::write_yaml(&describe::describe(self))
    }

    /// `.adf` holds no behaviour, so save [`Library::to_yaml`] beside it.
    pub fn to_adf(&self) -> String {
        xml::write(self)
    }
}

impl Parts {
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn all_buses(&self) -> BusSet {
        self.buses.keys().collect()
    }

    pub fn buses_of_width(&self, least: Width) -> BusSet {
        self.all_buses().filter(|bus| self.buses[bus].width >= least)
    }

    pub fn guard_buses(&self, guard: Guard) -> BusSet {
        self.guards.get(&guard).copied().unwrap_or_default()
    }

    /// The buses that some port of `file` reaches in that direction.
    pub fn file_buses(&self, file: FileId, direction: Direction) -> BusSet {
        self.files[file].ports.iter().map(|&port| self.ports[port].buses(direction)).collect()
    }

    /// How many ports of `file` can be written (`In`) or read (`Out`).
    pub fn port_count(&self, file: FileId, direction: Direction) -> usize {
        self.files[file].ports.iter().filter(|&&port| self.ports[port].socket(direction).is_some()).count()
    }

    /// The buses that can write (`In`) or read (`Out`) `storage`.
    pub fn buses_at(&self, storage: Storage, direction: Direction) -> BusSet {
        match storage {
            Storage::Register(register) => self.file_buses(register.file, direction),
            Storage::Port(port) => self.ports[port].buses(direction),
        }
    }

    pub fn width_of(&self, storage: Storage) -> Width {
        match storage {
            Storage::Register(register) => self.files[register.file].width,
            Storage::Port(port) => self.ports[port].width,
        }
    }

    pub fn registers(&self, file: FileId) -> impl Iterator<Item = Register> + use<> {
        (0..self.files[file].size).map(move |index| Register { file, index })
    }

    pub fn is_zero_register(&self, register: Register) -> bool {
        register.index == 0 && self.files[register.file].zero_register
    }

    pub fn operation(&self, opcode: Opcode) -> &Operation {
        &self.units[opcode.unit].operations[opcode.index as usize]
    }

    /// Cycles from a trigger until the operation has left its unit. Only the delay slots time
    /// the control unit.
    pub fn busy_cycles(&self, opcode: Opcode) -> u32 {
        if self.is_control_unit(opcode.unit) { 1 } else { self.operation(opcode).length() }
    }

    pub fn is_control_unit(&self, unit: UnitId) -> bool {
        self.control.as_ref().is_some_and(|control| control.unit == unit)
    }

    pub fn opcodes(&self, unit: UnitId) -> impl Iterator<Item = Opcode> + use<> {
        (0..self.units[unit].operations.len() as u32).map(move |index| Opcode { unit, index })
    }

    pub fn opcode(&self, unit: UnitId, name: &str) -> Option<Opcode> {
        self.opcodes(unit).find(|&opcode| self.operation(opcode).name.eq_ignore_ascii_case(name))
    }

    /// The operation called `name` in each unit that has it.
    pub fn units_with(&self, name: &str) -> impl Iterator<Item = Opcode> {
        self.units.keys().filter_map(move |unit| self.opcode(unit, name))
    }

    pub fn operation_names(&self) -> impl Iterator<Item = &str> {
        self.units.values().flat_map(|unit| &unit.operations).map(|operation| operation.name.as_str())
    }

    pub fn delay_slots(&self) -> u32 {
        self.control.as_ref().map_or(0, |control| control.delay_slots)
    }

    pub fn return_address(&self) -> Option<PortId> {
        self.control.as_ref()?.return_address
    }

    /// A guard in cycle t sees what `storage` held at the end of this many cycles earlier.
    pub fn guard_latency(&self, storage: Storage) -> u32 {
        let global = self.control.as_ref().map_or(1, |control| control.guard_latency);
        match storage {
            Storage::Register(register) => global + self.files[register.file].guard_latency,
            Storage::Port(_) => global.max(1),
        }
    }

    pub fn code_space(&self) -> Option<SpaceId> {
        self.units[self.control.as_ref()?.unit].space
    }

    /// The space of the stack and of data that names none: the one with id 0, or else the first
    /// that does not hold the code.
    pub fn default_space(&self) -> Option<SpaceId> {
        self.data_space_besides(self.code_space())
    }

    pub(crate) fn data_space_besides(&self, code: Option<SpaceId>) -> Option<SpaceId> {
        let data = self.spaces.keys().filter(|&space| Some(space) != code);
        data.min_by_key(|&space| !self.spaces[space].ids.contains(&0))
    }
}
