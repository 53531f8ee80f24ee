//! Loads and stores of the sizes that a machine lacks, from those that it has.

use std::sync::Arc;

use adf::operation::ByteOrder;
use adf::operation::Primitive::*;
use smallvec::smallvec;
use tta_ir::{Action, Builder, Operand, Reference, Transfer, ValueId};

use super::pattern::{Leaf, Pattern, Token};
use super::recipes::build;
use super::repertoire::Repertoire;

type Facts = Option<Arc<Reference>>;

fn bits(transfer: Transfer) -> u32 {
    8 * u32::from(transfer.bytes)
}

fn mask(transfer: Transfer) -> u32 {
    u32::MAX >> (u32::BITS - bits(transfer))
}

impl Repertoire<'_> {
    pub(super) fn load(
        &mut self,
        x: &mut Builder,
        transfer: Transfer,
        address: Operand,
        facts: &Facts,
    ) -> Option<Operand> {
        let (word, mask) = (Transfer { bytes: 4, ..transfer }, mask(transfer));
        if self.loads_with_sign(transfer) {
            // Freezing keeps the builder from seeing that the mask undoes the extension.
            let loaded = x.load(transfer, address, facts);
            let extended = x.compute(SignExtend, loaded, bits(transfer));
            let frozen = x.emit(Action::Freeze, &[extended], 1)[0];
            Some(x.compute(And, frozen, mask))
        } else if self.direct_cost(Token::Load(word), &[None]).is_some() {
            let (address, shift) = self.within_word(x, transfer, address);
            let loaded = x.load(word, address, &widened(facts));
            Some(build!(x, And(ShrUnsigned(loaded, shift), mask)))
        } else {
            let (half, addresses) = self.halves(x, transfer, address)?;
            let [low, high] = addresses.map(|address| x.load(half, address, facts));
            Some(build!(x, Or(low, Shl(high, 8 * u32::from(half.bytes)))))
        }
    }

    pub(super) fn store(
        &mut self,
        x: &mut Builder,
        transfer: Transfer,
        (address, value): (Operand, Operand),
        facts: &Facts,
    ) -> Option<()> {
        let (word, mask) = (Transfer { bytes: 4, ..transfer }, mask(transfer));
        let has = |this: &mut Self, transfer| this.direct_cost(Token::Store(transfer), &[None, None]).is_some();
        if has(self, word) && !has(self, Transfer { bytes: 1, ..transfer }) {
            let ((address, shift), facts) = (self.within_word(x, transfer, address), widened(facts));
            let old = x.load(word, address, &facts);
            let new = build!(x, Xor(old, Shl(And(Xor(ShrUnsigned(old, shift), value), mask), shift)));
            x.store(word, address, new, &facts);
        } else {
            let ((half, [low, high]), upper) =
                (self.halves(x, transfer, address)?, x.compute(ShrUnsigned, value, bits(transfer) / 2));
            x.store(half, low, value, facts);
            x.store(half, high, upper, facts);
        }
        Some(())
    }

    fn loads_with_sign(&mut self, transfer: Transfer) -> bool {
        let tokens =
            smallvec![Token::Leaf(0), Token::Load(transfer), Token::Number(bits(transfer)), Token::Compute(SignExtend)];
        self.find(Pattern { tokens, leaves: smallvec![Leaf::Word] }, &[Operand::Value(ValueId::from_u32(0))]).is_some()
    }

    /// The address of the word that holds it, and how far up in that word it lies.
    fn within_word(&self, x: &mut Builder, transfer: Transfer, address: Operand) -> (Operand, Operand) {
        let last = 4 - u32::from(transfer.bytes);
        let flip = if self.target.machine.byte_order == ByteOrder::Big { last } else { 0 };
        (x.compute(And, address, !3), build!(x, Shl(Xor(And(address, last), flip), 3)))
    }

    /// The addresses of its low half and of its high half.
    fn halves(&self, x: &mut Builder, transfer: Transfer, address: Operand) -> Option<(Transfer, [Operand; 2])> {
        let half = Some(Transfer { bytes: transfer.bytes / 2, ..transfer }).filter(|half| half.bytes > 0)?;
        let second = x.compute(Add, address, u32::from(half.bytes));
        Some((
            half,
            if self.target.machine.byte_order == ByteOrder::Big { [second, address] } else { [address, second] },
        ))
    }
}

/// A whole word also touches the neighbours, of which nothing is known.
fn widened(facts: &Facts) -> Facts {
    facts.as_ref().map(|facts| Arc::new(Reference { volatile: facts.volatile, ..Reference::default() }))
}
