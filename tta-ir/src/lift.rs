//! Lifts sequential moves into SSA operations.
//!
//! Variables and ports are alike here: both are places, and a move only renames a value. What is
//! left of the program is its triggers.

use std::collections::BTreeSet;
use std::ops::Range;

use adf::{Diagnostic, Diagnostics, Flag, Line, Machine, SpaceId, Width};
use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tta_asm::Data;
use tta_asm::sequential::{self as source, Place, Statement};

use crate::simplify::simplify;
use crate::{
    Action, Block, BlockId, Condition, Edge, Function, FunctionId, Instruction, Module, Operand, Operation,
    OperationId, Terminator, ValueId, live_in,
};

type Operations = FxHashMap<(source::OperationId, Option<SpaceId>), OperationId>;

pub fn lift(machine: &Machine, program: &source::Program) -> Result<Module, Diagnostics> {
    let word = word(machine, program);
    let (mut operations, mut ids, mut errors) = (PrimaryMap::new(), Operations::default(), Diagnostics::default());
    for statement in program.functions.values().flat_map(|function| &function.body) {
        if let source::Action::Move { destination: Place::Port { operation, .. }, space, .. } = statement.action
            && !ids.contains_key(&(operation, space))
        {
            let lifted = Operation::new(machine, &program.operations[operation], space, word);
            let lifted = errors.keep(lifted.map_err(|error| error.at_line(statement.line)));
            ids.extend(lifted.map(|lifted| ((operation, space), operations.push(lifted))));
        }
        for constant in statement.constants().filter(|constant| !word.holds(constant.value)) {
            let error = Diagnostic::new(format!("{} does not fit in this machine's {word}-bit word", constant.value));
            errors.push(error.at_line(statement.line));
        }
    }
    errors.or(())?;

    let lift = |function| Lifter::lift(function, program, &operations, &ids, word);
    let mut functions: PrimaryMap<FunctionId, Function> = program.functions.values().map(lift).collect();
    let calls_main = |instruction: &Instruction| instruction.action == Action::Call(program.main);
    let is_recursive = functions.values().flat_map(Function::instructions).any(calls_main);
    let entry =
        if is_recursive { functions.push(caller_of(program.main, &functions[program.main])) } else { program.main };
    let (data, variables) = (program.data.clone(), program.variables.clone());
    let stack = machine.default_space().map_or(0..0, |space| largest_gap(machine, &data, space, word));
    Ok(Module { functions, entry, operations, data, pointers: Vec::new(), stack, variables, sources: Vec::new(), word })
}

/// The longest stretch of `space` that holds no data, and that a word can address.
fn largest_gap(machine: &Machine, data: &Data, space: SpaceId, word: Width) -> Range<u64> {
    let described = &machine.spaces[space];
    let end = described.last.saturating_add(1).min(word.mask());
    let taken = data.values().filter(|datum| datum.space == space);
    let edges = taken.flat_map(|datum| [datum.address, datum.address.saturating_add(datum.size)]);
    let gaps = [described.first.max(1)].into_iter().chain(edges).chain([end]).tuples();
    let gaps = gaps.map(|(start, stop): (u64, u64)| start.min(stop).min(end)..stop.min(end));
    gaps.max_by_key(|gap| gap.end - gap.start).expect("there is always a last gap")
}

/// 64 bits where the machine or an operation asks for them; otherwise 32, or as many of those as
/// the machine's registers have.
fn word(machine: &Machine, program: &source::Program) -> Width {
    let operations = program.operations.values().filter_map(|name| machine.library.get(name));
    let wanted = operations.map(|definition| definition.width()).fold(Width::WORD, Width::max);
    let widest = machine.files.values().filter(|file| file.is_general()).map(|file| file.width).max();
    match widest {
        Some(widest) if machine.has(Flag::Bitness64) => widest.max(wanted),
        Some(widest) if wanted == Width::WORD => widest.min(wanted),
        _ => wanted,
    }
}

fn caller_of(id: FunctionId, main: &Function) -> Function {
    let mut values = PrimaryMap::new();
    let outputs: Vec<_> = (0..main.results).map(|_| values.push(None)).collect();
    let mut block = Block::new(Terminator::Return(outputs.iter().copied().map(Operand::Value).collect()), main.line);
    block.instructions.push(Instruction::new(Action::Call(id), &[], &outputs, main.line));
    Function {
        blocks: [block].into_iter().collect(),
        values,
        ..Function::new("_start".to_owned(), main.line, main.results)
    }
}

/// A basic block of statements. Only moves keep their guards.
#[derive(Default)]
struct Stretch<'a> {
    label: Option<&'a String>,
    statements: Vec<&'a Statement>,
    line: Line,
    /// Goes on to the first successor if it holds, and otherwise to the second.
    condition: Option<source::Condition>,
    successors: Vec<usize>,
    returns: &'a [source::Operand],
}

/// Splits a body into stretches, of which the first is empty.
fn stretches(function: &source::Function) -> Vec<Stretch<'_>> {
    let falling = |next| Stretch { successors: vec![next], line: function.line, ..Stretch::default() };
    let mut all = vec![falling(1), falling(2)];
    let (mut starts, mut jumps) = (FxHashMap::default(), Vec::new());
    for statement in &function.body {
        let (here, line) = (all.len() - 1, statement.line);
        all[here].line = line;
        let mut body = here;
        if statement.guard.is_some() && !matches!(statement.action, source::Action::Move { .. }) {
            (all[here].condition, all[here].successors, body) = (statement.guard, vec![here + 1, here + 2], here + 1);
            all.push(Stretch { line, ..falling(here + 2) });
        }
        match &statement.action {
            source::Action::Label(target) => _ = starts.insert(*target, here + 1),
            source::Action::Jump(target) => jumps.push((body, *target)),
            source::Action::Return(values) => (all[body].returns, all[body].successors) = (values, Vec::new()),
            source::Action::Move { .. } | source::Action::Call { .. } => all[body].statements.push(statement),
        }
        if body != here || !matches!(statement.action, source::Action::Move { .. } | source::Action::Call { .. }) {
            all.push(Stretch { line, ..falling(body + 2) });
        }
    }
    all.last_mut().into_iter().for_each(|last| last.successors.clear());
    jumps.into_iter().for_each(|(from, target)| all[from].successors = vec![starts[&target]]);
    starts.into_iter().for_each(|(target, start)| all[start].label = Some(&function.targets[target]));
    all
}

struct Lifter<'a> {
    program: &'a source::Program,
    operations: &'a PrimaryMap<OperationId, Operation>,
    ids: &'a Operations,
    word: Width,
    function: Function,
    /// The arms of each select, so that a use under the same condition can take its own.
    selects: FxHashMap<ValueId, (Condition, [Operand; 2])>,
    // Of the block being lifted:
    instructions: Vec<Instruction>,
    contents: FxHashMap<Place, Operand>,
    written: FxHashSet<Place>,
    /// A value for each place that is read before it is written.
    incoming: FxHashMap<Place, ValueId>,
}

impl<'a> Lifter<'a> {
    /// Every block gets a parameter for every place that is live into it. Simplification then
    /// removes those that can hold only one value.
    fn lift(
        function: &source::Function,
        program: &'a source::Program,
        operations: &'a PrimaryMap<OperationId, Operation>,
        ids: &'a Operations,
        word: Width,
    ) -> Function {
        let (name, line, results) = (function.name.clone(), function.line, function.results);
        let mut lifter = Lifter {
            program,
            operations,
            ids,
            word,
            function: Function::new(name, line, results),
            selects: FxHashMap::default(),
            instructions: Vec::new(),
            contents: FxHashMap::default(),
            written: FxHashSet::default(),
            incoming: FxHashMap::default(),
        };
        let stretches = stretches(function);
        let mut ends = Vec::new();
        for stretch in &stretches {
            lifter.block(stretch);
            ends.push((
                std::mem::take(&mut lifter.incoming),
                std::mem::take(&mut lifter.contents),
                std::mem::take(&mut lifter.written),
            ));
        }

        let successors = stretches.into_iter().map(|stretch| stretch.successors).collect_vec();
        let exposed = ends.iter().map(|(incoming, ..)| incoming.keys().copied().collect::<BTreeSet<_>>()).collect();
        let live = live_in(&successors, exposed, |block, place| !ends[block].2.contains(&place));
        let arguments = function.parameters.iter().copied().map(Place::Variable).collect_vec();
        for (index, (incoming, mut contents, _)) in ends.into_iter().enumerate() {
            let places = if index == 0 { arguments.clone() } else { live[index].iter().copied().collect() };
            let parameters = places
                .iter()
                .map(|place| incoming.get(place).copied().unwrap_or_else(|| lifter.value_for(*place)))
                .collect_vec();
            places
                .into_iter()
                .zip(&parameters)
                .for_each(|(place, &value)| _ = contents.entry(place).or_insert(Operand::Value(value)));
            let block = &mut lifter.function.blocks[BlockId::new(index)];
            block.parameters = parameters;
            for edge in block.terminator.edges_mut() {
                edge.arguments = live[edge.target.index()]
                    .iter()
                    .map(|place| contents.get(place).copied().unwrap_or(Operand::ZERO))
                    .collect();
            }
        }
        simplify(&mut lifter.function);
        lifter.function
    }

    fn block(&mut self, stretch: &Stretch) {
        stretch.statements.iter().for_each(|statement| self.statement(statement));
        let edge = |block| Edge::to(BlockId::new(block));
        let terminator = match (stretch.condition, &stretch.successors[..]) {
            (Some(condition), &[then, otherwise]) => self.condition(condition).branch(edge(then), edge(otherwise)),
            (_, &[next]) => Terminator::Jump(edge(next)),
            _ => {
                let mut results = stretch.returns.iter().map(|&value| self.operand(value, None)).collect_vec();
                results.resize(self.function.results, Operand::ZERO);
                Terminator::Return(results)
            }
        };
        let instructions = std::mem::take(&mut self.instructions);
        self.function.blocks.push(Block {
            label: stretch.label.cloned(),
            instructions,
            ..Block::new(terminator, stretch.line)
        });
    }

    fn statement(&mut self, statement: &Statement) {
        let line = statement.line;
        match &statement.action {
            &source::Action::Move { source, destination, space } => {
                let guard = statement.guard.map(|guard| self.condition(guard));
                let value = self.operand(source, guard);
                self.write(destination, value, guard, line);
                if let Place::Port { operation, index } = destination {
                    self.trigger(operation, index, space, guard, line);
                }
            }
            source::Action::Call { callee, arguments, results } => {
                let inputs = arguments.iter().map(|&argument| self.operand(argument, None)).collect();
                let outputs =
                    self.emit(Action::Call(*callee), inputs, self.program.functions[*callee].results, None, line);
                results
                    .iter()
                    .zip(outputs)
                    .for_each(|(&place, value)| self.write(place, Operand::Value(value), None, line));
            }
            _ => unreachable!("stretches hold only moves and calls"),
        }
    }

    /// Runs `operation` if `index` is its last input.
    fn trigger(
        &mut self,
        operation: source::OperationId,
        index: usize,
        space: Option<SpaceId>,
        guard: Option<Condition>,
        line: Line,
    ) {
        let id = self.ids[&(operation, space)];
        let behaviour = &self.operations[id].behaviour;
        if index + 1 == behaviour.inputs {
            let inputs = (0..=index).map(|index| self.read(Place::Port { operation, index }, guard)).collect();
            // Running a pure operation needlessly does no harm, and frees it from waiting for the guard.
            let outputs = self.emit(
                Action::Operation(id),
                inputs,
                behaviour.outputs.len(),
                guard.filter(|_| !behaviour.is_pure()),
                line,
            );
            for (index, value) in (behaviour.inputs..).zip(outputs) {
                self.write(Place::Port { operation, index }, Operand::Value(value), guard, line);
            }
        }
    }

    fn emit(
        &mut self,
        action: Action,
        inputs: SmallVec<[Operand; 2]>,
        outputs: usize,
        guard: Option<Condition>,
        line: Line,
    ) -> SmallVec<[ValueId; 1]> {
        let outputs: SmallVec<_> = (0..outputs).map(|_| self.function.values.push(None)).collect();
        self.instructions.push(Instruction { action, inputs, outputs: outputs.clone(), guard, reference: None, line });
        outputs
    }

    fn value_for(&mut self, place: Place) -> ValueId {
        self.function.values.push(if let Place::Variable(variable) = place { Some(variable) } else { None })
    }

    fn write(&mut self, place: Place, mut value: Operand, guard: Option<Condition>, line: Line) {
        if let Some(guard) = guard {
            let arms = [value, self.read(place, Some(Condition { inverted: !guard.inverted, ..guard }))];
            let chosen = self.emit(Action::Select, smallvec![arms[0], arms[1]], 1, Some(guard), line)[0];
            self.selects.insert(chosen, (guard, arms));
            value = Operand::Value(chosen);
        }
        if let (Place::Variable(variable), Operand::Value(value)) = (place, value) {
            self.function.values[value].get_or_insert(variable);
        }
        self.contents.insert(place, value);
        self.written.insert(place);
    }

    /// What `place` holds, as far as it matters when `assumed` holds.
    fn read(&mut self, place: Place, assumed: Option<Condition>) -> Operand {
        let contents = self.contents.get(&place).copied().unwrap_or_else(|| {
            let value = self.value_for(place);
            self.incoming.insert(place, value);
            *self.contents.entry(place).or_insert(Operand::Value(value))
        });
        match (contents.value().and_then(|value| self.selects.get(&value)), assumed) {
            (Some((guard, arms)), Some(assumed)) if guard.test == assumed.test => {
                arms[usize::from(guard.inverted != assumed.inverted)]
            }
            _ => contents,
        }
    }

    fn operand(&mut self, operand: source::Operand, assumed: Option<Condition>) -> Operand {
        match operand {
            source::Operand::Place(place) => self.read(place, assumed),
            source::Operand::Constant(constant) if constant.symbol.is_some() => Operand::Constant(constant),
            source::Operand::Constant(constant) => Operand::Constant(self.word.signed(constant.value as u64).into()),
        }
    }

    fn condition(&mut self, condition: source::Condition) -> Condition {
        Condition { test: self.read(condition.place, None), inverted: condition.inverted }
    }
}
