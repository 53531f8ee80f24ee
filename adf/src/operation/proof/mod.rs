//! Proves that one behaviour does what another says, however each is spelt.
//!
//! Both are evaluated on symbolic bits in a canonical form, and compared. A proof that fails means
//! only that none was found.

mod diagram;
mod sample;
mod words;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::diagram::{Bit, FALSE};
pub use self::sample::scramble;
use self::words::{Sums, Unknown, Word, Words, constant, cut};
use super::{Access, Behaviour, Node, NodeId, Primitive};
use crate::Width;

/// Where an input of an implementation comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// That input of the specification.
    Input(usize),
    Constant(u64),
}

/// What a specification asks of a shift by its whole width or more.
#[derive(Clone, Copy, PartialEq)]
pub enum LongShifts {
    Wrap,
    /// Nothing, and so nothing of the results that depend on it.
    Poison,
}

/// That `implementation`, given `feeds`, has the effects of `specification` and the low `word` of
/// its results, wherever that does not trap. Memory is taken to be made of bytes.
pub struct Claim<'a> {
    pub specification: &'a Behaviour,
    pub implementation: &'a Behaviour,
    pub feeds: &'a [Feed],
    pub word: Width,
    pub long_shifts: LongShifts,
}

#[derive(PartialEq)]
enum Effect {
    Load(Access),
    Store(Access),
    Jump { link: bool },
}

struct Meaning {
    /// Each with where it is poison.
    results: Vec<(Word, Bit)>,
    /// Each with where it happens, and its operands.
    effects: Vec<(Effect, Bit, Vec<Word>)>,
    traps: Bit,
}

impl Claim<'_> {
    pub fn is_proven(&self) -> bool {
        let steering = self.specification.shift_amounts();
        let holds_always = |sums| {
            let mut words = Words::new(sums);
            let inputs = (0..steering.len()).map(|at| words.unknown(Unknown::Input(at), steering[at])).collect();
            self.holds(&mut words, inputs) == Some(true)
        };
        !self.has_counterexample(&steering) && [Sums::Bitwise, Sums::Algebraic].into_iter().any(holds_always)
    }

    /// A false claim can take the whole budget to fail, and nearly always fails on a few numbers too.
    fn has_counterexample(&self, steering: &[bool]) -> bool {
        const ATTEMPTS: u64 = 64;
        let constants = self
            .specification
            .nodes
            .values()
            .filter_map(|node| if let Node::Constant(it) = *node { Some(it) } else { None });
        let telling: Vec<u64> = constants.chain([0, 1, 2, 7, u64::MAX, 1 << 31]).collect();
        let number = |attempt: u64, at: usize| {
            // Every third attempt gives all inputs the same.
            let random = scramble(attempt << 8 | if attempt.is_multiple_of(3) { 0 } else { at as u64 });
            let near = telling[(random >> 8) as usize % telling.len()].wrapping_add(random >> 20 & 1);
            match random % 4 {
                _ if steering[at] && attempt % 4 != 3 => random >> 24 & 31,
                0 => random,
                1 => random >> 24 & 31,
                _ => near,
            }
        };
        let mut words = Words::new(Sums::Bitwise);
        (0..ATTEMPTS).any(|attempt| {
            self.holds(&mut words, (0..self.specification.inputs).map(|at| constant(number(attempt, at))).collect())
                != Some(true)
        })
    }

    fn holds(&self, words: &mut Words, mut inputs: Vec<Word>) -> Option<bool> {
        for (id, node) in &self.specification.nodes {
            if let Node::Input(at) = *node {
                inputs[at] = cut(inputs[at], self.specification.bits[id]);
            }
        }
        let fed = self.feeds.iter().map(|feed| match *feed {
            Feed::Input(at) => inputs[at],
            Feed::Constant(value) => constant(value),
        });
        let found = meaning(words, self.implementation, &fed.collect::<Vec<_>>(), LongShifts::Wrap)?;
        let wanted = meaning(words, self.specification, &inputs, self.long_shifts)?;

        let mut wrong = found.traps;
        for (&(a, poison), &(b, _)) in wanted.results.iter().zip(&found.results) {
            let differ = words.differ(cut(a, self.word), cut(b, self.word));
            let matters = words.bits.choose(poison, FALSE, differ);
            wrong = words.bits.or(wrong, matters);
        }
        let is_right = words.bits.choose(wanted.traps, FALSE, wrong) == FALSE;
        let is_alike = wanted.effects == found.effects && wanted.results.len() == found.results.len();
        Some(is_right && is_alike && !words.bits.is_exhausted())
    }
}

/// Absent for what depends on more than the inputs and memory.
fn meaning(words: &mut Words, behaviour: &Behaviour, inputs: &[Word], long_shifts: LongShifts) -> Option<Meaning> {
    let (mut values, mut poisons) = (PrimaryMap::<NodeId, Word>::new(), PrimaryMap::<NodeId, Bit>::new());
    let (mut effects, mut traps) = (Vec::new(), FALSE);
    for (id, node) in &behaviour.nodes {
        let (mut value, mut poison) = (constant(0), FALSE);
        match *node {
            Node::Constant(number) => value = constant(number),
            Node::Input(at) => value = inputs[at],
            Node::Apply { primitive, width, a, b } => {
                value = words.apply(primitive, width, values[a], values[b]);
                poison = words.bits.or(poisons[a], poisons[b]);
                if long_shifts == LongShifts::Poison && primitive.is_shift() {
                    let is_long = words.apply(Primitive::LeUnsigned, width, constant(width.bits().into()), values[b]);
                    poison = words.bits.or(poison, is_long[0]);
                }
            }
            Node::Select { test, then, otherwise } => {
                value = words.select(values[test][0], values[then], values[otherwise]);
                let chosen = words.bits.choose(values[test][0], poisons[then], poisons[otherwise]);
                poison = words.bits.or(poisons[test], chosen);
            }
            Node::Load { when, access, address } => {
                value = words.unknown(Unknown::Load(access.normal(), values[address].into()), false);
                effects.push((Effect::Load(access.normal()), values[when][0], vec![values[address]]));
            }
            Node::Store { when, access, address, value } => {
                let stored = cut(values[value], Width::clamped(8 * u32::from(access.cells)));
                effects.push((Effect::Store(access.normal()), values[when][0], vec![values[address], stored]));
            }
            Node::Jump { when, target, link } => {
                effects.push((Effect::Jump { link }, values[when][0], vec![values[target]]))
            }
            Node::Trap { when, .. } => traps = words.bits.or(traps, values[when][0]),
            _ => return None,
        }
        values.push(cut(value, behaviour.bits[id]));
        poisons.push(poison);
    }
    let results = behaviour.outputs.iter().map(|&output| (values[output], poisons[output])).collect();
    Some(Meaning { results, effects, traps })
}

impl Behaviour {
    /// For each input, whether the amount of some shift or rotation depends on it.
    pub fn shift_amounts(&self) -> Vec<bool> {
        let (mut steers, mut inputs) = (SecondaryMap::<NodeId, bool>::new(), vec![false; self.inputs]);
        for (id, node) in self.nodes.iter().rev() {
            match *node {
                Node::Input(at) => inputs[at] = steers[id],
                _ if steers[id] => node.arguments().into_iter().for_each(|argument| steers[argument] = true),
                Node::Apply { primitive, b, .. } => {
                    steers[b] |= primitive.is_shift() || primitive == Primitive::RotateLeft
                }
                _ => {}
            }
        }
        inputs
    }

    /// Whether swapping inputs `a` and `b` of a pure behaviour is proven to change nothing.
    pub(super) fn is_symmetric(&self, a: usize, b: usize) -> bool {
        let mut order: Vec<usize> = (0..self.inputs).collect();
        order.swap(a, b);
        let looks_so = (1..=4u64).all(|round| {
            let value = |at: usize| scramble(round << 8 | at as u64);
            let [plain, swapped]: [Vec<u64>; 2] =
                [(0..self.inputs).map(value).collect(), order.iter().map(|&at| value(at)).collect()];
            self.sample(&plain, Width::MAX) == self.sample(&swapped, Width::MAX)
        });
        let feeds: Vec<Feed> = order.into_iter().map(Feed::Input).collect();
        let claim = Claim {
            specification: self,
            implementation: self,
            feeds: &feeds,
            word: Width::MAX,
            long_shifts: LongShifts::Wrap,
        };
        self.is_pure() && looks_so && claim.is_proven()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Library;
    use crate::operation::Context;

    fn proves(specification: &str, implementation: &str, long_shifts: LongShifts) -> bool {
        let [specification, implementation] = [specification, implementation].map(|text| {
            let mut library = Library::default();
            library.add_yaml(&format!("operations: {{ f: {{ in: [a, b, c], out: '{text}' }} }}")).unwrap();
            library.get("f").unwrap().elaborate(&Context { ports: vec![Width::WORD], cell: Width::BYTE }).unwrap()
        });
        let feeds = &[0, 1, 2].map(Feed::Input);
        Claim { specification: &specification, implementation: &implementation, feeds, word: Width::WORD, long_shifts }
            .is_proven()
    }

    #[test]
    fn spellings_of_one_function_are_equal() {
        for (a, b) in [
            ("a & b ^ ~a & c", "(a & b) + (c & ~a)"),
            ("rotr(a, b)", "a >>> b | a << 32 - b"),
            ("rotr(a, b)", "u32((u64(a) << 32 | u64(a)) >>> u64(b & 31))"),
            ("a * (b + c)", "c * a + a * b"),
            ("(a << 2) + b", "b + a * 4"),
            ("a - b", "a + ~b + 1"),
            ("abs(a)", "(a ^ a >> 31) - (a >> 31)"),
            ("mulhi(a, b)", "u32(i64(a) * i64(b) >> 32)"),
            ("(rotr(a, 6) ^ rotr(a, 11) ^ rotr(a, 25)) + b + c", "c + b + (rotl(a, 7) ^ rotr(a, 6) ^ rotr(a, 11))"),
            ("load_le(a + b, 1)", "load_be(b + a, 1)"),
        ] {
            assert!(proves(a, b, LongShifts::Wrap), "{a} and {b}");
        }
    }

    #[test]
    fn one_wrong_input_is_enough_to_differ() {
        for (a, b) in [
            ("a + b", "a == 0x12345 ? 0 : a + b"),
            ("rotr(a, b)", "a >>> b ^ a << 32 - b"),
            ("a < b", "a - b < 0"),
            ("a * b", "a * b + (a == b)"),
            ("a", "a + 0 * (a / b)"),
            ("load_le(a, 2)", "load_be(a, 2)"),
        ] {
            assert!(!proves(a, b, LongShifts::Wrap), "{a} and {b}");
        }
    }

    #[test]
    fn poison_excuses_only_what_depends_on_it() {
        assert!(proves("a >>> b ^ c", "(gtu(b, 31) ? 7 : a >>> b) ^ c", LongShifts::Poison));
        assert!(!proves("a >>> b ^ c", "(gtu(b, 31) ? 7 : a >>> b) ^ c", LongShifts::Wrap));
        assert!(!proves("ltu(b, 32) ? a << b : 0", "a << b", LongShifts::Poison));
    }
}
