//! Resolves names across files, and finds what the program can reach.

use adf::{Diagnostic, Line, Machine, near_miss};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::Options;
use crate::alignment::loose_pointer;
use crate::lines::Lines;
use crate::runtime::{self, BuiltIn, FLOAT_FORMATTER, HEAP};
use crate::syntax::{Item, Kind, Linkage, Op, Place, Type, Typed, Unit, Value};

pub(crate) const MAIN: &str = "main";
const CONSTRUCTORS: &str = "llvm.global_ctors";
const DESTRUCTORS: &str = "llvm.global_dtors";
const LONGEST_ALIAS_CHAIN: usize = 64;

/// With the index of the input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    C(usize),
    Ir(usize),
    Runtime,
}

pub(crate) struct Object {
    pub index: usize,
    pub origin: Origin,
    pub unit: Unit,
    /// The index of each of its items.
    names: FxHashMap<String, usize>,
}

/// An object's index, and that of one of its items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol(usize, usize);

#[derive(Default)]
pub(crate) struct Linker {
    objects: Vec<Object>,
    exported: FxHashMap<String, Symbol>,
}

#[derive(Default)]
pub(crate) struct Reach {
    /// In the order of the files.
    pub symbols: IndexSet<Symbol>,
    /// In the order in which they run.
    pub constructors: Vec<Symbol>,
    /// What the runtime has yet to supply.
    pub missing: Vec<String>,
    pub calls_main: bool,
    pub uses_heap: bool,
    /// Where it makes a pointer to a misaligned member.
    pub loose_pointer: Option<Line>,
}

pub(crate) fn unsupported(what: &str) -> Diagnostic {
    let error = Diagnostic::new(format!("{what} cannot be compiled"));
    match what {
        "inline assembly" => error.help("call an operation by name instead, as in `_OA_ADD(a, b, sum)`"),
        _ if what.contains("atomic") || what.contains("thread") => {
            error.help("a machine runs one thread, so plain variables will do")
        }
        _ => error.help("write it in plain C"),
    }
}

impl Linker {
    pub fn add(&mut self, machine: &Machine, unit: Unit, origin: Origin, lines: &mut Lines) -> Result<(), Diagnostic> {
        if unit.layout.order.is_some_and(|order| order != machine.byte_order) {
            let error =
                Diagnostic::new(format!("`{}` is for the other byte order than the machine's", lines.name_of(origin)));
            return Err(error
                .help("make it with `--target=armv4t-none-eabi` for little-endian, or `armebv4t-none-eabi` for big"));
        }
        let names = unit.items.iter().enumerate().map(|(index, item)| (item.name.clone(), index)).collect();
        let object = Object { index: self.objects.len(), origin, unit, names };
        for (index, item) in object
            .unit
            .items
            .iter()
            .enumerate()
            .filter(|(_, it)| it.linkage >= Linkage::Weak && !it.name.starts_with("llvm."))
        {
            let rival = self
                .exported
                .get(&item.name)
                .map(|&Symbol(at, index)| (self.objects.get(at).unwrap_or(&object), index));
            match rival.map(|(other, index)| (other.origin, other.unit.items[index].linkage)) {
                // The user's definition takes the place of the runtime's.
                Some(_) if origin == Origin::Runtime => {}
                Some((other, Linkage::Strong)) if item.linkage == Linkage::Strong => {
                    let error = Diagnostic::new(format!(
                        "`{}` is defined twice, here and in `{}`",
                        item.name,
                        lines.name_of(other)
                    ));
                    return Err(error
                        .at_line(lines.of(&object, item.place).unwrap_or_default())
                        .help("to share one, declare the other `extern`; to have two, make them `static`"));
                }
                Some((_, linkage)) if linkage >= item.linkage => {}
                _ => _ = self.exported.insert(item.name.clone(), Symbol(object.index, index)),
            }
        }
        self.objects.push(object);
        Ok(())
    }

    pub fn get(&self, Symbol(object, item): Symbol) -> (&Object, &Item) {
        (&self.objects[object], &self.objects[object].unit.items[item])
    }

    pub fn defines(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    /// What `name` means in `scope`, or outside any file.
    pub fn resolve<'s>(&'s self, mut scope: Option<&'s Object>, mut name: &'s str) -> Option<Symbol> {
        for _ in 0..LONGEST_ALIAS_CHAIN {
            let own = scope.and_then(|object| Some(Symbol(object.index, *object.names.get(name)?)));
            let symbol = own.filter(|&own| self.is_bound_locally(own)).or_else(|| self.exported.get(name).copied())?;
            match self.get(symbol) {
                (object, Item { kind: Kind::Alias(target), .. }) => (scope, name) = (Some(object), target),
                _ => return Some(symbol),
            }
        }
        None
    }

    /// The runtime's `pow` keeps its own `exp` whatever the program defines. What it means to share is weak.
    fn is_bound_locally(&self, symbol: Symbol) -> bool {
        let (object, item) = self.get(symbol);
        item.linkage == Linkage::Internal || object.origin == Origin::Runtime && item.linkage == Linkage::Strong
    }

    /// What a call to `name` turns into, unless the user has defined it.
    pub fn built_in(&self, scope: &Object, name: &str) -> Option<BuiltIn> {
        BuiltIn::named(name).filter(|_| {
            self.resolve(Some(scope), name).is_none_or(|symbol| self.get(symbol).0.origin == Origin::Runtime)
        })
    }

    /// From `main`, from the `routines` that translated code calls, and from the variables to keep.
    pub fn reach(&self, routines: &[String], options: &Options, lines: &mut Lines) -> Result<Reach, Diagnostic> {
        let main = self.resolve(None, MAIN).filter(|&main| !matches!(self.get(main).1.kind, Kind::Variable { .. }));
        let main = main.ok_or_else(|| {
            Diagnostic::new("no file defines the function `main`").help("add `int main(void)`, or the file that has it")
        })?;
        let mut search = Search { linker: self, lines, reach: Reach::default(), passes_floats: false, formats: false };
        search.reach.constructors = self.constructors(search.lines)?;
        let kept = self.symbols().filter(|&symbol| options.keeps(&self.get(symbol).1.name));
        let kept = kept.filter_map(|symbol| self.resolve(Some(self.get(symbol).0), &self.get(symbol).1.name));
        let roots: Vec<_> = routines
            .iter()
            .filter_map(|name| self.resolve(None, name))
            .chain(kept)
            .chain(search.reach.constructors.clone())
            .collect();
        search.reach.symbols.extend([main].into_iter().chain(roots));

        let mut visited = 0;
        loop {
            while let Some(&symbol) = search.reach.symbols.get_index(visited) {
                search.visit(symbol)?;
                visited += 1;
            }
            // Printing floats takes much code, so only a program that can ask for it gets it.
            if !(search.passes_floats && std::mem::take(&mut search.formats)) {
                break;
            }
            search.need(None, FLOAT_FORMATTER, Place::default())?;
        }
        search.reach.symbols.sort_unstable();
        let loose_pointer = loose_pointer(self, &search.reach)
            .map(|(object, place)| search.lines.of(object, place).unwrap_or_default());
        Ok(Reach { loose_pointer, ..search.reach })
    }

    pub fn undefined(&self, name: &str) -> Diagnostic {
        if name.starts_with("__atomic_") || name.starts_with("__sync_") {
            return unsupported("atomic operations");
        }
        let mut known: Vec<&str> = self.exported.keys().map(String::as_str).chain(runtime::names()).collect();
        known.sort_unstable();
        let help = match near_miss(name, known) {
            _ if name.starts_with("_OA") || name.starts_with("_TCE") => {
                "no operation has that name; define it in the machine file".to_owned()
            }
            Some(nearest) => format!("define it, or add the file that does; or did you mean `{nearest}`?"),
            None => "define it, or add the file that does".to_owned(),
        };
        Diagnostic::new(format!("`{name}` is used, but no file defines it")).help(help)
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.objects.iter().flat_map(|object| (0..object.unit.items.len()).map(|item| Symbol(object.index, item)))
    }

    fn constructors(&self, lines: &mut Lines) -> Result<Vec<Symbol>, Diagnostic> {
        let mut found = Vec::new();
        for (object, item) in self
            .symbols()
            .map(|symbol| self.get(symbol))
            .filter(|(_, it)| [CONSTRUCTORS, DESTRUCTORS].contains(&&*it.name))
        {
            let Kind::Variable { value: Typed { value: Value::Members(entries), .. }, .. } = &item.kind else {
                continue;
            };
            for entry in entries {
                let Value::Members(fields) = &entry.value else { continue };
                let [Typed { value: Value::Number(priority), .. }, function, ..] = &fields[..] else { continue };
                let Some(symbol) = function.value.as_global().and_then(|name| self.resolve(Some(object), name)) else {
                    continue;
                };
                if item.name == DESTRUCTORS {
                    let (object, function) = self.get(symbol);
                    return Err(unsupported("destructor functions")
                        .at_line(lines.of(object, function.place).unwrap_or_default()));
                }
                found.push((priority[0], symbol));
            }
        }
        found.sort_by_key(|&(priority, _)| priority);
        Ok(found.into_iter().map(|(_, symbol)| symbol).collect())
    }
}

struct Search<'a> {
    linker: &'a Linker,
    lines: &'a mut Lines,
    reach: Reach,
    /// Whether some call has a float among its variable arguments.
    passes_floats: bool,
    formats: bool,
}

impl<'a> Search<'a> {
    fn visit(&mut self, symbol: Symbol) -> Result<(), Diagnostic> {
        let (object, item) = self.linker.get(symbol);
        let mut names = Vec::new();
        match &item.kind {
            Kind::Unsupported(what) => {
                return Err(unsupported(what).at_line(self.lines.of(object, item.place).unwrap_or_default()));
            }
            Kind::Variable { value, .. } => value.value.globals(&mut |name| names.push((name, item.place))),
            Kind::Function(function) => {
                for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
                    let mut operands = &instruction.operands[..];
                    if let Op::Call(call) = &instruction.op {
                        let mut extra = operands.iter().skip(1 + call.fixed.unwrap_or(operands.len()));
                        self.passes_floats |= extra.any(|operand| matches!(operand.ty, Type::Float(_)));
                        let is_inline =
                            |name: &str| name.starts_with("llvm.") || self.linker.built_in(object, name).is_some();
                        operands = &operands[usize::from(operands[0].value.as_global().is_some_and(is_inline))..];
                    }
                    let place = if instruction.place.debug.is_some() {
                        instruction.place
                    } else {
                        Place { debug: item.place.debug, ..instruction.place }
                    };
                    operands.iter().for_each(|operand| operand.value.globals(&mut |name| names.push((name, place))));
                }
            }
            Kind::Alias(_) | Kind::Declaration => {}
        }
        names.into_iter().try_for_each(|(name, place)| self.need(Some(object), name, place))
    }

    fn need(&mut self, scope: Option<&'a Object>, name: &'a str, place: Place) -> Result<(), Diagnostic> {
        let is_optional = |object: &Object| {
            object.names.get(name).is_some_and(|&it| object.unit.items[it].linkage == Linkage::Optional)
        };
        match self.linker.resolve(scope, name) {
            Some(symbol) => {
                self.reach.calls_main |= self.linker.get(symbol).1.name == MAIN;
                self.reach.symbols.insert(symbol);
            }
            None if scope.is_some_and(is_optional) => self.formats |= name == FLOAT_FORMATTER,
            None if HEAP.contains(&name) => self.reach.uses_heap = true,
            None if runtime::file_for(name).is_some() => self.reach.missing.push(name.to_owned()),
            None => {
                return Err(self
                    .linker
                    .undefined(name)
                    .at_line(scope.and_then(|it| self.lines.of(it, place)).unwrap_or_default()));
            }
        }
        Ok(())
    }
}
