//! The cheapest way to run a block, by dynamic programming over its cuts.
//!
//! The cost of a value that has several users is shared among them. That can favour computing it
//! again inside a larger operation although it is needed anyway, so a second pass counts such
//! values as free.

use cranelift_entity::EntitySet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_ir::{Action, Block, BlockId, Extents, Instruction, Operand, Terminator, ValueId};
use tta_sched::Guards;

use super::cut::Cut;
use super::pattern::Token;
use super::prices::{CYCLE, Cost, MOVE, SELECT, may_be_reduced};
use super::repertoire::{Match, Repertoire};

/// Of what may turn out to be impossible, so that anything else is tried first.
const LAST_RESORT: Cost = 1000 * MOVE;

#[derive(Clone)]
pub(super) enum Plan {
    /// Nothing needs it, or it is part of a larger operation.
    Drop,
    Keep,
    SpellOut,
    Run {
        found: Match,
        /// The index of the load that it takes in.
        load: Option<usize>,
        /// The index of the instruction after which it goes.
        place: usize,
        /// For a branch, that it jumps along the second edge.
        inverted: bool,
    },
}

pub(super) struct Cover {
    /// For each instruction, and then for the terminator.
    pub plans: Vec<Plan>,
}

struct Choice {
    plan: Plan,
    cost: Cost,
    /// The instructions whose results it reads.
    needs: SmallVec<[usize; 3]>,
}

struct Search<'a, 'r> {
    repertoire: &'a mut Repertoire<'r>,
    extents: &'a Extents,
    definitions: FxHashMap<ValueId, usize>,
    /// For each instruction, how often its results are used, with one for all other blocks.
    uses: Vec<u32>,
    /// For each instruction, how many essential ones there have been. A load can wait while that stays.
    epochs: Vec<usize>,
    cuts: Vec<Vec<Cut>>,
}

impl Cover {
    /// `shared` has the values that other blocks use, and `next` is the block that follows in memory.
    pub fn new(
        repertoire: &mut Repertoire,
        block: &Block,
        next: BlockId,
        shared: &EntitySet<ValueId>,
        extents: &Extents,
    ) -> Self {
        let instructions = &block.instructions;
        let definitions = instructions
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.outputs.iter().map(move |&output| (output, index)))
            .collect();
        let epochs = instructions
            .iter()
            .scan(0, |count, it| Some(*count + usize::from(it.is_essential())).inspect(|&it| *count = it))
            .collect();
        let mut search = Search {
            repertoire,
            extents,
            definitions,
            uses: vec![0; instructions.len() + 1],
            epochs,
            cuts: Vec::new(),
        };

        let is_root = |it: &Instruction| it.is_essential() || it.outputs.iter().any(|&output| shared.contains(output));
        let roots = instructions.iter().map(is_root).chain([true]).collect_vec();
        search.count_uses(block, shared);
        let mut choices =
            instructions.iter().enumerate().map(|(index, it)| search.instruction(index, it)).collect_vec();
        choices.push(search.terminator(&block.terminator, next));

        let first = search.choose(&choices, &roots, &vec![false; roots.len()]);
        let is_free =
            first.iter().zip(&search.uses).map(|(plan, &uses)| uses > 1 && !matches!(plan, Plan::Drop)).collect_vec();
        Self { plans: search.choose(&choices, &roots, &is_free) }
    }
}

impl Search<'_, '_> {
    fn definition(&self, operand: Operand) -> Option<usize> {
        self.definitions.get(&operand.value()?).copied()
    }

    fn needs(&self, operands: impl Iterator<Item = Operand>) -> SmallVec<[usize; 3]> {
        operands.filter_map(|operand| self.definition(operand)).collect()
    }

    fn count_uses(&mut self, block: &Block, shared: &EntitySet<ValueId>) {
        self.needs(block.terminator.all_operands()).into_iter().for_each(|index| self.uses[index] += 1);
        for (index, instruction) in block.instructions.iter().enumerate().rev() {
            self.uses[index] += u32::from(instruction.outputs.iter().any(|&output| shared.contains(output)));
            if self.uses[index] > 0 || instruction.is_essential() {
                self.needs(instruction.operands()).into_iter().for_each(|index| self.uses[index] += 1);
            }
        }
    }

    /// A load can be taken in only along the one path that uses it, and not by another access.
    fn cuts_over(&self, root: Token, operands: impl Iterator<Item = Operand>) -> Vec<Cut> {
        let is_pure = matches!(root, Token::Compute(_) | Token::Select);
        let choices = |operand| {
            let inner = self.definition(operand).into_iter().flat_map(|index| {
                self.cuts[index].iter().filter(move |cut| cut.load.is_none() || is_pure && self.uses[index] == 1)
            });
            Cut::ends(operand).chain(inner.cloned()).collect()
        };
        let operands: SmallVec<[Operand; 3]> = operands.collect();
        let mut cuts = Cut::over(root, &operands.iter().copied().map(choices).collect_vec(), self.repertoire.limits);
        cuts.extend(operands.iter().array_combinations().any(|[a, b]| a == b).then(|| Cut::plain(root, &operands)));
        cuts
    }

    fn run(&mut self, index: usize, cut: &Cut, inverted: bool) -> Option<Choice> {
        let pattern = cut.pattern(|leaf| self.extents.get(leaf).unsigned <= 1);
        // Knowing that inputs are bits opens more matches, and must not hide the plain one.
        let plain = pattern.is_single().then(|| cut.pattern(|_| false)).filter(|plain| *plain != pattern);
        let found = [pattern].into_iter().chain(plain).find_map(|it| self.repertoire.find(it, &cut.leaves))?;
        let needs = self.needs(cut.leaves.iter().copied());
        let place = cut.load.map_or(index, |load| needs.iter().copied().fold(load, usize::max));
        let is_in_time = cut.load.is_none_or(|load| self.epochs[load] == self.epochs[place]);
        is_in_time.then_some(Choice {
            cost: found.cost,
            plan: Plan::Run { found, load: cut.load, place, inverted },
            needs,
        })
    }

    fn instruction(&mut self, index: usize, instruction: &Instruction) -> Vec<Choice> {
        let root = match instruction.action {
            _ if self.uses[index] == 0 && !instruction.is_essential() => None,
            Action::Compute(primitive) => Some(Token::Compute(primitive)),
            Action::Select => Some(Token::Select),
            Action::Load(transfer) => Some(Token::Load(transfer)),
            Action::Store(transfer) => Some(Token::Store(transfer)),
            _ => None,
        };
        let mut cuts = root.map_or(Vec::new(), |root| self.cuts_over(root, instruction.operands()));
        if let Some(Token::Load(transfer)) = root {
            cuts.iter_mut().for_each(|cut| cut.load = Some(index));
            // A volatile load whose value nothing uses may as well extend its sign.
            let unused = cuts.iter().filter(|_| self.uses[index] == 0);
            cuts.extend(unused.map(|cut| cut.sign_extended(8 * u32::from(transfer.bytes))).collect_vec());
        }
        let mut choices = cuts.iter().filter_map(|cut| self.run(index, cut, false)).collect_vec();
        self.cuts.push(cuts);

        let needs = self.needs(instruction.operands());
        let is_direct = choices.iter().any(|choice| {
            choice.needs.iter().all(|it| needs.contains(it)) && needs.iter().all(|it| choice.needs.contains(it))
        });
        let fallback = match root {
            None => Some((Plan::Keep, 0)),
            Some(Token::Select) => Some((Plan::Keep, SELECT)),
            Some(Token::Compute(primitive)) => match (primitive, instruction.inputs[1].number()) {
                key if is_direct && !may_be_reduced(key) => None,
                key => self
                    .repertoire
                    .price(key)
                    .map_or(Some(LAST_RESORT), |price| price.recipe.map(|_| price.cost))
                    .map(|cost| (Plan::SpellOut, cost)),
            },
            Some(_) => (!is_direct).then_some((Plan::SpellOut, 3 * SELECT)),
        };
        let fallback = fallback.or(choices.is_empty().then_some((Plan::SpellOut, LAST_RESORT)));
        choices.extend(fallback.map(|(plan, cost)| Choice { plan, cost, needs }));
        choices
    }

    fn terminator(&mut self, terminator: &Terminator, next: BlockId) -> Vec<Choice> {
        let cost =
            if matches!(self.repertoire.target.guards, Guards::None) { LAST_RESORT } else { 2 * MOVE + 2 * CYCLE };
        let mut choices = vec![Choice { plan: Plan::Keep, cost, needs: self.needs(terminator.all_operands()) }];
        let (Terminator::Branch(test, edges), true) = (terminator, self.repertoire.has_branches) else {
            return choices;
        };
        for inverted in [false, true] {
            let falls = edges[usize::from(!inverted)].target == next || edges.iter().all(|edge| edge.target != next);
            let jump = if falls { 0 } else { MOVE + CYCLE * (self.repertoire.target.machine.delay_slots() + 1) };
            for cut in self.cuts_over(Token::Jump { inverted }, [*test].into_iter()) {
                choices.extend(self.run(self.cuts.len(), &cut, inverted).map(|mut choice| {
                    choice.needs.extend(self.needs(edges.iter().flat_map(|edge| edge.arguments.iter().copied())));
                    Choice { cost: choice.cost + jump, ..choice }
                }));
            }
        }
        choices
    }

    fn choose(&self, choices: &[Vec<Choice>], roots: &[bool], is_free: &[bool]) -> Vec<Plan> {
        let (mut shares, mut best) = (Vec::<f64>::new(), Vec::new());
        for (index, choices) in choices.iter().enumerate() {
            let total =
                |choice: &Choice| f64::from(choice.cost) + choice.needs.iter().map(|&need| shares[need]).sum::<f64>();
            let choice =
                choices.iter().min_by(|a, b| total(a).total_cmp(&total(b))).expect("there is always a fallback");
            let share = if is_free[index] { 0.0 } else { total(choice) / f64::from(self.uses[index].max(1)) };
            shares.push(share);
            best.push(choice);
        }
        let (mut is_needed, mut plans) = (roots.to_vec(), vec![Plan::Drop; roots.len()]);
        for (index, choice) in best.into_iter().enumerate().rev() {
            if is_needed[index] {
                choice.needs.iter().for_each(|&need| is_needed[need] = true);
                if let Plan::Run { load: Some(load), .. } = choice.plan {
                    is_needed[load] = false;
                }
                plans[index] = choice.plan.clone();
            }
        }
        plans
    }
}
