//! Builds a [`Behaviour`], sharing equal nodes and folding constants on the way.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{Behaviour, Node, NodeId, Primitive, lookup};
use crate::Width;

/// A node together with the width that the language gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Term {
    pub node: NodeId,
    pub width: Width,
}

#[derive(Default)]
pub(super) struct Builder {
    nodes: PrimaryMap<NodeId, Node>,
    bits: PrimaryMap<NodeId, Width>,
    known: FxHashMap<Node, NodeId>,
    /// Effects that change something, in the order written. They run after everything else.
    pub writes: Vec<Node>,
}

impl Builder {
    /// A node of at most `bits` significant bits.
    pub fn node(&mut self, node: Node, bits: Width) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.bits.push(bits);
            self.nodes.push(node.clone())
        })
    }

    pub fn constant(&mut self, value: u64, width: Width) -> Term {
        let value = width.cut(value);
        Term { node: self.node(Node::Constant(value), Width::of(value)), width }
    }

    pub fn as_constant(&self, node: NodeId) -> Option<u64> {
        match self.nodes[node] {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The narrower argument is widened with zeros.
    pub fn apply(&mut self, primitive: Primitive, a: Term, b: Term) -> Term {
        let width = a.width.max(b.width);
        Term { node: self.apply_at(primitive, width, a.node, b.node), width }
    }

    /// Computes at the width of `a`.
    pub fn apply_constant(&mut self, primitive: Primitive, a: Term, b: u64) -> Term {
        let b = self.constant(b, Width::MAX).node;
        Term { node: self.apply_at(primitive, a.width, a.node, b), width: a.width }
    }

    fn apply_at(&mut self, primitive: Primitive, width: Width, a: NodeId, b: NodeId) -> NodeId {
        use Primitive::*;
        let rank = |node| (self.as_constant(node).is_some(), node);
        let (a, b) = if primitive.is_commutative() && rank(a) > rank(b) { (b, a) } else { (a, b) };
        let a_bits = self.bits[a];
        match (primitive, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => self.constant(primitive.apply(width, a, b), Width::MAX).node,
            (_, _, Some(b)) if primitive.passes_through(width, a_bits, b) => a,
            (And | Mul, _, Some(0)) => b,
            (RemUnsigned, _, Some(divisor)) if divisor.is_power_of_two() => {
                let mask = self.constant(divisor - 1, width).node;
                self.apply_at(And, width, a, mask)
            }
            _ => {
                let bits = primitive.result_bits(width, a_bits, self.bits[b]);
                self.node(Node::Apply { primitive, width, a, b }, bits)
            }
        }
    }

    /// Cuts, or widens with zeros.
    pub fn resize(&mut self, term: Term, width: Width) -> Term {
        let mask = width.min(term.width).mask();
        Term { width, ..self.apply_constant(Primitive::And, term, mask) }
    }

    /// 1 if `term` is not zero.
    pub fn truth(&mut self, term: Term) -> Term {
        self.apply_constant(Primitive::Ne, term, 0)
    }

    /// 1 if `term` is zero.
    pub fn falsity(&mut self, term: Term) -> Term {
        self.apply_constant(Primitive::Eq, term, 0)
    }

    pub fn select(&mut self, test: Term, then: Term, otherwise: Term) -> Term {
        let width = then.width.max(otherwise.width);
        let (test, then, otherwise) = (self.truth(test).node, then.node, otherwise.node);
        let node = match self.as_constant(test) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => {
                let bits = self.bits[then].max(self.bits[otherwise]);
                self.node(Node::Select { test, then, otherwise }, bits)
            }
        };
        Term { node, width }
    }

    pub fn lookup(&mut self, table: &std::sync::Arc<[u64]>, index: Term, least: Width) -> Term {
        let bits = Width::of(table.iter().copied().max().unwrap_or(0));
        let width = if bits > least { Width::MAX } else { least };
        match self.as_constant(index.node) {
            Some(index) => self.constant(lookup(table, index), width),
            None => {
                let node = Node::Lookup { table: table.clone(), index: index.node };
                Term { node: self.node(node, bits), width }
            }
        }
    }

    /// How many distinct loads and traps have been built.
    pub fn effect_count(&self) -> usize {
        self.nodes.values().filter(|node| node.has_effect()).count()
    }

    /// Drops what neither `outputs` nor an effect needs.
    pub fn finish(mut self, inputs: usize, outputs: Vec<NodeId>) -> Behaviour {
        for write in std::mem::take(&mut self.writes) {
            self.nodes.push(write);
            self.bits.push(Width::BIT);
        }
        let mut needed = SecondaryMap::<NodeId, bool>::new();
        outputs.iter().for_each(|&output| needed[output] = true);
        for (id, node) in self.nodes.iter().rev() {
            let never = matches!(*node, Node::Trap { when, .. } if self.as_constant(when) == Some(0));
            needed[id] |= node.has_effect() && !never;
            if needed[id] {
                node.arguments().into_iter().for_each(|argument| needed[argument] = true);
            }
        }

        let (mut nodes, mut bits) = (PrimaryMap::new(), PrimaryMap::new());
        let mut renamed = FxHashMap::default();
        for (id, mut node) in self.nodes.into_iter().filter(|&(id, _)| needed[id]) {
            node.arguments_mut().into_iter().for_each(|argument| *argument = renamed[argument]);
            bits.push(self.bits[id]);
            renamed.insert(id, nodes.push(node));
        }
        let outputs = outputs.iter().map(|output| renamed[output]).collect();
        Behaviour { nodes, bits, inputs, outputs }
    }
}
