//! What each primitive costs on a machine, as one operation or by its cheapest recipe.

use adf::Diagnostic;
use adf::operation::Primitive::{self, *};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tta_ir::{Action, Builder, Instruction, Operand, ValueId};

use super::cut::Cut;
use super::pattern::Token;
use super::recipes::{Recipe, recipes};
use super::repertoire::Repertoire;

pub(super) type Cost = u32;
pub(super) const MOVE: Cost = 4;
/// Of latency.
pub(super) const CYCLE: Cost = 2;
pub(super) const LONG_IMMEDIATE: Cost = 3;
/// The test goes to a flag, and then there is a move for each choice.
pub(super) const SELECT: Cost = 4 * MOVE + 2 * CYCLE;
/// Code longer than this is better left to a routine.
const LONGEST_INLINE: Cost = 200 * MOVE;
const DEEPEST_RECIPE: usize = 12;

/// A primitive, and its second input if that is a number.
type Key = (Primitive, Option<u32>);

#[derive(Clone, Copy)]
pub(super) struct Price {
    pub cost: Cost,
    /// Absent if one operation is cheapest.
    pub recipe: Option<Recipe>,
}

#[derive(Default)]
pub(super) struct Prices {
    known: FxHashMap<Key, Option<Price>>,
    /// A recipe must not come back to any of these, so each uses only those that were priced before it.
    pending: Vec<Key>,
}

impl Repertoire<'_> {
    /// Whether a few of the machine's operations compute `primitive`, given its second input if
    /// that is a number.
    pub fn computes_inline(&mut self, primitive: Primitive, number: Option<u32>) -> bool {
        self.price((primitive, number)).is_some_and(|price| price.cost <= LONGEST_INLINE)
    }

    pub(super) fn price(&mut self, key @ (primitive, number): Key) -> Option<Price> {
        if let Some(&known) = self.prices.known.get(&key) {
            return known;
        } else if self.prices.pending.len() >= DEEPEST_RECIPE || self.prices.pending.contains(&key) {
            return None;
        }
        let mut best =
            self.direct_cost(Token::Compute(primitive), &[None, number]).map(|cost| Price { cost, recipe: None });
        if best.is_none() || may_be_reduced(key) {
            self.prices.pending.push(key);
            for recipe in recipes(primitive, number) {
                let price = self.cost_of_recipe(recipe, number).map(|cost| Price { cost, recipe: Some(recipe) });
                best = best.into_iter().chain(price).min_by_key(|price| price.cost);
            }
            self.prices.pending.pop();
        }
        // With other keys pending, some recipe may have failed only for that reason.
        if best.is_some() || self.prices.pending.is_empty() {
            self.prices.known.insert(key, best);
        }
        best
    }

    /// Of the cheapest single operation for `root` over variables and numbers.
    pub(super) fn direct_cost(&mut self, root: Token, numbers: &[Option<u32>]) -> Option<Cost> {
        let operand = |(number, index): (&Option<u32>, u32)| {
            number.map_or(Operand::Value(ValueId::from_u32(index)), Operand::from)
        };
        let operands = numbers.iter().zip(0..).map(|it| Cut::ends(operand(it)).collect()).collect_vec();
        let cuts = Cut::over(root, &operands, self.limits);
        cuts.iter().filter_map(|cut| self.find(cut.pattern(|_| false), &cut.leaves)).map(|found| found.cost).min()
    }

    fn cost_of_recipe(&mut self, recipe: Recipe, number: Option<u32>) -> Option<Cost> {
        let mut builder = Builder::default();
        let [a, b] = [(); 2].map(|()| Operand::Value(builder.values.push(None)));
        recipe(&mut builder, a, number.map_or(b, Operand::from));
        let cost = |instruction: Instruction| match instruction.action {
            Action::Compute(primitive) => {
                self.price((primitive, instruction.inputs[1].number())).map(|price| price.cost)
            }
            _ => Some(SELECT),
        };
        builder.take().into_iter().map(cost).sum()
    }

    /// Builds `instruction` from simpler ones and gives its results, unless there is no way to.
    pub(super) fn spell_out(&mut self, builder: &mut Builder, instruction: &Instruction) -> Option<Vec<Operand>> {
        match (instruction.action, &instruction.inputs[..]) {
            (Action::Compute(primitive), &[a, b]) => match self.price((primitive, b.number()))?.recipe {
                Some(recipe) => Some(vec![recipe(builder, a, b)]),
                // An earlier recipe has made the second input a number, and that is easier.
                None => Some(builder.emit(instruction.action, &[a, b], 1)),
            },
            (Action::Load(transfer), &[address]) => {
                Some(vec![self.load(builder, transfer, address, &instruction.reference)?])
            }
            (Action::Store(transfer), &[address, value]) => {
                self.store(builder, transfer, (address, value), &instruction.reference).map(|()| Vec::new())
            }
            _ => None,
        }
    }

    pub(super) fn lack(&self, instruction: &Instruction) -> Diagnostic {
        let spaces = &self.target.machine.spaces;
        let (what, remedy) = match instruction.action {
            Action::Load(it) => (format!("load {} bits from `{}`", 8 * it.bytes, spaces[it.space].name), "loads"),
            Action::Store(it) => (format!("store {} bits in `{}`", 8 * it.bytes, spaces[it.space].name), "stores"),
            Action::Compute(primitive) => {
                (format!("compute {}", noun(primitive)), "`add`, `sub`, `and`, `xor` and `gtu`")
            }
            _ => unreachable!("nothing else is spelt out"),
        };
        Diagnostic::new(format!("the machine has no operations that can {what}"))
            .at_line(instruction.line)
            .help(format!("give it {remedy} whose ports and buses carry all the bits"))
    }
}

/// Whether a recipe can beat an operation that does it directly.
pub(super) fn may_be_reduced((primitive, number): Key) -> bool {
    number.is_some() && (primitive == Mul || primitive.divides())
}

fn noun(primitive: Primitive) -> &'static str {
    match primitive {
        Add | Sub => "a sum or a difference",
        And | Or | Xor => "a bitwise function",
        Eq | Ne | LtSigned | LeSigned | LtUnsigned | LeUnsigned => "a comparison",
        Shl | ShrSigned | ShrUnsigned | RotateLeft | SignExtend => "a shift",
        LeadingZeros | CountOnes => "a count of bits",
        _ => "this arithmetic",
    }
}
