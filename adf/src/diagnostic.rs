//! Located errors, shared by everything that reads what users write.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

/// A line in one of the files that a program was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    /// An index into the program's list of sources.
    pub file: u32,
    /// Counted from 1; 0 stands for code that no line asked for.
    pub number: u32,
}

impl From<u32> for Line {
    fn from(number: u32) -> Self {
        Self { file: 0, number }
    }
}

/// Where in its source text a problem lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Bytes(Range<usize>),
    Line(Line),
    WholeFile,
}

/// One problem: where it is, its cause and, if there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub location: Location,
    pub message: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { location: Location::WholeFile, message: message.into(), help: None }
    }

    /// A name that is not among `known`, with the nearest one as the remedy.
    pub fn unknown(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        const WORTH_LISTING: usize = 12;
        let known = known.into_iter().collect_vec();
        let names = || known.iter().map(AsRef::as_ref).unique();
        let help = match near_miss(name, names()) {
            Some(nearest) => Some(format!("did you mean `{nearest}`?")),
            None if (1..=WORTH_LISTING).contains(&names().count()) => {
                Some(format!("choose from {}", names().map(|name| format!("`{name}`")).join(", ")))
            }
            None => None,
        };
        Self { help, ..Self::new(format!("unknown {kind} `{name}`")) }
    }

    /// A syntax error from a pest grammar whose rules are named in snake case for what they match.
    pub fn from_pest<R: pest::RuleType>(error: pest::error::Error<R>) -> Self {
        use pest::error::{ErrorVariant, InputLocation};
        let describe = |rule: &R| match format!("{rule:?}").as_str() {
            "EOI" => "the end of the text".to_owned(),
            name => name.replace('_', " "),
        };
        let message = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } if !positives.is_empty() => {
                let expected = positives.iter().map(describe).unique().join(", ");
                format!("syntax error; expected {expected}")
            }
            ErrorVariant::ParsingError { .. } => "syntax error".to_owned(),
            ErrorVariant::CustomError { message } => message.clone(),
        };
        let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
        Self::new(message).at(start..start)
    }

    pub fn at(self, bytes: Range<usize>) -> Self {
        Self { location: Location::Bytes(bytes), ..self }
    }

    pub fn at_pair<R: pest::RuleType>(self, pair: &pest::iterators::Pair<R>) -> Self {
        let start = pair.as_span().start();
        self.at(start..start + pair.as_str().trim_end().len())
    }

    pub fn at_line(self, line: impl Into<Line>) -> Self {
        let line = line.into();
        Self { location: if line.number == 0 { Location::WholeFile } else { Location::Line(line) }, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The line of `source` that holds the problem, counted from 1.
    pub fn line(&self, source: &str) -> Option<usize> {
        match &self.location {
            Location::Bytes(bytes) => Some(1 + source.bytes().take(bytes.start).filter(|&byte| byte == b'\n').count()),
            Location::Line(line) => Some(line.number as usize),
            Location::WholeFile => None,
        }
    }
}

/// Every problem found in one text.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Readers stop after this many, because the rest would scroll the first ones away.
    pub const LIMIT: usize = 100;

    pub fn push(&mut self, diagnostic: Diagnostic) {
        if !self.is_full() && !self.0.contains(&diagnostic) {
            self.0.push(diagnostic);
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= Self::LIMIT
    }

    /// Notes a failure so that reading can go on.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// `value` if nothing went wrong.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.0.iter().format("\n"))
    }
}

/// `1 port`, `2 ports`.
pub fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// The known name that `name` is most likely a misspelling of.
pub fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 100;
    let name = name.get(..name.len().min(LONGEST_NAME))?.to_lowercase();
    let distance = |candidate: &str| strsim::osa_distance(&name, &candidate.to_lowercase());
    known
        .into_iter()
        .map(|candidate| (distance(candidate), candidate))
        .filter(|&(distance, _)| distance <= (name.len() / 3).max(1))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Refuses text that nests deeper than a recursive parser should follow.
///
/// A `?` counts as a level until its statement ends, because conditionals nest without brackets.
pub fn check_nesting(text: &str) -> Result<(), Diagnostic> {
    const LIMIT: usize = 128;
    let (mut brackets, mut conditionals) = (0usize, 0);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
            b'?' => conditionals += 1,
            b';' => conditionals = 0,
            _ => {}
        }
        if brackets + conditionals > LIMIT {
            return Err(Diagnostic::new(format!("nested more than {LIMIT} levels deep"))
                .at(offset..offset + 1)
                .help("name the inner parts"));
        }
    }
    Ok(())
}
