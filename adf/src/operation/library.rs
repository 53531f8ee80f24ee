//! Definitions by name: the built-in ones, and those that users add.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

use super::Definition;
use crate::description::{self, OneOrMany, Path, Report};
use crate::{Diagnostics, Width};

/// The built-in operations, and custom ones that add to them or take their place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Library {
    pub(crate) custom: IndexMap<String, Arc<Definition>>,
}

/// A YAML file that holds nothing but operations.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LibraryFile {
    pub operations: IndexMap<String, Definition>,
}

impl Library {
    /// Adds the operations of a YAML file, replacing any of the same name.
    pub fn add_yaml(&mut self, text: &str) -> Result<(), Diagnostics> {
        let (file, mut report) = description::read_yaml::<LibraryFile>(text)?;
        self.add(&file.operations, &mut report);
        report.finish(())
    }

    /// Adds those of `operations` that are sound, and reports the rest.
    pub(crate) fn add(&mut self, operations: &IndexMap<String, Definition>, report: &mut Report) {
        for (name, definition) in operations {
            let path = Path::from("operations").join(name);
            report.check_name(&path, name);
            if definition.check(&path, report) {
                self.custom.insert(name.to_lowercase(), Arc::new(definition.clone()));
            }
        }
    }

    /// Names are in lower case.
    pub fn get(&self, name: &str) -> Option<&Arc<Definition>> {
        self.custom.get(name).or_else(|| BUILT_IN.get(name))
    }

    /// Whether `name` has its built-in meaning.
    pub fn is_standard(&self, name: &str) -> bool {
        BUILT_IN.contains_key(name) && !self.custom.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.custom.keys().chain(BUILT_IN.keys()).map(String::as_str)
    }

    pub(crate) fn to_file(&self) -> LibraryFile {
        let owned = |(name, definition): (&String, &Arc<Definition>)| (name.clone(), Definition::clone(definition));
        LibraryFile { operations: self.custom.iter().map(owned).collect() }
    }

    /// The custom operations as a file for [`Self::add_yaml`], if there are any.
    pub fn to_yaml(&self) -> Option<String> {
        (!self.custom.is_empty()).then(|| description::write_yaml(&self.to_file()))
    }
}

/// Operations that come in several widths, each with its own ending to the name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    endings: IndexMap<String, Width>,
    operations: IndexMap<String, Definition>,
}

static BUILT_IN: LazyLock<IndexMap<String, Arc<Definition>>> = LazyLock::new(|| {
    let families: Vec<Family> =
        serde_yaml::from_str(include_str!("../../operations.yaml")).expect("the built-in operations are valid YAML");
    let mut all = IndexMap::new();
    for family in &families {
        for ((stem, definition), (ending, &width)) in iproduct!(&family.operations, &family.endings) {
            let definition = Definition { width: Some(width), ..definition.clone() };
            all.insert(format!("{stem}{ending}"), Arc::new(definition));
        }
    }
    all.extend(vector_accesses().map(|(name, definition)| (name, Arc::new(definition))));
    all
});

/// `ldw2`, `stq8` and the like, which move consecutive big-endian elements.
fn vector_accesses() -> impl Iterator<Item = (String, Definition)> {
    let elements = [("q", 1), ("h", 2), ("w", 4)];
    iproduct!(elements, [2, 4, 8]).flat_map(|((letter, cells), count)| {
        let load = |index| format!("load_be(a + {}, {cells})", index * cells);
        let signed = |index| format!("sext({}, {cells} * cell_bits)", load(index));
        let loads =
            |outputs| Definition { inputs: vec!["a".to_owned()], outputs: OneOrMany(outputs), ..Definition::default() };
        let store = |index| format!("store_be(a + {}, {cells}, v{index});", index * cells);
        let stores = Definition {
            inputs: ["a".to_owned()].into_iter().chain((0..count).map(|i| format!("v{i}"))).collect(),
            body: Some((0..count).map(store).join(" ")),
            ..Definition::default()
        };
        [
            (format!("ld{letter}{count}"), loads((0..count).map(signed).collect())),
            (format!("ld{letter}u{count}"), loads((0..count).map(load).collect())),
            (format!("st{letter}{count}"), stores),
        ]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_operation_elaborates() {
        for (name, definition) in BUILT_IN.iter() {
            assert_eq!(definition.elaborate(&Default::default()).err(), None, "{name}");
        }
    }

    #[test]
    fn commutativity_follows_from_the_definition() {
        let commutes = |name: &str, a, b| BUILT_IN[name].commutes(a, b);
        for name in ["add", "mul64", "eq", "xor", "ald32", "addf"] {
            assert!(commutes(name, 0, 1), "{name}");
        }
        for name in ["sub", "gt", "shl", "st32", "div", "mac", "minf"] {
            assert!(!commutes(name, 0, 1), "{name}");
        }
        assert!(commutes("mac", 1, 2));
    }
}
