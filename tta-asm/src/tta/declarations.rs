//! `const` and `data`: evaluates constant expressions, and lays data out in memory.

use std::iter::Peekable;

use adf::operation::{Context, Definition, float_bits};
use adf::{Diagnostic, Diagnostics, Machine, SpaceId, Width};
use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{Declaration, Expression, Form, Kind, Line, Word};
use crate::terms::{self, Symbols};
use crate::{Constant, Data, Datum, Element, Label, LabelId, Number};

/// The name of data that needs none.
pub(super) const UNNAMED: &str = "_";

/// The names that mean the same everywhere in a file.
pub(super) struct Globals<'a> {
    pub data: Data,
    symbols: Symbols,
    constants: FxHashMap<&'a str, &'a Expression<'a>>,
    /// Those of `constants` whose value is known yet.
    values: FxHashMap<&'a str, Value>,
}

#[derive(Clone, Copy)]
enum Value {
    Integer(Constant),
    /// With the width that its ending gives it.
    Float(f64, Option<Width>),
}

impl<'a> Globals<'a> {
    pub fn declare(
        machine: &Machine,
        lines: &'a [Line<'a>],
        labels: &PrimaryMap<LabelId, Label>,
        errors: &mut Diagnostics,
    ) -> Self {
        let mut globals = Self {
            data: Data::new(),
            symbols: Symbols::default(),
            constants: FxHashMap::default(),
            values: FxHashMap::default(),
        };
        let mut taken: FxHashSet<&str> = labels.values().map(|label| label.name.as_str()).collect();
        let (mut constants, mut declarations) = (Vec::new(), Vec::new());
        for item in lines.iter().flat_map(|line| &line.items) {
            let names = match &item.kind {
                Kind::Constant(name, value) => {
                    constants.push((name.text, value));
                    std::slice::from_ref(name)
                }
                Kind::Data(declaration) => {
                    declarations.push(&**declaration);
                    &declaration.names[..]
                }
                _ => continue,
            };
            for name in names.iter().filter(|name| name.text != UNNAMED && !taken.insert(name.text)) {
                errors.push(defined_twice(*name));
            }
        }
        globals.constants = constants.iter().copied().collect();

        // Sizes need constants and constants may need addresses, so those that fail wait for the layout.
        globals.evaluate_constants(&constants, &mut Diagnostics::default());
        let placed = globals.lay_out(machine, &declarations, errors);
        globals.data = placed.iter().map(|(datum, _)| datum.clone()).collect();
        globals.symbols = Symbols::new(labels, &globals.data);
        globals.evaluate_constants(&constants, errors);

        for (id, (datum, declaration)) in globals.data.keys().zip(placed) {
            let encode = |value| errors.keep(globals.cells(machine, &datum, value));
            let cells = declaration.values.iter().filter_map(encode).concat();
            globals.data[id].set_cells(cells);
        }
        globals
    }

    pub fn defines(&self, name: &str) -> bool {
        self.constants.contains_key(name) || self.symbols.get(name).is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.constants.keys().copied().sorted().chain(self.symbols.names())
    }

    /// The bits that `expression` puts on a bus. A float needs a format: its own ending, or that of
    /// the input of an operation that it goes to.
    pub fn constant(
        &self,
        expression: &Expression,
        input: Option<(&Definition, usize)>,
    ) -> Result<Constant, Diagnostic> {
        let (value, own) = match self.evaluate(expression)? {
            Value::Integer(constant) => return Ok(constant),
            Value::Float(value, own) => (value, own),
        };
        let taken = || {
            let (definition, index) = input?;
            definition.elaborate(&Context::default()).ok()?.demanded_bits(Width::MAX, Width::BYTE).get(index).copied()
        };
        let width = own.or_else(taken).filter(|&width| width == Width::WORD || width == Width::MAX);
        width.map(|width| (float_bits(width, value) as i64).into()).ok_or_else(|| {
            expression
                .whole
                .error("nothing here says how many bits this float has")
                .help(format!("write `{value:?}f32` or `{value:?}f64`"))
        })
    }

    fn evaluate_constants(&mut self, constants: &[(&'a str, &Expression)], errors: &mut Diagnostics) {
        for &(name, expression) in constants {
            let value = errors.keep(self.evaluate(expression));
            self.values.extend(value.map(|value| (name, value)));
        }
    }

    /// Data without an address follows the data before it, and keeps clear of address 0 and of
    /// the data that has one.
    fn lay_out<'d>(
        &self,
        machine: &Machine,
        declarations: &[&'d Declaration<'d>],
        errors: &mut Diagnostics,
    ) -> Vec<(Datum, &'d Declaration<'d>)> {
        let shapes = declarations.iter().filter_map(|&it| Some((errors.keep(self.shape(machine, it))?, it)));
        let (mut placed, floating): (Vec<_>, Vec<_>) =
            shapes.partition(|(_, declaration)| declaration.address.is_some());
        placed.sort_by_key(|(datum, _)| (datum.space, datum.address));
        let fixed = placed
            .iter()
            .map(|(datum, _)| (datum.space, datum.address, datum.address.saturating_add(datum.size)))
            .collect_vec();

        let mut next = FxHashMap::<SpaceId, u64>::default();
        for (mut datum, declaration) in floating {
            let next = next.entry(datum.space).or_insert(machine.spaces[datum.space].first.max(1));
            // A word's alignment at least, so that byte data can be read a word at a time.
            let cells = |element: Element| u64::from(element.access(machine, datum.space).cells);
            let alignment = cells(datum.element).max(cells(Element::Unsigned(Width::WORD)));
            let align = |address: u64| address.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            datum.address = align(*next);
            for &(_, start, end) in fixed.iter().filter(|(space, ..)| *space == datum.space) {
                if datum.address < end && start < datum.address.saturating_add(datum.size) {
                    datum.address = align(end);
                }
            }
            *next = datum.address.saturating_add(datum.size);
            placed.push((datum, declaration));
        }

        placed.sort_by_key(|(datum, _)| (datum.space, datum.address));
        for (datum, declaration) in &placed {
            let space = &machine.spaces[datum.space];
            if !space.contains(datum.address, datum.size) {
                let message = format!(
                    "{} units at {:#x} do not fit in `{}`, which spans {:#x} to {:#x}",
                    datum.size, datum.address, space.name, space.first, space.last
                );
                errors.push(declaration.names[0].error(message).help("make the data smaller, or the memory larger"));
            }
        }
        for ((before, first), (after, second)) in placed.iter().tuple_windows() {
            if before.space == after.space && before.contains(after.address) {
                errors.push(
                    second.names[0]
                        .error(format!("this overlaps `{}`", first.names[0].text))
                        .help("give it another address"),
                );
            }
        }
        placed
    }

    /// Everything about a datum but its contents and, unless it gives one, its address.
    fn shape(&self, machine: &Machine, declaration: &Declaration) -> Result<Datum, Diagnostic> {
        let name = declaration.names[0];
        let element: Element = declaration.element.text.parse().map_err(|error| declaration.element.blame(error))?;
        let space = find_space(machine, declaration.memory, name)?;
        let length = |value: &Expression| match value.form {
            Form::String => unescape(value.whole).map(|bytes| bytes.len() as u64),
            _ => Ok(1),
        };
        let given: u64 = declaration.values.iter().map(length).sum::<Result<_, _>>()?;
        let count = declaration.count.as_ref().map_or(Ok(given.max(1)), |count| self.integer(count))?;
        if count < given.max(1) {
            return Err(name
                .error(format!("`{}` has room for {count} values but needs {}", name.text, given.max(1)))
                .help("raise the count, or leave it out"));
        }
        Ok(Datum {
            names: declaration
                .names
                .iter()
                .filter(|name| name.text != UNNAMED)
                .map(|name| name.text.to_owned())
                .collect(),
            space,
            address: declaration.address.as_ref().map_or(Ok(0), |address| self.integer(address))?,
            size: count.saturating_mul(element.access(machine, space).cells.into()),
            element,
            cells: Vec::new(),
        })
    }

    fn cells(&self, machine: &Machine, datum: &Datum, expression: &Expression) -> Result<Vec<u32>, Diagnostic> {
        let numbers = match expression.form {
            Form::String => unescape(expression.whole)?.into_iter().map(|byte| Number::Integer(byte.into())).collect(),
            _ => vec![match self.evaluate(expression)? {
                Value::Integer(constant) => Number::Integer(constant.value),
                Value::Float(value, _) => Number::Float(value),
            }],
        };
        let cells = numbers.into_iter().map(|number| datum.element.encode(machine, datum.space, number));
        cells.flatten_ok().collect::<Result<_, _>>().map_err(|error| expression.whole.blame(error))
    }

    fn integer(&self, expression: &Expression) -> Result<u64, Diagnostic> {
        match self.evaluate(expression)? {
            Value::Integer(constant) => Ok(constant.value as u64),
            Value::Float(..) => Err(expression.whole.error("expected a whole number")),
        }
    }

    fn evaluate(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        let word = expression.whole;
        let integer = |value: i64| Value::Integer(value.into());
        Ok(match &expression.form {
            Form::Number => {
                let endings = [("f32", Width::WORD), ("f64", Width::MAX)];
                let ended = endings
                    .iter()
                    .find_map(|&(ending, width)| Some((word.text.strip_suffix(ending)?.parse().ok()?, width)));
                match ended {
                    Some((value, width)) => Value::Float(value, Some(width)),
                    None => match word.text.parse().map_err(|error| word.blame(error))? {
                        Number::Integer(value) => integer(value),
                        Number::Float(value) => Value::Float(value, None),
                    },
                }
            }
            Form::Character | Form::String => match unescape(word)?[..] {
                [byte] => integer(byte.into()),
                _ => {
                    return Err(word.error("a character constant is one byte").help("put longer text in `data`"));
                }
            },
            Form::Term => self.named(word)?,
            Form::Signed(sign, operand) => match (sign, self.evaluate(operand)?) {
                ('+', value) => value,
                ('-', Value::Float(value, width)) => Value::Float(-value, width),
                ('-', Value::Integer(constant)) => integer(constant.value.wrapping_neg()),
                _ => integer(!self.integer(operand)? as i64),
            },
            Form::Chain(first, rest) => self.chain(first, &mut rest.iter().peekable(), 0)?,
        })
    }

    fn named(&self, name: Word) -> Result<Value, Diagnostic> {
        let value = self.values.get(name.text).copied().or_else(|| self.symbols.get(name.text).map(Value::Integer));
        value.ok_or_else(|| match Diagnostic::unknown("constant", name.text, self.names()) {
            _ if self.constants.contains_key(name.text) => name
                .error(format!("the value of `{}` is not known here", name.text))
                .help("define a constant before those that use it"),
            error if error.help.as_ref().is_some_and(|help| help.starts_with("did")) => name.blame(error),
            error => name
                .blame(error)
                .help("an expression is worked out before the run; for variables, use an operation such as `add`"),
        })
    }

    /// Precedence climbing over operators that bind more tightly than `floor`.
    fn chain<'e>(
        &self,
        first: &Expression,
        rest: &mut Peekable<impl Iterator<Item = &'e (Word<'e>, Expression<'e>)>>,
        floor: usize,
    ) -> Result<Value, Diagnostic> {
        let precedence = |operator: &Word| {
            ["", "|", "&", "<< >>", "+ -", "* /"].iter().position(|level| level.contains(operator.text)).unwrap_or(0)
        };
        let mut left = self.evaluate(first)?;
        while let Some((operator, operand)) = rest.next_if(|(operator, _)| precedence(operator) > floor) {
            let (Value::Integer(a), Value::Integer(b)) = (left, self.chain(operand, rest, precedence(operator))?)
            else {
                return Err(operator.error("constant arithmetic is for integers"));
            };
            let shift = u32::try_from(b.value).unwrap_or(u32::MAX);
            left = Value::Integer(match operator.text {
                "+" if a.symbol.is_none() => terms::offset(&self.data, b, a.value),
                "+" => terms::offset(&self.data, a, b.value),
                "-" if b.symbol.is_none() => terms::offset(&self.data, a, b.value.wrapping_neg()),
                "-" => a.value.wrapping_sub(b.value).into(),
                "*" => a.value.wrapping_mul(b.value).into(),
                "/" if b.value == 0 => return Err(operator.error("division by zero")),
                "/" => a.value.wrapping_div(b.value).into(),
                "<<" => a.value.unbounded_shl(shift).into(),
                ">>" => a.value.unbounded_shr(shift).into(),
                "&" => (a.value & b.value).into(),
                _ => (a.value | b.value).into(),
            });
        }
        Ok(left)
    }
}

pub(super) fn defined_twice(name: Word) -> Diagnostic {
    name.error(format!("`{}` is defined twice", name.text)).help("rename one of them")
}

/// The memory that an `in` clause names, or else the default one that `user` needs.
pub(super) fn find_space(machine: &Machine, clause: Option<Word>, user: Word) -> Result<SpaceId, Diagnostic> {
    match clause {
        Some(name) => machine.find_space(name.text).map_err(|error| name.blame(error)),
        None => machine
            .default_space()
            .ok_or_else(|| user.error("the machine has no data memory").help("add one under `memories`")),
    }
}

/// The UTF-8 bytes between a literal's quotes.
fn unescape(literal: Word) -> Result<Vec<u8>, Diagnostic> {
    if literal.text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(literal
            .error("this text is not valid UTF-8")
            .help(r"save the file as UTF-8, or write the bytes as \xNN"));
    }
    let mut rest = literal.text.as_bytes()[1..literal.text.len() - 1].iter().copied();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        let mut escape = || match rest.next()? {
            b'n' => Some(b'\n'),
            b't' => Some(b'\t'),
            b'r' => Some(b'\r'),
            b'0' => Some(0),
            b'x' => u8::from_str_radix(str::from_utf8(&[rest.next()?, rest.next()?]).ok()?, 16).ok(),
            other => b"\\'\"".contains(&other).then_some(other),
        };
        let unknown = || literal.error("unknown escape").help(r#"use \n, \t, \r, \0, \xNN, \\, \' or \""#);
        bytes.push(if byte == b'\\' { escape().ok_or_else(unknown)? } else { byte });
    }
    Ok(bytes)
}
