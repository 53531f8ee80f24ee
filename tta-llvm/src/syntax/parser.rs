//! A cursor over tokens, and the types that everything else is read with.

use std::borrow::Cow;

use adf::Diagnostic;
use indexmap::IndexSet;
use logos::{Lexer, Logos};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::token::{Token, name};
use super::{Layout, LocalId, Type};

pub(super) type Result<T> = std::result::Result<T, Diagnostic>;

/// Of types and of constants.
const DEEPEST: usize = 128;
const WIDEST_INTEGER: u32 = 4096;

pub(super) struct Parser<'t> {
    text: &'t str,
    lexer: Lexer<'t, Token>,
    pub token: Token,
    /// Where the token before this one ended.
    previous_end: usize,
    /// A position, and the number of its line.
    counted: (usize, u32),
    depth: usize,
    pub layout: Layout,
    /// Where the definition of each named type starts, and the type once it has been read.
    pub types: FxHashMap<&'t str, (usize, Option<Type>)>,
    /// Of the present function.
    pub locals: IndexSet<Cow<'t, str>, FxBuildHasher>,
    /// The function and the name of each label whose address is taken.
    pub labels: IndexSet<(&'t str, &'t str), FxBuildHasher>,
    /// Something in the present item that cannot be compiled.
    pub unsupported: Option<String>,
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t str) -> Self {
        let (layout, types, locals, labels) = Default::default();
        let (lexer, token) = (Token::lexer(text), Token::End);
        let mut parser = Self {
            text,
            lexer,
            token,
            previous_end: 0,
            counted: (0, 1),
            depth: 0,
            layout,
            types,
            locals,
            labels,
            unsupported: None,
        };
        parser.advance();
        parser
    }

    /// The text of the present token.
    pub fn peek(&self) -> &'t str {
        self.lexer.slice()
    }

    pub fn start(&self) -> usize {
        self.lexer.span().start
    }

    /// Gives the token that it passes.
    pub fn advance(&mut self) -> &'t str {
        let passed = self.peek();
        self.previous_end = self.lexer.span().end;
        self.token = self.lexer.next().and_then(|token| token.ok()).unwrap_or(Token::End);
        passed
    }

    pub fn seek(&mut self, position: usize) {
        self.lexer = Token::lexer(self.text);
        self.lexer.bump(position);
        self.advance();
    }

    /// The text from the present token on.
    pub fn rest(&self) -> &'t str {
        &self.text[self.start()..]
    }

    /// Passes everything from the present token up to `end`, and gives it.
    pub fn skip_to(&mut self, end: &str) -> &'t str {
        let rest = self.rest();
        let length = rest.find(end).map_or(rest.len(), |at| at + end.len());
        self.seek(self.start() + length);
        &rest[..length]
    }

    pub fn starts_line(&self) -> bool {
        self.token == Token::End || self.text[self.previous_end..self.start()].contains('\n')
    }

    /// Of the present token. It must not be asked for an earlier one afterwards.
    pub fn line(&mut self) -> u32 {
        let (position, line) = self.counted;
        self.counted = (
            self.start(),
            line + self.text[position..self.start()].bytes().filter(|&byte| byte == b'\n').count() as u32,
        );
        self.counted.1
    }

    pub fn eat(&mut self, text: &str) -> bool {
        (self.peek() == text).then(|| self.advance()).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, token: Token, what: &str) -> Result<&'t str> {
        if self.token == token { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let help = "give textual IR from LLVM 16 to 22, as `clang -S -emit-llvm` writes it";
        Diagnostic::new(format!("syntax error; expected {what}")).at(self.lexer.span()).help(help)
    }

    /// Gives up on the present item, which is no error until the program reaches it.
    pub fn refuse<T>(&mut self, what: impl Into<String>) -> Result<T> {
        self.unsupported.get_or_insert(what.into());
        Err(Diagnostic::new(""))
    }

    pub fn number<N: std::str::FromStr>(&mut self) -> Result<N> {
        let number = self.peek().parse().map_err(|_| self.expected("a number"))?;
        self.advance();
        Ok(number)
    }

    pub fn local(&mut self, name: impl Into<Cow<'t, str>>) -> LocalId {
        LocalId::from_u32(self.locals.insert_full(name.into()).0 as u32)
    }

    pub fn global(&mut self) -> Result<String> {
        Ok(name(&self.take(Token::Global, "a global name")?[1..]))
    }

    /// Reads up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes an attribute or a flag, with what it has in parentheses.
    pub fn skip_attribute(&mut self) {
        self.advance();
        let mut depth = 0;
        while self.token != Token::End && (depth > 0 || self.peek() == "(") {
            depth += match self.advance() {
                "(" => 1,
                ")" => -1,
                _ => 0,
            };
        }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return Err(Diagnostic::new(format!("nested more than {DEEPEST} levels deep")).at(self.lexer.span()));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn is_at_type(&self) -> bool {
        let word = self.peek();
        let is_integer = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
        let others = [
            "ptr",
            "void",
            "float",
            "double",
            "[",
            "{",
            "<",
            "metadata",
            "half",
            "bfloat",
            "fp128",
            "x86_fp80",
            "ppc_fp128",
        ];
        self.token == Token::Local || is_integer || others.contains(&word)
    }

    /// Passes flags and attributes up to a type, and tells whether `flag` was among them.
    pub fn flags(&mut self, flag: &str) -> bool {
        let mut found = false;
        while matches!(self.token, Token::Word | Token::Integer) && !self.is_at_type() {
            found |= self.peek() == flag;
            self.skip_attribute();
        }
        found
    }

    pub fn address_space(&mut self) -> Result<u32> {
        if !self.eat("addrspace") {
            return Ok(0);
        }
        self.expect("(")?;
        let id = self.number()?;
        self.expect(")").map(|()| id)
    }

    pub fn ty(&mut self) -> Result<Type> {
        let ty = self.nested(Self::bare_type)?;
        if let Type::Unsupported(what) = ty {
            self.unsupported.get_or_insert(what.to_owned());
        } else if self.peek() == "*" {
            return Err(self.expected("`ptr`, since pointers have had no types since LLVM 15"));
        }
        Ok(ty)
    }

    fn bare_type(&mut self) -> Result<Type> {
        if self.eat("opaque") {
            return Ok(Type::Void);
        } else if !self.is_at_type() {
            return Err(self.expected("a type"));
        } else if self.token == Token::Local {
            return self.named_type();
        }
        Ok(match self.advance() {
            "void" | "metadata" => Type::Void,
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "ptr" => Type::Pointer(self.address_space()?),
            "{" => self.list("}", Self::ty).map(|fields| self.layout.structure(fields, false))?,
            "<" if self.eat("{") => {
                let fields = self.list("}", Self::ty)?;
                self.expect(">").map(|()| self.layout.structure(fields, true))?
            }
            open @ ("[" | "<") => {
                let (count, (), element) = (self.number()?, self.expect("x")?, self.ty()?);
                self.expect(if open == "[" { "]" } else { ">" })?;
                if open == "[" { self.layout.array(count, element) } else { Type::Unsupported("vector types") }
            }
            word => match word[1..].parse() {
                Ok(bits @ 1..=WIDEST_INTEGER) => Type::Integer(bits),
                Ok(_) => Type::Unsupported("integers of more than 4096 bits"),
                Err(_) => Type::Unsupported("floating-point types other than `float` and `double`"),
            },
        })
    }

    /// Types can be used before the line that defines them.
    fn named_type(&mut self) -> Result<Type> {
        let (name, resume) = (self.peek(), self.start());
        let (start, known) = self.types.get(name).cloned().ok_or_else(|| self.expected("a type that is defined"))?;
        let ty = match known {
            Some(ty) => ty,
            None => {
                self.seek(start);
                let ty = self.ty()?;
                self.types.insert(name, (start, Some(ty.clone())));
                self.seek(resume);
                ty
            }
        };
        self.advance();
        Ok(ty)
    }
}
