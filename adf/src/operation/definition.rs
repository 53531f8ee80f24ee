//! An operation as it is written in YAML.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::builder::Builder;
use super::language::Elaborator;
use super::{Behaviour, NodeId};
use crate::description::{OneOrMany, Path, Report};
use crate::{Diagnostic, Width};

/// The source of an operation. One that comes from a [`super::Library`] has been checked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "in")]
    pub(crate) inputs: Vec<String>,
    pub(crate) width: Option<Width>,
    pub(crate) tables: IndexMap<String, Vec<i128>>,
    pub(crate) state: IndexMap<String, Width>,
    #[serde(rename = "do")]
    pub(crate) body: Option<String>,
    #[serde(rename = "out")]
    pub(crate) outputs: OneOrMany<String>,
}

/// What a definition can ask about the unit that it runs in.
#[derive(Clone, Debug)]
pub struct Context {
    /// The width of each input's port. The last one stands for any that follow.
    pub ports: Vec<Width>,
    /// The size of the memory's addressable unit.
    pub cell: Width,
}

impl Context {
    pub(super) fn port_width(&self, input: usize) -> Width {
        self.ports.get(input).or(self.ports.last()).copied().unwrap_or(Width::MAX)
    }
}

impl Default for Context {
    fn default() -> Self {
        Self { ports: Vec::new(), cell: Width::BYTE }
    }
}

/// A piece of a definition's text.
enum Part {
    Body,
    Output(usize),
}

impl Definition {
    /// The most inputs, and the most outputs, that an operation can have.
    pub const MOST_OPERANDS: usize = 32;

    pub fn width(&self) -> Width {
        self.width.unwrap_or(Width::WORD)
    }

    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.outputs.0.len()
    }

    /// Fails only where the text uses `port_bits` or `cell_bits` in a way that suits some units.
    pub fn elaborate(&self, context: &Context) -> Result<Behaviour, Diagnostic> {
        let mut builder = Builder::default();
        let outputs = self.run(context, &mut builder, |input| input).map_err(|(_, error)| error)?;
        Ok(builder.finish(self.inputs.len(), outputs))
    }

    /// Whether swapping inputs `a` and `b` provably changes nothing.
    pub fn commutes(&self, a: usize, b: usize) -> bool {
        let swapped = |input| {
            if input == a {
                b
            } else if input == b {
                a
            } else {
                input
            }
        };
        let mut builder = Builder::default();
        let mut meaning = |order: &dyn Fn(usize) -> usize| {
            let outputs = self.run(&Context::default(), &mut builder, order).ok();
            (outputs, std::mem::take(&mut builder.writes), builder.effect_count())
        };
        meaning(&|input| input) == meaning(&swapped)
            || self.elaborate(&Context::default()).is_ok_and(|behaviour| behaviour.is_symmetric(a, b))
    }

    fn run(
        &self,
        context: &Context,
        builder: &mut Builder,
        order: impl Fn(usize) -> usize,
    ) -> Result<Vec<NodeId>, (Part, Diagnostic)> {
        let mut elaborator = Elaborator::new(self, context, builder, order);
        if let Some(body) = &self.body {
            elaborator.body(body).map_err(|error| (Part::Body, error))?;
        }
        (self.outputs.0.iter().enumerate())
            .map(|(index, text)| elaborator.output(text).map_err(|error| (Part::Output(index), error)))
            .collect()
    }

    /// Reports what is wrong with the definition found at `path`.
    pub(crate) fn check(&self, path: &Path, report: &mut Report) -> bool {
        let names = self.inputs.iter().chain(self.state.keys()).chain(self.tables.keys());
        let problem = if self.inputs.is_empty() {
            Diagnostic::new("an operation needs an input, because a move to it is the trigger").help("add `in: [a]`")
        } else if self.input_count().max(self.output_count()) > Self::MOST_OPERANDS {
            let most = Self::MOST_OPERANDS;
            Diagnostic::new(format!("an operation has at most {most} inputs and {most} outputs"))
        } else if let Some(name) = names.duplicates().next() {
            Diagnostic::new(format!("`{name}` is declared twice")).help("rename one of them")
        } else if self.body.is_none() && self.outputs.0.is_empty() {
            Diagnostic::new("the operation does nothing").help("give it `out:`, `do:` or both")
        } else {
            let Err((part, error)) = self.run(&Context::default(), &mut Builder::default(), |i| i) else {
                return true;
            };
            let (path, text) = match part {
                Part::Body => (path.join("do"), self.body.as_deref().unwrap_or_default()),
                Part::Output(index) => (path.join("out").join(index), self.outputs.0[index].as_str()),
            };
            report.inside(&path, text, error);
            return false;
        };
        report.error(path, problem);
        false
    }
}
