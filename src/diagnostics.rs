//! Shows errors, with the lines that they are about.

use std::fmt;
use std::io::{IsTerminal, Write};
use std::ops::Range;

use adf::{Diagnostic, Diagnostics, Location};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use itertools::Itertools;

/// A text, and what to call it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// The files that the lines of a program count in.
#[derive(Clone, Debug)]
pub struct Sources(pub Vec<Source>);

impl Sources {
    pub fn blame(&self, problem: Diagnostic) -> anyhow::Error {
        let file = match problem.location {
            Location::Line(line) => self.0.get(line.file as usize),
            _ => self.0.first(),
        };
        file.map_or_else(|| problem.clone().into(), |source| source.blame(problem.clone()))
    }
}

/// The errors of another program, as it wrote them.
#[derive(Debug)]
pub struct Verbatim(pub String);

impl fmt::Display for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for Verbatim {}

/// Problems in one source.
#[derive(Debug)]
struct Problems(Source, Diagnostics);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.0.name, self.1)
    }
}

impl std::error::Error for Problems {}

impl Source {
    pub fn blame(&self, problems: impl Into<Diagnostics>) -> anyhow::Error {
        Problems(self.clone(), problems.into()).into()
    }

    /// The bytes to underline, if the text has them.
    fn bytes(&self, location: &Location) -> Option<Range<usize>> {
        match location {
            Location::Bytes(bytes) => {
                Some(self.text.floor_char_boundary(bytes.start)..self.text.floor_char_boundary(bytes.end))
            }
            Location::Line(line) => {
                let mut lines = self.text.split_inclusive('\n');
                let start: usize = lines.by_ref().take(line.number as usize - 1).map(str::len).sum();
                let line = lines.next()?.trim_end();
                Some(start + line.len() - line.trim_start().len()..start + line.len())
            }
            Location::WholeFile => None,
        }
    }

    fn group<'a>(&'a self, problem: &'a Diagnostic) -> Group<'a> {
        let group = headline(&problem.message);
        let group = match (self.bytes(&problem.location), problem.line(&self.text)) {
            (Some(bytes), _) => group
                .element(Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(bytes))),
            (None, Some(line)) => group.element(Origin::path(&self.name).line(line)),
            (None, None) => group.element(Origin::path(&self.name)),
        };
        let line = problem.line(&self.text).and_then(|number| self.text.lines().nth(number - 1)).unwrap_or_default();
        let is_invisible = |c: &char| (c.is_control() || c.is_whitespace() || *c == '\u{200b}') && !" \t".contains(*c);
        let note =
            |c: char| Level::NOTE.message(format!("this line holds the invisible character U+{:04X}", u32::from(c)));
        with_help(group.elements(line.chars().find(is_invisible).map(note)), problem)
    }
}

/// Users' text must not reach the terminal as escape sequences.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

fn headline(message: &str) -> Group<'static> {
    Group::with_title(Level::ERROR.primary_title(printable(message)))
}

fn with_help<'a>(group: Group<'a>, problem: &Diagnostic) -> Group<'a> {
    group.elements(problem.help.as_deref().map(|help| Level::HELP.message(printable(help))))
}

pub fn print(error: &anyhow::Error) {
    if error.is::<Verbatim>() {
        return say(&printable(&error.to_string()));
    }
    let groups = match (error.downcast_ref(), error.downcast_ref::<Diagnostic>()) {
        (Some(Problems(source, problems)), _) => problems.0.iter().map(|problem| source.group(problem)).collect(),
        (None, Some(problem)) => vec![with_help(headline(&format!("{error:#}")), problem)],
        (None, None) => vec![headline(&format!("{error:#}"))],
    };
    let is_coloured = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let renderer = if is_coloured { Renderer::styled() } else { Renderer::plain() };
    say(&groups.into_iter().map(|group| renderer.render(&[group])).join("\n\n"));
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
