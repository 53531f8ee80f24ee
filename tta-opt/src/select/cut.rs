//! Cuts: the top of an expression, down to a few leaves.

use adf::operation::Primitive;
use smallvec::{SmallVec, smallvec};
use tta_ir::Operand;

use super::pattern::{Leaf, Pattern, Token, Tokens};

#[derive(Clone, Default)]
pub(super) struct Cut {
    tokens: Tokens,
    /// In the order in which they first appear.
    pub leaves: SmallVec<[Operand; 4]>,
    /// The index of the one load inside it.
    pub load: Option<usize>,
}

/// How large a cut is worth looking at.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub leaves: usize,
    pub tokens: usize,
    /// For one instruction.
    pub cuts: usize,
}

impl Cut {
    /// `operand` as an input of an operation, and a number also as something built into one.
    pub fn ends(operand: Operand) -> impl Iterator<Item = Self> {
        let leaf = Self { tokens: smallvec![Token::Leaf(0)], leaves: smallvec![operand], load: None };
        let built_in = match operand {
            Operand::Constant(constant) if constant.symbol.is_none() => operand.number(),
            _ => None,
        };
        [leaf]
            .into_iter()
            .chain(built_in.map(|number| Self { tokens: smallvec![Token::Number(number)], ..Self::default() }))
    }

    /// `root` alone, with a leaf for each operand even where two are the same.
    pub fn plain(root: Token, operands: &[Operand]) -> Self {
        Self {
            tokens: (0..operands.len() as u8).map(Token::Leaf).chain([root]).collect(),
            leaves: operands.into(),
            load: None,
        }
    }

    /// Every way to put `root` over one cut of each operand, the smallest first.
    pub fn over(root: Token, operands: &[Vec<Self>], limits: Limits) -> Vec<Self> {
        let mut cuts = vec![Self::default()];
        for choices in operands {
            cuts = cuts.iter().flat_map(|left| choices.iter().filter_map(|right| left.beside(right, limits))).collect();
            if cuts.len() > limits.cuts {
                // The first is the instruction alone, which must stay.
                cuts[1..].sort_by_key(|cut| (cut.leaves.len(), cut.tokens.len()));
                cuts.truncate(limits.cuts);
            }
        }
        cuts.iter_mut().for_each(|cut| cut.tokens.push(root));
        cuts
    }

    pub fn sign_extended(&self, bits: u32) -> Self {
        let tokens =
            self.tokens.iter().copied().chain([Token::Number(bits), Token::Compute(Primitive::SignExtend)]).collect();
        Self { tokens, ..self.clone() }
    }

    fn beside(&self, other: &Self, limits: Limits) -> Option<Self> {
        let new_leaves = other.leaves.iter().filter(|leaf| !self.leaves.contains(leaf));
        let is_small = self.tokens.len() + other.tokens.len() < limits.tokens
            && self.leaves.len() + new_leaves.clone().count() <= limits.leaves;
        (is_small && self.load.and(other.load).is_none()).then_some(())?;
        let leaves: SmallVec<_> = self.leaves.iter().chain(new_leaves).copied().collect();
        let renumber = |&token: &Token| match token {
            Token::Leaf(index) => {
                Token::Leaf(leaves.iter().take_while(|&&leaf| leaf != other.leaves[usize::from(index)]).count() as u8)
            }
            _ => token,
        };
        let tokens = self.tokens.iter().copied().chain(other.tokens.iter().map(renumber)).collect();
        Some(Self { tokens, leaves, load: self.load.or(other.load) })
    }

    pub fn pattern(&self, is_bit: impl Fn(Operand) -> bool) -> Pattern {
        let kind = |&leaf: &Operand| match leaf.number() {
            Some(_) => Leaf::Number,
            None if is_bit(leaf) => Leaf::Bit,
            None => Leaf::Word,
        };
        Pattern { tokens: self.tokens.clone(), leaves: self.leaves.iter().map(kind).collect() }
    }
}
