//! Reads instructions, and the constant expressions that share their opcodes.

use adf::operation::Primitive::{self, *};

use super::parser::{Parser, Result};
use super::token::{Token, name};
use super::values::number;
use super::{Aliasing, Argument, Call, Cast, Instruction, LocalId, NodeId, Op, Outcomes, Place, Type, Typed, Value};

type Parsed = (Op, Vec<Typed>);

const ATOMICS: &str = "atomic operations";
/// In the order that gives each a bit for equal, greater, less and unordered.
const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

/// What can follow the operands of an instruction or a variable.
#[derive(Default)]
pub(super) struct Trailer {
    pub alignment: Option<u64>,
    pub debug: Option<NodeId>,
    aliasing: Aliasing,
}

fn binary(opcode: &str) -> Option<Primitive> {
    Some(match opcode {
        "add" => Add,
        "sub" => Sub,
        "mul" => Mul,
        "sdiv" => DivSigned,
        "udiv" => DivUnsigned,
        "srem" => RemSigned,
        "urem" => RemUnsigned,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "shl" => Shl,
        "ashr" => ShrSigned,
        "lshr" => ShrUnsigned,
        "fadd" => FloatAdd,
        "fsub" => FloatSub,
        "fmul" => FloatMul,
        "fdiv" => FloatDiv,
        _ => return None,
    })
}

fn cast(opcode: &str) -> Option<Cast> {
    Some(match opcode {
        "trunc" | "zext" | "bitcast" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "addrspacecast" => {
            Cast::Resize { signed: false }
        }
        "sext" => Cast::Resize { signed: true },
        "sitofp" | "uitofp" => Cast::ToFloat { signed: opcode == "sitofp" },
        "fptosi" | "fptoui" => Cast::FromFloat { signed: opcode == "fptosi" },
        "fpext" | "fptrunc" => Cast::ResizeFloat,
        _ => return None,
    })
}

fn comparison(predicate: &str) -> Option<Op> {
    let primitive = match predicate {
        "eq" => Eq,
        "ne" => Ne,
        "slt" | "sgt" => LtSigned,
        "sle" | "sge" => LeSigned,
        "ult" | "ugt" => LtUnsigned,
        "ule" | "uge" => LeUnsigned,
        _ => return None,
    };
    Some(Op::Compare { primitive, swapped: predicate.contains('g') })
}

fn float_comparison(predicate: &str) -> Option<Op> {
    let code = FLOAT_PREDICATES.iter().position(|&known| known == predicate)?;
    let [equal, greater, less, unordered] = [1, 2, 4, 8].map(|bit| code & bit != 0);
    Some(Op::FloatCompare(Outcomes { equal, greater, less, unordered }))
}

impl<'t> Parser<'t> {
    /// `function` is the name of the one that it is in.
    pub(super) fn instruction(&mut self, function: &'t str, line: u32) -> Result<Instruction> {
        let mut result = None;
        if self.token == Token::Local {
            let name = self.advance();
            result = Some(self.local(&name[1..]));
            self.expect("=")?;
        }
        let _ = self.eat("tail") || self.eat("musttail") || self.eat("notail");
        let unknown = self.expected("an instruction");
        let (mut op, operands) = match self.advance() {
            "call" => self.call()?,
            "indirectbr" => self.indirect_branch(function)?,
            "atomicrmw" | "cmpxchg" | "fence" => return self.refuse(ATOMICS),
            "callbr" => return self.refuse("inline assembly"),
            "invoke" | "landingpad" | "resume" => return self.refuse("exceptions"),
            "extractelement" | "insertelement" | "shufflevector" => return self.refuse("vector types"),
            opcode => match self.control(opcode)? {
                Some(parsed) => parsed,
                None => self.operation(opcode, false)?.ok_or(unknown)?,
            },
        };
        let Trailer { alignment, debug, aliasing } = self.trailer()?;
        if let Op::Allocate { alignment: given, .. }
        | Op::Load { alignment: given, .. }
        | Op::Store { alignment: given, .. } = &mut op
        {
            *given = alignment.unwrap_or(*given);
        }
        Ok(Instruction { result, op, operands, place: Place { line, debug }, aliasing })
    }

    pub(super) fn expression(&mut self, opcode: &str) -> Result<Parsed> {
        let parsed = self.operation(opcode, true)?.ok_or_else(|| self.expected("a constant"))?;
        self.expect(")").map(|()| parsed)
    }

    /// In a constant expression the operands are in parentheses, and each has its type.
    fn operation(&mut self, opcode: &str, is_constant: bool) -> Result<Option<Parsed>> {
        let mut flags = Vec::new();
        while self.token == Token::Word && !self.is_at_type() {
            flags.push(self.peek());
            if flags.last() == Some(&"inrange") { self.skip_attribute() } else { _ = self.advance() }
        }
        if is_constant {
            self.expect("(")?;
        }
        let (predicate, volatile) = (flags.last().copied().unwrap_or_default(), flags.contains(&"volatile"));
        let pair = |this: &mut Self, op: Op| {
            let (a, ()) = (this.typed()?, this.expect(",")?);
            let b = if is_constant { this.typed()? } else { this.value(&a.ty)? };
            Ok((op, vec![a, b]))
        };
        let parsed = match opcode {
            _ if flags.contains(&"atomic") => self.refuse(ATOMICS),
            _ if let Some(primitive) = binary(opcode) => {
                pair(self, Op::Binary { primitive, disjoint: flags.contains(&"disjoint") })
            }
            _ if let Some(cast) = cast(opcode) => {
                let (from, ()) = (self.typed()?, self.expect("to")?);
                Ok((Op::Cast(cast, self.ty()?), vec![from]))
            }
            "icmp" if let Some(op) = comparison(predicate) => pair(self, op),
            "fcmp" if let Some(op) = float_comparison(predicate) => pair(self, op),
            "frem" => pair(self, Op::FloatRemainder),
            "fneg" => Ok((Op::FloatNegate, self.operands(1)?)),
            "freeze" => Ok((Op::Freeze, self.operands(1)?)),
            "select" => Ok((Op::Select, self.operands(3)?)),
            "getelementptr" => {
                let (element, (), mut operands) = (self.ty()?, self.expect(",")?, self.operands(1)?);
                while self.eat_comma_before(Self::is_at_type) {
                    operands.push(self.typed()?);
                }
                Ok((Op::Address(element), operands))
            }
            "alloca" => {
                let ty = self.ty()?;
                let count = if self.eat_comma_before(Self::is_at_type) {
                    self.typed()?
                } else {
                    Typed { ty: Type::Integer(32), value: number(1) }
                };
                Ok((Op::Allocate { alignment: self.layout.alignment(&ty), ty }, vec![count]))
            }
            "load" => {
                let (ty, ()) = (self.ty()?, self.expect(",")?);
                Ok((Op::Load { alignment: self.layout.alignment(&ty), ty, volatile }, self.operands(1)?))
            }
            "store" => {
                self.operands(2).map(|it| (Op::Store { alignment: self.layout.alignment(&it[0].ty), volatile }, it))
            }
            "extractvalue" => self.operands(1).and_then(|operands| Ok((Op::Extract(self.indices()?), operands))),
            "insertvalue" => self.operands(2).and_then(|operands| Ok((Op::Insert(self.indices()?), operands))),
            "va_arg" => {
                let (list, ()) = (self.operands(1)?, self.expect(",")?);
                Ok((Op::NextArgument(self.ty()?), list))
            }
            "phi" => self.phi(),
            _ => return Ok(None),
        };
        parsed.map(Some)
    }

    fn operands(&mut self, count: usize) -> Result<Vec<Typed>> {
        (0..count)
            .map(|index| if index == 0 { self.typed() } else { self.expect(",").and_then(|()| self.typed()) })
            .collect()
    }

    /// A comma can also start the trailer, which is then left without it.
    fn eat_comma_before(&mut self, is_item: fn(&Self) -> bool) -> bool {
        self.eat(",") && is_item(self)
    }

    fn indices(&mut self) -> Result<Vec<u64>> {
        std::iter::from_fn(|| self.eat_comma_before(|this| this.token == Token::Integer).then(|| self.number()))
            .collect()
    }

    fn label(&mut self) -> Result<LocalId> {
        self.eat("label");
        let name = self.take(Token::Local, "a label")?;
        Ok(self.local(&name[1..]))
    }

    fn phi(&mut self) -> Result<Parsed> {
        let (ty, mut labels, mut operands) = (self.ty()?, Vec::new(), Vec::new());
        while operands.is_empty() || self.eat_comma_before(|this| this.peek() == "[") {
            self.expect("[")?;
            operands.push(self.value(&ty)?);
            self.expect(",")?;
            labels.push(self.label()?);
            self.expect("]")?;
        }
        Ok((Op::Phi(ty, labels), operands))
    }

    fn control(&mut self, opcode: &str) -> Result<Option<Parsed>> {
        Ok(Some(match opcode {
            "unreachable" => (Op::Unreachable, Vec::new()),
            "ret" => (Op::Return, if self.eat("void") { Vec::new() } else { self.operands(1)? }),
            "br" if self.peek() == "label" => (Op::Branch(vec![self.label()?]), Vec::new()),
            "br" => {
                let (test, (), then, ()) = (self.operands(1)?, self.expect(",")?, self.label()?, self.expect(",")?);
                (Op::Branch(vec![then, self.label()?]), test)
            }
            "switch" => {
                let (mut operands, (), mut labels, ()) =
                    (self.operands(1)?, self.expect(",")?, vec![self.label()?], self.expect("[")?);
                while !self.eat("]") {
                    operands.push(self.typed()?);
                    self.expect(",")?;
                    labels.push(self.label()?);
                }
                (Op::Switch(labels), operands)
            }
            _ => return Ok(None),
        }))
    }

    /// The address of a label is a number, so going to it is a switch.
    fn indirect_branch(&mut self, function: &'t str) -> Result<Parsed> {
        let (mut operands, (), ()) = (self.operands(1)?, self.expect(",")?, self.expect("[")?);
        let mut labels = self.list("]", |this| {
            this.expect("label")?;
            operands.push(Typed { ty: Type::Pointer(0), value: this.label_number(function, this.peek()) });
            this.label()
        })?;
        labels.splice(..0, labels.first().copied());
        Ok(if labels.is_empty() { (Op::Unreachable, Vec::new()) } else { (Op::Switch(labels), operands) })
    }

    fn call(&mut self) -> Result<Parsed> {
        self.flags("");
        let (result, mut fixed) = (self.ty()?, None);
        if self.eat("(") {
            let parameters = self.list(")", |this| if this.eat("...") { Ok(None) } else { this.ty().map(Some) })?;
            fixed = parameters.iter().position(Option::is_none);
        }
        let (mut operands, mut assembly) = (Vec::new(), None);
        if self.eat("asm") {
            self.flags("");
            assembly = Some(name(self.take(Token::Text, "the text of the assembly")?));
            self.expect(",")?;
            self.take(Token::Text, "its constraints")?;
        } else {
            operands.push(self.value(&Type::Pointer(0))?);
        }
        self.expect("(")?;
        let arguments =
            self.list(")", |this| this.argument().map(|(argument, value)| (operands.push(value), argument).1))?;
        while !self.starts_line() && matches!(self.token, Token::Hash | Token::Word) {
            self.skip_attribute();
        }
        // Operand bundles only state assumptions.
        if self.peek() == "[" {
            self.skip_to(") ]");
        }
        Ok((
            assembly.map_or_else(
                || Op::Call(Call { result: result.clone(), fixed, arguments }),
                |text| Op::Assembly { text, result: result.clone() },
            ),
            operands,
        ))
    }

    fn argument(&mut self) -> Result<(Argument, Typed)> {
        let (ty, mut argument) = (self.ty()?, Argument::default());
        if self.token == Token::Metadata {
            self.advance();
            return Ok((argument, Typed { ty, value: Value::Zero }));
        }
        while !self.is_at_value() {
            if self.eat("byval") {
                argument.by_value = Some((self.expect("(")?, self.ty()?, self.expect(")")?).1);
            } else if self.eat("align") {
                argument.alignment = Some(self.alignment()?);
            } else {
                self.skip_attribute();
            }
        }
        Ok((argument, self.value(&ty)?))
    }

    fn alignment(&mut self) -> Result<u64> {
        let wrong = self.expected("a power of two");
        Some(u64::from(self.number::<u32>()?)).filter(|it| it.is_power_of_two()).ok_or(wrong)
    }

    pub(super) fn trailer(&mut self) -> Result<Trailer> {
        let mut trailer = Trailer::default();
        while self.eat(",") || !self.starts_line() && (self.token == Token::Metadata || self.peek() == "align") {
            match self.peek() {
                "align" => trailer.alignment = Some((self.advance(), self.alignment()?).1),
                "section" | "partition" | "code_model" => _ = (self.advance(), self.advance()),
                name if self.token == Token::Metadata => {
                    let node = NodeId::parse((self.advance(), self.take(Token::Metadata, "metadata")?).1);
                    match name {
                        "!dbg" => trailer.debug = node,
                        "!tbaa" => trailer.aliasing.tbaa = node,
                        "!alias.scope" => trailer.aliasing.scopes = node,
                        "!noalias" => trailer.aliasing.other_scopes = node,
                        _ => {}
                    }
                }
                _ => self.skip_attribute(),
            }
        }
        Ok(trailer)
    }
}
