//! Turns LLVM's instructions into computations on 32-bit words.
//!
//! A wider value becomes several words, the lowest first, and an aggregate the words of its
//! members. The bits above a narrow integer hold anything, except that an `i1` is 0 or 1.

mod calls;
mod control;
mod copies;
mod floats;
mod function;
mod initializers;
mod integers;
mod intrinsics;
mod memory;
mod products;
mod shifts;
mod values;

use adf::{Diagnostic, Line, Machine, Width};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_ir::{
    Action, Block, BlockId, Builder, FunctionId, Module, Operand, Operation, OperationId, Pointer, Terminator, Transfer,
};

use crate::data::{self, Memory};
use crate::lines::Lines;
use crate::link::{Linker, MAIN, Object, Origin, Reach, Symbol};
use crate::syntax::{self, Kind, LocalId};
use crate::{Abilities, Options};

type Result<T> = std::result::Result<T, Diagnostic>;
type Words = SmallVec<[Operand; 2]>;

/// What the translations of all functions share.
struct Program<'a> {
    machine: &'a Machine,
    linker: &'a Linker,
    abilities: &'a mut Abilities<'a>,
    lines: &'a mut Lines,
    memory: Memory,
    /// Whether any pointer may be misaligned.
    has_loose_pointers: bool,
    functions: FxHashMap<Symbol, (FunctionId, &'a syntax::Function)>,
    operations: PrimaryMap<OperationId, Operation>,
    pointers: Vec<Pointer>,
    variables: IndexSet<String>,
    /// Routines that are called but were not linked, which makes this translation only a trial.
    wanted: IndexSet<String>,
}

#[derive(Clone)]
enum Binding {
    Words(Words),
    /// An address among the locals, which is computed afresh wherever it is used.
    Local(i32),
}

struct Translator<'t, 'a> {
    program: &'t mut Program<'a>,
    object: &'a Object,
    x: Builder,
    blocks: PrimaryMap<BlockId, Block>,
    current: BlockId,
    bindings: SecondaryMap<LocalId, Option<Binding>>,
    objects: SecondaryMap<LocalId, Option<tta_ir::Object>>,
    /// For an index that is used once and adds a constant: the rest, and that constant.
    displacements: FxHashMap<LocalId, (Operand, u32)>,
    /// Where the area for copies of arguments starts among the locals, and where it ends so far.
    outgoing: std::ops::Range<u64>,
    /// The address of the variable arguments.
    extra_arguments: Option<Operand>,
    /// What to release the variable-length arrays to, if the function has any.
    mark: Option<Operand>,
}

/// Also gives the routines that it calls and that are not in `reach`. With any, the module is unusable.
pub(crate) fn module(
    machine: &Machine,
    linker: &Linker,
    reach: &Reach,
    options: &Options,
    abilities: &mut Abilities,
    lines: &mut Lines,
) -> Result<(Module, Vec<String>)> {
    let body = |&symbol: &Symbol| {
        if let Kind::Function(function) = &linker.get(symbol).1.kind { Some((symbol, function)) } else { None }
    };
    let bodies = reach.symbols.iter().filter_map(body).collect_vec();
    let functions =
        bodies.iter().zip(0..).map(|(&(symbol, body), id)| (symbol, (FunctionId::from_u32(id), body))).collect();
    let (memory, (operations, pointers, variables, wanted)) =
        (data::lay_out(machine, linker, reach, options, lines)?, Default::default());
    let abilities = &mut |primitive, number| abilities(primitive, number);
    let mut program = Program {
        machine,
        linker,
        abilities,
        lines,
        memory,
        has_loose_pointers: reach.loose_pointer.is_some(),
        functions,
        operations,
        pointers,
        variables,
        wanted,
    };

    let mut functions: PrimaryMap<FunctionId, _> =
        bodies.iter().map(|&(symbol, body)| program.function(symbol, body)).try_collect()?;
    reach.symbols.iter().try_for_each(|&symbol| program.initialize(symbol))?;
    let main = linker.resolve(None, MAIN).expect("linking has found it");
    let (id, _) = program.functions[&main];
    let is_entry = !reach.calls_main
        && reach.constructors.is_empty()
        && functions[id].parameters().is_empty()
        && functions[id].results == 1;
    let entry =
        if is_entry { id } else { functions.push(program.start(main, &reach.constructors, functions[id].line)?) };

    let Program { memory: Memory { data, stack, .. }, operations, pointers, variables, wanted, .. } = program;
    let (variables, sources) = (variables.into_iter().collect(), Vec::new());
    let mut module =
        Module { functions, entry, operations, data, pointers, stack, variables, sources, word: Width::WORD };
    // Until there is code, any distinct numbers will do.
    module.place_functions(machine, &module.functions.keys().zip(1..).collect_vec());
    Ok((module, wanted.into_iter().collect()))
}

impl<'a> Program<'a> {
    /// Runs the constructors, and then `main` with no arguments in `argv`.
    fn start(&mut self, main: Symbol, constructors: &[Symbol], line: Line) -> Result<tta_ir::Function> {
        let mut this = Translator::new(self, main);
        this.x.line = line;
        let mut code = Operand::ZERO;
        for symbol in constructors.iter().chain([&main]) {
            let Some(&(id, body)) = this.program.functions.get(symbol) else { continue };
            let (mut arguments, results) =
                (vec![Operand::ZERO; calls::parameter_words(body)], body.result.words() as usize);
            if let Some((_, lists @ [_, ..])) = arguments.split_first_mut() {
                let (empty, space) = (this.x.local(0), data::space(this.program.machine, 0)?);
                this.x.store(Transfer { space, bytes: 4 }, empty, Operand::ZERO, &None);
                lists.fill(empty);
                this.outgoing.end = 4;
            }
            code = this.x.emit(Action::Call(id), &arguments, results).first().copied().unwrap_or(Operand::ZERO);
        }
        this.end(Terminator::Return(vec![code]));
        this.finish(tta_ir::Function::new("_start".to_owned(), line, 1))
    }
}

impl<'t, 'a> Translator<'t, 'a> {
    /// For the names that `symbol` can see.
    fn new(program: &'t mut Program<'a>, symbol: Symbol) -> Self {
        let (object, (x, bindings, objects, displacements)) = (program.linker.get(symbol).0, Default::default());
        let (blocks, current) = ([Block::default()].into_iter().collect(), tta_ir::Function::ENTRY);
        Self {
            program,
            object,
            x,
            blocks,
            current,
            bindings,
            objects,
            displacements,
            outgoing: 0..0,
            extra_arguments: None,
            mark: None,
        }
    }

    fn layout(&self) -> syntax::Layout {
        self.object.unit.layout
    }

    fn finish(self, function: tta_ir::Function) -> Result<tta_ir::Function> {
        let (locals, stack) =
            (self.outgoing.end.next_multiple_of(tta_ir::Function::LOCALS_ALIGNMENT.into()), &self.program.memory.stack);
        let room = (stack.end - stack.start).min(i32::MAX as u64);
        if locals > 0 {
            data::space(self.program.machine, 0).map_err(|error| error.at_line(function.line))?;
        }
        if locals > room {
            let error = Diagnostic::new(format!(
                "the variables of `{}` take {locals} bytes, but the stack has room for {room}",
                function.name
            ));
            return Err(error.at_line(function.line).help("enlarge the memory, or make them smaller"));
        }
        let mut function =
            tta_ir::Function { blocks: self.blocks, values: self.x.values, locals: locals as u32, ..function };
        if matches!(self.object.origin, Origin::Ir(_)) && !function.live_in()[0].is_empty() {
            return Err(malformed("a value is used where it may not be defined").at_line(function.line));
        }
        tta_ir::simplify(&mut function);
        tta_ir::order_blocks(&mut function);
        Ok(function)
    }
}

fn malformed(what: &str) -> Diagnostic {
    Diagnostic::new(format!("this IR is not valid: {what}")).help("`opt -passes=verify` tells more")
}
