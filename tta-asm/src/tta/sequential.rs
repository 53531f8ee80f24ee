//! Resolves the names in sequential code.

use adf::operation::Definition;
use adf::{Diagnostic, Diagnostics, Machine, counted};
use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Globals, defined_twice, find_space};
use super::ports::{self, Role};
use super::syntax::{Expression, Form, Item, Kind, Line, Word};
use crate::VariableId;
use crate::legality::no_behaviour;
use crate::sequential::{
    Action, Condition, Function, FunctionId, Operand, OperationId, Place, Program, Statement, TargetId,
};

const MAIN: &str = "main";
const SCHEDULED_HINT: &str = "if this is scheduled code, put `scheduled` on a line at the top";

/// A function before its names are resolved.
#[derive(Default)]
struct Outline<'a> {
    name: &'a str,
    line: u32,
    parameters: &'a [Word<'a>],
    items: Vec<(u32, &'a Item<'a>)>,
}

impl Outline<'_> {
    fn results(&self) -> usize {
        let counts =
            self.items.iter().map(|(_, item)| if let Kind::Return(values) = &item.kind { values.len() } else { 0 });
        counts.max().unwrap_or(0)
    }
}

/// Ids for names, in the order in which they first appear.
struct Interner<K: EntityRef> {
    names: PrimaryMap<K, String>,
    ids: FxHashMap<String, K>,
}

impl<K: EntityRef> Interner<K> {
    fn new() -> Self {
        Self { names: PrimaryMap::new(), ids: FxHashMap::default() }
    }

    fn id(&mut self, name: &str) -> K {
        self.ids.get(name).copied().unwrap_or_else(|| {
            self.ids.insert(name.to_owned(), self.names.next_key());
            self.names.push(name.to_owned())
        })
    }
}

struct Resolver<'a> {
    machine: &'a Machine,
    globals: &'a Globals<'a>,
    /// Each function's id, and how many values it takes and returns.
    signatures: FxHashMap<&'a str, (FunctionId, usize, usize)>,
    variables: Interner<VariableId>,
    operations: Interner<OperationId>,
    errors: Diagnostics,
    // Of the function being resolved:
    targets: Interner<TargetId>,
    written: FxHashSet<Place>,
    read: Vec<(Place, Word<'a>)>,
}

pub(super) fn resolve(machine: &Machine, lines: &[Line]) -> Result<Program, Diagnostics> {
    let mut errors = Diagnostics::default();
    let globals = Globals::declare(machine, lines, &PrimaryMap::new(), &mut errors);
    let outlines = outline(lines, &mut errors);
    let signature = |(id, it): (FunctionId, &Outline)| (id, it.parameters.len(), it.results());
    let mut resolver = Resolver {
        machine,
        globals: &globals,
        signatures: outlines.iter().map(|entry| (entry.1.name, signature(entry))).collect(),
        variables: Interner::new(),
        operations: Interner::new(),
        errors,
        targets: Interner::new(),
        written: FxHashSet::default(),
        read: Vec::new(),
    };
    let functions = outlines.values().map(|outline| resolver.function(outline)).collect();
    let Resolver { signatures, variables, operations, mut errors, .. } = resolver;
    let (main, parameters, results) = signatures[MAIN];
    if parameters > 0 || results > 1 {
        errors.push(
            Diagnostic::new("`main` takes no arguments, and returns at most its exit code")
                .at_line(outlines[main].line),
        );
    }
    errors.or(Program {
        functions,
        main,
        data: globals.data.clone(),
        variables: variables.names,
        operations: operations.names,
    })
}

/// Splits a file into functions. The statements outside any function make up `main`.
fn outline<'a>(lines: &'a [Line<'a>], errors: &mut Diagnostics) -> PrimaryMap<FunctionId, Outline<'a>> {
    let mut outlines = PrimaryMap::<FunctionId, Outline>::new();
    let mut top_level = Outline { name: MAIN, ..Outline::default() };
    let mut names = FxHashSet::default();
    let mut open: Option<(FunctionId, Word)> = None;
    let unclosed = |name: Word| name.error(format!("`{}` is not closed", name.text)).help("end it with `}`");
    for (line, item) in lines.iter().flat_map(|line| line.items.iter().map(|item| (line.number, item))) {
        match (&item.kind, open) {
            (Kind::Constant(..) | Kind::Data(_), _) => {}
            (Kind::Function(name, parameters), _) => {
                open.into_iter().for_each(|(_, name)| errors.push(unclosed(name)));
                if !names.insert(name.text) {
                    errors.push(defined_twice(*name));
                }
                open = Some((outlines.push(Outline { name: name.text, line, parameters, items: Vec::new() }), *name));
            }
            (Kind::EndOfFunction, Some(_)) => open = None,
            (Kind::EndOfFunction, None) => errors.push(item.whole.error("this closes no function")),
            (_, Some((function, _))) => outlines[function].items.push((line, item)),
            (_, None) => top_level.items.push((line, item)),
        }
    }
    open.into_iter().for_each(|(_, name)| errors.push(unclosed(name)));
    match (names.contains(MAIN), top_level.items.first()) {
        (true, None) => {}
        (true, Some((_, item))) => {
            errors.push(item.whole.error("this is outside any function").help("move it into `main`"))
        }
        (false, first) => {
            if first.is_none() {
                errors.push(
                    Diagnostic::new("there is nothing to run")
                        .help("add `function main() { … }`, or moves outside any function"),
                );
            }
            outlines.push(top_level);
        }
    }
    outlines
}

impl<'a> Resolver<'a> {
    fn function(&mut self, outline: &Outline<'a>) -> Function {
        self.written.clear();
        self.targets = Interner::new();
        for (_, item) in &outline.items {
            if let Kind::Label(name) = item.kind {
                if self.targets.ids.contains_key(name.text) {
                    self.errors.push(defined_twice(name));
                }
                self.targets.id(name.text);
            }
        }
        for name in outline.parameters.iter().duplicates_by(|name| name.text) {
            self.errors.push(defined_twice(*name));
        }
        let errors_before = self.errors.0.len();
        let mut parameters = Vec::new();
        for &name in outline.parameters {
            let variable = self.variable(name);
            parameters.extend(self.errors.keep(variable));
        }
        let results = self.signatures[outline.name].2;
        let mut body = Vec::new();
        for &(line, item) in &outline.items {
            let statement = self.statement(line, item, results);
            body.extend(self.errors.keep(statement));
        }
        // A statement with an error may be the very one that writes what seems unwritten.
        let read = std::mem::take(&mut self.read);
        if self.errors.0.len() == errors_before {
            self.check_written(read);
        }
        Function {
            name: outline.name.to_owned(),
            line: outline.line.into(),
            parameters,
            results,
            targets: self.targets.names.clone(),
            body,
        }
    }

    /// Something that is read but nowhere written is nearly always a misspelling.
    fn check_written(&mut self, read: Vec<(Place, Word)>) {
        let unwritten =
            read.into_iter().filter(|(place, _)| !self.written.contains(place)).unique_by(|&(place, _)| place);
        for (place, word) in unwritten.take(Diagnostics::LIMIT) {
            let error = match place {
                Place::Variable(_) => {
                    let written =
                        self.variables.names.iter().filter(|&(id, _)| self.written.contains(&Place::Variable(id)));
                    let known = written.map(|(_, name)| name.as_str()).chain(self.globals.names());
                    let help = match adf::near_miss(word.text, known) {
                        Some(name) => format!("did you mean `{name}`?"),
                        None => format!("give it a value first, as in `0 -> {}`", word.text),
                    };
                    Diagnostic::new(format!("nothing in this function writes `{}`", word.text)).help(help)
                }
                Place::Port { operation, index } => {
                    let name = &self.operations.names[operation];
                    Diagnostic::new(format!("nothing in this function gives `{name}.{}` a value", index + 1))
                        .help(format!("write every input of `{name}`, the last one last, before reading its result"))
                }
            };
            self.errors.push(word.blame(error));
        }
    }

    fn statement(&mut self, line: u32, item: &'a Item<'a>, returns: usize) -> Result<Statement, Diagnostic> {
        let condition = |(word, inverted)| self.read(word).map(|place| Condition { place, inverted });
        let guard = item.guard.map(condition).transpose()?;
        let action = match &item.kind {
            Kind::Label(name) => Action::Label(self.targets.id(name.text)),
            Kind::Move { bus: Some(bus), .. } => {
                return Err(bus.error("sequential code names no bus").help(SCHEDULED_HINT));
            }
            Kind::Move { source, destination, memory, .. } => self.transport(source, *destination, *memory)?,
            Kind::Call { callee, arguments, results } => self.call(*callee, arguments, results)?,
            Kind::Return(values) if values.len() == returns => Action::Return(self.operands(values)?),
            Kind::Return(_) => {
                return Err(item
                    .whole
                    .error(format!("elsewhere this function returns {}", counted(returns, "value")))
                    .help("return as many here"));
            }
            _ => {
                return Err(item.whole.error("this belongs in scheduled code").help(SCHEDULED_HINT));
            }
        };
        Ok(Statement { line: line.into(), guard, action })
    }

    fn transport(
        &mut self,
        source: &'a Expression<'a>,
        destination: Word<'a>,
        memory: Option<Word>,
    ) -> Result<Action, Diagnostic> {
        if ports::split(destination.text).is_some_and(|(name, _)| name.eq_ignore_ascii_case("jump")) {
            let target = self.targets.ids.get(source.whole.text).copied();
            let unknown =
                || source.whole.blame(Diagnostic::unknown("label", source.whole.text, self.targets.names.values()));
            return target.map(Action::Jump).ok_or_else(unknown);
        }
        let (place, mut space, mut input) = (self.place(destination)?, None, None);
        if let Place::Port { operation, index } = place {
            let definition = self.definition(operation);
            let (inputs, outputs) = (definition.input_count(), definition.output_count());
            input = Some((definition, index));
            if index >= inputs {
                return Err(destination.error("a result cannot be written").help("move from it instead"));
            } else if index + 1 == inputs {
                let port = |index| Place::Port { operation, index };
                self.read.extend((0..index).map(|index| (port(index), destination)));
                self.written.extend((inputs..inputs + outputs).map(port));
                space = memory.map(|_| find_space(self.machine, memory, destination)).transpose()?;
            }
        } else {
            self.variable(destination)?;
        }
        if let (Some(memory), None) = (memory, space) {
            return Err(memory.error("`in` belongs on the trigger of a load or store"));
        }
        self.written.insert(place);
        Ok(Action::Move { source: self.operand(source, input)?, destination: place, space })
    }

    fn call(&mut self, name: Word, arguments: &'a [Expression<'a>], results: &[Word]) -> Result<Action, Diagnostic> {
        let unknown = || name.blame(Diagnostic::unknown("function", name.text, self.signatures.keys().sorted()));
        let &(callee, takes, gives) = self.signatures.get(name.text).ok_or_else(unknown)?;
        if arguments.len() != takes {
            return Err(name.error(format!(
                "`{}` takes {}, not {}",
                name.text,
                counted(takes, "argument"),
                arguments.len()
            )));
        } else if !results.is_empty() && results.len() != gives {
            return Err(name.error(format!(
                "`{}` returns {}, not {}",
                name.text,
                counted(gives, "value"),
                results.len()
            )));
        }
        let results = results.iter().map(|&word| self.variable(word).map(Place::Variable)).try_collect()?;
        Ok(Action::Call { callee, arguments: self.operands(arguments)?, results })
    }

    fn operands(&mut self, values: &'a [Expression<'a>]) -> Result<Vec<Operand>, Diagnostic> {
        values.iter().map(|value| self.operand(value, None)).collect()
    }

    fn operand(
        &mut self,
        value: &'a Expression<'a>,
        input: Option<(&Definition, usize)>,
    ) -> Result<Operand, Diagnostic> {
        match value.form {
            Form::Term if !self.globals.defines(value.whole.text) => self.read(value.whole).map(Operand::Place),
            _ => self.globals.constant(value, input).map(Operand::Constant),
        }
    }

    fn read(&mut self, word: Word<'a>) -> Result<Place, Diagnostic> {
        let place = self.place(word)?;
        if matches!(place, Place::Port { operation, index } if index < self.definition(operation).input_count()) {
            return Err(word.error("an input port cannot be read").help("keep the value in a variable too"));
        }
        self.read.push((place, word));
        Ok(place)
    }

    /// A variable that is being written.
    fn variable(&mut self, word: Word) -> Result<VariableId, Diagnostic> {
        match self.place(word)? {
            Place::Variable(_) if self.globals.defines(word.text) => Err(word
                .error(format!("`{}` is a constant, not a variable", word.text))
                .help("to change data, use a store such as `st32`")),
            Place::Variable(variable) => {
                self.written.insert(Place::Variable(variable));
                Ok(variable)
            }
            Place::Port { .. } => Err(word.error("expected a variable, not a port")),
        }
    }

    fn place(&mut self, word: Word) -> Result<Place, Diagnostic> {
        match ports::split(word.text) {
            Some((name, role)) => self.port(&name.to_lowercase(), role).map_err(|error| word.blame(error)),
            None if word.text.contains(['.', ':']) => {
                Err(word.error("sequential code names no unit").help(SCHEDULED_HINT))
            }
            None => Ok(Place::Variable(self.variables.id(word.text))),
        }
    }

    fn port(&mut self, name: &str, role: Role) -> Result<Place, Diagnostic> {
        let machine = self.machine;
        let Some(definition) = machine.library.get(name) else {
            let mut error =
                Diagnostic::unknown("operation", name, machine.operation_names().chain(machine.library.names()));
            if machine.component_names().any(|component| component.eq_ignore_ascii_case(name)) {
                error = Diagnostic::new("sequential code names no register").help(SCHEDULED_HINT);
            }
            error
                .help
                .get_or_insert_with(|| "names that end in `_o`, `_t` or `_r` are ports, not variables".to_owned());
            return Err(if machine.units_with(name).next().is_some() { no_behaviour(name) } else { error });
        };
        if !self.operations.ids.contains_key(name) && definition.elaborate(&Default::default())?.is_control() {
            return Err(Diagnostic::new(format!("sequential code cannot use `{name}`"))
                .help("jump with `?condition label -> jump`, and call with `name(arguments) -> result`"));
        }
        let inputs = definition.input_count();
        let index = role.index(name, inputs, definition.output_count(), inputs - 1)?;
        Ok(Place::Port { operation: self.operations.id(name), index })
    }

    fn definition(&self, operation: OperationId) -> &'a Definition {
        self.machine.library.get(&self.operations.names[operation]).expect("only defined operations get an id")
    }
}
