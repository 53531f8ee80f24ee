//! The operators, functions and commands of the operation language, in terms of primitives.

use itertools::Itertools;
use pest::iterators::Pair;

use super::Primitive::{self, *};
use super::builder::Term;
use super::language::{Elaborator, Result, Rule, next};
use super::{Access, ByteOrder, Node, Trap};
use crate::{Diagnostic, Width};

/// Names by their number of arguments.
const FUNCTIONS: [&str; 4] = [
    "cycle pc input",
    "abs clz popcount u32 u64 i64 port_bits fsqrt",
    "min max minu maxu ltu leu gtu geu divu remu mulhi mulhiu rotl rotr sext zext load_le load_be \
     fadd fsub fmul fdiv feq flt fle int_to_float uint_to_float float_to_int float_to_uint \
     float_to_float",
    "bits",
];
const COMMANDS: [&str; 4] = ["", "output jump call fault", "repeat", "store_le store_be"];

/// The widest load or store, in addressable units.
const MOST_CELLS: u64 = 64;

impl<'a> Elaborator<'a> {
    pub(super) fn operator(&mut self, operator: &str, a: Term, b: Term) -> Term {
        let (primitive, a, b) = match operator {
            "+" => (Add, a, b),
            "-" => (Sub, a, b),
            "*" => (Mul, a, b),
            "/" => (DivSigned, a, self.divisor(b)),
            "%" => (RemSigned, a, self.divisor(b)),
            "&" => (And, a, b),
            "|" => (Or, a, b),
            "^" => (Xor, a, b),
            "<<" => (Shl, a, b),
            ">>" => (ShrSigned, a, b),
            ">>>" => (ShrUnsigned, a, b),
            "==" => (Eq, a, b),
            "!=" => (Ne, a, b),
            "<" => (LtSigned, a, b),
            "<=" => (LeSigned, a, b),
            ">" => (LtSigned, b, a),
            ">=" => (LeSigned, b, a),
            "&&" => (And, self.builder.truth(a), self.builder.truth(b)),
            "||" => (Or, self.builder.truth(a), self.builder.truth(b)),
            _ => unreachable!("the grammar has no operator {operator}"),
        };
        self.builder.apply(primitive, a, b)
    }

    pub(super) fn function(&mut self, call: Pair<'a, Rule>) -> Result<Term> {
        let (name, arguments) = split_call(&call, "function", FUNCTIONS)?;
        let values: Vec<Term> = arguments.iter().map(|argument| self.expression(argument.clone())).try_collect()?;
        let width = self.definition.width();
        Ok(match (name, values.as_slice()) {
            ("cycle", _) => self.leaf(Node::Cycle),
            ("input", _) => self.leaf(Node::Receive { when: self.path.node, turn: self.builder.effect_count() }),
            ("pc", _) => self.leaf(Node::ProgramCounter),
            ("port_bits", _) => {
                let (inputs, name) = (&self.definition.inputs, arguments[0].as_str().trim());
                let index = (inputs.iter().position(|input| input == name))
                    .ok_or_else(|| Diagnostic::unknown("input", name, inputs).at_pair(&call))?;
                self.literal(self.context.port_width(index).min(width).bits().into())
            }
            ("abs", &[a]) => {
                let zero = self.builder.constant(0, a.width);
                let (test, negated) = (self.operator("<", a, zero), self.operator("-", zero, a));
                self.builder.select(test, negated, a)
            }
            ("clz", &[a]) => self.builder.apply_constant(LeadingZeros, a, 0),
            ("popcount", &[a]) => self.builder.apply_constant(CountOnes, a, 0),
            ("u32", &[a]) => self.builder.resize(a, Width::WORD),
            ("u64", &[a]) => self.builder.resize(a, Width::MAX),
            ("i64", &[a]) => {
                let wide = self.builder.resize(a, Width::MAX);
                self.builder.apply_constant(SignExtend, wide, a.width.bits().into())
            }
            ("sext", &[a, _]) => {
                let bits = self.bit_count(&arguments[1])?;
                self.builder.apply_constant(SignExtend, a, bits.bits().into())
            }
            ("zext", &[a, _]) => {
                let bits = self.bit_count(&arguments[1])?;
                self.builder.apply_constant(And, a, bits.min(a.width).mask())
            }
            ("bits", &[a, ..]) => {
                let high = self.constant(arguments[1].clone())?;
                let low = self.constant(arguments[2].clone())?;
                if low > high || high >= a.width.bits().into() {
                    return Err(Diagnostic::new(format!("no bits {high} down to {low} in this value"))
                        .at_pair(&call)
                        .help("write `bits(value, high, low)`"));
                }
                let shifted = self.builder.apply_constant(ShrUnsigned, a, low);
                self.builder.apply_constant(And, shifted, u64::MAX >> (63 - (high - low)))
            }
            ("load_le" | "load_be", &[address, _]) => {
                let access = self.access(name, &arguments[1])?;
                let bits = Width::clamped(u32::from(access.cells) * self.context.cell.bits());
                let node = Node::Load { when: self.path.node, access, address: address.node };
                let width = if bits > width { Width::MAX } else { width };
                Term { node: self.builder.node(node, bits), width }
            }
            ("min" | "max" | "minu" | "maxu", &[a, b]) => {
                let less = if name.ends_with('u') { LtUnsigned } else { LtSigned };
                let test = self.builder.apply(less, a, b);
                let (then, otherwise) = if name.starts_with("min") { (a, b) } else { (b, a) };
                self.builder.select(test, then, otherwise)
            }
            ("ltu", &[a, b]) | ("gtu", &[b, a]) => self.builder.apply(LtUnsigned, a, b),
            ("leu", &[a, b]) | ("geu", &[b, a]) => self.builder.apply(LeUnsigned, a, b),
            ("divu" | "remu", &[a, b]) => {
                let b = self.divisor(b);
                self.builder.apply(if name == "divu" { DivUnsigned } else { RemUnsigned }, a, b)
            }
            ("mulhi", &[a, b]) => self.builder.apply(MulHighSigned, a, b),
            ("mulhiu", &[a, b]) => self.builder.apply(MulHighUnsigned, a, b),
            ("rotl", &[a, b]) => self.builder.apply(RotateLeft, a, b),
            ("rotr", &[a, b]) => {
                let bits = self.builder.constant(a.width.max(b.width).bits().into(), a.width);
                let amount = self.builder.apply(RemUnsigned, b, bits);
                let amount = self.builder.apply(Sub, bits, amount);
                self.builder.apply(RotateLeft, a, amount)
            }
            _ => self.float_function(name, &values).map_err(|error| error.at_pair(&call))?,
        })
    }

    fn float_function(&mut self, name: &str, values: &[Term]) -> Result<Term> {
        let is_float = |term: Term| term.width == Width::WORD || term.width == Width::MAX;
        let (primitive, converts): (Primitive, bool) = match name {
            "fadd" => (FloatAdd, false),
            "fsub" => (FloatSub, false),
            "fmul" => (FloatMul, false),
            "fdiv" => (FloatDiv, false),
            "fsqrt" => (FloatSqrt, false),
            "feq" => (FloatEq, false),
            "flt" => (FloatLt, false),
            "fle" => (FloatLe, false),
            "int_to_float" => (SignedToFloat, true),
            "uint_to_float" => (UnsignedToFloat, true),
            "float_to_int" => (FloatToSigned, true),
            "float_to_uint" => (FloatToUnsigned, true),
            _ => (FloatToFloat, true),
        };
        match *values {
            [a] if is_float(a) => Ok(self.builder.apply_constant(primitive, a, 0)),
            [a, b] if !converts && is_float(a) && a.width == b.width => Ok(self.builder.apply(primitive, a, b)),
            [a, b] if converts && is_float(a) => match self.builder.as_constant(b.node) {
                Some(bits @ (32 | 64)) => {
                    let result = self.builder.apply_constant(primitive, a, bits);
                    Ok(Term { width: Width::clamped(bits as u32), ..result })
                }
                _ => Err(Diagnostic::new("a conversion gives 32 or 64 bits")),
            },
            _ => Err(Diagnostic::new(format!("`{name}` needs values of one width, 32 or 64 bits"))
                .help("set the operation's `width`, or use `u32(..)` or `u64(..)`")),
        }
    }

    pub(super) fn command(&mut self, call: Pair<'a, Rule>) -> Result<()> {
        let (name, arguments) = split_call(&call, "command", COMMANDS)?;
        let when = self.path.node;
        if name == "fault" {
            self.trap(self.path, arguments[0].as_str().trim_matches('"'));
            return Ok(());
        }
        let mut value = |index: usize| Ok(self.expression(arguments[index].clone())?.node);
        let write = match name {
            "output" => Node::Output { when, byte: value(0)? },
            "jump" | "call" => Node::Jump { when, target: value(0)?, link: name == "call" },
            "repeat" => Node::Repeat { when, count: value(0)?, length: value(1)? },
            _ => {
                let (address, value) = (value(0)?, value(2)?);
                Node::Store { when, access: self.access(name, &arguments[1])?, address, value }
            }
        };
        self.builder.writes.push(write);
        Ok(())
    }

    fn leaf(&mut self, node: Node) -> Term {
        let width = self.definition.width();
        Term { node: self.builder.node(node, width), width }
    }

    fn divisor(&mut self, divisor: Term) -> Term {
        let is_zero = self.builder.falsity(divisor);
        let when = self.builder.apply(And, self.path, is_zero);
        self.trap(when, "division by zero");
        divisor
    }

    fn trap(&mut self, when: Term, cause: &str) {
        self.builder.node(Node::Trap { when: when.node, trap: Trap(cause.into()) }, Width::BIT);
    }

    fn bit_count(&mut self, argument: &Pair<'a, Rule>) -> Result<Width> {
        match self.constant(argument.clone())? {
            0 => Err(Diagnostic::new("a bit count starts at 1").at_pair(argument)),
            bits => Ok(Width::clamped(bits.min(64) as u32)),
        }
    }

    fn access(&mut self, name: &str, cells: &Pair<'a, Rule>) -> Result<Access> {
        let order = if name.ends_with("_le") { ByteOrder::Little } else { ByteOrder::Big };
        match self.constant(cells.clone())? {
            cells if cells.is_power_of_two() && cells <= MOST_CELLS => Ok(Access { cells: cells as u8, order }),
            _ => {
                Err(Diagnostic::new(format!("an access moves 1, 2, 4 … {MOST_CELLS} addressable units")).at_pair(cells))
            }
        }
    }
}

/// The name and arguments of a call, if `table` lists that name with that many.
fn split_call<'a>(call: &Pair<'a, Rule>, kind: &str, table: [&str; 4]) -> Result<(&'a str, Vec<Pair<'a, Rule>>)> {
    let mut parts = call.clone().into_inner();
    let name = next(&mut parts);
    let arguments = parts.collect_vec();
    match table.iter().position(|names| names.split_whitespace().contains(&name.as_str())) {
        Some(count) if count == arguments.len() => Ok((name.as_str(), arguments)),
        Some(count) => {
            let message = format!("`{}` takes {count} arguments, not {}", name.as_str(), arguments.len());
            Err(Diagnostic::new(message).at_pair(call))
        }
        None => {
            let known = table.iter().flat_map(|names| names.split_whitespace());
            Err(Diagnostic::unknown(kind, name.as_str(), known).at_pair(&name))
        }
    }
}
