//! The source files of a program, and the line in them that each piece of IR comes from.

use adf::{Diagnostic, Line};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::link::{Object, Origin};
use crate::syntax::{NodeId, Place};

pub(crate) struct Lines {
    files: IndexSet<String>,
    /// By the index of the object file.
    scopes: FxHashMap<(usize, NodeId), Option<u32>>,
    /// The inputs come first, and a file that is given twice is there twice.
    inputs: Vec<u32>,
}

impl Lines {
    pub fn new(inputs: impl Iterator<Item = String>) -> Self {
        let mut files = IndexSet::new();
        let inputs = inputs.map(|name| files.insert_full(name.trim_start_matches("./").to_owned()).0 as u32).collect();
        Self { files, scopes: FxHashMap::default(), inputs }
    }

    pub fn names(&self) -> Vec<String> {
        self.files.iter().cloned().collect()
    }

    pub fn blame(&self, problem: Diagnostic) -> Error {
        Error::Refused { problem, sources: self.names() }
    }

    /// The line of C if there is one. IR without any counts its own lines.
    pub fn of(&mut self, object: &Object, place: Place) -> Option<Line> {
        let metadata = &object.unit.metadata;
        let Some(debug) = place.debug else {
            return if let Origin::Ir(input) = object.origin {
                Some(Line { file: self.inputs[input], number: place.line })
            } else {
                None
            };
        };
        let (number, scope) = metadata.line(debug).filter(|&(number, _)| number > 0)?;
        let file = self
            .scopes
            .entry((object.index, scope))
            .or_insert_with(|| Some(self.files.insert_full(metadata.file(scope)?).0 as u32));
        Some(Line { file: (*file)?, number })
    }

    pub fn name_of(&self, origin: Origin) -> &str {
        match origin {
            Origin::C(input) | Origin::Ir(input) => &self.files[self.inputs[input] as usize],
            Origin::Runtime => "the runtime",
        }
    }
}
