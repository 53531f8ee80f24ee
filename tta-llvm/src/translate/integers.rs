//! Integers of any width: extension, sums, comparisons and bit counts.

use adf::operation::Primitive::{self, *};
use smallvec::smallvec;
use tta_ir::Operand;

use super::{Result, Translator, Words};

/// Also the bits of a pointer or a float.
#[derive(Clone)]
pub(super) struct Int {
    pub words: Words,
    pub bits: u32,
}

impl Int {
    pub fn word(word: Operand, bits: u32) -> Self {
        Self { words: smallvec![word], bits }
    }

    pub fn number(number: u32, bits: u32) -> Self {
        Self { words: (0..bits.div_ceil(32)).map(|index| if index == 0 { number } else { 0 }.into()).collect(), bits }
    }

    /// With the bits set for which `is_set` holds.
    pub fn pattern(bits: u32, is_set: impl Fn(u32) -> bool) -> Self {
        let word = |index: u32| {
            (0..32)
                .filter(|bit| 32 * index + bit < bits && is_set(32 * index + bit))
                .fold(0, |word, bit| word | 1u32 << bit)
        };
        Self { words: (0..bits.div_ceil(32)).map(|index| word(index).into()).collect(), bits }
    }

    pub fn with(&self, words: Words) -> Self {
        Self { words, bits: self.bits }
    }

    pub fn top(&self) -> Operand {
        self.words[self.words.len() - 1]
    }
}

impl Translator<'_, '_> {
    /// Its words, with the top one filled by zeros or by the sign.
    pub(super) fn extended(&mut self, int: &Int, signed: bool) -> Words {
        let (mut words, used) = (int.words.clone(), int.bits % 32);
        words[int.words.len() - 1] = match (used, signed) {
            (0, _) => int.top(),
            (_, false) if int.bits == 1 => int.top(),
            (_, true) if int.bits == 1 => self.x.compute(Sub, 0, int.top()),
            (_, false) => self.x.compute(And, int.top(), (1 << used) - 1),
            (_, true) => self.x.compute(SignExtend, int.top(), used),
        };
        words
    }

    /// A word of what lies above `words`.
    pub(super) fn fill(&mut self, words: &[Operand], signed: bool) -> Operand {
        if signed { self.x.compute(ShrSigned, words[words.len() - 1], 31) } else { Operand::ZERO }
    }

    pub(super) fn resize(&mut self, int: &Int, bits: u32, signed: bool) -> Int {
        let (mut words, count) =
            (if bits > int.bits { self.extended(int, signed) } else { int.words.clone() }, bits.div_ceil(32) as usize);
        let fill = self.fill(&words, signed && count > words.len());
        words.resize(count, fill);
        if bits == 1 && int.bits > 1 {
            words[0] = self.x.compute(And, words[0], 1);
        }
        Int { words, bits }
    }

    pub(super) fn binary(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Result<Int> {
        let result = match primitive {
            And | Or | Xor => return Ok(self.bitwise(primitive, a, b)),
            Add | Sub => self.sum(primitive, a, b),
            Mul => self.product(a, b),
            Shl | ShrSigned | ShrUnsigned => {
                let amount = self.extended(b, false)[0];
                self.shift(primitive, a, amount)
            }
            _ => self.quotient(primitive, a, b)?,
        };
        Ok(if a.bits == 1 { self.resize(&Int { bits: 32, ..result }, 1, false) } else { result })
    }

    pub(super) fn bitwise(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Int {
        a.with(a.words.iter().zip(&b.words).map(|(&a, &b)| self.x.compute(primitive, a, b)).collect())
    }

    pub(super) fn inverted(&mut self, a: &Int) -> Int {
        self.bitwise(Xor, a, &Int::pattern(if a.bits == 1 { 1 } else { a.bits.next_multiple_of(32) }, |_| true))
    }

    /// Or a difference.
    pub(super) fn sum(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Int {
        let (mut words, mut carry) = (Words::new(), Operand::ZERO);
        for (&a, &b) in a.words.iter().zip(&b.words) {
            let (partial, first) = self.with_carry(primitive, a, b);
            let (word, second) = self.with_carry(primitive, partial, carry);
            carry = self.x.compute(Or, first, second);
            words.push(word);
        }
        a.with(words)
    }

    pub(super) fn with_carry(&mut self, primitive: Primitive, a: Operand, b: Operand) -> (Operand, Operand) {
        let result = self.x.compute(primitive, a, b);
        let carry = match primitive {
            _ if b.number() == Some(0) => Operand::ZERO,
            Add => self.x.compute(LtUnsigned, result, a),
            _ => self.x.compute(LtUnsigned, a, b),
        };
        (result, carry)
    }

    pub(super) fn compare(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Operand {
        let signed = primitive.reads_signs();
        let (a, b) = (self.extended(a, signed), self.extended(b, signed));
        match (primitive, &a[..], &b[..]) {
            (_, &[a], &[b]) => self.x.compute(primitive, a, b),
            (Eq | Ne, ..) => {
                let differences = a.iter().zip(&b).fold(Operand::ZERO, |all, (&a, &b)| {
                    let difference = self.x.compute(Xor, a, b);
                    self.x.compute(Or, all, difference)
                });
                self.x.compute(primitive, differences, 0)
            }
            _ => {
                let lowest = self.x.compute(
                    if matches!(primitive, LtSigned | LtUnsigned) { LtUnsigned } else { LeUnsigned },
                    a[0],
                    b[0],
                );
                (1..a.len()).fold(lowest, |below, at| {
                    let less =
                        self.x.compute(if signed && at + 1 == a.len() { LtSigned } else { LtUnsigned }, a[at], b[at]);
                    let equal = self.x.compute(Eq, a[at], b[at]);
                    let decided_below = self.x.compute(And, equal, below);
                    self.x.compute(Or, less, decided_below)
                })
            }
        }
    }

    pub(super) fn is_negative(&mut self, a: &Int) -> Operand {
        self.compare(LtSigned, a, &Int::number(0, a.bits))
    }

    pub(super) fn choose(&mut self, test: Operand, then: &Int, otherwise: &Int) -> Int {
        then.with(self.select(test, &then.words, &otherwise.words))
    }

    pub(super) fn negative_if(&mut self, test: Operand, a: &Int) -> Int {
        let negated = self.sum(Sub, &Int::number(0, a.bits), a);
        self.choose(test, &negated, a)
    }

    pub(super) fn count_ones(&mut self, a: &Int) -> Int {
        let count = self.extended(a, false).into_iter().fold(Operand::ZERO, |sum, word| {
            let ones = self.x.compute(CountOnes, word, 0);
            self.x.compute(Add, sum, ones)
        });
        self.resize(&Int::word(count, 32), a.bits, false)
    }

    pub(super) fn leading_zeros(&mut self, a: &Int) -> Int {
        let words = self.extended(a, false);
        let lowest = self.x.compute(LeadingZeros, words[0], 0);
        let count = words[1..].iter().fold(lowest, |below, &word| {
            let (own, is_zero, more) =
                (self.x.compute(LeadingZeros, word, 0), self.x.compute(Eq, word, 0), self.x.compute(Add, below, 32));
            self.x.select(is_zero, more, own)
        });
        let count = self.x.compute(Sub, count, a.bits.next_multiple_of(32) - a.bits);
        self.resize(&Int::word(count, 32), a.bits, false)
    }

    pub(super) fn trailing_zeros(&mut self, a: &Int) -> Int {
        let (below, inverse) = (self.sum(Sub, a, &Int::number(1, a.bits)), self.inverted(a));
        let zeros = self.bitwise(And, &below, &inverse);
        self.count_ones(&zeros)
    }
}
