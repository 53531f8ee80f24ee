//! The initial contents of memory, and the names and types of its parts.

use std::fmt;
use std::str::FromStr;

use adf::operation::{Access, float_bits};
use adf::{Diagnostic, Machine, SpaceId, Width};
use cranelift_entity::{PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatumId(u32);
entity_impl!(DatumId, "datum");

/// Ordered by space and address, without overlaps.
pub type Data = PrimaryMap<DatumId, Datum>;

#[derive(Clone, Debug, PartialEq)]
pub struct Datum {
    pub names: Vec<String>,
    pub space: SpaceId,
    pub address: u64,
    /// In addressable units.
    pub size: u64,
    pub element: Element,
    /// The first units, up to the last that is not zero.
    pub cells: Vec<u32>,
}

impl Datum {
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.size)
    }

    pub fn set_cells(&mut self, cells: Vec<u32>) {
        self.cells = cells;
        self.cells.truncate(self.cells.iter().rposition(|&cell| cell != 0).map_or(0, |last| last + 1));
    }

    /// The elements, up to the last that is not zero.
    pub(crate) fn values(&self, machine: &Machine) -> impl Iterator<Item = u64> {
        let (access, cell) = (self.element.access(machine, self.space), machine.spaces[self.space].cell);
        let value = move |cells: &[u32]| access.join(cell, |at| cells.get(at as usize).copied().unwrap_or(0));
        self.cells.chunks(access.cells.into()).map(value)
    }
}

/// How a stretch of memory is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Signed(Width),
    Unsigned(Width),
    Float(Width),
    /// One addressable unit, whatever its size.
    Cell,
}

impl Element {
    const NAMES: [&str; 11] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "cell"];

    pub fn width(self, machine: &Machine, space: SpaceId) -> Width {
        match self {
            Self::Signed(width) | Self::Unsigned(width) | Self::Float(width) => width,
            Self::Cell => machine.spaces[space].cell,
        }
    }

    /// How one element lies in `space`: in the fewest units that a load could fetch at once.
    pub fn access(self, machine: &Machine, space: SpaceId) -> Access {
        let cells = self.width(machine, space).bits().div_ceil(machine.spaces[space].cell.bits());
        Access { cells: cells.next_power_of_two() as u8, order: machine.byte_order }
    }

    /// The units that hold `value`, from the lowest address, or why it does not fit.
    pub fn encode(self, machine: &Machine, space: SpaceId, value: Number) -> Result<Vec<u32>, Diagnostic> {
        let width = self.width(machine, space);
        let bits = match (self, value) {
            (Self::Float(_), Number::Integer(value)) => float_bits(width, value as f64),
            (Self::Float(_), Number::Float(value)) => float_bits(width, value),
            (_, Number::Integer(value)) if width.holds(value) => value as u64,
            (_, Number::Integer(value)) => {
                return Err(Diagnostic::new(format!("{value} does not fit in {width} bits")).help("use a wider type"));
            }
            (_, Number::Float(value)) => {
                return Err(Diagnostic::new(format!("{value:?} is not an integer")).help("use `f32` or `f64`"));
            }
        };
        let bits = if matches!(self, Self::Signed(_)) { width.signed(bits) as u64 } else { width.cut(bits) };
        Ok(self.access(machine, space).split(machine.spaces[space].cell, bits).collect())
    }

    /// The element with these bits, as a user would write it.
    pub fn show(self, bits: u64) -> String {
        match self {
            Self::Signed(width) => width.signed(bits).to_string(),
            Self::Float(Width::WORD) => format!("{:?}", f32::from_bits(bits as u32)),
            Self::Float(_) => format!("{:?}", f64::from_bits(bits)),
            Self::Unsigned(width) => width.cut(bits).to_string(),
            Self::Cell => bits.to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

impl FromStr for Number {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let is_float = text.contains('.') || !text.contains(['x', 'X']) && text.contains(['e', 'E']);
        let number = match is_float {
            true => text.trim().parse().ok().map(Self::Float),
            false => adf::parse_integer(text).map(|value| Self::Integer(value as i64)),
        };
        number.ok_or_else(|| Diagnostic::new(format!("`{text}` is not a number of at most 64 bits")))
    }
}

impl FromStr for Element {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        let name = name.to_lowercase();
        if !Self::NAMES.contains(&name.as_str()) {
            return Err(Diagnostic::unknown("type", &name, Self::NAMES));
        }
        let width = Width::clamped(name[1..].parse().unwrap_or_default());
        Ok(match &name[..1] {
            "i" => Self::Signed(width),
            "u" => Self::Unsigned(width),
            "f" => Self::Float(width),
            _ => Self::Cell,
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Signed(width) => write!(f, "i{width}"),
            Self::Unsigned(width) => write!(f, "u{width}"),
            Self::Float(width) => write!(f, "f{width}"),
            Self::Cell => f.write_str("cell"),
        }
    }
}
