//! Turns a place in a description into a place in the text that it was read from.

use std::fmt::Display;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{Diagnostic, Diagnostics, Location};

/// The keys and list indices that lead to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Path(pub Vec<String>);

impl Path {
    pub fn join(&self, step: impl Display) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }
}

impl From<&str> for Path {
    fn from(key: &str) -> Self {
        Self(vec![key.to_owned()])
    }
}

/// The rule of `.adf`, which also keeps names harmless wherever they are printed.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':')
}

pub(crate) struct Report<'a> {
    source: &'a str,
    places: FxHashMap<Vec<String>, Range<usize>>,
    /// Values that were taken out of the document because they could not be read.
    pub removed: Vec<Path>,
    pub diagnostics: Diagnostics,
}

impl<'a> Report<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, places: FxHashMap::default(), removed: Vec::new(), diagnostics: Diagnostics::default() }
    }

    pub fn locate(&mut self, path: &Path, bytes: Range<usize>) {
        self.places.insert(path.0.clone(), bytes);
    }

    /// A value that a default or an alias supplied is reported at the nearest that was written.
    fn place(&self, path: &Path) -> Option<Range<usize>> {
        let path = self.as_written(path);
        (1..=path.0.len()).rev().find_map(|length| self.places.get(&path.0[..length])).cloned()
    }

    /// Undoes the shift that removing list items gave to the indices of `path`.
    fn as_written(&self, path: &Path) -> Path {
        let mut path = path.clone();
        for (last, parent) in self.removed.iter().rev().filter_map(|gone| gone.0.split_last()) {
            let index = path.0.get(parent.len()).and_then(|step| step.parse::<usize>().ok());
            if let (Some(index), Ok(gone)) = (index, last.parse::<usize>())
                && path.0.starts_with(parent)
                && index >= gone
            {
                path.0[parent.len()] = (index + 1).to_string();
            }
        }
        path
    }

    pub fn error(&mut self, path: &Path, error: Diagnostic) {
        let location = self.place(path).map_or(Location::WholeFile, Location::Bytes);
        self.diagnostics.push(Diagnostic { location, ..error });
    }

    pub fn keep<T>(&mut self, path: &Path, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.error(path, error)).ok()
    }

    /// Reports an error located within `text`, the string value at `path`.
    pub fn inside(&mut self, path: &Path, text: &str, error: Diagnostic) {
        // YAML strips indentation and quotes, so each line is looked up after the one before.
        let exact = || {
            let Location::Bytes(bytes) = &error.location else { return None };
            let mut found = self.place(path)?.start;
            let mut offset = 0;
            for line in text.split_inclusive('\n') {
                found += self.source.get(found..)?.find(line.trim_end())?;
                if bytes.start < offset + line.len() || offset + line.len() == text.len() {
                    let at = |byte: usize| found + (byte - offset).min(line.trim_end().len());
                    return Some(at(bytes.start)..at(bytes.end));
                }
                offset += line.len();
                found += line.trim_end().len();
            }
            None
        };
        match exact() {
            Some(bytes) => self.diagnostics.push(error.at(bytes)),
            None => self.error(path, error),
        }
    }

    pub fn check_name(&mut self, path: &Path, name: &str) {
        if !is_name(name) {
            let error = Diagnostic::new(format!("`{}` cannot be a name", name.escape_debug()))
                .help("start with a letter, and go on with letters, digits and `_`");
            self.error(path, error);
        }
    }

    /// `value` brought into `least..=most`, with an error if it was outside.
    pub fn within(&mut self, path: &Path, key: &str, value: u32, least: u32, most: u32) -> u32 {
        if !(least..=most).contains(&value) {
            let error = Diagnostic::new(format!("`{key}` cannot be {value}"))
                .help(format!("choose a value from {least} to {most}"));
            self.error(&path.join(key), error);
        }
        value.clamp(least, most)
    }

    /// `value`, or every error in the order of the text.
    pub fn finish<T>(mut self, value: T) -> Result<T, Diagnostics> {
        self.diagnostics.0.sort_by_key(|diagnostic| match &diagnostic.location {
            Location::Bytes(bytes) => bytes.start,
            _ => usize::MAX,
        });
        self.diagnostics.or(value)
    }
}
