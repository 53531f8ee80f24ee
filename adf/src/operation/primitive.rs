//! The closed set of pure functions that every operation is made of.

use super::float;
use crate::Width;

/// A total function of two values of one width. Those with one real argument ignore the second,
/// or take a constant number of bits there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    /// The four divisions give 0 for a zero divisor; a trap node guards them.
    DivSigned,
    DivUnsigned,
    RemSigned,
    RemUnsigned,
    And,
    Or,
    Xor,
    /// Shifts and rotations take their amount modulo the width.
    Shl,
    ShrSigned,
    ShrUnsigned,
    RotateLeft,
    /// Of the low `b` bits.
    SignExtend,
    LeadingZeros,
    CountOnes,
    Eq,
    Ne,
    LtSigned,
    LeSigned,
    LtUnsigned,
    LeUnsigned,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatSqrt,
    FloatEq,
    FloatLt,
    FloatLe,
    /// The five conversions give a result of `b` bits.
    SignedToFloat,
    UnsignedToFloat,
    FloatToSigned,
    FloatToUnsigned,
    FloatToFloat,
}

impl Primitive {
    #[inline(always)]
    pub fn apply(self, width: Width, a: u64, b: u64) -> u64 {
        use Primitive::*;
        let bits = width.bits();
        let signed = |value| width.signed(value);
        let amount = || if b < bits.into() { b } else { b % u64::from(bits) };
        width.cut(match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            MulHighSigned => ((i128::from(signed(a)) * i128::from(signed(b))) >> bits) as u64,
            MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> bits) as u64,
            DivSigned | DivUnsigned | RemSigned | RemUnsigned if b == 0 => 0,
            DivSigned => signed(a).wrapping_div(signed(b)) as u64,
            DivUnsigned => a / b,
            RemSigned => signed(a).wrapping_rem(signed(b)) as u64,
            RemUnsigned => a % b,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a << amount(),
            ShrSigned => (signed(a) >> amount()) as u64,
            ShrUnsigned => a >> amount(),
            RotateLeft => a << amount() | a.unbounded_shr(bits - amount() as u32),
            SignExtend => Width::clamped(b as u32).signed(a) as u64,
            LeadingZeros => a.leading_zeros().saturating_sub(64 - bits).into(),
            CountOnes => a.count_ones().into(),
            Eq => (a == b).into(),
            Ne => (a != b).into(),
            LtSigned => (signed(a) < signed(b)).into(),
            LeSigned => (signed(a) <= signed(b)).into(),
            LtUnsigned => (a < b).into(),
            LeUnsigned => (a <= b).into(),
            FloatAdd | FloatSub | FloatMul | FloatDiv | FloatSqrt | FloatEq | FloatLt | FloatLe | SignedToFloat
            | UnsignedToFloat | FloatToSigned | FloatToUnsigned | FloatToFloat => {
                return float::apply(self, width, a, b);
            }
        })
    }

    pub fn is_commutative(self) -> bool {
        use Primitive::*;
        matches!(self, Add | Mul | MulHighSigned | MulHighUnsigned | And | Or | Xor | Eq | Ne)
            || matches!(self, FloatAdd | FloatMul | FloatEq)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::ShrSigned | Self::ShrUnsigned)
    }

    pub fn divides(self) -> bool {
        matches!(self, Self::DivSigned | Self::DivUnsigned | Self::RemSigned | Self::RemUnsigned)
    }

    pub fn reads_floats(self) -> bool {
        use Primitive::*;
        matches!(self, FloatAdd | FloatSub | FloatMul | FloatDiv | FloatSqrt | FloatEq | FloatLt | FloatLe)
            || matches!(self, FloatToSigned | FloatToUnsigned | FloatToFloat)
    }

    /// Whether the top bit of its arguments is a sign.
    pub fn reads_signs(self) -> bool {
        use Primitive::*;
        self.reads_floats()
            || matches!(self, MulHighSigned | DivSigned | RemSigned | ShrSigned | LtSigned | LeSigned | SignedToFloat)
    }

    /// Whether the result is just `a`, whatever value of at most `a_bits` that is.
    pub fn passes_through(self, width: Width, a_bits: Width, b: u64) -> bool {
        use Primitive::*;
        match self {
            Add | Sub | Or | Xor | Shl | ShrSigned | ShrUnsigned => b == 0,
            And => a_bits.cut(b) == a_bits.mask(),
            Ne => b == 0 && a_bits == Width::BIT,
            SignExtend => b >= width.bits().into(),
            _ => false,
        }
    }

    /// An upper bound on the result's significant bits, given such bounds for the arguments.
    pub fn result_bits(self, width: Width, a: Width, b: Width) -> Width {
        use Primitive::*;
        match self {
            Eq | Ne | LtSigned | LeSigned | LtUnsigned | LeUnsigned => Width::BIT,
            FloatEq | FloatLt | FloatLe => Width::BIT,
            And => a.min(b),
            Or | Xor => a.max(b),
            ShrUnsigned | DivUnsigned | RemUnsigned => a,
            LeadingZeros | CountOnes => Width::of(width.bits().into()),
            // Their second argument is 32 or 64, which its own bit count tells apart.
            SignedToFloat | UnsignedToFloat | FloatToSigned | FloatToUnsigned | FloatToFloat => {
                Width::clamped(1 << (b.bits() - 1).min(6))
            }
            _ => width,
        }
    }
}
