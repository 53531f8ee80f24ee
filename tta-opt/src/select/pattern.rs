//! The function that a cut computes, apart from which values its leaves are.

use adf::operation::{Behaviour, Node, NodeId, Primitive, Trap};
use adf::{Machine, SpaceId, Width};
use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};
use tta_ir::Transfer;

/// A step of an expression in postfix order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Leaf(u8),
    Number(u32),
    Compute(Primitive),
    /// Takes the two choices, then the test.
    Select,
    Load(Transfer),
    Store(Transfer),
    /// To one more input after the leaves.
    Jump {
        inverted: bool,
    },
}

pub(super) type Tokens = SmallVec<[Token; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    Word,
    /// Known to be 0 or 1.
    Bit,
    Number,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub tokens: Tokens,
    pub leaves: SmallVec<[Leaf; 4]>,
}

/// A change to a constant that lets another operation do the work: `x + -5` is `x - 5`, and
/// `x <= 7` is `x < 8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Twist {
    Add(u32),
    SubtractFrom(u32),
}

impl Twist {
    pub const ALL: [Self; 5] = [
        Self::Add(1),
        Self::Add(u32::MAX),
        Self::SubtractFrom(0),
        Self::SubtractFrom(u32::MAX),
        Self::SubtractFrom(u32::BITS),
    ];

    pub fn apply(self, number: u32) -> u32 {
        match self {
            Self::Add(amount) => number.wrapping_add(amount),
            Self::SubtractFrom(whole) => whole.wrapping_sub(number),
        }
    }

    /// The expression that gets the constant back from `leaf`, which holds the twisted one.
    pub fn undo(self, leaf: Token) -> Tokens {
        match self {
            Self::Add(amount) => smallvec![leaf, Token::Number(amount), Token::Compute(Primitive::Sub)],
            Self::SubtractFrom(whole) => smallvec![Token::Number(whole), leaf, Token::Compute(Primitive::Sub)],
        }
    }
}

impl Pattern {
    pub fn jumps(&self) -> bool {
        matches!(self.tokens.last(), Some(Token::Jump { .. }))
    }

    pub fn divides(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Compute(primitive) if primitive.divides()))
    }

    /// Whether it is one instruction.
    pub fn is_single(&self) -> bool {
        self.tokens.iter().filter(|token| !matches!(token, Token::Leaf(_) | Token::Number(_))).count() == 1
    }

    pub fn space(&self) -> Option<SpaceId> {
        self.tokens
            .iter()
            .find_map(|token| if let Token::Load(it) | Token::Store(it) = token { Some(it.space) } else { None })
    }

    /// With an expression in place of each leaf that `replace` has one for.
    pub fn substitute(&self, replace: impl Fn(usize) -> Option<Tokens>) -> Self {
        let expand = |&token: &Token| match token {
            Token::Leaf(index) if let Some(tokens) = replace(index.into()) => tokens,
            _ => smallvec![token],
        };
        Self { tokens: self.tokens.iter().flat_map(expand).collect(), leaves: self.leaves.clone() }
    }

    /// What an operation has to do to stand for it.
    pub fn specification(&self, machine: &Machine) -> Behaviour {
        let inputs = self.leaves.len() + usize::from(self.jumps());
        let mut nodes =
            Nodes(Behaviour { nodes: PrimaryMap::new(), bits: PrimaryMap::new(), inputs, outputs: Vec::new() });
        let mut stack = Vec::new();
        for &token in &self.tokens {
            let result =
                nodes.token(self, machine, token, &mut || stack.pop().expect("a pattern is a whole expression"));
            stack.extend(result);
        }
        Behaviour { outputs: stack, ..nodes.0 }
    }
}

struct Nodes(Behaviour);

impl Nodes {
    fn token(
        &mut self,
        pattern: &Pattern,
        machine: &Machine,
        token: Token,
        pop: &mut impl FnMut() -> NodeId,
    ) -> Option<NodeId> {
        let effect = match token {
            Token::Leaf(index) => {
                let bits = if pattern.leaves[usize::from(index)] == Leaf::Bit { Width::BIT } else { Width::WORD };
                return Some(self.push(Node::Input(index.into()), bits));
            }
            Token::Number(number) => return Some(self.number(number)),
            Token::Compute(primitive) => {
                let (b, a) = (pop(), pop());
                if primitive.divides() {
                    let when = self.with_number(Primitive::Eq, b, 0);
                    self.push(Node::Trap { when, trap: Trap("".into()) }, Width::BIT);
                }
                return Some(self.apply(primitive, a, b));
            }
            Token::Select => {
                let (test, otherwise, then) = (self.with_number(Primitive::And, pop(), 1), pop(), pop());
                return Some(self.push(Node::Select { test, then, otherwise }, Width::WORD));
            }
            Token::Load(transfer) => {
                let load = Node::Load { when: self.number(1), access: transfer.access(machine), address: pop() };
                return Some(self.push(load, Width::clamped(8 * u32::from(transfer.bytes))));
            }
            Token::Store(transfer) => {
                Node::Store { when: self.number(1), access: transfer.access(machine), value: pop(), address: pop() }
            }
            Token::Jump { inverted } => {
                let bit = self.with_number(Primitive::And, pop(), 1);
                let when = self.with_number(Primitive::Xor, bit, inverted.into());
                Node::Jump { when, target: self.push(Node::Input(pattern.leaves.len()), Width::WORD), link: false }
            }
        };
        self.push(effect, Width::BIT);
        None
    }

    fn push(&mut self, node: Node, bits: Width) -> NodeId {
        self.0.bits.push(bits);
        self.0.nodes.push(node)
    }

    fn number(&mut self, number: u32) -> NodeId {
        self.push(Node::Constant(number.into()), Width::of(number.into()))
    }

    fn apply(&mut self, primitive: Primitive, a: NodeId, b: NodeId) -> NodeId {
        let bits = primitive.result_bits(Width::WORD, self.0.bits[a], self.0.bits[b]);
        self.push(Node::Apply { primitive, width: Width::WORD, a, b }, bits.min(Width::WORD))
    }

    fn with_number(&mut self, primitive: Primitive, a: NodeId, number: u32) -> NodeId {
        let b = self.number(number);
        self.apply(primitive, a, b)
    }
}
