//! What one block of the IR computes, as terms over what is known on entry to it.

use std::collections::BTreeSet;

use adf::Width;
use cranelift_entity::EntityRef;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_ir::{Action, Block, BlockId, Edge, Instruction, Module, Operand, Terminator, ValueId, address_of};

use super::terms::{Form, History, Inputs, Term, Terms};
use super::{Context, Facts, Location, Name};

pub(super) type Contents = FxHashMap<Location, Term>;

pub(super) struct Expectation<'a> {
    module: &'a Module,
    pub block: &'a Block,
    /// The bit that decides its branch.
    pub test: Option<Term>,
    /// The callee, and the number of arguments and of results, of each of its calls.
    pub calls: Vec<(Term, usize, usize)>,
    values: FxHashMap<ValueId, Term>,
    /// Every operation and call that the block runs.
    pub runs: FxHashSet<Term>,
    /// At its end.
    pub history: History,
}

impl<'a> Expectation<'a> {
    /// Also gives what each location holds on entry.
    pub fn new(context: &Context<'a>, terms: &mut Terms, block: BlockId, facts: &Facts) -> (Self, Contents) {
        let block = &context.function.blocks[block];
        let (module, (calls, values, runs, history)) = (&context.certificate.module, Default::default());
        let mut this = Self { module, block, test: None, calls, values, runs, history };
        // Names that share a location are equal. Meeting keeps the sets disjoint or identical, and
        // the last of a set is the most specific.
        let mut contents = Contents::default();
        for (&location, names) in facts {
            let term = terms.named(*names.last().expect("a fact names something"));
            contents.insert(location, term);
            this.values.extend(
                names.iter().filter_map(|name| if let Name::Value(value) = name { Some((*value, term)) } else { None }),
            );
        }
        block.instructions.iter().for_each(|instruction| this.run(context, terms, instruction));
        let operands: Inputs = block.terminator.operands().iter().map(|&operand| this.term(terms, operand)).collect();
        this.test = match block.terminator {
            Terminator::Branch(..) => Some(terms.cut(operands[0], Width::BIT)),
            Terminator::BranchBy(id, ..) => terms
                .signature(&module.operations[id].name, None, None)
                .map(|signature| terms.decision(&signature, &operands)),
            _ => None,
        };
        (this, contents)
    }

    pub fn term(&self, terms: &mut Terms, operand: Operand) -> Term {
        match operand {
            Operand::Value(value) => self.values.get(&value).copied().unwrap_or_else(|| terms.unknown()),
            Operand::Constant(constant) => terms.constant(self.module.value_of(constant)),
        }
    }

    fn run(&mut self, context: &Context, terms: &mut Terms, instruction: &Instruction) {
        let inputs: Inputs = instruction.inputs.iter().map(|&input| self.term(terms, input)).collect();
        let guard = instruction
            .guard
            .map(|guard| (self.term(terms, guard.test), guard.inverted))
            .map(|(term, inverted)| terms.test(term, inverted));
        let results = match instruction.action {
            Action::Select => guard.map(|test| terms.select(test, inputs[0], inputs[1])).into_iter().collect(),
            Action::Call(callee) => {
                let callee = self.term(terms, Operand::Constant(address_of(callee)));
                self.call(terms, callee, &inputs, instruction.outputs.len())
            }
            Action::CallPointer => self.call(terms, inputs[0], &inputs[1..], instruction.outputs.len()),
            Action::Local(offset) => {
                let offset = i64::from(offset) - i64::from(context.function.locals);
                let top = context.program.stack.filter(|_| context.is_entry()).map(|stack| stack.top);
                [match top {
                    Some(top) => terms.constant(top.wrapping_add_signed(offset)),
                    None => terms.named(Name::Stack(offset)),
                }]
                .into_iter()
                .collect()
            }
            Action::Compute(_) | Action::Freeze | Action::Load(_) | Action::Store(_) => {
                unreachable!("selection leaves none")
            }
            Action::Operation(id) => {
                let operation = &self.module.operations[id];
                let unit =
                    operation.behaviour.state().next().and_then(|state| operation.home_of(context.machine, state));
                let signature = terms
                    .signature(&operation.name, operation.space, unit)
                    .expect("the module was made for this machine");
                terms.fold(&signature, &inputs).unwrap_or_else(|| {
                    let run = terms.run(&signature, &inputs, guard, &self.history);
                    self.history.record(&signature);
                    self.runs.insert(run);
                    terms.results(&signature, run)
                })
            }
        };
        self.values.extend(instruction.outputs.iter().copied().zip(results));
    }

    fn call(&mut self, terms: &mut Terms, callee: Term, arguments: &[Term], results: usize) -> Inputs {
        let call =
            terms.term(Form::Call { callee, arguments: arguments.into(), after: self.history.clone() }, Width::MAX);
        self.history.calls += 1;
        self.runs.insert(call);
        self.calls.push((callee, arguments.len(), results));
        (0..results).map(|index| terms.term(Form::Result(call, index), Width::MAX)).collect()
    }

    /// What is known after `edge`, given what the locations hold there.
    pub fn facts_after(&self, context: &Context, terms: &mut Terms, edge: &Edge, contents: &Contents) -> Facts {
        let parameters = &context.function.blocks[edge.target].parameters;
        let arguments = parameters
            .iter()
            .zip(&edge.arguments)
            .map(|(&parameter, &argument)| (self.term(terms, argument), parameter))
            .collect_vec();
        let rebound: FxHashSet<&ValueId> = parameters.iter().collect();
        let others =
            self.values.iter().filter(|(value, _)| !rebound.contains(value)).map(|(&value, &term)| (term, value));
        let live = &context.live_in[edge.target.index()];
        let values = others.filter(|(_, value)| live.contains(value)).chain(arguments).into_group_map();
        let names = |location: Location, term: Term| -> BTreeSet<Name> {
            let values = values.get(&term).map_or(&[][..], |values| values);
            // Forgetting the frame slots of dead values keeps the facts small.
            let matters = |name: &Name| match name {
                Name::Value(_) => false,
                Name::ReturnAddress => true,
                _ => !values.is_empty() || !matches!(location, Location::Frame(_)),
            };
            values.iter().map(|&value| Name::Value(value)).chain(terms.name_of(term).filter(matters)).collect()
        };
        let lasting = contents.iter().filter(|(location, _)| !matches!(location, Location::Seen(_)));
        lasting
            .map(|(&location, &term)| (location, names(location, term)))
            .filter(|(_, names)| !names.is_empty())
            .collect()
    }
}
