//! IEEE 754 primitives, with the same bits on every host.
//!
//! Hosts disagree only on NaNs and on conversions that overflow. Both follow x86-64 here, except
//! that the greater of two NaN arguments wins, so that addition and multiplication commute.

use super::Primitive::{self, *};
use crate::Width;

/// Single precision is computed in double precision, which rounds `+ - * /` and `sqrt` the same.
pub(super) fn apply(primitive: Primitive, width: Width, a: u64, b: u64) -> u64 {
    let (x, y) = (decode(width, a), decode(width, b));
    let target = if b == 32 { Width::WORD } else { Width::MAX };
    let arithmetic = |result: f64| {
        if !result.is_nan() {
            return float_bits(width, result);
        }
        let nans = [(x, a), (y, b)].into_iter().filter(|(value, _)| value.is_nan());
        nans.map(|(_, bits)| bits | quiet_bit(width)).max().unwrap_or(default_nan(width))
    };
    let from_integer = |value: i128| match target {
        Width::WORD => (value as f32).to_bits().into(),
        _ => (value as f64).to_bits(),
    };
    match primitive {
        FloatAdd => arithmetic(x + y),
        FloatSub => arithmetic(x - y),
        FloatMul => arithmetic(x * y),
        FloatDiv => arithmetic(x / y),
        FloatSqrt => arithmetic(x.sqrt()),
        FloatEq => (x == y).into(),
        FloatLt => (x < y).into(),
        FloatLe => (x <= y).into(),
        SignedToFloat => from_integer(width.signed(a).into()),
        UnsignedToFloat => from_integer(a.into()),
        FloatToSigned => to_signed(x, target),
        FloatToUnsigned if target == Width::MAX && (0.0..2f64.powi(64)).contains(&x) => x as u64,
        FloatToUnsigned => target.cut(to_signed(x, Width::MAX)),
        FloatToFloat if x.is_nan() => convert_nan(width, target, a),
        FloatToFloat => float_bits(target, x),
        _ => unreachable!("{primitive:?} is not a float primitive"),
    }
}

fn decode(width: Width, bits: u64) -> f64 {
    if width == Width::WORD { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// `value` as a float of 32 bits if that is the `width`, and otherwise of 64.
pub fn float_bits(width: Width, value: f64) -> u64 {
    if width == Width::WORD { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn fraction_bits(width: Width) -> u32 {
    if width == Width::WORD { 23 } else { 52 }
}

fn quiet_bit(width: Width) -> u64 {
    1 << (fraction_bits(width) - 1)
}

fn default_nan(width: Width) -> u64 {
    width.cut(!(quiet_bit(width) - 1))
}

/// Keeps the sign and the leading bits of the payload.
fn convert_nan(from: Width, to: Width, bits: u64) -> u64 {
    let payload = bits << (64 - fraction_bits(from)) >> (64 - fraction_bits(to));
    let sign = bits >> (from.bits() - 1) << (to.bits() - 1);
    sign | default_nan(to) & (to.mask() >> 1) | payload
}

/// Rounds towards zero. What does not fit gives the most negative number.
fn to_signed(value: f64, width: Width) -> u64 {
    let lowest = 1u64 << (width.bits() - 1);
    let fits = (-(lowest as f64)..lowest as f64).contains(&value.trunc());
    if fits { width.cut(value as i64 as u64) } else { lowest }
}
