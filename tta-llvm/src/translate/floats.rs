//! `float` by the machine's operations where it has them; otherwise, and for `double`, by routines.

use adf::operation::Primitive::{self, *};
use tta_ir::Operand;

use super::integers::Int;
use super::values::scalar_bits;
use super::{Result, Translator, malformed};
use crate::link::unsupported;
use crate::syntax::{Cast, Outcomes, Type, Typed};

pub(super) fn sign_bit(bits: u32) -> Int {
    Int::pattern(bits, |bit| bit == bits - 1)
}

fn fraction_bits(bits: u32) -> u32 {
    if bits == 32 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 }
}

fn infinity(bits: u32) -> Int {
    Int::pattern(bits, |bit| (fraction_bits(bits)..bits - 1).contains(&bit))
}

fn float_bits(ty: &Type) -> Result<u32> {
    if let Type::Float(bits) = *ty { Ok(bits) } else { Err(malformed("a float is needed here")) }
}

impl Translator<'_, '_> {
    pub(super) fn float(&mut self, operand: &Typed) -> Result<Int> {
        float_bits(&operand.ty).and_then(|_| self.int(operand))
    }

    pub(super) fn negated(&mut self, a: &Int) -> Int {
        self.bitwise(Xor, a, &sign_bit(a.bits))
    }

    pub(super) fn magnitude(&mut self, a: &Int) -> Int {
        self.bitwise(And, a, &Int::pattern(a.bits, |bit| bit < a.bits - 1))
    }

    /// One operation on words, if that is what they are and the machine has it.
    pub(super) fn in_hardware(&mut self, primitive: Primitive, a: &Int, b: Operand) -> Option<Operand> {
        (a.bits == 32 && self.is_inline(primitive, a.top(), b)).then(|| self.x.compute(primitive, a.top(), b))
    }

    pub(super) fn float_arithmetic(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Int {
        if let Some(result) = self.in_hardware(primitive, a, b.top()) {
            return Int::word(result, 32);
        }
        let (stem, b) = match primitive {
            FloatAdd => ("add", b.clone()),
            FloatSub => ("add", self.negated(b)),
            FloatMul => ("multiply", b.clone()),
            _ => ("divide", b.clone()),
        };
        a.with(self.wide_routine(&format!("__tta_float{}_{stem}", a.bits), &[&a.words, &b.words], a.words.len()))
    }

    fn relation(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Operand {
        self.in_hardware(primitive, a, b.top()).unwrap_or_else(|| {
            // The routine gives -1, 0 or 1, and 2 where there is no order.
            let order = self.wide_routine(&format!("__tta_float{}_compare", a.bits), &[&a.words, &b.words], 1)[0];
            let test = if primitive == FloatEq { Eq } else { LtSigned };
            self.x.compute(test, order, u32::from(primitive == FloatLe))
        })
    }

    pub(super) fn is_nan(&mut self, a: &Int) -> Operand {
        let magnitude = self.magnitude(a);
        self.compare(LtUnsigned, &infinity(a.bits), &magnitude)
    }

    pub(super) fn float_compare(
        &mut self,
        Outcomes { equal, greater, less, unordered }: Outcomes,
        a: &Int,
        b: &Int,
    ) -> Operand {
        // What is true of no order is the opposite of something that is false of it.
        let ordered = match [less, equal, greater].map(|outcome| outcome != unordered) {
            [false, false, false] => Operand::ZERO,
            [false, true, false] => self.relation(FloatEq, a, b),
            [true, or_equal, false] => self.relation(if or_equal { FloatLe } else { FloatLt }, a, b),
            [false, or_equal, true] => self.relation(if or_equal { FloatLe } else { FloatLt }, b, a),
            [true, false, true] => {
                let (less, greater) = (self.relation(FloatLt, a, b), self.relation(FloatLt, b, a));
                self.x.compute(Or, less, greater)
            }
            [true, true, true] => {
                let (first, second) = (self.is_nan(a), self.is_nan(b));
                let either = self.x.compute(Or, first, second);
                self.x.compute(Xor, either, 1)
            }
        };
        self.x.compute(Xor, ordered, u32::from(unordered))
    }

    pub(super) fn convert(&mut self, cast: Cast, from: &Typed, to: &Type) -> Result<Int> {
        let (a, bits) = (self.int(from)?, scalar_bits(to)?);
        if a.bits.max(bits) > 64 {
            return Err(unsupported("conversions between floats and integers of more than 64 bits"));
        }
        let (name, a, result_bits) = match cast {
            Cast::ToFloat { signed } => {
                let word = self.resize(&a, a.bits.max(32), signed);
                let primitive = if signed { SignedToFloat } else { UnsignedToFloat };
                if let Some(result) =
                    (float_bits(to)? == 32).then(|| self.in_hardware(primitive, &word, 32.into())).flatten()
                {
                    return Ok(Int::word(result, 32));
                }
                (
                    format!("__tta_float{bits}_from_{}", if signed { "signed" } else { "unsigned" }),
                    self.resize(&a, 64, signed),
                    bits,
                )
            }
            Cast::FromFloat { signed } => {
                let primitive = if signed || bits < 32 { FloatToSigned } else { FloatToUnsigned };
                if let Some(result) = (bits <= 32).then(|| self.in_hardware(primitive, &a, 32.into())).flatten() {
                    return Ok(self.resize(&Int::word(result, 32), bits, false));
                }
                (format!("__tta_float{}_to_integer", float_bits(&from.ty)?), a, 64)
            }
            _ if float_bits(&from.ty)? == float_bits(to)? => return Ok(a),
            _ => (format!("__tta_float{bits}_from_float{}", a.bits), a, bits),
        };
        let words = self.wide_routine(&name, &[&a.words], result_bits as usize / 32);
        Ok(self.resize(&Int { words, bits: result_bits }, bits, false))
    }

    /// `classes` has a bit for each kind of NaN, and then for each class from minus to plus infinity.
    pub(super) fn is_in_class(&mut self, a: &Int, classes: u32) -> Operand {
        let (bits, fraction) = (a.bits, fraction_bits(a.bits));
        let (magnitude, is_negative) = (self.magnitude(a), self.is_negative(a));
        let beyond_infinity = |extra| Int::pattern(bits, |bit| (fraction..bits - 1).contains(&bit) || bit == extra);
        // From the least magnitude up: where each class starts, and its bit if negative and if positive.
        let steps = [
            (Int::number(1, bits), 4, 7),
            (Int::pattern(bits, |bit| bit == fraction), 3, 8),
            (infinity(bits), 2, 9),
            (beyond_infinity(0), 0, 0),
            (beyond_infinity(fraction - 1), 1, 1),
        ];
        let zero = self.x.select(is_negative, classes >> 5 & 1, classes >> 6 & 1);
        steps.into_iter().fold(zero, |below, (start, negative, positive)| {
            let (is_below, own) = (
                self.compare(LtUnsigned, &magnitude, &start),
                self.x.select(is_negative, classes >> negative & 1, classes >> positive & 1),
            );
            self.x.select(is_below, below, own)
        })
    }
}
