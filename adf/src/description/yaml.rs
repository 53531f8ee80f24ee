//! Reads YAML into a serde type, finding every error instead of the first, each with its place.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use saphyr_parser::{Event, Parser, Span};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::Value;

use super::{Path, Report};
use crate::{Diagnostic, Diagnostics};

const DEEPEST: usize = 32;
/// The most values in a document once its aliases are expanded.
const MOST_VALUES: usize = 1_000_000;

/// What could be understood of `text`. The report holds the errors for the rest.
pub(crate) fn read_yaml<T: DeserializeOwned + Default>(text: &str) -> Result<(T, Report<'_>), Diagnostics> {
    let mut report = Report::new(text);
    locate_values(text, &mut report)?;
    let mut document: Lenient = serde_yaml::from_str(text).map_err(|error| {
        let diagnostic = Diagnostic::new(error.to_string());
        error.location().map_or(diagnostic.clone(), |at| diagnostic.at(at.index()..at.index()))
    })?;
    let document = &mut document.0;
    document.apply_merge().map_err(|error| Diagnostic::new(error.to_string()))?;

    // Serde stops at its first error, so take the offending value out and try again.
    while !report.diagnostics.is_full() {
        let error = match serde_path_to_error::deserialize(&*document) {
            Ok(value) => return Ok((value, report)),
            Err(error) => error,
        };
        let path = Path(error.path().iter().map_while(step).collect());
        report.error(&path, explain(&error.inner().to_string()));
        if remove(document, &path.0).is_none() {
            break;
        }
        report.removed.push(path);
    }
    report.finish(()).map(|()| (T::default(), Report::new(text)))
}

/// A document in which a repeated key replaces the first, since it has been reported already.
struct Lenient(Value);

impl<'de> serde::Deserialize<'de> for Lenient {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Shape {
            Mapping(indexmap::IndexMap<Value, Lenient>),
            Other(Value),
        }
        Ok(Self(match Shape::deserialize(deserializer)? {
            Shape::Mapping(entries) => Value::Mapping(entries.into_iter().map(|(key, value)| (key, value.0)).collect()),
            Shape::Other(value) => value,
        }))
    }
}

fn step(segment: &Segment) -> Option<String> {
    match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } => Some(key.clone()),
        Segment::Enum { .. } | Segment::Unknown => None,
    }
}

fn remove(value: &mut Value, path: &[String]) -> Option<Value> {
    let (step, rest) = path.split_first()?;
    match value {
        Value::Sequence(items) => {
            let index = step.parse().ok().filter(|&index| index < items.len())?;
            remove(&mut items[index], rest).or_else(|| Some(items.remove(index)))
        }
        Value::Mapping(entries) => {
            let inner = entries.get_mut(step.as_str())?;
            remove(inner, rest).or_else(|| entries.shift_remove(step.as_str()))
        }
        _ => None,
    }
}

/// Serde lists the names it knows between backquotes, after the one that it did not.
fn explain(message: &str) -> Diagnostic {
    let mut names = message.split('`').skip(1).step_by(2);
    let kinds = [("unknown field", "key"), ("unknown variant", "value")];
    match (kinds.iter().find(|(prefix, _)| message.starts_with(prefix)), names.next()) {
        (Some((_, kind)), Some(name)) if name.contains(')') => Diagnostic::new(format!("unknown {kind} `{name}`"))
            .help("inside `{ }` a comma ends a value, so put the expression in quotes"),
        (Some((_, kind)), Some(name)) => Diagnostic::unknown(kind, name, names),
        _ => {
            let expected = |what: &str| match what {
                "u32" | "u64" => "a whole number from 0 up".to_owned(),
                _ if what.starts_with("struct") || what == "a map" => "`key: value` pairs".to_owned(),
                _ => what.replace("a sequence", "a list in `[ ]`"),
            };
            match message.split_once(", expected ") {
                Some((found, what)) => Diagnostic::new(found).help(format!("expected {}", expected(what))),
                None => Diagnostic::new(message),
            }
        }
    }
}

/// A list or mapping that is being read.
struct Open {
    path: Path,
    next: Next,
    keys: FxHashSet<String>,
    anchor: usize,
    values_before: usize,
}

enum Next {
    Item(usize),
    Key,
    Value(String),
}

/// Records where each key and list item is, and refuses repeated keys and oversized documents.
fn locate_values(text: &str, report: &mut Report) -> Result<(), Diagnostic> {
    // The parser counts characters; diagnostics count bytes.
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    let byte = |index: usize| offsets.get(index).copied().unwrap_or(text.len());
    let bytes = |span: Span| -> Range<usize> { byte(span.start.index())..byte(span.end.index()) };

    let mut open: Vec<Open> = Vec::new();
    let mut anchor_sizes = FxHashMap::default();
    let mut values = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let at = byte(error.marker().index());
            Diagnostic::new(format!("invalid YAML: {}", error.info())).at(at..at)
        })?;
        let name = match &event {
            Event::SequenceEnd | Event::MappingEnd => {
                anchor_sizes.extend(open.pop().map(|done| (done.anchor, values - done.values_before)));
                continue;
            }
            Event::Scalar(_, _, _, Some(tag)) if !tag.is_yaml_core_schema() => {
                return Err(Diagnostic::new("YAML reads a leading `!` as a tag")
                    .at(bytes(span))
                    .help("put the value in quotes"));
            }
            Event::Scalar(name, ..) => name.as_ref(),
            Event::Alias(anchor) => {
                values += anchor_sizes.get(anchor).copied().unwrap_or(0);
                "*"
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => "",
            _ => continue,
        };
        values += 1;
        if open.len() > DEEPEST || values > MOST_VALUES {
            let limits = format!("{DEEPEST} levels and {MOST_VALUES} values, with aliases expanded");
            return Err(Diagnostic::new(format!("the document is past the limit of {limits}")).at(bytes(span)));
        }
        let path = open.last_mut().map(|parent| parent.advance(name, bytes(span), report));
        let (next, anchor) = match event {
            Event::SequenceStart(anchor, _) => (Next::Item(0), anchor),
            Event::MappingStart(anchor, _) => (Next::Key, anchor),
            _ => continue,
        };
        let (path, keys) = (path.unwrap_or_default(), FxHashSet::default());
        open.push(Open { path, keys, next, anchor, values_before: values });
    }
    Ok(())
}

impl Open {
    /// Takes the next child, and returns its path.
    fn advance(&mut self, scalar: &str, bytes: Range<usize>, report: &mut Report) -> Path {
        let (path, next) = match &self.next {
            Next::Value(key) => (self.path.join(key), Next::Key),
            Next::Item(index) => {
                report.locate(&self.path.join(index), bytes);
                (self.path.join(index), Next::Item(index + 1))
            }
            Next::Key => {
                let path = self.path.join(scalar);
                report.locate(&path, bytes);
                if !self.keys.insert(scalar.to_owned()) {
                    let error = Diagnostic::new(format!("`{scalar}` appears twice"));
                    report.error(&path, error.help("remove one, or give it another name"));
                }
                (path, Next::Value(scalar.to_owned()))
            }
        };
        self.next = next;
        path
    }
}
