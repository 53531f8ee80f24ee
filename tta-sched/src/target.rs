//! A machine as the compiler uses it: which registers it may take, and what they can reach.

use std::cmp::Reverse;

use adf::{BusSet, Diagnostic, Direction, FileId, Guard, Machine, PortId, Register, Routes, Storage, Usage, Width};
use cranelift_entity::SecondaryMap;
use itertools::{Itertools, iproduct};
use tta_asm::{Constant, Symbol};

/// Under a register limit, fewer files are used rather than files smaller than this.
const SMALLEST_SHARE: usize = 4;

/// How moves can be made conditional.
#[derive(Clone, Debug)]
pub enum Guards {
    /// Registers that the scheduler hands out itself. All are offered on the same buses.
    Flags(Vec<Register>),
    /// Only a unit's result can be tested, so each test is made there just before it is used.
    Port(PortId),
    None,
}

#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub machine: &'a Machine,
    pub word: Width,
    /// Through the files that hold values, the best connected first. Each reaches every other.
    pub routes: Routes,
    /// The registers that are there to be assigned in each file.
    pub registers: SecondaryMap<FileId, Vec<Register>>,
    pub guards: Guards,
    /// Counted from 1 bit.
    buses_by_width: Vec<BusSet>,
    file_buses: SecondaryMap<FileId, [BusSet; 2]>,
}

impl<'a> Target<'a> {
    /// Uses at most `limit` general-purpose registers. One goes to guards if the program
    /// `needs_guards` and the machine has no flags.
    pub fn new(
        machine: &'a Machine,
        word: Width,
        limit: Option<usize>,
        needs_guards: bool,
    ) -> Result<Self, Diagnostic> {
        if !machine.empty_template {
            return Err(Diagnostic::new("every instruction of this machine must hold a long immediate")
                .help("add an empty template"));
        }
        let limit = limit.unwrap_or(usize::MAX);
        let files = thin_out(machine, connected_files(machine, word), word, limit);
        let mut file_buses = SecondaryMap::new();
        machine
            .files
            .keys()
            .for_each(|file| file_buses[file] = Direction::BOTH.map(|direction| machine.file_buses(file, direction)));
        let mut target = Self {
            machine,
            word,
            routes: Routes::new(machine, &files, word),
            registers: SecondaryMap::new(),
            guards: Guards::None,
            buses_by_width: (1..=Width::MAX.bits()).map(|bits| machine.buses_of_width(Width::clamped(bits))).collect(),
            file_buses,
        };
        let mut flags = Vec::new();
        if needs_guards {
            flags = target.flags();
            target.guards = if flags.is_empty() {
                target.guard_port().map_or(Guards::None, Guards::Port)
            } else {
                Guards::Flags(flags.clone())
            };
        }

        // Dealing the registers out in turn shares a limit evenly among the files.
        let usable = |&file| {
            machine.registers(file).filter(|it| !machine.is_zero_register(*it) && !flags.contains(it)).enumerate()
        };
        let limit = limit.saturating_sub(flags.iter().filter(|flag| machine.files[flag.file].is_general()).count());
        for (_, register) in files.iter().flat_map(usable).sorted_by_key(|&(turn, _)| turn).take(limit) {
            target.registers[register.file].push(register);
        }
        target.drop_empty_files()?;
        Ok(target)
    }

    /// Takes the first register of the main file out of the allocator's hands.
    pub fn reserve(&mut self) -> Result<Register, Diagnostic> {
        let file = self.main_file();
        let register = self.registers[file].remove(0);
        if self.registers[file].is_empty() { Err(too_few_registers(self.word)) } else { Ok(register) }
    }

    fn drop_empty_files(&mut self) -> Result<(), Diagnostic> {
        let files = self.routes.files().filter(|&file| !self.registers[file].is_empty()).collect_vec();
        let main = *files.first().ok_or_else(|| too_few_registers(self.word))?;
        let files = Routes::new(self.machine, &files, self.word).neighbourhood(main);
        self.routes = Routes::new(self.machine, &files, self.word);
        Ok(())
    }

    pub fn main_file(&self) -> FileId {
        self.routes.files().next().expect("a target has a register file")
    }

    /// Whether `register` is, or will become, one of those that are there to be assigned.
    pub fn is_assignable(&self, register: Register) -> bool {
        register.virtual_id().is_some() || self.registers[register.file].binary_search(&register).is_ok()
    }

    pub fn register_count(&self) -> usize {
        self.routes.files().map(|file| self.registers[file].len()).sum()
    }

    /// The buses that carry at least `bits`.
    pub fn carrying(&self, bits: Width) -> BusSet {
        self.buses_by_width[bits.bits() as usize - 1]
    }

    pub fn file_buses(&self, file: FileId, direction: Direction) -> BusSet {
        self.file_buses[file][direction as usize]
    }

    pub fn buses_at(&self, storage: Storage, direction: Direction) -> BusSet {
        match storage {
            Storage::Register(register) => self.file_buses(register.file, direction),
            Storage::Port(port) => self.machine.ports[port].buses(direction),
        }
    }

    /// The buses that some file of the compiler's reaches in that direction.
    pub fn register_buses(&self, direction: Direction) -> BusSet {
        self.routes.files().map(|file| self.file_buses(file, direction)).collect()
    }

    /// The buses on which a move can have a guard of this polarity.
    pub fn guard_buses(&self, inverted: bool) -> BusSet {
        let storage = match &self.guards {
            Guards::Flags(flags) => Storage::Register(flags[0]),
            Guards::Port(port) => Storage::Port(*port),
            Guards::None => return BusSet::EMPTY,
        };
        self.machine.guard_buses(Guard { storage, inverted })
    }

    /// The best guard registers: flags before general-purpose ones, of which one is enough.
    fn flags(&self) -> Vec<Register> {
        let machine = self.machine;
        let is_usable = |flag: &Register| {
            let file = &machine.files[flag.file];
            let is_fed = self.file_buses(flag.file, Direction::In).meets(self.register_buses(Direction::Out));
            is_fed && file.usage != Usage::Reserved && !machine.is_zero_register(*flag)
        };
        let offers = |flag: Register| {
            [false, true].map(|inverted| machine.guard_buses(Guard { storage: Storage::Register(flag), inverted }))
        };
        let is_general = |flag: Register| machine.files[flag.file].is_general();
        let all =
            machine.guards.keys().filter_map(|guard| guard.storage.register()).dedup().filter(is_usable).collect_vec();
        let merit = |&&flag: &&Register| (!is_general(flag), offers(flag).map(BusSet::len).iter().sum::<usize>());
        match all.iter().max_by_key(merit) {
            Some(&best) if is_general(best) => vec![best],
            Some(&best) => {
                all.iter().copied().filter(|&flag| !is_general(flag) && offers(flag) == offers(best)).collect()
            }
            None => Vec::new(),
        }
    }

    fn guard_port(&self) -> Option<PortId> {
        self.machine.guards.keys().filter_map(|guard| guard.storage.port()).find(|&port| self.relay_to(port).is_some())
    }

    /// The ways to write `constant` whose low `bits` are right, each with the buses that keep those.
    pub(crate) fn spellings(
        &self,
        constant: Constant,
        bits: Width,
    ) -> impl Iterator<Item = (Constant, BusSet)> + use<> {
        let exact = bits.cut(constant.value as u64);
        let buses = self.carrying(Width::of(exact));
        let values = match constant.symbol {
            Some(Symbol::Code(_)) => [constant.value; 2],
            _ => [exact as i64, bits.signed(exact)],
        };
        let spell =
            move |value: i64| (Constant { value, symbol: constant.symbol.filter(|_| value == constant.value) }, buses);
        let preferred = if constant.value < 0 { [values[1], values[0]] } else { values };
        preferred.into_iter().dedup().map(spell)
    }

    /// Whether a short immediate can put `constant` on some bus.
    pub fn is_short(&self, constant: Constant) -> bool {
        self.spellings(constant, self.word).any(|(constant, wide)| !self.short_buses(constant, wide).is_empty())
    }

    pub(crate) fn short_buses(&self, constant: Constant, among: BusSet) -> BusSet {
        among.filter(|bus| self.machine.buses[bus].encodes(constant.value))
    }

    /// The immediate units that a template of their own can load with the low `bits` of `constant`.
    pub(crate) fn long_units(&self, constant: Constant, bits: Width) -> impl Iterator<Item = FileId> + use<'a> {
        let machine = self.machine;
        let fields = machine.templates.iter().filter_map(|template| template.fields.iter().exactly_one().ok());
        let fits = move |field: &&adf::Field| {
            let file = &machine.files[field.file];
            let is_whole = file.width >= Width::of(bits.cut(constant.value as u64));
            is_whole
                && file.immediate.is_some_and(|extension| extension.encodes(constant.value, field.bits(), file.width))
        };
        fields.filter(fits).map(|field| field.file).dedup()
    }

    /// The buses onto which a short or a long immediate can put `constant`.
    pub fn constant_buses(&self, constant: Constant, bits: Width) -> BusSet {
        let buses = |(constant, wide): (Constant, BusSet)| {
            let long: BusSet =
                self.long_units(constant, bits).map(|unit| self.file_buses(unit, Direction::Out)).collect();
            self.short_buses(constant, wide) | long & wide
        };
        self.spellings(constant, bits).map(buses).collect()
    }

    /// Whether an immediate can bring `constant` to a register, and so to anywhere.
    pub fn can_load(&self, constant: Constant) -> bool {
        self.constant_buses(constant, self.word).meets(self.register_buses(Direction::In))
    }
}

fn too_few_registers(word: Width) -> Diagnostic {
    Diagnostic::new(format!("there are too few {word}-bit registers to hold values"))
        .help(format!("it needs a register file that {word}-bit buses can read and write"))
}

/// The largest group of files that hold a word and can all exchange values, best connected first.
fn connected_files(machine: &Machine, word: Width) -> Vec<FileId> {
    let reach = |file, direction| (machine.file_buses(file, direction) & machine.buses_of_width(word)).len();
    let holds_words = |&file: &FileId| {
        let described = &machine.files[file];
        described.is_general()
            && described.width >= word
            && described.usage != Usage::Reserved
            && Direction::BOTH.iter().all(|&it| reach(file, it) > 0)
    };
    let merit = |&file: &FileId| {
        let described = &machine.files[file];
        // A file with a single port cannot copy one of its registers to another.
        Reverse((
            described.ports.len() > 1,
            described.size.min(8),
            described.width == word,
            reach(file, Direction::In) + reach(file, Direction::Out),
        ))
    };
    let files = machine.files.keys().filter(holds_words).sorted_by_key(merit).collect_vec();
    let routes = Routes::new(machine, &files, word);
    let groups = files.iter().map(|&file| routes.neighbourhood(file));
    groups.min_by_key(|group| Reverse((served_ports(machine, group), group.len()))).unwrap_or_default()
}

/// How many ports of units, flags and immediate units `files` can reach.
fn served_ports(machine: &Machine, files: &[FileId]) -> usize {
    let reach = |direction| files.iter().map(|&file| machine.file_buses(file, direction)).collect::<BusSet>();
    let sides = [(Direction::In, reach(Direction::Out)), (Direction::Out, reach(Direction::In))];
    let flags = machine.files.values().filter(|file| !file.is_general()).flat_map(|file| &file.ports);
    let ports = machine.units.values().flat_map(|unit| &unit.ports).chain(flags);
    iproduct!(ports, sides)
        .filter(|&(&port, (direction, buses))| machine.ports[port].buses(direction).meets(buses))
        .count()
}

/// Drops the files that a small register limit would leave too small, but never the best one,
/// nor one that a route needs.
fn thin_out(machine: &Machine, mut files: Vec<FileId>, word: Width, limit: usize) -> Vec<FileId> {
    for file in files.clone().into_iter().skip(1).rev() {
        let rest = files.iter().copied().filter(|&other| other != file).collect_vec();
        let room: usize = rest.iter().map(|&other| machine.files[other].size as usize).sum();
        if limit / files.len() < SMALLEST_SHARE
            && room >= limit.max(1)
            && served_ports(machine, &rest) == served_ports(machine, &files)
            && Routes::new(machine, &rest, word).neighbourhood(rest[0]) == rest
        {
            files = rest;
        }
    }
    files
}
