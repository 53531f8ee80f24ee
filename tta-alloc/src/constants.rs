//! Builds the constants that no immediate of the machine is wide enough for.

use adf::{Diagnostic, Width};
use tta_asm::{Constant, Symbol};
use tta_sched::Operand;

use crate::expand::Emitter;

impl Emitter<'_> {
    /// `operand`, or a temporary with its value if it is such a constant.
    pub fn loadable(&mut self, operand: Operand) -> Result<Operand, Diagnostic> {
        match operand {
            Operand::Constant(constant)
                if !matches!(constant.symbol, Some(Symbol::Code(_))) && !self.convention.target.can_load(constant) =>
            {
                let word = self.convention.target.word;
                self.build(word.cut(constant.value as u64)).ok_or_else(|| {
                    Diagnostic::new(format!("no immediate is wide enough for the constant {}", constant.value))
                        .help("widen a short immediate, add a long one, or add `add` so that it can be built")
                })
            }
            _ => Ok(operand),
        }
    }

    /// By negating a small number, or else from the top down, a field at a time.
    fn build(&mut self, value: u64) -> Option<Operand> {
        let (target, arithmetic) = (&self.convention.target, &self.convention.arithmetic);
        let fits = |value: u64| target.can_load((value as i64).into());
        let constant = |value: u64| Operand::Constant(Constant::from(target.word.signed(value)));
        let negated = target.word.cut(value.wrapping_neg());
        if fits(value) {
            return Some(constant(value));
        } else if let Some(sub) = arithmetic.sub.as_ref().filter(|_| fits(0) && fits(negated)) {
            return Some(self.compute(sub, &[constant(0), constant(negated)]));
        }
        // A sign-extended field can fill a narrow bus with ones, so all ones alone proves nothing.
        let field =
            (1..target.word.bits()).take_while(|&bits| fits(1 << (bits - 1)) && fits((1 << bits) - 1)).last()?;
        let (add, low) = (arithmetic.add.as_ref()?, Width::clamped(field).cut(value));
        let mut high = self.build(value >> field)?;
        high = match &arithmetic.shl {
            Some(shl) => self.compute(shl, &[high, constant(field.into())]),
            None => (0..field).fold(high, |high, _| self.compute(add, &[high, high])),
        };
        Some(if low == 0 { high } else { self.compute(add, &[high, constant(low)]) })
    }
}
