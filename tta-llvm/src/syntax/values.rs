//! Reads operands: names, literals and constant expressions.

use num_bigint::BigInt;
use smallvec::SmallVec;

use super::parser::{Parser, Result};
use super::token::{Token, unquote};
use super::{Type, Typed, Value};

/// More digits than the widest integer has.
const LONGEST_NUMBER: usize = 1300;

impl Parser<'_> {
    pub(super) fn typed(&mut self) -> Result<Typed> {
        let ty = self.ty()?;
        self.value(&ty)
    }

    pub(super) fn value(&mut self, ty: &Type) -> Result<Typed> {
        let value = match self.token {
            _ if let Type::Unsupported(what) = *ty => return self.refuse(what),
            Token::Local => {
                let name = self.advance();
                Value::Local(self.local(&name[1..]))
            }
            Token::Global => Value::Global(self.global()?),
            Token::Integer if self.peek().len() < LONGEST_NUMBER => integer(self.advance()),
            Token::Float if let Some(bits) = float(self.peek(), ty) => {
                self.advance();
                number(bits.into())
            }
            Token::Text => Value::Bytes(unquote(self.advance())),
            _ => self.nested(Self::compound)?,
        };
        Ok(Typed { ty: ty.clone(), value })
    }

    /// Whether a word starts a value, as opposed to being an attribute before one.
    pub(super) fn is_at_value(&self) -> bool {
        let words =
            ["true", "false", "null", "zeroinitializer", "undef", "poison", "blockaddress", "getelementptr", "asm"];
        let expressions =
            ["ptrtoint", "inttoptr", "bitcast", "addrspacecast", "trunc", "zext", "sext", "icmp", "select"];
        let arithmetic =
            ["add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "sitofp", "uitofp", "ptrtoaddr"];
        self.token != Token::Word
            || [words.as_slice(), &expressions, &arithmetic].iter().any(|list| list.contains(&self.peek()))
    }

    fn compound(&mut self) -> Result<Value> {
        if !self.is_at_value() || self.token != Token::Word && !["[", "{", "<"].contains(&self.peek()) {
            return Err(self.expected("a value"));
        }
        Ok(match self.advance() {
            "true" => number(1),
            "false" | "null" | "zeroinitializer" | "undef" | "poison" => Value::Zero,
            "[" => Value::Members(self.list("]", Self::typed)?),
            "{" => Value::Members(self.list("}", Self::typed)?),
            "<" => {
                self.expect("{")?;
                let members = self.list("}", Self::typed)?;
                self.expect(">").map(|()| Value::Members(members))?
            }
            "blockaddress" => {
                let (_, function) = (self.expect("(")?, self.take(Token::Global, "a function")?);
                let (_, label) = (self.expect(",")?, self.take(Token::Local, "a label")?);
                self.expect(")").map(|()| self.label_number(function, label))?
            }
            opcode => {
                let (op, operands) = self.expression(opcode)?;
                Value::Expression(op.into(), operands)
            }
        })
    }
}

impl<'t> Parser<'t> {
    pub(super) fn label_number(&mut self, function: &'t str, label: &'t str) -> Value {
        Value::Label(self.labels.insert_full((function, label)).0 as u32 + 1)
    }
}

pub(super) fn number(value: i128) -> Value {
    Value::Number((0..4).map(|word| (value >> (32 * word)) as u32).collect())
}

fn integer(text: &str) -> Value {
    text.parse().map_or_else(
        |_| {
            let wide: BigInt = text.parse().unwrap_or_default();
            let word = |index: u64| (0..32).fold(0, |word, bit| word | u32::from(wide.bit(32 * index + bit)) << bit);
            Value::Number((0..=wide.bits() / 32 + 1).map(word).collect::<SmallVec<_>>())
        },
        number,
    )
}

/// A `float` is written as the `double` of the same value.
fn float(text: &str, ty: &Type) -> Option<u64> {
    let wide = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    match (ty, f64::from_bits(wide)) {
        (Type::Float(64), _) => Some(wide),
        // Converting would not keep the payload.
        (Type::Float(_), value) if value.is_nan() => Some(wide >> 63 << 31 | 0xff << 23 | wide >> 29 & 0x7f_ffff),
        (Type::Float(_), value) => Some((value as f32).to_bits().into()),
        _ => None,
    }
}
