//! Binary decision diagrams, in which equal functions are equal ids, within a budget.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A proof that takes more steps than this is given up, after some milliseconds.
const BUDGET: usize = 150_000;

/// A Boolean function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bit(u32);

pub(super) const FALSE: Bit = Bit(0);
pub(super) const TRUE: Bit = Bit(1);

pub(super) struct Diagrams {
    /// A variable, and the function where it is 1 and where it is 0. Lower variables are tested first.
    nodes: IndexSet<(u32, Bit, Bit), FxBuildHasher>,
    known: FxHashMap<[Bit; 3], Bit>,
}

impl Diagrams {
    pub fn new() -> Self {
        Self { nodes: [FALSE, TRUE].map(|bit| (u32::MAX, bit, bit)).into_iter().collect(), known: FxHashMap::default() }
    }

    /// From then on, results mean nothing.
    pub fn is_exhausted(&self) -> bool {
        self.known.len() > BUDGET
    }

    pub fn variable(&mut self, rank: u32) -> Bit {
        self.node(rank, TRUE, FALSE)
    }

    fn node(&mut self, rank: u32, one: Bit, zero: Bit) -> Bit {
        if one == zero { one } else { Bit(self.nodes.insert_full((rank, one, zero)).0 as u32) }
    }

    pub fn choose(&mut self, test: Bit, then: Bit, otherwise: Bit) -> Bit {
        let key = [test, then, otherwise];
        match key {
            [TRUE, bit, _] | [FALSE, _, bit] | [bit, TRUE, FALSE] => return bit,
            _ if then == otherwise || self.is_exhausted() => return then,
            _ if self.known.contains_key(&key) => return self.known[&key],
            _ => {}
        }
        let nodes = key.map(|bit| self.nodes[bit.0 as usize]);
        let rank = nodes[0].0.min(nodes[1].0).min(nodes[2].0);
        let [a, b, c] =
            [0, 1, 2].map(|at| if nodes[at].0 == rank { (nodes[at].1, nodes[at].2) } else { (key[at], key[at]) });
        let (one, zero) = (self.choose(a.0, b.0, c.0), self.choose(a.1, b.1, c.1));
        let result = self.node(rank, one, zero);
        self.known.insert(key, result);
        result
    }

    pub fn not(&mut self, a: Bit) -> Bit {
        self.choose(a, FALSE, TRUE)
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a, b, FALSE)
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a, TRUE, b)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        if a == b {
            return FALSE;
        }
        let inverse = self.not(b);
        self.choose(a, inverse, b)
    }
}
