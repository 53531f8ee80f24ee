//! Shifts, funnel shifts and reversals of any width.

use adf::operation::Primitive::{self, *};
use tta_ir::Operand;

use super::integers::Int;
use super::{Translator, Words};

impl Translator<'_, '_> {
    /// Shifts within the words first, and then by whole words.
    pub(super) fn shift(&mut self, primitive: Primitive, a: &Int, amount: Operand) -> Int {
        let mut words = if primitive == Shl { a.words.clone() } else { self.extended(a, primitive == ShrSigned) };
        if let [word] = words[..] {
            return Int::word(self.x.compute(primitive, word, amount), a.bits);
        }
        // Reversed, a shift to the left also moves words towards the start.
        let (fill, turn) = (self.fill(&words, primitive == ShrSigned), |words: &mut Words| {
            (primitive == Shl).then(|| words.reverse())
        });
        turn(&mut words);
        let within = self.x.compute(And, amount, 31);
        let word = |at: usize| match words.get(at + 1) {
            Some(&next) => self.across(primitive == Shl, words[at], next, within),
            None => self.x.compute(primitive, words[at], within),
        };
        words = (0..words.len()).map(word).collect();
        for stage in 0..words.len().next_power_of_two().ilog2() {
            let moved: Words =
                (0..words.len()).map(|at| words.get(at + (1 << stage)).copied().unwrap_or(fill)).collect();
            let bit = self.x.compute(And, amount, 32 << stage);
            let stays = self.x.compute(Eq, bit, 0);
            words = self.select(stays, &words, &moved);
        }
        turn(&mut words);
        a.with(words)
    }

    /// `word` shifted by less than 32, with bits of `next` coming in behind.
    fn across(&mut self, leftwards: bool, word: Operand, next: Operand, amount: Operand) -> Operand {
        let (with, against) = if leftwards { (Shl, ShrUnsigned) } else { (ShrUnsigned, Shl) };
        let incoming = match amount.number() {
            Some(0) => Operand::ZERO,
            Some(amount) => self.x.compute(against, next, 32 - amount),
            None => {
                let (first, rest) = (self.x.compute(against, next, 1), self.x.compute(Xor, amount, 31));
                self.x.compute(against, first, rest)
            }
        };
        let shifted = self.x.compute(with, word, amount);
        self.x.compute(Or, shifted, incoming)
    }

    pub(super) fn funnel(&mut self, leftwards: bool, high: &Int, low: &Int, amount: &Int) -> Int {
        let (bits, amount) = (high.bits, self.extended(amount, false)[0]);
        if bits == 32 && high.words == low.words {
            let amount = if leftwards { amount } else { self.x.compute(Sub, 0, amount) };
            return Int::word(self.x.compute(RotateLeft, high.top(), amount), bits);
        }
        let amount = if bits.is_power_of_two() {
            self.x.compute(And, amount, bits - 1)
        } else {
            self.compute(RemUnsigned, amount, bits)
        };
        let ((with, kept), (against, mut incoming)) = if leftwards {
            ((Shl, high), (ShrUnsigned, low.clone()))
        } else {
            ((ShrUnsigned, low), (Shl, high.clone()))
        };
        // No shift may be by the whole width, so one that could be is made in two steps.
        let first = u32::from(amount.number().is_none_or(|amount| amount == 0));
        incoming = self.shift(against, &incoming, first.into());
        let rest = self.x.compute(Sub, bits - first, amount);
        let (kept, incoming) = (self.shift(with, kept, amount), self.shift(against, &incoming, rest));
        self.bitwise(Or, &kept, &incoming)
    }

    /// Reverses the order of its groups of `group` bits.
    pub(super) fn reversed(&mut self, a: &Int, group: u32) -> Int {
        let size = a.bits.next_power_of_two().clamp(group, 32);
        let reverse = |mut word| {
            for step in (group.ilog2()..size.ilog2()).rev().map(|power| 1u32 << power) {
                let mask = (u32::MAX / ((1 << step) + 1)) & (u32::MAX >> (32 - size));
                let (low, high) = (self.x.compute(And, word, mask), self.x.compute(ShrUnsigned, word, step));
                let (up, down) = (self.x.compute(Shl, low, step), self.x.compute(And, high, mask));
                word = self.x.compute(Or, up, down);
            }
            word
        };
        let whole =
            Int { words: a.words.iter().rev().copied().map(reverse).collect(), bits: size * a.words.len() as u32 };
        let result = self.shift(ShrUnsigned, &whole, (whole.bits - a.bits).into());
        a.with(result.words)
    }
}
