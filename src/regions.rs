//! The stretches of memory that `--load`, `--set` and `--dump` name.

use adf::operation::Access;
use adf::{Diagnostic, Machine, SpaceId, parse_integer};
use itertools::Itertools;
use tta_asm::{Element, Number, Program};
use tta_sim::Simulator;

pub struct Region {
    pub space: SpaceId,
    pub address: u64,
    /// In addressable units. Absent for an address without a count.
    size: Option<u64>,
    element: Element,
}

impl Region {
    /// `samples`, `data:0x100` or `data:0x100+64`.
    pub fn parse(machine: &Machine, program: &Program, text: &str) -> Result<Self, Diagnostic> {
        let region = match text.rsplit_once(':') {
            None => {
                let names = program.data.values().flat_map(|datum| &datum.names);
                let datum = program.data.values().find(|datum| datum.names.iter().any(|name| name == text));
                let datum = datum.ok_or_else(|| Diagnostic::unknown("data", text, names))?;
                Self { space: datum.space, address: datum.address, size: Some(datum.size), element: datum.element }
            }
            Some((space, range)) => {
                let number = |text: &str| {
                    let number = parse_integer(text).and_then(|number| u64::try_from(number).ok());
                    number.ok_or_else(|| Diagnostic::new(format!("`{text}` is not an address or a count")))
                };
                let (address, size) =
                    range.split_once('+').map_or((range, None), |(address, size)| (address, Some(size)));
                Self {
                    space: machine.find_space(space)?,
                    address: number(address)?,
                    size: size.map(number).transpose()?,
                    element: Element::Cell,
                }
            }
        };
        let space = &machine.spaces[region.space];
        if !space.contains(region.address, region.size.unwrap_or(1)) {
            return Err(Diagnostic::new(format!(
                "it is not inside `{}`, which spans {:#x} to {:#x}",
                space.name, space.first, space.last
            )));
        }
        Ok(region)
    }

    /// The most units that can be put there.
    fn room(&self, machine: &Machine) -> u64 {
        self.size.unwrap_or((machine.spaces[self.space].last - self.address).saturating_add(1))
    }

    /// How one addressable unit lies in a file: in whole bytes, in the machine's order.
    fn in_file(&self, machine: &Machine) -> Access {
        Access { cells: machine.spaces[self.space].cell.bits().div_ceil(8) as u8, order: machine.byte_order }
    }

    pub fn room_in_bytes(&self, machine: &Machine) -> u64 {
        self.room(machine).saturating_mul(self.in_file(machine).cells.into())
    }

    pub fn cells_of_bytes(&self, machine: &Machine, bytes: &[u8]) -> Result<Vec<u32>, Diagnostic> {
        let (access, width) = (self.in_file(machine), machine.spaces[self.space].cell);
        let cell = |bytes: &[u8]| {
            let cell = (bytes.len() == usize::from(access.cells))
                .then(|| access.join(adf::Width::BYTE, |at| bytes[at as usize].into()));
            cell.filter(|&cell| cell <= width.mask()).map(|cell| cell as u32)
        };
        let cells = bytes.chunks(access.cells.into()).map(cell).collect::<Option<_>>();
        cells.ok_or_else(|| {
            Diagnostic::new(format!("the file is not a series of {width}-bit units, {} bytes each", access.cells))
        })
    }

    pub fn cells_of_numbers(&self, machine: &Machine, list: &str) -> Result<Vec<u32>, Diagnostic> {
        let encode = |text: &str| self.element.encode(machine, self.space, text.parse::<Number>()?);
        let cells: Vec<u32> = list.split(',').map(encode).flatten_ok().try_collect()?;
        if cells.len() as u64 > self.room(machine) {
            return Err(Diagnostic::new(format!(
                "the numbers take {} units, but there is room for {}",
                cells.len(),
                self.room(machine)
            )));
        }
        Ok(cells)
    }

    pub fn bytes(&self, machine: &Machine, simulator: &Simulator) -> Vec<u8> {
        let cells = (0..self.size.unwrap_or(1)).map(|offset| simulator.read_memory(self.space, self.address + offset));
        cells
            .flat_map(|cell| self.in_file(machine).split(adf::Width::BYTE, cell.into()))
            .map(|byte| byte as u8)
            .collect()
    }

    /// Its elements, as their type shows them.
    pub fn show(&self, machine: &Machine, simulator: &Simulator) -> String {
        let (access, cell) = (self.element.access(machine, self.space), machine.spaces[self.space].cell);
        let element =
            |offset: u64| access.join(cell, |at| simulator.read_memory(self.space, self.address + offset + at));
        (0..self.size.unwrap_or(1))
            .step_by(access.cells.into())
            .map(|offset| self.element.show(element(offset)))
            .join(", ")
    }
}
