//! The names of registers, ports and constants, which both text forms of scheduled code share.

use adf::operation::Definition;
use adf::{Diagnostic, Guard, Machine, Opcode, PortId, Storage, UnitId};
use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{Constant, Data, Destination, Label, LabelId, LongImmediate, Move, Program, Source, Symbol};

/// A register or a port, with the operation that it was named through.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub storage: Storage,
    pub opcode: Option<Opcode>,
}

impl Term {
    /// `RF.3`, `RF.w0.3`, `ALU.in2`, `ALU.in1t.add` or `ALU.add.2`.
    pub fn parse(machine: &Machine, text: &str) -> Result<Self, Diagnostic> {
        let words = text.split('.').collect_vec();
        let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
        let register =
            |file, index| Ok(Self { storage: Storage::Register(machine.find_register(file, index)?), opcode: None });
        let port = |unit: UnitId, name| machine.find_port(&machine.units[unit].ports, name);
        match (machine.file_named(words[0]), machine.unit_named(words[0]), &words[1..]) {
            (Some(file), _, &[index]) if is_number(index) => register(file, index),
            (Some(file), unit, &[port, index])
                if unit.and_then(|unit| machine.opcode(unit, port)).is_none() && is_number(index) =>
            {
                machine.find_port(&machine.files[file].ports, port)?;
                register(file, index)
            }
            (_, Some(unit), &[name]) => Ok(Self::port(port(unit, name)?, None)),
            (_, Some(unit), &[operation, number]) if is_number(number) => {
                Self::operand(machine, find_opcode(machine, unit, operation)?, number.parse().unwrap_or(0))
            }
            (_, Some(unit), &[name, operation]) => {
                Ok(Self::port(port(unit, name)?, Some(find_opcode(machine, unit, operation)?)))
            }
            (None, None, _) => Err(Diagnostic::unknown("unit or register file", words[0], machine.component_names())),
            _ => Err(Diagnostic::new(format!("`{text}` is neither a register nor a port"))
                .help("write `FILE.number`, `UNIT.port` or `UNIT.operation.number`")),
        }
    }

    pub fn port(port: PortId, opcode: Option<Opcode>) -> Self {
        Self { storage: Storage::Port(port), opcode }
    }

    /// Operands count from 1, inputs first.
    pub fn operand(machine: &Machine, opcode: Opcode, number: usize) -> Result<Self, Diagnostic> {
        let operation = machine.operation(opcode);
        let port = operation.operands().nth(number.wrapping_sub(1));
        port.map(|port| Self::port(port, Some(opcode)))
            .ok_or_else(|| no_operand(&operation.name, operation.operands().count()))
    }

    /// The definition that it was named through, with the index of the input that it is.
    pub fn input(self, machine: &Machine) -> Option<(&Definition, usize)> {
        let operation = machine.operation(self.opcode?);
        let index = operation.inputs.iter().position(|&port| self.storage == Storage::Port(port))?;
        Some((&operation.meaning.as_ref()?.definition, index))
    }

    pub fn guard(self, inverted: bool) -> Guard {
        Guard { storage: self.storage, inverted }
    }

    pub fn destination(self, machine: &Machine) -> Result<Destination, Diagnostic> {
        let name = || machine.name_of(self.storage);
        match (self.storage, self.opcode) {
            (Storage::Register(register), _) if machine.files[register.file].immediate.is_some() => {
                Err(Diagnostic::new(format!("no move can write `{}`", name()))
                    .help(format!("use a long immediate: `[{}=…]`", name())))
            }
            (Storage::Port(port), opcode) if machine.units.values().any(|unit| unit.trigger == Some(port)) => {
                opcode.map(Destination::Trigger).ok_or_else(|| {
                    Diagnostic::new(format!("`{}` is a trigger port, and needs an operation", name()))
                        .help(format!("write `{}.OPERATION`", name()))
                })
            }
            (storage, _) => Ok(Destination::Storage(storage)),
        }
    }

    pub fn long_immediate(self, machine: &Machine, constant: Constant) -> Result<LongImmediate, Diagnostic> {
        let register = self.storage.register().filter(|register| machine.files[register.file].immediate.is_some());
        register
            .map(|register| LongImmediate { register, constant })
            .ok_or_else(|| Diagnostic::new(format!("`{}` is not in an immediate unit", machine.name_of(self.storage))))
    }
}

pub(crate) fn no_operand(operation: &str, count: usize) -> Diagnostic {
    Diagnostic::new(format!("`{operation}` has no such operand"))
        .help(format!("its operands are numbered 1 to {count}, inputs first"))
}

pub(crate) fn find_opcode(machine: &Machine, unit: UnitId, name: &str) -> Result<Opcode, Diagnostic> {
    machine.opcode(unit, name).ok_or_else(|| {
        let unit = &machine.units[unit];
        let error = Diagnostic::unknown("operation", name, unit.operations.iter().map(|operation| &operation.name));
        Diagnostic { message: format!("`{}` has no operation `{name}`", unit.name), ..error }
    })
}

/// The addresses that names stand for. Code and data share one name space.
#[derive(Default)]
pub(crate) struct Symbols(FxHashMap<String, Constant>);

impl Symbols {
    pub fn new(labels: &PrimaryMap<LabelId, Label>, data: &Data) -> Self {
        let code = labels.iter().map(|(id, label)| (&label.name, label.address as i64, Symbol::Code(id)));
        let data = data
            .iter()
            .flat_map(|(id, datum)| datum.names.iter().map(move |name| (name, datum.address as i64, Symbol::Data(id))));
        Self(
            code.chain(data)
                .map(|(name, value, symbol)| (name.clone(), Constant { value, symbol: Some(symbol) }))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<Constant> {
        self.0.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).sorted()
    }
}

/// `base` moved by `offset`. It keeps its symbol only while it points into the same data.
pub(crate) fn offset(data: &Data, base: Constant, offset: i64) -> Constant {
    let value = base.value.wrapping_add(offset);
    let symbol = base.symbol.filter(|symbol| match *symbol {
        Symbol::Code(_) => offset == 0,
        Symbol::Data(datum) => data[datum].contains(value as u64),
    });
    Constant { value, symbol }
}

impl Program {
    /// A number, `label`, `table+4` or `table-4`.
    pub fn show_constant(&self, constant: Constant) -> String {
        match constant.symbol {
            Some(Symbol::Code(label)) => self.labels[label].name.clone(),
            Some(Symbol::Data(datum)) => {
                match (&self.data[datum].names[0], constant.value.wrapping_sub_unsigned(self.data[datum].address)) {
                    (name, 0) => name.clone(),
                    (name, offset) => format!("{name}{offset:+}"),
                }
            }
            None => constant.value.to_string(),
        }
    }

    /// `?BOOL.0 RF.1 -> ALU.in1t.add`.
    pub fn show_move(&self, machine: &Machine, transport: &Move) -> String {
        let guard = transport.guard.map(|guard| machine.guard_name(guard) + " ").unwrap_or_default();
        let source = match transport.source {
            Source::Storage(storage) => machine.name_of(storage),
            Source::Constant(constant) => self.show_constant(constant),
        };
        let operation = transport.destination.opcode().map(|opcode| format!(".{}", machine.operation(opcode).name));
        let destination = machine.name_of(transport.destination.storage(machine));
        format!("{guard}{source} -> {destination}{}", operation.unwrap_or_default())
    }

    /// `[IU.0=table]`.
    pub fn show_immediate(&self, machine: &Machine, immediate: &LongImmediate) -> String {
        format!(
            "[{}={}]",
            machine.name_of(Storage::Register(immediate.register)),
            self.show_constant(immediate.constant)
        )
    }
}
