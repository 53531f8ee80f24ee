//! Division without a divider, or with only an unsigned one. The multipliers are those of Granlund
//! and Montgomery, "Division by invariant integers using multiplication".

use adf::operation::Primitive::*;
use tta_ir::{Builder, Operand};

use super::recipes::{build, number};

/// The smallest `(m, s)` for which `x / divisor` is `x * m >> (32 + s)`, for every `x` up to `largest`.
fn multiplier(divisor: u32, largest: u32) -> (u64, u32) {
    let attempt = |shift: u32| {
        let power = 1u128 << (32 + shift);
        let multiplier = power.div_ceil(divisor.into());
        ((multiplier * u128::from(divisor) - power) * u128::from(largest) < power).then_some((multiplier as u64, shift))
    };
    (0..=u32::BITS).find_map(attempt).expect("33 bits are always enough")
}

pub(super) fn unsigned(x: &mut Builder, a: Operand, divisor: Operand) -> Operand {
    let divisor = number(divisor);
    if divisor.is_power_of_two() {
        return x.compute(ShrUnsigned, a, divisor.ilog2());
    } else if divisor > u32::MAX / 2 {
        return x.compute(LtUnsigned, divisor - 1, a);
    }
    let (multiplier, shift) = multiplier(divisor, u32::MAX);
    let high = x.compute(MulHighUnsigned, a, multiplier as u32);
    match u32::try_from(multiplier) {
        Ok(_) => x.compute(ShrUnsigned, high, shift),
        // The 33rd bit adds `a` once more, which is done by halves so that nothing overflows.
        Err(_) => build!(x, ShrUnsigned(Add(ShrUnsigned(Sub(a, high), 1), high), shift - 1)),
    }
}

pub(super) fn signed(x: &mut Builder, a: Operand, divisor: Operand) -> Operand {
    let divisor = number(divisor) as i32;
    let (size, sign) = (divisor.unsigned_abs(), x.compute(ShrSigned, a, 31));
    let quotient = if size.is_power_of_two() {
        build!(x, ShrSigned(Add(a, And(sign, size - 1)), size.ilog2()))
    } else {
        // An unsigned product takes a negative `a` to be larger by 2^32.
        let (multiplier, shift) = multiplier(size, 1 << 31);
        let multiplier = multiplier as u32;
        build!(x, Sub(ShrSigned(Sub(MulHighUnsigned(a, multiplier), And(sign, multiplier)), shift), sign))
    };
    if divisor < 0 { x.compute(Sub, 0, quotient) } else { quotient }
}

pub(super) fn through_unsigned(x: &mut Builder, a: Operand, b: Operand) -> Operand {
    let [a_sign, b_sign] = [a, b].map(|it| x.compute(ShrSigned, it, 31));
    let quotient = build!(x, DivUnsigned(Sub(Xor(a, a_sign), a_sign), Sub(Xor(b, b_sign), b_sign)));
    build!(x, Sub(Xor(quotient, Xor(a_sign, b_sign)), Xor(a_sign, b_sign)))
}
