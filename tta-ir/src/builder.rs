//! Makes straight-line code on 32-bit words, and leaves out what is constant, needless or made already.

use std::sync::Arc;

use adf::operation::Primitive::{self, *};
use adf::{Line, Width};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{Constant, VariableId};

use crate::{Action, Condition, Extent, Extents, Instruction, Operand, Reference, Transfer, ValueId};

/// A value from further back is made again, which is cheaper than keeping it in a register so long.
const REUSE_DISTANCE: usize = 48;

#[derive(Default)]
pub struct Builder {
    pub values: PrimaryMap<ValueId, Option<VariableId>>,
    pub extents: Extents,
    /// Given to what is made from now on.
    pub line: Line,
    instructions: Vec<Instruction>,
    /// The index of each pure instruction since the last call.
    made: FxHashMap<(Action, SmallVec<[Operand; 2]>), usize>,
    computations: FxHashMap<ValueId, (Primitive, Operand, Operand)>,
    locals: SecondaryMap<ValueId, Option<i32>>,
}

impl Builder {
    pub fn new(values: PrimaryMap<ValueId, Option<VariableId>>, extents: Extents) -> Self {
        Self { values, extents, ..Self::default() }
    }

    /// Ends a block.
    pub fn take(&mut self) -> Vec<Instruction> {
        (self.made, self.computations) = Default::default();
        std::mem::take(&mut self.instructions)
    }

    /// Adds `instruction` as it is.
    pub fn push(&mut self, instruction: Instruction) {
        self.extents.note(&instruction);
        match (instruction.action, &instruction.inputs[..]) {
            (Action::Compute(primitive), &[a, b]) => {
                _ = self.computations.insert(instruction.outputs[0], (primitive, a, b))
            }
            (Action::Local(offset), _) => self.locals[instruction.outputs[0]] = Some(offset),
            (Action::Call(_) | Action::CallPointer, _) => (self.made, self.computations) = Default::default(),
            _ => {}
        }
        self.instructions.push(instruction);
    }

    pub fn emit(&mut self, action: Action, inputs: &[Operand], outputs: usize) -> Vec<Operand> {
        self.emit_with(outputs, Instruction::new(action, inputs, &[], self.line))
    }

    /// Gives `instruction` that many new outputs.
    pub fn emit_with(&mut self, outputs: usize, mut instruction: Instruction) -> Vec<Operand> {
        instruction.outputs = (0..outputs).map(|_| self.values.push(None)).collect();
        let results = instruction.outputs.iter().copied().map(Operand::Value).collect();
        self.push(instruction);
        results
    }

    fn pure(&mut self, action: Action, inputs: &[Operand]) -> Operand {
        let (next, key) = (self.instructions.len(), (action, inputs.into()));
        if let Some(&index) = self.made.get(&key).filter(|&&index| next - index <= REUSE_DISTANCE) {
            return Operand::Value(self.instructions[index].outputs[0]);
        }
        self.made.insert(key, next);
        self.emit(action, inputs, 1)[0]
    }

    pub fn local(&mut self, offset: i32) -> Operand {
        self.pure(Action::Local(offset), &[])
    }

    /// Its offset among the locals, if it is the address of one.
    pub fn local_offset(&self, operand: Operand) -> Option<i32> {
        self.locals[operand.value()?]
    }

    pub fn load(&mut self, transfer: Transfer, address: Operand, reference: &Option<Arc<Reference>>) -> Operand {
        let load = Instruction::new(Action::Load(transfer), &[address], &[], self.line);
        self.emit_with(1, Instruction { reference: reference.clone(), ..load })[0]
    }

    pub fn store(&mut self, transfer: Transfer, address: Operand, value: Operand, reference: &Option<Arc<Reference>>) {
        let value = self.low_bits(value, 8 * u32::from(transfer.bytes));
        let store = Instruction::new(Action::Store(transfer), &[address, value], &[], self.line);
        self.push(Instruction { reference: reference.clone(), ..store });
    }

    /// `then` if the low bit of `test` is 1.
    pub fn select(&mut self, test: Operand, then: impl Into<Operand>, otherwise: impl Into<Operand>) -> Operand {
        let (condition, then, otherwise) = (self.condition(test), then.into(), otherwise.into());
        let [then, otherwise] = if condition.inverted { [otherwise, then] } else { [then, otherwise] };
        let guard = Condition { test: condition.test, inverted: false };
        match (guard.outcome(), then.number(), otherwise.number()) {
            (Some(holds), ..) => {
                if holds {
                    then
                } else {
                    otherwise
                }
            }
            _ if then == otherwise => then,
            (_, Some(1), Some(0)) => self.compute(And, guard.test, 1),
            _ => {
                let select = Instruction::new(Action::Select, &[then, otherwise], &[], self.line);
                self.emit_with(1, Instruction { guard: Some(guard), ..select })[0]
            }
        }
    }

    /// The simplest way to ask whether the low bit of `test` is 1.
    pub fn condition(&self, test: Operand) -> Condition {
        match self.with_number(test) {
            Some((primitive @ (Xor | And), inner, number)) if number & 1 == 1 => {
                let inner = self.condition(inner);
                Condition { inverted: inner.inverted != (primitive == Xor), ..inner }
            }
            _ => Condition { test, inverted: false },
        }
    }

    /// How `operand` was computed, if that was in this block and since the last call.
    pub fn computation(&self, operand: Operand) -> Option<(Primitive, Operand, Operand)> {
        self.computations.get(&operand.value()?).copied()
    }

    fn with_number(&self, operand: Operand) -> Option<(Primitive, Operand, u32)> {
        self.computation(operand).and_then(|(primitive, a, b)| Some((primitive, a, b.number()?)))
    }

    /// Something with the same low `bits` as `operand`.
    fn low_bits(&self, operand: Operand, bits: u32) -> Operand {
        match self.with_number(operand) {
            Some((And, inner, mask)) if mask.trailing_ones() >= bits => self.low_bits(inner, bits),
            Some((SignExtend, inner, kept)) if kept >= bits => self.low_bits(inner, bits),
            _ => operand,
        }
    }

    pub fn compute(&mut self, primitive: Primitive, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        let (a, b) = (a.into(), b.into());
        let simpler = match (a.number(), b.number()) {
            (Some(x), Some(y)) if y != 0 || !primitive.divides() => Some(fold(primitive, [a, b], x, y)),
            (Some(_), None) if primitive.is_commutative() => Some(self.compute(primitive, b, a)),
            (Some(0), None) if primitive.is_shift() => Some(a),
            (None, Some(number)) => self.by_number(primitive, a, b, number),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.pure(Action::Compute(primitive), &[a, b]))
    }

    fn by_number(&mut self, primitive: Primitive, a: Operand, b: Operand, number: u32) -> Option<Operand> {
        let Extent { unsigned, signed } = self.extents.get(a);
        Some(match (primitive, number, self.with_number(a)) {
            _ if primitive.passes_through(Width::WORD, Width::clamped(unsigned), number.into()) => a,
            (Mul | DivSigned | DivUnsigned, 1, _) | (RotateLeft, 0, _) => a,
            (SignExtend, ..) if signed <= number => a,
            (Ne, 1, _) | (Eq, 0, _) if unsigned <= 1 => self.compute(Xor, a, 1),
            (Eq, 1, _) if unsigned <= 1 => a,
            (And, ..) if number.trailing_zeros() >= unsigned => Operand::ZERO,
            (Mul | MulHighSigned | MulHighUnsigned | LtUnsigned, 0, _) | (MulHighUnsigned, 1, _) => Operand::ZERO,
            (ShrUnsigned, ..) if number >= unsigned => Operand::ZERO,
            (Shl | ShrSigned | RotateLeft, u32::BITS.., _) => self.compute(primitive, a, number % u32::BITS),
            (Mul, ..) if number.is_power_of_two() => self.compute(Shl, a, number.ilog2()),
            (Sub, ..) => self.compute(Add, a, number.wrapping_neg()),
            (Add, ..) if let Some(offset) = self.local_offset(a) => self.local(offset.wrapping_add_unsigned(number)),
            (Add | And | Or | Xor, _, Some((inner, ..))) if inner == primitive => {
                let (_, x, first) = self.computation(a)?;
                let both = self.compute(primitive, first, b);
                self.compute(primitive, x, both)
            }
            (And | SignExtend | Shl, ..) => {
                let needed = match primitive {
                    And => u32::BITS - number.leading_zeros(),
                    SignExtend => number,
                    _ => u32::BITS - number,
                };
                let bare = Some(self.low_bits(a, needed)).filter(|&bare| bare != a)?;
                self.compute(primitive, bare, b)
            }
            _ => return None,
        })
    }
}

/// An offset from a datum's address still names the datum.
fn fold(primitive: Primitive, operands: [Operand; 2], a: u32, b: u32) -> Operand {
    let value = Width::WORD.signed(primitive.apply(Width::WORD, a.into(), b.into()));
    let symbol = match operands {
        [Operand::Constant(a), Operand::Constant(b)] if primitive == Add && value >= 0 => a.symbol.xor(b.symbol),
        _ => None,
    };
    Operand::Constant(Constant { value, symbol })
}
