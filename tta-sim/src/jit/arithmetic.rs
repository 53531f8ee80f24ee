//! Translates primitives.

use std::cmp::Ordering;

use adf::Width;
use adf::operation::Primitive::{self, *};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value, types};

use super::native;
use super::translate::Translator;

/// What the translator knows of a slot's contents.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    Constant(u64),
    /// A host value of any integer type, with a bound on its significant bits.
    Value(Value, Width),
}

impl Known {
    pub fn bits(self) -> Width {
        match self {
            Self::Constant(value) => Width::of(value),
            Self::Value(_, bits) => bits,
        }
    }

    pub fn as_constant(self) -> Option<u64> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Value(..) => None,
        }
    }
}

/// A single bit has the type that comparisons give, so that it can feed a branch directly.
pub(super) fn type_of(bits: Width) -> Type {
    match bits.bits() {
        1 => types::I8,
        2..=32 => types::I32,
        _ => types::I64,
    }
}

impl Translator<'_, '_> {
    /// `known` in a host value of type `kind`, cut or widened with zeros.
    pub fn value(&mut self, known: Known, kind: Type) -> Value {
        match known {
            Known::Constant(value) => self.builder.ins().iconst(kind, Width::clamped(kind.bits()).cut(value) as i64),
            Known::Value(value, _) => self.convert(value, kind),
        }
    }

    pub fn convert(&mut self, value: Value, kind: Type) -> Value {
        match self.builder.func.dfg.value_type(value).bits().cmp(&kind.bits()) {
            Ordering::Less => self.builder.ins().uextend(kind, value),
            Ordering::Equal => value,
            Ordering::Greater => self.builder.ins().ireduce(kind, value),
        }
    }

    pub fn select(&mut self, test: Known, then: Known, otherwise: Known) -> Known {
        match test {
            Known::Constant(0) => otherwise,
            Known::Value(test, _) if then != otherwise => {
                let bits = then.bits().max(otherwise.bits());
                let [then, otherwise] = [then, otherwise].map(|arm| self.value(arm, type_of(bits)));
                Known::Value(self.builder.ins().select(test, then, otherwise), bits)
            }
            _ => then,
        }
    }

    pub fn apply(&mut self, primitive: Primitive, width: Width, a: Known, b: Known) -> Known {
        if b.as_constant().is_some_and(|b| primitive.passes_through(width, a.bits(), b)) {
            return a;
        }
        let bits = primitive.result_bits(width, a.bits(), b.bits());
        let value = match primitive {
            FloatAdd | FloatSub | FloatMul | FloatDiv | FloatSqrt | FloatEq | FloatLt | FloatLe => {
                Some(self.float(primitive, width, a, b))
            }
            _ => self.integer(primitive, width, a, b),
        };
        Known::Value(value.unwrap_or_else(|| self.call_primitive(primitive, width, a, b)), bits)
    }

    /// Absent where the host has nothing short for it.
    fn integer(&mut self, primitive: Primitive, width: Width, a: Known, b: Known) -> Option<Value> {
        let is_bitwise = matches!(primitive, And | Or | Xor);
        let kind = if is_bitwise { type_of(a.bits().max(b.bits())) } else { type_of(width.max(Width::WORD)) };
        let is_native = kind.bits() == width.bits();
        let (x, mut y) = (self.value(a, kind), self.value(b, kind));
        if matches!(primitive, Shl | ShrSigned | ShrUnsigned) && !is_native {
            let amount = self.apply(RemUnsigned, Width::MAX, b, Known::Constant(width.bits().into()));
            y = self.value(amount, kind);
        }
        let (x, y) = match primitive {
            LtSigned | LeSigned | DivSigned | RemSigned => (self.sign_extend(x, width), self.sign_extend(y, width)),
            ShrSigned => (self.sign_extend(x, width), y),
            _ => (x, y),
        };
        let ins = self.builder.ins();
        let result = match primitive {
            And => return Some(ins.band(x, y)),
            Or => return Some(ins.bor(x, y)),
            Xor => return Some(ins.bxor(x, y)),
            Eq => return Some(ins.icmp(IntCC::Equal, x, y)),
            Ne => return Some(ins.icmp(IntCC::NotEqual, x, y)),
            LtSigned => return Some(ins.icmp(IntCC::SignedLessThan, x, y)),
            LeSigned => return Some(ins.icmp(IntCC::SignedLessThanOrEqual, x, y)),
            LtUnsigned => return Some(ins.icmp(IntCC::UnsignedLessThan, x, y)),
            LeUnsigned => return Some(ins.icmp(IntCC::UnsignedLessThanOrEqual, x, y)),
            Add => ins.iadd(x, y),
            Sub => ins.isub(x, y),
            Mul => ins.imul(x, y),
            Shl => ins.ishl(x, y),
            ShrSigned => ins.sshr(x, y),
            ShrUnsigned => ins.ushr(x, y),
            CountOnes => ins.popcnt(x),
            MulHighSigned if is_native => ins.smulhi(x, y),
            MulHighUnsigned if is_native => ins.umulhi(x, y),
            RotateLeft if is_native => ins.rotl(x, y),
            LeadingZeros if is_native => ins.clz(x),
            SignExtend => self.sign_extend(x, Width::clamped(b.as_constant()? as u32)),
            DivSigned | DivUnsigned | RemSigned | RemUnsigned => self.divide(primitive, x, y),
            _ => return None,
        };
        if is_native {
            return Some(result);
        }
        let mask = self.value(Known::Constant(width.mask()), kind);
        Some(self.builder.ins().band(result, mask))
    }

    fn sign_extend(&mut self, value: Value, from: Width) -> Value {
        let kind = self.builder.func.dfg.value_type(value);
        match Type::int(from.bits() as u16) {
            _ if from.bits() >= kind.bits() => value,
            Some(narrow) => {
                let narrow = self.builder.ins().ireduce(narrow, value);
                self.builder.ins().sextend(kind, narrow)
            }
            None => {
                let unused = self.value(Known::Constant((kind.bits() - from.bits()).into()), kind);
                let top = self.builder.ins().ishl(value, unused);
                self.builder.ins().sshr(top, unused)
            }
        }
    }

    /// The host traps on a divisor of 0, and on -1 where the quotient overflows, so it gets neither.
    fn divide(&mut self, primitive: Primitive, x: Value, y: Value) -> Value {
        let kind = self.builder.func.dfg.value_type(x);
        let [zero, one, two] = [0, 1, 2].map(|constant| self.value(Known::Constant(constant), kind));
        let is_special = if matches!(primitive, DivSigned | RemSigned) {
            let next = self.builder.ins().iadd(y, one);
            self.builder.ins().icmp(IntCC::UnsignedLessThan, next, two)
        } else {
            self.builder.ins().icmp(IntCC::Equal, y, zero)
        };
        let divisor = self.builder.ins().select(is_special, one, y);
        let (result, special) = match primitive {
            DivSigned => (self.builder.ins().sdiv(x, divisor), self.builder.ins().imul(x, y)),
            DivUnsigned => (self.builder.ins().udiv(x, divisor), zero),
            RemSigned => return self.builder.ins().srem(x, divisor),
            _ => return self.builder.ins().urem(x, divisor),
        };
        self.builder.ins().select(is_special, special, result)
    }

    fn float(&mut self, primitive: Primitive, width: Width, a: Known, b: Known) -> Value {
        let (kind, float) = (type_of(width), if width == Width::WORD { types::F32 } else { types::F64 });
        let [x, y] = [a, b].map(|known| {
            let bits = self.value(known, kind);
            self.builder.ins().bitcast(float, MemFlagsData::new(), bits)
        });
        let ins = self.builder.ins();
        let result = match primitive {
            FloatEq => return ins.fcmp(FloatCC::Equal, x, y),
            FloatLt => return ins.fcmp(FloatCC::LessThan, x, y),
            FloatLe => return ins.fcmp(FloatCC::LessThanOrEqual, x, y),
            FloatAdd => ins.fadd(x, y),
            FloatSub => ins.fsub(x, y),
            FloatMul => ins.fmul(x, y),
            FloatDiv => ins.fdiv(x, y),
            _ => ins.sqrt(x),
        };
        // Hosts differ in the NaN that they give, so the interpreter's rule decides.
        let (nan, after) = (self.builder.create_block(), self.builder.create_block());
        let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, result, result);
        let bits = self.builder.ins().bitcast(kind, MemFlagsData::new(), result);
        self.builder.ins().brif(is_nan, nan, &[], after, &[bits.into()]);
        self.enter_cold(nan);
        let exact = self.call_primitive(primitive, width, a, b);
        let exact = self.convert(exact, kind);
        self.builder.ins().jump(after, &[exact.into()]);
        self.builder.switch_to_block(after);
        self.builder.append_block_param(after, kind)
    }

    fn call_primitive(&mut self, primitive: Primitive, width: Width, a: Known, b: Known) -> Value {
        let arguments = [Known::Constant(primitive as u64), Known::Constant(width.bits().into()), a, b];
        let arguments = arguments.map(|argument| self.value(argument, types::I64));
        self.call(native::apply as *const (), &arguments)
    }
}
