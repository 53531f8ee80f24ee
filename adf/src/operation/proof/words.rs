//! The primitives on words whose bits are Boolean functions.
//!
//! What diagrams cannot hold, such as a product or a quotient, becomes a word of fresh variables
//! that is the same whenever the arguments are.

use std::array;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::{Itertools, iproduct};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::diagram::{Bit, Diagrams, FALSE, TRUE};
use crate::Width;
use crate::operation::{Access, Primitive};

pub(super) type Word = [Bit; 64];
/// The coefficient of each product of words, which are named by their index.
type Polynomial = BTreeMap<Vec<usize>, u64>;

const MOST_TERMS: usize = 64;

/// How sums are understood.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sums {
    /// Carry by carry, which sees how they relate to bitwise functions.
    Bitwise,
    /// As polynomials, which is cheap however scrambled the terms are.
    Algebraic,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Unknown {
    Input(usize),
    Apply(Primitive, Width, Box<[Word; 2]>),
    Load(Access, Box<Word>),
    Polynomial(Width, Polynomial),
}

pub(super) struct Words {
    pub bits: Diagrams,
    sums: Sums,
    unknowns: IndexSet<Unknown, FxBuildHasher>,
    factors: IndexSet<Word, FxBuildHasher>,
    polynomials: FxHashMap<(Word, Width), Polynomial>,
}

pub(super) fn constant(value: u64) -> Word {
    array::from_fn(|at| if value >> at & 1 == 1 { TRUE } else { FALSE })
}

pub(super) fn cut(word: Word, width: Width) -> Word {
    array::from_fn(|at| if at < width.bits() as usize { word[at] } else { FALSE })
}

fn as_constant(word: &Word) -> Option<u64> {
    word.iter().rev().try_fold(0, |value, &bit| (bit <= TRUE).then_some(value << 1 | u64::from(bit == TRUE)))
}

fn truth(bit: Bit) -> Word {
    array::from_fn(|at| if at == 0 { bit } else { FALSE })
}

fn shifted(primitive: Primitive, width: Width, word: Word, amount: usize) -> Word {
    let bits = width.bits() as usize;
    let bit = |at: usize| match primitive {
        Primitive::Shl => at.checked_sub(amount).map_or(FALSE, |from| word[from]),
        Primitive::ShrSigned => word[(at + amount).min(bits - 1)],
        Primitive::ShrUnsigned => word.get(at + amount).copied().unwrap_or(FALSE),
        _ => word[(at + bits - amount) % bits],
    };
    cut(array::from_fn(bit), width)
}

impl Words {
    pub fn new(sums: Sums) -> Self {
        let (unknowns, factors, polynomials) = Default::default();
        Self { bits: Diagrams::new(), sums, unknowns, factors, polynomials }
    }

    /// Diagrams stay small if the bits of one weight lie together, below those that steer a shift.
    pub fn unknown(&mut self, unknown: Unknown, steers: bool) -> Word {
        let index = self.unknowns.insert_full(unknown).0 as u32;
        array::from_fn(|at| self.bits.variable(u32::from(!steers) << 30 | (at as u32) << 20 | index))
    }

    pub fn select(&mut self, test: Bit, then: Word, otherwise: Word) -> Word {
        array::from_fn(|at| self.bits.choose(test, then[at], otherwise[at]))
    }

    pub fn differ(&mut self, a: Word, b: Word) -> Bit {
        (0..64).rev().fold(FALSE, |any, at| {
            let here = self.bits.xor(a[at], b[at]);
            self.bits.or(here, any)
        })
    }

    pub fn apply(&mut self, primitive: Primitive, width: Width, a: Word, b: Word) -> Word {
        use Primitive::*;
        let is_bitwise = self.sums == Sums::Bitwise;
        let word = match (primitive, as_constant(&a), as_constant(&b)) {
            (_, Some(a), Some(b)) => constant(primitive.apply(width, a, b)),
            (_, Some(_), None) if primitive.is_commutative() => self.apply(primitive, width, b, a),
            (And, ..) => array::from_fn(|at| self.bits.and(a[at], b[at])),
            (Or, ..) => array::from_fn(|at| self.bits.or(a[at], b[at])),
            (Xor, ..) => array::from_fn(|at| self.bits.xor(a[at], b[at])),
            (Add | Sub, ..) if is_bitwise => self.ripple(width, a, b, primitive == Sub),
            (Mul, _, Some(factor)) if is_bitwise => (0..64)
                .filter(|at| factor >> at & 1 == 1)
                .fold(constant(0), |sum, at| self.ripple(width, sum, shifted(Shl, width, a, at), false)),
            (Mul, ..) if let Some(product) = self.widening_product(width, a, b) => product,
            (Add | Sub | Mul, ..) if let Some(word) = self.algebraic(primitive, width, a, b) => word,
            (Shl | ShrSigned | ShrUnsigned | RotateLeft, ..) if width.bits().is_power_of_two() => {
                (0..width.bits().ilog2() as usize)
                    .fold(a, |word, at| self.select(b[at], shifted(primitive, width, word, 1 << at), word))
            }
            (SignExtend, _, Some(bits)) => array::from_fn(|at| a[at.min(bits.max(1) as usize - 1)]),
            (Ne, ..) => truth(self.differ(a, b)),
            (Eq, ..) => {
                let differ = self.differ(a, b);
                truth(self.bits.not(differ))
            }
            (LtSigned | LeSigned | LtUnsigned | LeUnsigned, ..) => truth(self.less(primitive, width, a, b)),
            _ => {
                let arguments = if primitive.is_commutative() { [a.min(b), a.max(b)] } else { [a, b] };
                self.unknown(Unknown::Apply(primitive, width, arguments.into()), false)
            }
        };
        cut(word, width)
    }

    fn ripple(&mut self, width: Width, a: Word, b: Word, subtracts: bool) -> Word {
        let (mut sum, mut carry) = (constant(0), FALSE);
        for at in 0..width.bits() as usize {
            let differ = self.bits.xor(a[at], b[at]);
            sum[at] = self.bits.xor(differ, carry);
            carry =
                if subtracts { self.bits.choose(differ, b[at], carry) } else { self.bits.choose(differ, carry, b[at]) };
        }
        sum
    }

    fn less(&mut self, primitive: Primitive, width: Width, a: Word, b: Word) -> Bit {
        let if_equal = if matches!(primitive, Primitive::LeSigned | Primitive::LeUnsigned) { TRUE } else { FALSE };
        let top = width.bits() as usize - 1;
        (0..=top).fold(if_equal, |below, at| {
            let differ = self.bits.xor(a[at], b[at]);
            self.bits.choose(differ, if at == top && primitive.reads_signs() { a[at] } else { b[at] }, below)
        })
    }

    /// A 64-bit product of extended words, as the two halves that a 32-bit program computes.
    fn widening_product(&mut self, width: Width, a: Word, b: Word) -> Option<Word> {
        let extends =
            |fill: fn(&Word) -> Bit| [a, b].iter().all(|word| word[32..].iter().all(|&bit| bit == fill(word)));
        let high = match width {
            Width::MAX if extends(|_| FALSE) => Primitive::MulHighUnsigned,
            Width::MAX if extends(|word| word[31]) => Primitive::MulHighSigned,
            _ => return None,
        };
        let halves =
            [Primitive::Mul, high].map(|it| self.apply(it, Width::WORD, cut(a, Width::WORD), cut(b, Width::WORD)));
        Some(array::from_fn(|at| halves[at / 32][at % 32]))
    }

    fn algebraic(&mut self, primitive: Primitive, width: Width, a: Word, b: Word) -> Option<Word> {
        let (a, b) = (self.polynomial(a, width), self.polynomial(b, width));
        let terms = match primitive {
            Primitive::Mul => iproduct!(&a, &b)
                .map(|((x, c), (y, d))| (x.iter().merge(y).copied().collect(), c.wrapping_mul(*d)))
                .collect_vec(),
            Primitive::Sub => a.into_iter().chain(b.into_iter().map(|(x, c)| (x, c.wrapping_neg()))).collect(),
            _ => a.into_iter().chain(b).collect(),
        };
        let mut sum = Polynomial::new();
        for (factors, coefficient) in terms {
            let total = sum.entry(factors).or_default();
            *total = width.cut(total.wrapping_add(coefficient));
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        (sum.len() <= MOST_TERMS && sum.keys().all(|factors| factors.len() <= MOST_TERMS)).then_some(())?;
        let word = cut(self.unknown(Unknown::Polynomial(width, sum.clone()), false), width);
        self.polynomials.insert((word, width), sum);
        Some(word)
    }

    fn polynomial(&mut self, word: Word, width: Width) -> Polynomial {
        match (as_constant(&word), self.polynomials.get(&(word, width))) {
            (Some(value), _) => [(Vec::new(), value)].into(),
            (_, Some(known)) => known.clone(),
            _ => [(vec![self.factors.insert_full(word).0], 1)].into(),
        }
    }
}
