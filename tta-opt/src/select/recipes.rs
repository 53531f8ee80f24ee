//! Ways to compute each primitive from others. Which of them a machine can follow, and which is
//! cheapest there, is found by pricing them all.

use adf::operation::Primitive::{self, *};
use tta_ir::{Action, Builder, Operand};

use super::division;

pub(super) type Recipe = fn(&mut Builder, Operand, Operand) -> Operand;

const SIGN: u32 = 1 << 31;
const ALL: u32 = u32::MAX;

/// Builds a nest of primitives, written as calls.
macro_rules! build {
    ($builder:ident, $primitive:ident($($rest:tt)*)) => { build!(@left $builder, $primitive, $($rest)*) };
    (@left $builder:ident, $primitive:ident, $inner:ident($($arguments:tt)*), $($rest:tt)*) => {{
        let left = build!($builder, $inner($($arguments)*));
        build!(@right $builder, $primitive, left, $($rest)*)
    }};
    (@left $builder:ident, $primitive:ident, $left:expr, $($rest:tt)*) => { build!(@right $builder, $primitive, $left, $($rest)*) };
    (@right $builder:ident, $primitive:ident, $left:expr, $inner:ident($($arguments:tt)*)) => {{
        let right = build!($builder, $inner($($arguments)*));
        $builder.compute($primitive, $left, right)
    }};
    (@right $builder:ident, $primitive:ident, $left:expr, $right:expr) => { $builder.compute($primitive, $left, $right) };
}
pub(super) use build;

/// `number` is the second input, if that is one.
pub(super) fn recipes(primitive: Primitive, number: Option<u32>) -> Vec<Recipe> {
    let mut recipes = number.map_or(Vec::new(), |number| by_number(primitive, number));
    recipes.extend(general(primitive));
    recipes
}

fn general(primitive: Primitive) -> &'static [Recipe] {
    match primitive {
        Add => &[|x, a, b| build!(x, Sub(a, Sub(0, b)))],
        Sub => &[|x, a, b| build!(x, Add(a, Add(Xor(b, ALL), 1)))],
        And => &[|x, a, b| build!(x, Xor(Xor(a, b), Or(a, b))), |x, a, b| build!(x, Sub(Add(a, b), Or(a, b)))],
        Or => &[|x, a, b| build!(x, Xor(Xor(a, b), And(a, b))), |x, a, b| build!(x, Sub(Add(a, b), And(a, b)))],
        Xor => &[|x, a, b| build!(x, Sub(Or(a, b), And(a, b)))],
        Eq => &[|x, a, b| build!(x, Xor(Ne(a, b), 1)), |x, a, b| build!(x, LtUnsigned(Xor(a, b), 1))],
        Ne => &[
            |x, a, b| build!(x, Xor(Eq(a, b), 1)),
            |x, a, b| build!(x, LtUnsigned(0, Xor(a, b))),
            |x, a, b| build!(x, ShrUnsigned(Or(Sub(a, b), Sub(b, a)), 31)),
        ],
        LtSigned => &[
            |x, a, b| build!(x, Xor(LeSigned(b, a), 1)),
            |x, a, b| build!(x, LtUnsigned(Xor(a, SIGN), Xor(b, SIGN))),
            |x, a, b| build!(x, ShrUnsigned(Xor(Sub(a, b), And(Xor(a, b), Xor(Sub(a, b), a))), 31)),
        ],
        LtUnsigned => {
            &[|x, a, b| build!(x, Xor(LeUnsigned(b, a), 1)), |x, a, b| build!(x, LtSigned(Xor(a, SIGN), Xor(b, SIGN)))]
        }
        LeSigned => &[|x, a, b| build!(x, Xor(LtSigned(b, a), 1))],
        LeUnsigned => &[|x, a, b| build!(x, Xor(LtUnsigned(b, a), 1))],
        Shl => &[|x, a, b| barrel(x, Shl, a, b)],
        ShrUnsigned => &[
            |x, a, b| barrel(x, ShrUnsigned, a, b),
            |x, a, b| build!(x, And(ShrSigned(a, b), Add(Shl(2, Xor(b, 31)), ALL))),
        ],
        ShrSigned => &[
            |x, a, b| barrel(x, ShrSigned, a, b),
            |x, a, b| build!(x, Sub(Xor(ShrUnsigned(a, b), ShrUnsigned(SIGN, b)), ShrUnsigned(SIGN, b))),
        ],
        RotateLeft => &[|x, a, b| build!(x, Or(Shl(a, And(b, 31)), ShrUnsigned(a, And(Sub(0, b), 31))))],
        SignExtend => &[
            |x, a, b| build!(x, ShrSigned(Shl(a, Sub(32, b)), Sub(32, b))),
            |x, a, b| build!(x, Sub(Xor(And(a, Sub(Shl(1, b), 1)), Shl(1, Sub(b, 1))), Shl(1, Sub(b, 1)))),
        ],
        MulHighUnsigned => &[high_product, |x, a, b| {
            build!(x, Add(MulHighSigned(a, b), Add(And(ShrSigned(a, 31), b), And(ShrSigned(b, 31), a))))
        }],
        MulHighSigned => {
            &[|x, a, b| build!(x, Sub(MulHighUnsigned(a, b), Add(And(ShrSigned(a, 31), b), And(ShrSigned(b, 31), a))))]
        }
        DivSigned => &[division::through_unsigned],
        RemSigned => &[|x, a, b| build!(x, Sub(a, Mul(DivSigned(a, b), b)))],
        RemUnsigned => &[|x, a, b| build!(x, Sub(a, Mul(DivUnsigned(a, b), b)))],
        CountOnes => &[count_ones],
        LeadingZeros => &[leading_zeros],
        FloatAdd => &[|x, a, b| build!(x, FloatSub(a, Xor(b, SIGN)))],
        FloatSub => &[|x, a, b| build!(x, FloatAdd(a, Xor(b, SIGN)))],
        FloatEq => &[|x, a, b| build!(x, And(FloatLe(a, b), FloatLe(b, a)))],
        FloatLt => &[|x, a, b| build!(x, And(FloatLe(a, b), Xor(FloatLe(b, a), 1)))],
        FloatLe => &[|x, a, b| build!(x, Or(FloatLt(a, b), FloatEq(a, b)))],
        _ => &[],
    }
}

fn by_number(primitive: Primitive, number: u32) -> Vec<Recipe> {
    match (primitive, number) {
        (Xor, ALL) => vec![|x, a, b| build!(x, Sub(b, a))],
        (LtSigned, 0) => vec![|x, a, _| build!(x, ShrUnsigned(a, 31))],
        (Shl, 1) => vec![|x, a, _| build!(x, Add(a, a))],
        (Shl, 2..32) => vec![|x, a, b| in_two_steps(x, Shl, a, b), multiply_to_shift],
        (ShrUnsigned, 1..32) => vec![
            |x, a, b| in_two_steps(x, ShrUnsigned, a, b),
            |x, a, b| build!(x, And(RotateLeft(a, Sub(32, b)), ShrUnsigned(ALL, b))),
            |x, a, b| build!(x, MulHighUnsigned(a, Shl(1, Sub(32, b)))),
            bit_by_bit,
        ],
        (ShrSigned, 31) => {
            vec![|x, a, _| build!(x, Sub(0, LtSigned(a, 0))), |x, a, b| in_two_steps(x, ShrSigned, a, b)]
        }
        (ShrSigned, 2..31) => vec![|x, a, b| in_two_steps(x, ShrSigned, a, b)],
        (Mul, _) => vec![shift_and_add],
        (RemUnsigned, _) if number.is_power_of_two() => vec![|x, a, b| build!(x, And(a, Sub(b, 1)))],
        (DivUnsigned, 1..) => vec![division::unsigned],
        (DivSigned, 1..) => vec![division::signed],
        _ => Vec::new(),
    }
}

pub(super) fn number(operand: Operand) -> u32 {
    operand.number().expect("this recipe is only for a number")
}

/// A stage for each bit of the amount.
fn barrel(x: &mut Builder, shift: Primitive, a: Operand, amount: Operand) -> Operand {
    (0..5).fold(a, |a, bit| {
        let (test, shifted) = (build!(x, Eq(And(amount, 1 << bit), 0)), x.compute(shift, a, 1 << bit));
        x.select(test, a, shifted)
    })
}

fn in_two_steps(x: &mut Builder, shift: Primitive, a: Operand, amount: Operand) -> Operand {
    let first = number(amount).next_power_of_two() / 2;
    let part = x.compute(shift, a, first);
    x.compute(shift, part, number(amount) - first)
}

fn multiply_to_shift(x: &mut Builder, a: Operand, amount: Operand) -> Operand {
    // Computing it would turn it back into a shift.
    x.emit(Action::Compute(Mul), &[a, (1 << number(amount)).into()], 1)[0]
}

/// For a machine that cannot shift right at all.
fn bit_by_bit(x: &mut Builder, a: Operand, amount: Operand) -> Operand {
    (number(amount)..u32::BITS).fold(Operand::ZERO, |sum, bit| {
        let (is_clear, more) = (build!(x, Eq(And(a, 1 << bit), 0)), x.compute(Add, sum, 1 << (bit - number(amount))));
        x.select(is_clear, sum, more)
    })
}

/// By Horner's rule, over the signed digits that have the fewest nonzero.
fn shift_and_add(x: &mut Builder, a: Operand, factor: Operand) -> Operand {
    match number(factor) {
        0 => Operand::ZERO,
        1 => a,
        ALL => build!(x, Sub(0, a)),
        even if even % 2 == 0 => {
            let odd = shift_and_add(x, a, ((even as i32 >> even.trailing_zeros()) as u32).into());
            x.compute(Shl, odd, even.trailing_zeros())
        }
        odd => {
            let (step, rest) = if odd % 4 == 1 || odd == 3 { (Add, odd - 1) } else { (Sub, odd + 1) };
            let rest = shift_and_add(x, a, rest.into());
            x.compute(step, rest, a)
        }
    }
}

/// From the four products of the halves.
fn high_product(x: &mut Builder, a: Operand, b: Operand) -> Operand {
    let [(a0, a1), (b0, b1)] = [a, b].map(|it| (x.compute(And, it, 0xffff), x.compute(ShrUnsigned, it, 16)));
    let first = build!(x, Add(Mul(a1, b0), ShrUnsigned(Mul(a0, b0), 16)));
    let second = build!(x, Add(Mul(a0, b1), And(first, 0xffff)));
    build!(x, Add(Add(Mul(a1, b1), ShrUnsigned(first, 16)), ShrUnsigned(second, 16)))
}

fn count_ones(x: &mut Builder, a: Operand, _: Operand) -> Operand {
    let pairs = build!(x, Sub(a, And(ShrUnsigned(a, 1), 0x5555_5555)));
    let nibbles = build!(x, Add(And(pairs, 0x3333_3333), And(ShrUnsigned(pairs, 2), 0x3333_3333)));
    let bytes = build!(x, And(Add(nibbles, ShrUnsigned(nibbles, 4)), 0x0f0f_0f0f));
    let halves = build!(x, Add(bytes, ShrUnsigned(bytes, 8)));
    build!(x, And(Add(halves, ShrUnsigned(halves, 16)), 63))
}

fn leading_zeros(x: &mut Builder, a: Operand, _: Operand) -> Operand {
    let smeared = (0..5).fold(a, |a, step| build!(x, Or(a, ShrUnsigned(a, 1 << step))));
    build!(x, Sub(32, CountOnes(smeared, 0)))
}

#[cfg(test)]
mod tests {
    use adf::Width;
    use itertools::iproduct;

    use super::*;

    const EDGES: [u32; 18] =
        [0, 1, 2, 3, 5, 7, 8, 10, 16, 31, 641, 0xffff, 0x1234_5679, SIGN - 1, SIGN, SIGN + 1, ALL - 6, ALL];

    /// Given numbers, the builder folds a recipe to its result.
    #[test]
    fn every_recipe_agrees_with_its_primitive() {
        let primitives = [
            Add,
            Sub,
            Mul,
            MulHighSigned,
            MulHighUnsigned,
            DivSigned,
            DivUnsigned,
            RemSigned,
            RemUnsigned,
            And,
            Or,
            Xor,
        ];
        let more =
            [Shl, ShrSigned, ShrUnsigned, RotateLeft, SignExtend, LeadingZeros, CountOnes, Eq, Ne, LtSigned, LeSigned];
        for (primitive, a, b) in iproduct!(
            primitives.into_iter().chain(more).chain([LtUnsigned, LeUnsigned, FloatEq, FloatLt, FloatLe]),
            EDGES,
            EDGES
        ) {
            let is_defined = match primitive {
                SignExtend => (1..32).contains(&b),
                _ => !(primitive.is_shift() && b >= 32 || primitive.divides() && b == 0),
            };
            for recipe in recipes(primitive, Some(b)).into_iter().filter(|_| is_defined) {
                let (mut builder, wanted) =
                    (Builder::default(), primitive.apply(Width::WORD, a.into(), b.into()) as u32);
                let result = recipe(&mut builder, a.into(), b.into());
                let unfolded = builder.computation(result).map(|(primitive, a, b)| builder.compute(primitive, a, b));
                assert_eq!(unfolded.unwrap_or(result).number(), Some(wanted), "{primitive:?}({a:#x}, {b:#x})");
            }
        }
    }
}
