//! LLVM's intrinsic functions.

use adf::operation::Primitive::{self, *};
use itertools::Itertools;
use smallvec::smallvec;
use tta_asm::Failure;
use tta_ir::{Operand, Terminator};

use super::copies::Filling;
use super::floats::sign_bit;
use super::integers::Int;
use super::values::scalar_bits;
use super::{Result, Translator, Words, malformed};
use crate::link::unsupported;
use crate::syntax::{Aliasing, Call, Cast, Type, Typed};

/// They only tell the optimizer something.
const HINTS: [&str; 12] = [
    "lifetime.start",
    "lifetime.end",
    "assume",
    "experimental.noalias.scope.decl",
    "prefetch",
    "va_end",
    "donothing",
    "sideeffect",
    "invariant.start",
    "invariant.end",
    "var.annotation",
    "fake.use",
];

/// Without the types at its end.
fn stem(name: &str) -> String {
    let is_type = |part: &&str| {
        part.strip_prefix(['i', 'f', 'p']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    name.split('.').take_while(|part| !is_type(part)).join(".")
}

fn less(name: &str) -> Primitive {
    if name.starts_with('s') { LtSigned } else { LtUnsigned }
}

impl Translator<'_, '_> {
    /// `name` is what follows `llvm.`.
    pub(super) fn intrinsic(&mut self, name: &str, call: &Call, arguments: &[Typed]) -> Result<Words> {
        let name = &*stem(name);
        let nothing = smallvec![Operand::ZERO; self.checked_words(&call.result)?];
        match (name, arguments) {
            _ if HINTS.contains(&name) => {}
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", [_, from, size, volatile]) => {
                let volatile = self.word(volatile)?.number() != Some(0);
                let place = |this: &mut Self, index: usize| {
                    this.place(
                        &arguments[index],
                        call.arguments[index].alignment.unwrap_or(1),
                        volatile,
                        Aliasing::default(),
                    )
                };
                let filling = match matches!(from.ty, Type::Pointer(_)) {
                    true => Filling::Copy { from: place(self, 1)?, may_overlap: name == "memmove" },
                    false => Filling::Byte(self.word(from)?),
                };
                let (to, size) = (place(self, 0)?, self.word(size)?);
                self.fill_memory(&to, &filling, size);
            }
            ("va_start", [list]) => {
                let list = self.place(list, 4, false, Aliasing::default())?;
                self.store_word(
                    self.extra_arguments.ok_or_else(|| malformed("`va_start` is outside a variadic function"))?,
                    &list,
                );
            }
            ("va_copy", [to, from]) => {
                let (to, from) =
                    (self.place(to, 4, false, Aliasing::default())?, self.place(from, 4, false, Aliasing::default())?);
                self.fill_memory(&to, &Filling::Copy { from, may_overlap: false }, 4.into());
            }
            ("stacksave" | "stackrestore", _) if self.mark.is_none() => {}
            ("stacksave", []) => return Ok(self.routine("__tta_mark", &[], 1)),
            ("stackrestore", [mark]) => _ = self.word(mark).map(|mark| self.routine("__tta_release", &[mark], 0))?,
            ("trap" | "debugtrap" | "ubsantrap", _) => self.stop(Terminator::Fail(Failure::Abort)),
            ("threadlocal.address", _) => return Err(unsupported("threads and thread-local variables")),
            ("sqrt", [a])
                if let Some(root) = self.float(a).map(|a| self.in_hardware(FloatSqrt, &a, Operand::ZERO))? =>
            {
                return Ok(smallvec![root]);
            }
            ("minnum" | "minimumnum", _) => return self.library_call("fmin", arguments, &call.result),
            ("maxnum" | "maximumnum", _) => return self.library_call("fmax", arguments, &call.result),
            ("powi", [base, power]) => {
                let (x, y) = (self.float(base)?, self.convert(Cast::ToFloat { signed: true }, power, &base.ty)?);
                return Ok(self.wide_routine(
                    if x.bits == 32 { "powf" } else { "pow" },
                    &[&x.words, &y.words],
                    x.words.len(),
                ));
            }
            _ => {
                let ints: Vec<Int> = arguments.iter().map(|argument| self.int(argument)).try_collect()?;
                return match (self.arithmetic(name, &ints, &call.result)?, arguments) {
                    (Some(words), _) => Ok(words),
                    // The others on floats stand for the functions of `math.h` with the same names.
                    (_, [Typed { ty: Type::Float(_), .. }, ..])
                        if call.result.bits().is_some() && !name.contains('.') =>
                    {
                        self.library_call(name, arguments, &call.result)
                    }
                    _ => Err(unsupported(&format!("the intrinsic `llvm.{name}`"))),
                };
            }
        }
        Ok(nothing)
    }

    fn arithmetic(&mut self, name: &str, arguments: &[Int], result: &Type) -> Result<Option<Words>> {
        let int = match (name, arguments) {
            ("expect" | "expect.with.probability" | "annotation" | "ptr.annotation" | "canonicalize", [a, ..]) => {
                a.clone()
            }
            ("is.constant", _) => Int::number(0, 1),
            ("objectsize", [_, wants_least, ..]) => {
                Int::pattern(scalar_bits(result)?, |_| wants_least.top().number() == Some(0))
            }
            ("abs", [a, _]) => {
                let is_negative = self.is_negative(a);
                self.negative_if(is_negative, a)
            }
            ("ctpop", [a]) => self.count_ones(a),
            ("ctlz", [a, _]) => self.leading_zeros(a),
            ("cttz", [a, _]) => self.trailing_zeros(a),
            ("bswap", [a]) if a.bits >= 8 => self.reversed(a, 8),
            ("bitreverse", [a]) => self.reversed(a, 1),
            ("fabs", [a]) => self.magnitude(a),
            ("is.fpclass", [a @ Int { bits: 32 | 64, .. }, classes]) => {
                Int::word(self.is_in_class(a, classes.top().number().unwrap_or(0)), 1)
            }
            _ if !arguments.iter().map(|argument| argument.bits).all_equal() => return Ok(None),
            ("ptrmask", [a, b]) => self.bitwise(And, a, b),
            ("smin" | "smax" | "umin" | "umax", [a, b]) => {
                // Choosing between the extended values spares the users of the result their own extension.
                let [a, b] = [a, b].map(|it| it.with(self.extended(it, name.starts_with('s') && it.bits > 1)));
                let is_less = self.compare(less(name), &a, &b);
                if name.ends_with("min") { self.choose(is_less, &a, &b) } else { self.choose(is_less, &b, &a) }
            }
            ("scmp" | "ucmp", [a, b]) => {
                let (below, above) = (self.compare(less(name), a, b), self.compare(less(name), b, a));
                let order = Int::word(self.x.compute(Sub, above, below), 32);
                self.resize(&order, scalar_bits(result)?, true)
            }
            ("fshl" | "fshr", [high, low, amount]) => self.funnel(name == "fshl", high, low, amount),
            ("copysign", [a, b]) => {
                let (magnitude, sign) = (self.magnitude(a), self.bitwise(And, b, &sign_bit(b.bits)));
                self.bitwise(Or, &magnitude, &sign)
            }
            ("fmuladd", [a @ Int { bits: 32 | 64, .. }, b, c]) => {
                let product = self.float_arithmetic(FloatMul, a, b);
                self.float_arithmetic(FloatAdd, &product, c)
            }
            (_, [a, b]) => return self.limited(name, a, b),
            _ => return Ok(None),
        };
        Ok(Some(int.words))
    }

    /// The likes of `sadd.with.overflow` and `usub.sat`.
    fn limited(&mut self, name: &str, a: &Int, b: &Int) -> Result<Option<Words>> {
        let (Some((operation, form)), signed, bits) = (name.split_once('.'), name.starts_with('s'), a.bits) else {
            return Ok(None);
        };
        let primitive = match operation {
            "sadd" | "uadd" => Add,
            "ssub" | "usub" => Sub,
            "smul" | "umul" if form != "sat" => Mul,
            _ => return Ok(None),
        };
        let (result, overflows) = self.with_overflow(primitive, signed, a, b)?;
        let limit = match (form, signed) {
            ("with.overflow", _) => return Ok(Some(result.words.into_iter().chain([overflows]).collect())),
            ("sat", false) => Int::pattern(bits, |_| primitive == Add),
            ("sat", true) => {
                let is_negative = self.is_negative(a);
                self.choose(is_negative, &sign_bit(bits), &Int::pattern(bits, |bit| bit < bits - 1))
            }
            _ => return Ok(None),
        };
        Ok(Some(self.choose(overflows, &limit, &result).words))
    }

    fn with_overflow(&mut self, primitive: Primitive, signed: bool, a: &Int, b: &Int) -> Result<(Int, Operand)> {
        if primitive == Mul {
            let [wide_a, wide_b] = [a, b].map(|it| self.resize(it, 2 * a.bits, signed));
            let exact = self.product(&wide_a, &wide_b);
            let result = self.resize(&exact, a.bits, false);
            let kept = self.resize(&result, exact.bits, signed);
            return Ok((result, self.compare(Ne, &kept, &exact)));
        }
        let result = self.binary(primitive, a, b)?;
        let overflows = match (signed, primitive) {
            (false, Add) => self.compare(LtUnsigned, &result, a),
            (false, _) => self.compare(LtUnsigned, a, b),
            _ => {
                let (changed, other) =
                    (self.bitwise(Xor, a, &result), self.bitwise(Xor, if primitive == Add { &result } else { a }, b));
                let both = self.bitwise(And, &changed, &other);
                self.is_negative(&both)
            }
        };
        Ok((result, overflows))
    }
}
