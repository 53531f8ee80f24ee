//! Operands, and the instructions that only compute.

use adf::operation::Primitive;
use adf::{Diagnostic, Width};
use smallvec::smallvec;
use tta_asm::{Constant, DatumId, Symbol};
use tta_ir::{Object, Operand};

use super::integers::Int;
use super::{Binding, Result, Translator, Words, malformed};
use crate::runtime::HEAP;
use crate::syntax::{Cast, Op, Type, Typed, Value};

/// Of one value outside memory.
const MOST_WORDS: u64 = 4096;

impl Translator<'_, '_> {
    pub(super) fn checked_words(&self, ty: &Type) -> Result<usize> {
        (ty.words() <= MOST_WORDS).then_some(ty.words() as usize).ok_or_else(|| {
            Diagnostic::new(format!("a value takes more than {MOST_WORDS} words"))
                .help("keep it in memory, and pass its address")
        })
    }

    pub(super) fn words(&mut self, Typed { ty, value }: &Typed) -> Result<Words> {
        let count = self.checked_words(ty)?;
        let words = match value {
            Value::Local(id) => {
                match self.bindings[*id].clone().ok_or_else(|| malformed("a value is used before it is defined"))? {
                    Binding::Words(words) => words,
                    Binding::Local(offset) => smallvec![self.x.local(offset)],
                }
            }
            Value::Global(name) => smallvec![self.address_of(name)],
            Value::Number(words) if *ty == Type::Integer(1) => smallvec![(words[0] & 1).into()],
            Value::Number(words) => {
                let fill = words.last().map_or(0, |&top| (top as i32 >> 31) as u32);
                (0..count).map(|index| words.get(index).copied().unwrap_or(fill).into()).collect()
            }
            Value::Label(number) => smallvec![(*number).into()],
            Value::Zero => smallvec![Operand::ZERO; count],
            Value::Bytes(bytes) => bytes.iter().map(|&byte| u32::from(byte).into()).collect(),
            Value::Members(members) => members
                .iter()
                .try_fold(Words::new(), |all, member| Ok(all.into_iter().chain(self.words(member)?).collect()))?,
            Value::Expression(op, operands) => self.expression(op, operands)?,
        };
        (words.len() == count)
            .then_some(words)
            .ok_or_else(|| malformed("a value does not have the type that it is given"))
    }

    pub(super) fn int(&mut self, operand: &Typed) -> Result<Int> {
        Ok(Int { bits: scalar_bits(&operand.ty)?, words: self.words(operand)? })
    }

    /// As an unsigned number of 32 bits.
    pub(super) fn word(&mut self, operand: &Typed) -> Result<Operand> {
        let int = self.int(operand)?;
        Ok(self.resize(&int, 32, false).words[0])
    }

    fn datum_named(&self, name: &str) -> Option<DatumId> {
        self.program.memory.variables.get(&self.program.linker.resolve(Some(self.object), name)?).copied()
    }

    /// What is optional and missing has the address 0.
    fn address_of(&self, name: &str) -> Operand {
        let (program, memory) = (&self.program, &self.program.memory);
        let function =
            program.linker.resolve(Some(self.object), name).and_then(|symbol| program.functions.get(&symbol));
        match (function, self.datum_named(name).or(memory.heap.filter(|_| HEAP.contains(&name)))) {
            (Some(&(id, _)), _) => Operand::Constant(tta_ir::address_of(id)),
            (_, Some(id)) => {
                let value = Width::WORD
                    .signed(memory.data[id].address + if name == HEAP[1] { memory.data[id].size } else { 0 });
                Operand::Constant(Constant { value, symbol: (value >= 0).then_some(Symbol::Data(id)) })
            }
            _ => Operand::ZERO,
        }
    }

    pub(super) fn object_of(&self, pointer: &Value) -> Option<Object> {
        match pointer {
            Value::Local(id) => self.objects[*id],
            Value::Global(name) => self.datum_named(name).map(Object::Datum),
            Value::Expression(op, operands) if matches!(**op, Op::Address(_)) => self.object_of(&operands[0].value),
            _ => None,
        }
    }

    pub(super) fn expression(&mut self, op: &Op, operands: &[Typed]) -> Result<Words> {
        Ok(match (op, operands) {
            (&Op::Binary { primitive, .. }, [a, b]) if a.ty == b.ty => {
                let read = if primitive.reads_floats() { Self::float } else { Self::int };
                let (a, b) = (read(self, a)?, read(self, b)?);
                if primitive.reads_floats() {
                    self.float_arithmetic(primitive, &a, &b).words
                } else {
                    self.binary(primitive, &a, &b)?.words
                }
            }
            (&Op::Compare { primitive, swapped }, [a, b]) if a.ty == b.ty => {
                let (a, b) = (self.int(a)?, self.int(b)?);
                smallvec![if swapped { self.compare(primitive, &b, &a) } else { self.compare(primitive, &a, &b) }]
            }
            (&Op::FloatCompare(outcomes), [a, b]) if a.ty == b.ty => {
                let (a, b) = (self.float(a)?, self.float(b)?);
                smallvec![self.float_compare(outcomes, &a, &b)]
            }
            (Op::FloatRemainder, [a, _]) => self.library_call("fmod", operands, &a.ty)?,
            (Op::FloatNegate, [a]) => self.float(a).map(|a| self.negated(&a).words)?,
            (&Op::Cast(Cast::Resize { signed }, ref to), [from]) => {
                let from = self.int(from)?;
                self.resize(&from, scalar_bits(to)?, signed).words
            }
            (&Op::Cast(cast, ref to), [from]) => self.convert(cast, from, to)?.words,
            (Op::Select, [test, then, otherwise]) if then.ty == otherwise.ty => {
                let (test, then, otherwise) = (self.word(test)?, self.words(then)?, self.words(otherwise)?);
                self.select(test, &then, &otherwise)
            }
            // A comparison gives 0 or 1 whatever it is given, so its result needs no fixing.
            (Op::Freeze, [value]) if value.ty == Type::Integer(1) => self.words(value)?,
            (Op::Freeze, [value]) => self.words(value)?.into_iter().map(|word| self.frozen(word)).collect(),
            (Op::Address(element), [base, indices @ ..]) => smallvec![self.address(element, base, indices)?],
            (Op::Extract(path), [whole]) => self.words(whole)?[self.member_words(&whole.ty, path)?].into(),
            (Op::Insert(path), [whole, member]) => {
                let (mut words, range, member) =
                    (self.words(whole)?, self.member_words(&whole.ty, path)?, self.words(member)?);
                words[range].iter_mut().zip(member).for_each(|(word, new)| *word = new);
                words
            }
            _ => return Err(malformed("the operands do not fit the instruction")),
        })
    }

    pub(super) fn select(&mut self, test: Operand, then: &[Operand], otherwise: &[Operand]) -> Words {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.x.select(test, then, otherwise)).collect()
    }

    fn member_words(&self, mut ty: &Type, path: &[u64]) -> Result<std::ops::Range<usize>> {
        let (layout, mut start) = (self.layout(), 0);
        for &index in path {
            let (_, member) = layout.member(ty, index).ok_or_else(|| malformed("there is no such member"))?;
            start += match ty {
                Type::Struct(it) => it.fields[..index as usize].iter().map(|(_, ty)| ty.words()).sum(),
                _ => index * member.words(),
            };
            ty = member;
        }
        Ok(start as usize..(start + ty.words()) as usize)
    }

    /// The constant parts are gathered and added last, where neighbouring accesses share the rest.
    fn address(&mut self, element: &Type, base: &Typed, indices: &[Typed]) -> Result<Operand> {
        let steps = self.layout().steps(element, indices.iter().map(|index| index.value.as_number()));
        let (base, mut terms, mut offset) = (self.word(base)?, Vec::new(), 0u32);
        for (step, index) in steps.ok_or_else(|| malformed("there is no such member"))?.into_iter().zip(indices) {
            let int = self.int(index)?;
            let (rest, constant) = match (&index.value, self.resize(&int, 32, true).words[0]) {
                (Value::Local(id), _) if let Some(&parts) = self.displacements.get(id) => parts,
                (_, word) => word.number().map_or((word, 0), |number| (Operand::ZERO, number)),
            };
            offset = offset.wrapping_add(step.at(constant));
            terms.push(self.compute(Primitive::Mul, rest, step.stride));
        }
        let is_fixed = base.value().is_none() || self.x.local_offset(base).is_some();
        let variable = terms
            .into_iter()
            .chain((!is_fixed).then_some(base))
            .fold(Operand::ZERO, |sum, term| self.x.compute(Primitive::Add, sum, term));
        let fixed = self.x.compute(Primitive::Add, if is_fixed { base } else { Operand::ZERO }, offset);
        Ok(self.x.compute(Primitive::Add, variable, fixed))
    }
}

pub(super) fn scalar_bits(ty: &Type) -> Result<u32> {
    ty.bits().ok_or_else(|| malformed("a number or a pointer is needed here"))
}
