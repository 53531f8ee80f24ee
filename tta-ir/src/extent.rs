//! How many bits of a 32-bit value can matter, which tells when extending it changes nothing.

use adf::operation::Primitive;
use cranelift_entity::SecondaryMap;

use crate::{Action, Function, Instruction, Operand, ValueId};

/// The value equals its low `unsigned` bits extended with zeros, and its low `signed` bits extended
/// with their sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub unsigned: u32,
    pub signed: u32,
}

impl Default for Extent {
    fn default() -> Self {
        Self::new(u32::BITS, u32::BITS)
    }
}

impl Extent {
    fn new(unsigned: u32, signed: u32) -> Self {
        Self { unsigned: unsigned.min(u32::BITS), signed: signed.min(unsigned + 1).clamp(1, u32::BITS) }
    }

    fn unsigned(bits: u32) -> Self {
        Self::new(bits, u32::BITS)
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.unsigned.max(other.unsigned), self.signed.max(other.signed))
    }
}

#[derive(Clone, Default)]
pub struct Extents(SecondaryMap<ValueId, Extent>);

impl Extents {
    /// A parameter starts as narrow as can be, and is given up on if it keeps growing.
    pub fn of(function: &Function) -> Self {
        const HOPEFUL_ROUNDS: usize = 2;
        let mut extents = Self::default();
        function
            .blocks
            .values()
            .skip(1)
            .flat_map(|block| &block.parameters)
            .for_each(|&it| extents.0[it] = Extent::unsigned(0));
        for round in 0.. {
            let mut is_stable = true;
            for block in function.blocks.values() {
                block.instructions.iter().for_each(|instruction| extents.note(instruction));
                for edge in block.terminator.edges() {
                    for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                        let joined = extents.0[parameter].join(extents.get(argument));
                        if joined != extents.0[parameter] {
                            extents.0[parameter] = if round < HOPEFUL_ROUNDS { joined } else { Extent::default() };
                            is_stable = false;
                        }
                    }
                }
            }
            if is_stable {
                break;
            }
        }
        extents
    }

    pub fn get(&self, operand: Operand) -> Extent {
        match (operand, operand.number()) {
            (Operand::Value(value), _) => self.0[value],
            (_, Some(number)) => Extent::new(
                u32::BITS - number.leading_zeros(),
                u32::BITS + 1 - number.leading_zeros().max(number.leading_ones()),
            ),
            _ => Extent::default(),
        }
    }

    pub(crate) fn note(&mut self, instruction: &Instruction) {
        let extent = match (instruction.action, &instruction.inputs[..]) {
            (Action::Compute(primitive), &[a, b]) => computed(primitive, self.get(a), self.get(b), b.number()),
            (Action::Select, &[a, b]) => self.get(a).join(self.get(b)),
            (Action::Load(transfer), _) => Extent::unsigned(8 * u32::from(transfer.bytes)),
            _ => return,
        };
        self.0[instruction.outputs[0]] = extent;
    }
}

fn computed(primitive: Primitive, a: Extent, b: Extent, number: Option<u32>) -> Extent {
    use Primitive::*;
    let (both, is_positive) = (a.join(b), a.unsigned < u32::BITS);
    match (primitive, number.map(|number| number % u32::BITS)) {
        (And, _) => Extent::new(a.unsigned.min(b.unsigned), both.signed),
        (Or | Xor, _) => both,
        (Add, _) => Extent::new(both.unsigned + 1, both.signed + 1),
        (Sub, _) => Extent::new(u32::BITS, both.signed + 1),
        (Mul, _) => Extent::new(a.unsigned + b.unsigned, a.signed + b.signed),
        (Shl, Some(amount)) => Extent::new(a.unsigned + amount, a.signed + amount),
        (ShrSigned, amount) if !is_positive => Extent::new(u32::BITS, a.signed.saturating_sub(amount.unwrap_or(0))),
        (ShrSigned | ShrUnsigned, amount) => Extent::unsigned(a.unsigned.saturating_sub(amount.unwrap_or(0))),
        (SignExtend, Some(bits)) if bits > 0 && a.signed > bits => Extent::new(u32::BITS, bits),
        (SignExtend, Some(_)) => a,
        (DivUnsigned, _) => Extent::unsigned(a.unsigned),
        (RemUnsigned, _) => Extent::unsigned(a.unsigned.min(b.unsigned)),
        (LeadingZeros | CountOnes, _) => Extent::unsigned(6),
        (Eq | Ne | LtSigned | LeSigned | LtUnsigned | LeUnsigned | FloatEq | FloatLt | FloatLe, _) => {
            Extent::unsigned(1)
        }
        _ => Extent::default(),
    }
}
