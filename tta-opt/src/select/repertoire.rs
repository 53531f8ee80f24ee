//! Finds the operations of a machine that compute a pattern.
//!
//! Patterns and operations are run on the same trial inputs. Where the results agree there is a
//! suspect, and a suspect is used only once it has been proven right.

use adf::operation::{Behaviour, Claim, Feed, LongShifts, Node, scramble};
use adf::{SpaceId, Width};
use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tta_ir::{Operand, Operation};
use tta_sched::Target;

use super::cut::Limits;
use super::pattern::{Leaf, Pattern, Token, Twist};
use super::prices::{CYCLE, Cost, LONG_IMMEDIATE, MOVE, Prices};

/// Operations with more inputs are only called by name.
const MOST_INPUTS: usize = 5;
/// What a spare input can be tied to, as that of `mac` is to make a product.
const TIES: [u64; 3] = [0, 1, u32::MAX as u64];
/// A hash of what comes of each trial.
type Results = [u64; 12];

/// What a machine can compute, and at what cost.
pub struct Repertoire<'a> {
    pub(super) target: &'a Target<'a>,
    pub(super) candidates: Vec<Candidate>,
    pub(super) limits: Limits,
    /// Whether some operation jumps on a condition.
    pub(super) has_branches: bool,
    pub(super) prices: Prices,
    /// For each kind of trial, the wirings by their results.
    wirings: FxHashMap<Trial, FxHashMap<Results, Vec<Wiring>>>,
    suspects: FxHashMap<Pattern, Vec<Suspect>>,
    verdicts: FxHashMap<(Pattern, Wiring), bool>,
}

/// One result of an operation.
pub(super) struct Candidate {
    pub operation: Operation,
    pub output: usize,
    /// With that result alone.
    behaviour: Behaviour,
    is_custom: bool,
    cost: Cost,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Wiring {
    candidate: usize,
    feeds: SmallVec<[Feed; 3]>,
}

#[derive(Clone)]
struct Suspect {
    wiring: Wiring,
    twist: Option<(usize, Twist)>,
    /// Whether it has been proven for any values of the constant leaves.
    always_holds: bool,
}

/// The values to try for each input.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Trial {
    ranges: SmallVec<[Range; 4]>,
    space: Option<SpaceId>,
    jumps: bool,
    /// Then no input is zero, since an operation need not trap where the pattern does.
    divides: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Range {
    Any,
    Bit,
    /// From 1 to 31, where all the ways to write a shift agree.
    Amount,
}

/// An operation that computes a cut.
#[derive(Clone)]
pub(super) struct Match {
    pub candidate: usize,
    /// Without the target of a branch.
    pub inputs: SmallVec<[Operand; 3]>,
    pub cost: Cost,
}

impl<'a> Repertoire<'a> {
    pub fn new(target: &'a Target<'a>) -> Self {
        let machine = target.machine;
        let offered = machine.units.values().flat_map(|unit| {
            unit.operations
                .iter()
                .map(|it| (&it.name, unit.space.filter(|_| it.behaviour().is_some_and(Behaviour::uses_memory))))
        });
        let candidates = offered.unique().filter_map(|(name, space)| candidates(target, name, space)).concat();
        let leaves = candidates.iter().map(|it| it.behaviour.inputs).fold(2, usize::max);
        let has_custom = candidates.iter().any(|it| it.is_custom);
        let limits =
            if has_custom { Limits { leaves, tokens: 64, cuts: 48 } } else { Limits { leaves, tokens: 9, cuts: 16 } };
        let (prices, wirings, suspects, verdicts) = Default::default();
        let has_branches = candidates.iter().any(|it| it.behaviour.is_control() && it.behaviour.inputs > 1);
        Self { target, candidates, limits, has_branches, prices, wirings, suspects, verdicts }
    }

    /// The cheapest operation that computes `pattern` of `leaves`.
    pub(super) fn find(&mut self, pattern: Pattern, leaves: &[Operand]) -> Option<Match> {
        let suspects = match self.suspects.get(&pattern) {
            Some(known) => known,
            None => {
                let found = self.gather(&pattern);
                self.suspects.entry(pattern.clone()).or_insert(found)
            }
        };
        let offers =
            suspects.iter().map(|suspect| offer(self.target, &self.candidates, suspect, leaves, pattern.jumps()));
        let mut offers: SmallVec<[_; 4]> =
            offers.zip(suspects).enumerate().map(|(index, (offer, it))| (offer, index, it.always_holds)).collect();
        offers.sort_by_key(|(offer, ..)| offer.cost);
        let mut proven =
            offers.into_iter().filter(|&(_, index, always_holds)| always_holds || self.prove(&pattern, index, leaves));
        proven.next().map(|(offer, ..)| offer)
    }

    fn gather(&mut self, pattern: &Pattern) -> Vec<Suspect> {
        let numbers = pattern.leaves.iter().positions(|&leaf| leaf == Leaf::Number);
        let mut suspects = Vec::new();
        for twist in [None].into_iter().chain(iproduct!(numbers, Twist::ALL).map(Some)) {
            let specification = twisted(pattern, twist).specification(self.target.machine);
            let range = |(index, is_amount)| match pattern.leaves.get(index) {
                Some(Leaf::Bit) => Range::Bit,
                _ if is_amount => Range::Amount,
                _ => Range::Any,
            };
            let ranges = specification.shift_amounts().into_iter().enumerate().map(range).collect();
            let trial = Trial { ranges, space: pattern.space(), jumps: pattern.jumps(), divides: pattern.divides() };
            let results = trial.run(&specification, &(0..specification.inputs).map(Feed::Input).collect_vec());
            let wirings = self.wirings.entry(trial).or_insert_with_key(|trial| trial.wirings(&self.candidates));
            // A rare test looks constant, and so do many useless wirings of the built-in operations.
            let is_telling = pattern.is_single() || !results.iter().all_equal();
            let found = wirings
                .get(&results)
                .into_iter()
                .flatten()
                .filter(|it| is_telling || self.candidates[it.candidate].is_custom);
            suspects.extend(found.map(|wiring| Suspect { wiring: wiring.clone(), twist, always_holds: false }));
        }
        suspects
    }

    /// For any constants if that works, and otherwise for those among `leaves`.
    fn prove(&mut self, pattern: &Pattern, index: usize, leaves: &[Operand]) -> bool {
        let Suspect { mut wiring, twist, .. } = self.suspects[pattern][index].clone();
        if self.verdict(twisted(pattern, twist), wiring.clone()) {
            self.suspects.get_mut(pattern).into_iter().for_each(|suspects| suspects[index].always_holds = true);
            return true;
        }
        for feed in &mut wiring.feeds {
            let number = fed(*feed, twist, leaves).and_then(Operand::number);
            *feed = number.map_or(*feed, |number| Feed::Constant(number.into()));
        }
        self.verdict(pattern.substitute(|leaf| Some(smallvec![Token::Number(leaves[leaf].number()?)])), wiring)
    }

    fn verdict(&mut self, pattern: Pattern, wiring: Wiring) -> bool {
        *self.verdicts.entry((pattern, wiring)).or_insert_with_key(|(pattern, Wiring { candidate, feeds })| {
            let (specification, implementation) =
                (&pattern.specification(self.target.machine), &self.candidates[*candidate].behaviour);
            Claim { specification, implementation, feeds, word: Width::WORD, long_shifts: LongShifts::Poison }
                .is_proven()
        })
    }
}

/// Nothing for an operation that does more than compute, load, store or branch, or whose ports
/// and routes do not carry all its bits.
fn candidates(target: &Target, name: &str, space: Option<SpaceId>) -> Option<Vec<Candidate>> {
    let operation = Operation::new(target.machine, name, space, target.word).ok()?;
    let behaviour = &operation.behaviour;
    let is_special =
        |node: &Node| matches!(node, Node::ProgramCounter | Node::Repeat { .. } | Node::Jump { link: true, .. });
    let is_plain = !behaviour.meets_the_world() && !behaviour.any(is_special) && behaviour.state().next().is_none();
    (is_plain && behaviour.inputs <= MOST_INPUTS).then_some(())?;
    let operator = target.operator(&operation).ok().filter(|operator| target.can_feed(operator))?;
    let candidate = |output: usize| {
        let outputs = behaviour.outputs.get(output).copied().into_iter().collect_vec();
        let cycles = operator.latencies.get(output).copied().unwrap_or(1);
        // An operation with results to spare holds more ports than one without.
        let cost = MOVE * (behaviour.inputs + outputs.len()) as Cost + CYCLE * cycles + behaviour.outputs.len() as Cost;
        Candidate {
            operation: operation.clone(),
            output,
            behaviour: Behaviour { outputs, ..behaviour.clone() },
            is_custom: !target.machine.library.is_standard(name),
            cost,
        }
    };
    Some((0..behaviour.outputs.len().max(1)).map(candidate).collect())
}

fn twisted(pattern: &Pattern, twist: Option<(usize, Twist)>) -> Pattern {
    pattern.substitute(|leaf| {
        twist.filter(|&(index, _)| index == leaf).map(|(_, twist)| twist.undo(Token::Leaf(leaf as u8)))
    })
}

/// What goes to an input, unless that is the target of a branch.
fn fed(feed: Feed, twist: Option<(usize, Twist)>, leaves: &[Operand]) -> Option<Operand> {
    match (feed, twist) {
        (Feed::Constant(number), _) => Some((number as u32).into()),
        (Feed::Input(index), Some((leaf, twist))) if leaf == index => Some(twist.apply(leaves[index].number()?).into()),
        (Feed::Input(index), _) => leaves.get(index).copied(),
    }
}

fn offer(target: &Target, candidates: &[Candidate], suspect: &Suspect, leaves: &[Operand], jumps: bool) -> Match {
    let Wiring { candidate, ref feeds } = suspect.wiring;
    let feeds = &feeds[..feeds.len() - usize::from(jumps)];
    let inputs: SmallVec<_> = feeds.iter().filter_map(|&feed| fed(feed, suspect.twist, leaves)).collect();
    let long =
        inputs.iter().filter(|input| matches!(input, Operand::Constant(constant) if !target.is_short(*constant)));
    Match { candidate, cost: candidates[candidate].cost + LONG_IMMEDIATE * long.count() as Cost, inputs }
}

impl Trial {
    /// Equal words and neighbours tell comparisons apart, and small ones beside large tell shifts.
    fn value(&self, round: u64, input: usize) -> u64 {
        let random = Width::WORD.cut(scramble(round * 8 + input as u64)).max(2);
        let value = match round {
            0 => 17,
            1 => 17 + input as u64,
            2 => 17 - input as u64,
            5 if !self.divides && input == 0 => 0,
            6 if input == 0 => 1,
            3 | 4 if (round + input as u64).is_multiple_of(2) => random % 13 + 2,
            _ => random,
        };
        match self.ranges[input] {
            Range::Any => value,
            Range::Bit => round >> (input % 3) & 1,
            Range::Amount => (value + 30) % 31 + 1,
        }
    }

    fn run(&self, behaviour: &Behaviour, feeds: &[Feed]) -> Results {
        std::array::from_fn(|round| {
            let round = round as u64;
            let value = |feed: &Feed| match *feed {
                Feed::Input(input) => self.value(round, input),
                Feed::Constant(number) => number,
            };
            let inputs: SmallVec<[u64; MOST_INPUTS]> = feeds.iter().map(value).collect();
            behaviour.sample(&inputs, Width::WORD).unwrap_or(0)
        })
    }

    /// Every way to give a candidate all the inputs, and perhaps a constant or one of them again.
    fn wirings(&self, candidates: &[Candidate]) -> FxHashMap<Results, Vec<Wiring>> {
        let (count, mut wirings) = (self.ranges.len(), FxHashMap::<Results, Vec<Wiring>>::default());
        for (index, Candidate { operation, behaviour, .. }) in candidates.iter().enumerate() {
            let ties = match behaviour.inputs.checked_sub(count) {
                _ if operation.space != self.space || behaviour.is_control() != self.jumps => continue,
                Some(0) => vec![None],
                Some(1) => TIES.map(Feed::Constant).into_iter().chain((0..count).map(Feed::Input)).map(Some).collect(),
                _ => continue,
            };
            let orders =
                ties.into_iter().flat_map(|tie| (0..count).map(Feed::Input).chain(tie).permutations(behaviour.inputs));
            for feeds in orders.unique().filter(|feeds| !self.jumps || feeds.last() == Some(&Feed::Input(count - 1))) {
                wirings
                    .entry(self.run(behaviour, &feeds))
                    .or_default()
                    .push(Wiring { candidate: index, feeds: feeds.into() });
            }
        }
        wirings
    }
}
