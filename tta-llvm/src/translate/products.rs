//! Multiplication and division of any width, by routines where the machine cannot do them.

use adf::operation::Primitive::{self, *};
use smallvec::smallvec;
use tta_asm::Failure;
use tta_ir::{Operand, Transfer};

use super::integers::Int;
use super::{Result, Translator, Words};
use crate::data;

impl Translator<'_, '_> {
    /// Whether `primitive` needs no routine here.
    pub(super) fn is_inline(&mut self, primitive: Primitive, a: Operand, b: Operand) -> bool {
        let number = b.number().or(a.number().filter(|_| primitive.is_commutative()));
        a.number().and(b.number()).is_some() || (self.program.abilities)(primitive, number)
    }

    /// A product, a quotient or a remainder of words.
    pub(super) fn compute(&mut self, primitive: Primitive, a: Operand, b: impl Into<Operand>) -> Operand {
        let b = b.into();
        if self.is_inline(primitive, a, b) && !(primitive.divides() && b.number() == Some(0)) {
            return self.x.compute(primitive, a, b);
        }
        let name = match primitive {
            Mul => "__tta_multiply",
            MulHighUnsigned => "__tta_multiply_high",
            _ => return self.divide_by_routine(primitive, &[a], &[b])[0],
        };
        self.routine(name, &[a, b], 1)[0]
    }

    pub(super) fn product(&mut self, a: &Int, b: &Int) -> Int {
        if let (Some(x), Some(y)) = (self.signed_word(a), self.signed_word(b))
            && self.is_inline(MulHighSigned, x, y)
        {
            return a.with(smallvec![self.compute(Mul, x, y), self.x.compute(MulHighSigned, x, y)]);
        }
        let count = a.words.len();
        let mut words: Words = smallvec![Operand::ZERO; count];
        for (row, &x) in a.words.iter().enumerate() {
            let mut carry = Operand::ZERO;
            for (at, &y) in (row..count).zip(&b.words) {
                let low = self.compute(Mul, x, y);
                let (partial, first) = self.with_carry(Add, low, words[at]);
                let (word, second) = self.with_carry(Add, partial, carry);
                words[at] = word;
                if at + 1 < count {
                    let high = self.compute(MulHighUnsigned, x, y);
                    carry = [first, second].into_iter().fold(high, |sum, bit| self.x.compute(Add, sum, bit));
                }
            }
        }
        a.with(words)
    }

    /// The low word of two, if the high one is only its sign.
    fn signed_word(&mut self, int: &Int) -> Option<Operand> {
        let &[low, high] = &int.words[..] else { return None };
        let is_sign = match (low.number(), high.number()) {
            (Some(low), Some(high)) => high as i32 == low as i32 >> 31,
            _ => self.x.computation(high) == Some((ShrSigned, low, 31.into())),
        };
        is_sign.then_some(low)
    }

    /// Or a remainder.
    pub(super) fn quotient(&mut self, primitive: Primitive, a: &Int, b: &Int) -> Result<Int> {
        let signed = primitive.reads_signs();
        let (x, y) = (self.extended(a, signed), self.extended(b, signed));
        Ok(a.with(match x.len() {
            1 => smallvec![self.compute(primitive, x[0], y[0])],
            2 => self.divide_by_routine(primitive, &x, &y),
            _ => self.divide_in_memory(primitive, &x, &y)?,
        }))
    }

    fn check_divisor(&mut self, divisor: &[Operand]) {
        let any = divisor.iter().fold(Operand::ZERO, |any, &word| self.x.compute(Or, any, word));
        let is_zero = self.x.compute(Eq, any, 0);
        self.fail_if(is_zero, Failure::DivisionByZero);
    }

    fn divide_by_routine(&mut self, primitive: Primitive, a: &[Operand], b: &[Operand]) -> Words {
        let stem = match primitive {
            DivSigned => "divide",
            DivUnsigned => "divide_unsigned",
            RemSigned => "remainder",
            _ => "remainder_unsigned",
        };
        self.check_divisor(b);
        self.wide_routine(&format!("__tta_{stem}{}", 32 * a.len()), &[a, b], a.len())
    }

    fn divide_in_memory(&mut self, primitive: Primitive, a: &[Operand], b: &[Operand]) -> Result<Words> {
        self.check_divisor(b);
        let (count, transfer) = (a.len(), Transfer { space: data::space(self.program.machine, 0)?, bytes: 4 });
        let start = self.reserve(self.outgoing.start, 12 * count as u64, 4) as i32;
        for (&word, at) in a.iter().chain(b).zip(0..) {
            let address = self.x.local(start + 4 * at);
            self.x.store(transfer, address, word, &None);
        }
        let arguments = [self.x.local(start), (count as u32).into(), u32::from(primitive.reads_signs()).into()];
        self.routine("__tta_divide_words", &arguments, 0);
        let first = if matches!(primitive, DivSigned | DivUnsigned) { 0 } else { 2 * count as i32 };
        let load = |at| {
            let address = self.x.local(start + 4 * (first + at));
            self.x.load(transfer, address, &None)
        };
        Ok((0..count as i32).map(load).collect())
    }
}
