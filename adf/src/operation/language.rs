//! Elaborates the statements and expressions of a definition into nodes.
//!
//! Elaboration runs the text on symbolic values: loops unroll, both arms of a conditional are
//! followed, and assignments and effects are made to depend on the path that leads to them.

use std::iter::Peekable;
use std::sync::Arc;

use pest::Parser;
use pest::iterators::{Pair, Pairs};
use rustc_hash::FxHashMap;

use super::builder::{Builder, Term};
use super::{Context, Definition, Node, NodeId, Primitive, float_bits};
use crate::{Diagnostic, Width, check_nesting, parse_integer};

#[derive(pest_derive::Parser)]
#[grammar = "operation/language.pest"]
struct Grammar;

/// The most operands and loop iterations that one definition may unroll to.
const FUEL: u32 = 200_000;

pub(super) type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) struct Elaborator<'a> {
    pub definition: &'a Definition,
    pub context: &'a Context,
    pub builder: &'a mut Builder,
    /// 1 when control reaches the text being elaborated.
    pub path: Term,
    /// Inputs, then state, then the `let`s in scope.
    variables: Vec<Variable<'a>>,
    tables: FxHashMap<&'a str, Arc<[u64]>>,
    fuel: u32,
}

struct Variable<'a> {
    name: &'a str,
    value: Term,
    /// The path on which it was declared; an assignment on that same path is unconditional.
    path: Term,
}

impl<'a> Elaborator<'a> {
    /// `order` says which operand each declared input stands for.
    pub fn new(
        definition: &'a Definition,
        context: &'a Context,
        builder: &'a mut Builder,
        order: impl Fn(usize) -> usize,
    ) -> Self {
        let width = definition.width();
        let path = builder.constant(1, Width::BIT);
        let mut variables = Vec::new();
        for (index, name) in definition.inputs.iter().enumerate() {
            let port = context.port_width(index);
            let node = builder.node(Node::Input(order(index)), port);
            let value = builder.resize(Term { node, width: port }, width);
            variables.push(Variable { name, value, path });
        }
        for (name, &bits) in &definition.state {
            let node = builder.node(Node::State(name.as_str().into()), bits);
            variables.push(Variable { name, value: Term { node, width: width.max(bits) }, path });
        }
        let entry = |&value: &i128| if value < 0 { width.cut(value as u64) } else { value as u64 };
        let tables = (definition.tables.iter())
            .map(|(name, values)| (name.as_str(), values.iter().map(entry).collect()))
            .collect();
        Self { definition, context, builder, path, variables, tables, fuel: FUEL }
    }

    pub fn body(&mut self, text: &'a str) -> Result<()> {
        parse(Rule::body, text)?.try_for_each(|statement| self.statement(statement))?;
        let state = self.variables[self.definition.inputs.len()..].iter();
        for ((name, &bits), variable) in self.definition.state.iter().zip(state) {
            let name: Arc<str> = name.as_str().into();
            let value = self.builder.resize(variable.value, bits).node;
            if value != self.builder.node(Node::State(name.clone()), bits) {
                self.builder.writes.push(Node::SetState { name, value });
            }
        }
        Ok(())
    }

    pub fn output(&mut self, text: &'a str) -> Result<NodeId> {
        let value = self.expression(next(&mut parse(Rule::output, text)?))?;
        Ok(self.builder.resize(value, self.definition.width()).node)
    }

    fn statement(&mut self, pair: Pair<'a, Rule>) -> Result<()> {
        let is_keyword =
            |part: &Pair<Rule>| matches!(part.as_rule(), Rule::let_keyword | Rule::if_keyword | Rule::for_keyword);
        let mut parts = pair.clone().into_inner().filter(|part| !is_keyword(part));
        match pair.as_rule() {
            Rule::binding => {
                let name = next(&mut parts).as_str();
                let value = self.expression(next(&mut parts))?;
                self.variables.push(Variable { name, value, path: self.path });
            }
            Rule::assignment => {
                let index = self.variable(&next(&mut parts))?;
                let new = self.expression(next(&mut parts))?;
                let Variable { value: old, path, .. } = self.variables[index];
                self.variables[index].value =
                    if path == self.path { new } else { self.builder.select(self.path, new, old) };
            }
            Rule::conditional => {
                let outer = self.path;
                while let Some(part) = parts.next() {
                    if part.as_rule() == Rule::block {
                        self.block(part)?;
                        break;
                    }
                    let test = self.expression(part)?;
                    self.assuming(test, true, |this| this.block(next(&mut parts)))?;
                    self.narrow_path(test, false);
                }
                self.path = outer;
            }
            Rule::repetition => {
                let name = next(&mut parts).as_str();
                let range = self.constant(next(&mut parts))?..self.constant(next(&mut parts))?;
                let block = next(&mut parts);
                for index in range {
                    self.burn_fuel(&pair)?;
                    let value = self.literal(index);
                    self.variables.push(Variable { name, value, path: self.path });
                    self.block(block.clone())?;
                    self.variables.pop();
                }
            }
            Rule::call => self.command(pair)?,
            _ => {}
        }
        Ok(())
    }

    fn block(&mut self, block: Pair<'a, Rule>) -> Result<()> {
        let scope = self.variables.len();
        block.into_inner().try_for_each(|statement| self.statement(statement))?;
        self.variables.truncate(scope);
        Ok(())
    }

    fn narrow_path(&mut self, test: Term, holds: bool) {
        let test = if holds { self.builder.truth(test) } else { self.builder.falsity(test) };
        self.path = self.builder.apply(Primitive::And, self.path, test);
    }

    fn assuming<T>(&mut self, test: Term, holds: bool, then: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.path;
        self.narrow_path(test, holds);
        let result = then(self);
        self.path = outer;
        result
    }

    pub fn expression(&mut self, pair: Pair<'a, Rule>) -> Result<Term> {
        if pair.as_rule() != Rule::expression {
            return Err(Diagnostic::new("expected a value").at_pair(&pair));
        }
        let mut parts = pair.into_inner();
        let value = self.chain(&mut next(&mut parts).into_inner().peekable(), 0)?;
        let Some(then) = parts.next() else { return Ok(value) };
        let then = self.assuming(value, true, |this| this.expression(then))?;
        let otherwise = self.assuming(value, false, |this| this.expression(next(&mut parts)))?;
        Ok(self.builder.select(value, then, otherwise))
    }

    /// Precedence climbing over operators that bind more tightly than `floor`.
    fn chain(&mut self, parts: &mut Peekable<Pairs<'a, Rule>>, floor: u8) -> Result<Term> {
        let mut left = self.operand(next(parts))?;
        while let Some(operator) = parts.next_if(|part| precedence(part.as_str()) > floor) {
            let operator = operator.as_str();
            let mut right = |this: &mut Self| this.chain(parts, precedence(operator));
            let right = match operator {
                "&&" | "||" => self.assuming(left, operator == "&&", right)?,
                _ => right(self)?,
            };
            left = self.operator(operator, left, right);
        }
        Ok(left)
    }

    fn operand(&mut self, pair: Pair<'a, Rule>) -> Result<Term> {
        self.burn_fuel(&pair)?;
        let mut parts = pair.into_inner().rev();
        let atom = next(&mut parts);
        let malformed = || Diagnostic::new("not a number of at most 64 bits").at_pair(&atom);
        let mut value = match atom.as_rule() {
            Rule::integer => self.literal(parse_integer(atom.as_str()).ok_or_else(malformed)? as u64),
            Rule::float => {
                let width = self.definition.width().max(Width::WORD);
                let value = atom.as_str().parse().map_err(|_| malformed())?;
                self.builder.constant(float_bits(width, value), width)
            }
            Rule::name if atom.as_str() == "cell_bits" => self.literal(self.context.cell.bits().into()),
            Rule::name => self.variables[self.variable(&atom)?].value,
            Rule::call => self.function(atom)?,
            Rule::element => self.element(atom)?,
            _ => self.expression(atom)?,
        };
        for prefix in parts {
            value = match prefix.as_str() {
                "-" => {
                    let zero = self.builder.constant(0, value.width);
                    self.builder.apply(Primitive::Sub, zero, value)
                }
                "~" => self.builder.apply_constant(Primitive::Xor, value, value.width.mask()),
                _ => self.builder.falsity(value),
            };
        }
        Ok(value)
    }

    /// An entry of a table, or a bit of a variable.
    fn element(&mut self, pair: Pair<'a, Rule>) -> Result<Term> {
        let mut parts = pair.into_inner();
        let name = next(&mut parts);
        let index = self.expression(next(&mut parts))?;
        if let Some(table) = self.tables.get(name.as_str()) {
            return Ok(self.builder.lookup(table, index, self.definition.width()));
        }
        let value = self.variables[self.variable(&name)?].value;
        let shifted = self.operator(">>>", value, index);
        Ok(self.builder.apply_constant(Primitive::And, shifted, 1))
    }

    pub fn literal(&mut self, value: u64) -> Term {
        let width = self.definition.width();
        self.builder.constant(value, if Width::of(value) > width { Width::MAX } else { width })
    }

    pub fn constant(&mut self, pair: Pair<'a, Rule>) -> Result<u64> {
        let value = self.expression(pair.clone())?;
        self.builder.as_constant(value.node).ok_or_else(|| {
            Diagnostic::new("this must be a constant")
                .at_pair(&pair)
                .help("it sets the size of the hardware, so it cannot depend on an input")
        })
    }

    fn variable(&self, name: &Pair<Rule>) -> Result<usize> {
        self.variables.iter().rposition(|variable| variable.name == name.as_str()).ok_or_else(|| {
            let variables = self.variables.iter().map(|variable| variable.name);
            let tables = self.definition.tables.keys().map(String::as_str);
            Diagnostic::unknown("name", name.as_str(), variables.chain(tables)).at_pair(name)
        })
    }

    fn burn_fuel(&mut self, pair: &Pair<Rule>) -> Result<()> {
        self.fuel = self.fuel.checked_sub(1).ok_or_else(|| {
            Diagnostic::new(format!("the definition unrolls to more than {FUEL} steps"))
                .at_pair(pair)
                .help("shorten its loops")
        })?;
        Ok(())
    }
}

fn parse(rule: Rule, text: &str) -> Result<Pairs<'_, Rule>> {
    check_nesting(text)?;
    Grammar::parse(rule, text).map_err(|error| {
        let error = Diagnostic { message: "syntax error".to_owned(), ..Diagnostic::from_pest(error) };
        error.help(match rule {
            Rule::body => "a statement is `let x = …;`, `x = …;`, `if … { }`, `for i in 0..n { }` or a command",
            _ => "a result is one expression; statements go under `do`",
        })
    })
}

pub(super) fn next<'a>(parts: &mut impl Iterator<Item = Pair<'a, Rule>>) -> Pair<'a, Rule> {
    parts.next().expect("the grammar requires this part")
}

/// As in Rust, where `a & 1 == 0` tests a bit.
fn precedence(operator: &str) -> u8 {
    match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 3,
        "|" => 4,
        "^" => 5,
        "&" => 6,
        "<<" | ">>" | ">>>" => 7,
        "+" | "-" => 8,
        _ => 9,
    }
}
