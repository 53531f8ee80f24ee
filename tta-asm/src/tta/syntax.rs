//! Parses `.tta` text a line at a time, so that one bad line does not hide the next.

use std::ops::Range;

use adf::{Diagnostic, Diagnostics, Location};
use itertools::Itertools;
use pest::Parser;
use pest::iterators::Pair;

use crate::notes;

#[derive(pest_derive::Parser)]
#[grammar = "tta/grammar.pest"]
struct Grammar;

/// The deepest that brackets nest in an expression.
const DEEPEST: usize = 64;

/// A piece of the text, and where it starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    start: usize,
}

impl Word<'_> {
    fn bytes(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Points `error` here, unless it points somewhere already.
    pub fn blame(self, error: Diagnostic) -> Diagnostic {
        if error.location == Location::WholeFile { error.at(self.bytes()) } else { error }
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.blame(Diagnostic::new(message))
    }
}

pub(super) struct Line<'a> {
    pub number: u32,
    pub items: Vec<Item<'a>>,
    /// The text of its `#@` comment.
    pub note: Option<Word<'a>>,
}

pub(super) struct Item<'a> {
    pub whole: Word<'a>,
    /// The term, and whether it is inverted.
    pub guard: Option<(Word<'a>, bool)>,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Header,
    Procedure(Word<'a>),
    Constant(Word<'a>, Expression<'a>),
    Data(Box<Declaration<'a>>),
    Function(Word<'a>, Vec<Word<'a>>),
    EndOfFunction,
    Label(Word<'a>),
    EmptySlot,
    LongImmediate(Word<'a>, Expression<'a>),
    Move { source: Expression<'a>, destination: Word<'a>, memory: Option<Word<'a>>, bus: Option<Word<'a>> },
    Call { callee: Word<'a>, arguments: Vec<Expression<'a>>, results: Vec<Word<'a>> },
    Return(Vec<Expression<'a>>),
}

pub(super) struct Declaration<'a> {
    pub names: Vec<Word<'a>>,
    pub element: Word<'a>,
    pub count: Option<Expression<'a>>,
    pub memory: Option<Word<'a>>,
    pub address: Option<Expression<'a>>,
    pub values: Vec<Expression<'a>>,
}

pub(super) struct Expression<'a> {
    pub whole: Word<'a>,
    pub form: Form<'a>,
}

pub(super) enum Form<'a> {
    Number,
    Character,
    String,
    Term,
    Signed(char, Box<Expression<'a>>),
    /// The first operand, then each operator with its right operand.
    Chain(Box<Expression<'a>>, Vec<(Word<'a>, Expression<'a>)>),
}

pub(super) fn parse(text: &str) -> Result<Vec<Line<'_>>, Diagnostics> {
    check_nesting(text)?;
    let (mut lines, mut errors) = (Vec::new(), Diagnostics::default());
    let (mut start, mut number) = (0, 1);
    while start < text.len() && !errors.is_full() {
        let (rest, reader) = (&text[start..], Reader { start });
        let length = match Grammar::parse(Rule::line, rest) {
            Ok(pairs) => {
                let length = pairs.clone().next_back().map_or(rest.len(), |end| end.as_span().end());
                let line = reader.line(number, pairs);
                lines.extend((!line.items.is_empty() || line.note.is_some()).then_some(line));
                length
            }
            Err(error) => {
                let (at, error) = explain(error);
                errors.push(error.at(start + at..start + at));
                rest[at..].find('\n').map_or(rest.len(), |end| at + end + 1)
            }
        };
        number += rest[..length].matches('\n').count() as u32;
        start += length;
    }
    errors.or(lines)
}

fn check_nesting(text: &str) -> Result<(), Diagnostic> {
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.len() > DEEPEST) {
        let step = |depth: &mut usize, byte| {
            *depth = (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
            Some(*depth)
        };
        if line.bytes().scan(0, step).any(|depth| depth > DEEPEST) {
            let error = Diagnostic::new(format!("brackets nest more than {DEEPEST} deep"));
            return Err(error.at_line(number).help("name the inner parts with `const`"));
        }
    }
    Ok(())
}

/// Where the error is, and what to say in place of the grammar's list of everything possible.
fn explain(error: pest::error::Error<Rule>) -> (usize, Diagnostic) {
    use pest::error::{ErrorVariant, InputLocation};
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let expects =
        |rule| matches!(&error.variant, ErrorVariant::ParsingError { positives, .. } if positives.contains(&rule));
    let expected = [
        (Rule::arrow, "`->`"),
        (Rule::label, "a move such as `a -> add_o`, a label or a declaration"),
        (Rule::separator, "`;` or the end of the line"),
        (Rule::operand, "a value"),
        (Rule::term, "a variable, a register or a port"),
    ];
    match expected.into_iter().find(|&(rule, _)| expects(rule)) {
        Some((_, what)) => (at, Diagnostic::new(format!("syntax error; expected {what}"))),
        None => (at, Diagnostic::from_pest(error)),
    }
}

/// Turns the pairs of one line into items.
struct Reader {
    start: usize,
}

impl Reader {
    fn word<'a>(&self, pair: Pair<'a, Rule>) -> Word<'a> {
        Word { text: pair.as_str().trim_end(), start: self.start + pair.as_span().start() }
    }

    fn line<'a>(&self, number: u32, pairs: impl Iterator<Item = Pair<'a, Rule>>) -> Line<'a> {
        let mut line = Line { number, items: Vec::new(), note: None };
        for pair in pairs {
            let whole = self.word(pair.clone());
            match pair.as_rule() {
                Rule::note => line.note = Some(Word { text: &whole.text[notes::MARK.len()..], ..whole }),
                Rule::separator | Rule::comment | Rule::end_of_line => {}
                Rule::guarded => {
                    let guard = find(&pair, Rule::guard)
                        .map(|guard| (self.child(&guard, Rule::term), guard.as_str().starts_with('!')));
                    let kind = self.kind(pair.into_inner().next_back().expect("a guard guards something"));
                    line.items.push(Item { whole, guard, kind });
                }
                _ => line.items.push(Item { whole, guard: None, kind: self.kind(pair) }),
            }
        }
        line
    }

    fn kind<'a>(&self, pair: Pair<'a, Rule>) -> Kind<'a> {
        let word = |rule| self.child(&pair, rule);
        let words =
            |rule| find(&pair, rule).into_iter().flat_map(Pair::into_inner).map(|word| self.word(word)).collect();
        let expression =
            |pair: &Pair<'a, Rule>| self.expression(find(pair, Rule::expression).expect("the grammar requires it"));
        let expressions = |rule| {
            let parts = find(&pair, rule).into_iter().flat_map(Pair::into_inner);
            parts
                .filter(|part| matches!(part.as_rule(), Rule::expression | Rule::string))
                .map(|part| self.expression(part))
                .collect()
        };
        let component = |rule| find(&pair, rule).map(|clause| self.child(&clause, Rule::component));
        match pair.as_rule() {
            Rule::header => Kind::Header,
            Rule::procedure => Kind::Procedure(word(Rule::name)),
            Rule::constant => Kind::Constant(word(Rule::name), expression(&pair)),
            Rule::data => Kind::Data(Box::new(Declaration {
                names: words(Rule::names),
                element: word(Rule::type_name),
                count: find(&pair, Rule::count).as_ref().map(expression),
                memory: component(Rule::memory),
                address: find(&pair, Rule::address).as_ref().map(expression),
                values: expressions(Rule::values),
            })),
            Rule::function => Kind::Function(word(Rule::name), words(Rule::names)),
            Rule::closing_brace => Kind::EndOfFunction,
            Rule::label => {
                let label = self.word(pair);
                Kind::Label(Word { text: label.text.trim_end_matches([':', ' ']), ..label })
            }
            Rule::empty_slot => Kind::EmptySlot,
            Rule::long_immediate => Kind::LongImmediate(word(Rule::term), expression(&pair)),
            Rule::transport => Kind::Move {
                source: expression(&pair),
                destination: word(Rule::term),
                memory: component(Rule::memory),
                bus: component(Rule::bus),
            },
            Rule::call => Kind::Call {
                callee: word(Rule::name),
                arguments: expressions(Rule::arguments),
                results: words(Rule::results),
            },
            Rule::return_statement => Kind::Return(expressions(Rule::arguments)),
            rule => unreachable!("{rule:?} is not a statement"),
        }
    }

    fn child<'a>(&self, pair: &Pair<'a, Rule>, rule: Rule) -> Word<'a> {
        self.word(find(pair, rule).expect("the grammar requires it"))
    }

    fn expression<'a>(&self, pair: Pair<'a, Rule>) -> Expression<'a> {
        let (whole, rule) = (self.word(pair.clone()), pair.as_rule());
        let mut parts = pair.into_inner();
        let form = match (rule, parts.next()) {
            (Rule::number, _) => Form::Number,
            (Rule::character, _) => Form::Character,
            (Rule::string, _) => Form::String,
            (_, None) => Form::Term,
            (_, Some(only)) if parts.is_empty() => return self.expression(only),
            (Rule::operand, Some(sign)) => {
                let operand = self.expression(parts.next().expect("a sign has an operand"));
                Form::Signed(sign.as_str().chars().next().unwrap_or('+'), Box::new(operand))
            }
            (_, Some(first)) => {
                let rest = parts.tuples().map(|(operator, operand)| (self.word(operator), self.expression(operand)));
                Form::Chain(Box::new(self.expression(first)), rest.collect())
            }
        };
        Expression { whole, form }
    }
}

fn find<'a>(pair: &Pair<'a, Rule>, rule: Rule) -> Option<Pair<'a, Rule>> {
    pair.clone().into_inner().find(|child| child.as_rule() == rule)
}
