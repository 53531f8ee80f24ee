//! Reads the top level of a module: its variables, its functions and its metadata.

use adf::Diagnostic;

use super::parser::{Parser, Result};
use super::token::{Token, name};
use super::{Block, Function, Item, Kind, Layout, Linkage, LocalId, Metadata, NodeId, Parameter, Place, Type, Unit};

const THREADS: &str = "threads and thread-local variables";

pub(crate) fn parse(text: &str) -> std::result::Result<Unit, Diagnostic> {
    let (mut parser, mut items, mut metadata) = (Parser::new(text), Vec::new(), Metadata::default());
    parser.types = type_definitions(text).map(|(name, start)| (name, (start, None))).collect();
    while parser.start() < text.len() {
        match (parser.token, parser.peek()) {
            (Token::Global, _) => items.extend(parser.variable()?),
            (_, "define" | "declare") => items.extend(parser.function()?),
            (Token::Metadata, name) => metadata.define(name, parser.skip_to("\n")),
            (_, "target") => parser.target()?,
            (_, "module") => return Err(Diagnostic::new("inline assembly is not supported").at_line(parser.line())),
            (Token::Local, _) | (_, "source_filename" | "attributes" | "uselistorder" | "^") => {
                _ = parser.skip_to("\n")
            }
            (_, comdat) if comdat.starts_with('$') => _ = parser.skip_to("\n"),
            _ => return Err(parser.expected("a definition")),
        }
    }
    Ok(Unit { layout: parser.layout, items, metadata })
}

/// Each name, and where its type starts.
fn type_definitions(text: &str) -> impl Iterator<Item = (&str, usize)> {
    const MARK: &str = "= type ";
    text.match_indices(MARK).filter_map(|(at, _)| Some((text[..at].rsplit('\n').next()?.trim(), at + MARK.len())))
}

/// The `!dbg` of the first line of `text` that has one.
fn debug_of(text: &str) -> Option<NodeId> {
    NodeId::parse(text.split_once("!dbg ")?.1.split([',', ' ', '\r', '\n']).next()?)
}

impl<'t> Parser<'t> {
    fn target(&mut self) -> Result<()> {
        let (_, key, (), line) = (self.advance(), self.advance(), self.expect("=")?, self.line());
        let value = name(self.take(Token::Text, "a string")?);
        if key == "datalayout" {
            self.layout = Layout::parse(&value).map_err(|error| error.at_line(line))?;
        }
        Ok(())
    }

    /// Absent for a plain declaration, which says nothing that matters.
    fn linkage(&mut self, is_declaration: bool) -> Option<Linkage> {
        match self.peek() {
            "private" | "internal" => Some(Linkage::Internal),
            "extern_weak" => Some(Linkage::Optional),
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" | "available_externally" => {
                Some(Linkage::Weak)
            }
            _ if is_declaration => None,
            _ => Some(Linkage::Strong),
        }
    }

    /// Runs `read`. If that meets something unsupported, goes on after the next `end` from `start`.
    fn or_unsupported(
        &mut self,
        end: &str,
        place: &mut Place,
        read: impl FnOnce(&mut Self, &mut (usize, Place)) -> Result<Kind>,
    ) -> Result<Kind> {
        let mut reached = (self.start(), *place);
        let kind = read(self, &mut reached);
        *place = reached.1;
        let Some(what) = self.unsupported.take() else { return kind };
        self.seek(reached.0);
        place.debug = debug_of(self.skip_to(end));
        Ok(Kind::Unsupported(what))
    }

    fn variable(&mut self) -> Result<Option<Item>> {
        let (mut place, name, ()) = (Place { line: self.line(), debug: None }, self.global()?, self.expect("=")?);
        let Some(linkage) = self.linkage(self.peek() == "external") else {
            self.skip_to("\n");
            return Ok(None);
        };
        let kind = self.or_unsupported("\n", &mut place, |this, (_, place)| {
            let mut space = 0;
            while !["global", "constant", "alias"].contains(&this.peek()) {
                match this.peek() {
                    "addrspace" => space = this.address_space()?,
                    "thread_local" => return this.refuse(THREADS),
                    _ if this.token == Token::Word => this.skip_attribute(),
                    _ => return Err(this.expected("`global` or `constant`")),
                }
            }
            if this.advance() == "alias" {
                return Ok(Kind::Alias(self::name(this.skip_to("\n").rsplit('@').next().unwrap_or_default().trim())));
            } else if linkage == Linkage::Optional {
                return Ok((this.skip_to("\n"), Kind::Declaration).1);
            }
            let (value, trailer) = (this.typed()?, this.trailer()?);
            while this.token == Token::Hash {
                this.advance();
            }
            place.debug = trailer.debug;
            Ok(Kind::Variable {
                alignment: trailer.alignment.unwrap_or(this.layout.alignment(&value.ty)),
                value,
                space,
            })
        })?;
        Ok(Some(Item { name, linkage, place, kind }))
    }

    fn function(&mut self) -> Result<Option<Item>> {
        let (mut place, is_declaration) = (Place { line: self.line(), debug: None }, self.advance() == "declare");
        while self.token == Token::Metadata {
            self.advance();
        }
        let Some(linkage) = self.linkage(is_declaration) else {
            self.skip_to("\n");
            return Ok(None);
        };
        self.flags("");
        let (result, spelling, name) = (self.ty()?, self.peek(), self.global()?);
        let kind = match is_declaration {
            true => self.or_unsupported("\n", &mut place, |this, _| Ok((this.skip_to("\n"), Kind::Declaration).1))?,
            false => self.or_unsupported("\n}", &mut place, |this, reached| {
                this.definition(spelling, result, reached).map(Kind::Function)
            })?,
        };
        Ok(Some(Item { name, linkage, place, kind }))
    }

    /// Keeps in `reached` the start and the place of what a refusal would be about.
    fn definition(&mut self, name: &'t str, result: Type, reached: &mut (usize, Place)) -> Result<Function> {
        self.locals.clear();
        let mut function =
            Function { result, parameters: Vec::new(), is_variadic: false, blocks: Vec::new(), variables: Vec::new() };
        let entry = self.parameters(&mut function)?;
        while !self.eat("{") {
            match self.advance() {
                "!dbg" => reached.1.debug = NodeId::parse(self.peek()),
                _ if self.token == Token::End => return Err(self.expected("`{`")),
                _ => {}
            }
        }
        let header = *reached;
        while self.unsupported.is_none() && (function.blocks.is_empty() || !self.eat("}")) {
            let label = match self.token {
                Token::Label => {
                    let label = self.advance();
                    self.local(&label[..label.len() - 1])
                }
                _ if function.blocks.is_empty() => entry,
                _ => return Err(self.expected("a label or `}`")),
            };
            let mut instructions: Vec<super::Instruction> = Vec::new();
            while self.unsupported.is_none() && instructions.last().is_none_or(|last| !last.op.ends_block()) {
                if let Some(record) = self.debug_record() {
                    function.variables.extend(self.variable_of(record));
                } else {
                    *reached = (self.start(), Place { line: self.line(), debug: None });
                    instructions.push(self.instruction(name, reached.1.line)?);
                }
            }
            function.blocks.push(Block { label, instructions });
        }
        if self.unsupported.is_none() {
            *reached = header;
        }
        Ok(function)
    }

    /// Gives the label of an entry block that has none, which is the next free number.
    fn parameters(&mut self, function: &mut Function) -> Result<LocalId> {
        let mut numbered = 0usize;
        self.expect("(")?;
        self.list(")", |this| {
            if this.eat("...") {
                function.is_variadic = true;
                return Ok(());
            }
            let (ty, restrict) = (this.ty()?, this.flags("noalias"));
            let name = if this.token == Token::Local { this.advance()[1..].to_owned() } else { numbered.to_string() };
            numbered += usize::from(name.parse::<u32>().is_ok());
            function.parameters.push(Parameter { id: this.local(name), ty, restrict });
            Ok(())
        })?;
        Ok(self.local(numbered.to_string()))
    }

    /// Passes a line of debug information: a record from LLVM 19 on, and a call before that.
    fn debug_record(&mut self) -> Option<&'t str> {
        let is_record = self.token == Token::Hash
            || ["call void @llvm.dbg.", "tail call void @llvm.dbg."].iter().any(|it| self.rest().starts_with(it));
        is_record.then(|| self.skip_to("\n"))
    }

    /// The value that a record gives whole to a variable.
    fn variable_of(&mut self, record: &'t str) -> Option<(LocalId, NodeId)> {
        let mut parts = record.split_once("value(")?.1.split(", ").filter_map(|part| part.rsplit(' ').next());
        let (value, variable) = (parts.next()?.strip_prefix('%')?, NodeId::parse(parts.next()?)?);
        parts.next()?.starts_with("!DIExpression()").then(|| (self.local(value), variable))
    }
}
