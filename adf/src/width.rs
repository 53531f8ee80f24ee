//! The width of a datapath, and arithmetic on the values that fit it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number of bits from 1 to 64. A value of some width is a `u64` whose higher bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Width(u8);

impl Width {
    pub const BIT: Self = Self(1);
    pub const BYTE: Self = Self(8);
    pub const WORD: Self = Self(32);
    pub const MAX: Self = Self(64);

    /// The width nearest to `bits`.
    pub fn clamped(bits: u32) -> Self {
        Self(bits.clamp(1, Self::MAX.bits()) as u8)
    }

    /// The narrowest width that holds `value`.
    pub fn of(value: u64) -> Self {
        Self::clamped(u64::BITS - value.leading_zeros())
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.0.into()
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub fn cut(self, value: u64) -> u64 {
        value & self.mask()
    }

    /// The low bits of `value`, read as a two's complement number.
    #[inline]
    pub fn signed(self, value: u64) -> i64 {
        let unused = 64 - self.bits();
        (value << unused) as i64 >> unused
    }

    /// Whether `value` fits as either a signed or an unsigned number.
    pub fn holds(self, value: i64) -> bool {
        self.signed(value as u64) == value || self.cut(value as u64) == value as u64
    }
}

impl TryFrom<u32> for Width {
    type Error = String;

    fn try_from(bits: u32) -> Result<Self, String> {
        let width = Self::clamped(bits);
        if width.bits() == bits {
            Ok(width)
        } else {
            Err(format!("a width of {bits} bits is not supported; widths run from 1 to 64"))
        }
    }
}

impl From<Width> for u32 {
    fn from(width: Width) -> u32 {
        width.bits()
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How an immediate field is widened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extension {
    #[default]
    Sign,
    Zero,
}

impl Extension {
    /// Whether a field of `field_bits`, widened to `width`, can deliver `value`.
    pub fn encodes(self, value: i64, field_bits: u32, width: Width) -> bool {
        let field = Width::clamped(field_bits);
        let widened = match self {
            Self::Sign => field.signed(value as u64) as u64,
            Self::Zero => field.cut(value as u64),
        };
        field_bits > 0 && width.holds(value) && width.cut(widened) == width.cut(value as u64)
    }
}
