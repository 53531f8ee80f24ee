//! `memcpy`, `memmove` and `memset`: written out if short, as a loop of words if aligned, and
//! otherwise by the library, which knows only the default memory.

use adf::operation::Primitive::*;
use itertools::Itertools;
use tta_ir::{Operand, Transfer};

use super::Translator;
use super::memory::{Place, pieces};

const MOST_PIECES: u64 = 16;
/// Also how many are loaded before they are stored.
const PIECES_PER_LAP: u64 = 4;

#[derive(Clone)]
pub(super) enum Filling {
    Byte(Operand),
    Copy { from: Place, may_overlap: bool },
}

impl Translator<'_, '_> {
    pub(super) fn fill_memory(&mut self, to: &Place, filling: &Filling, size: Operand) {
        let (from, may_overlap) =
            if let Filling::Copy { from, may_overlap } = filling { (from, *may_overlap) } else { (to, false) };
        let (alignment, known) = (to.alignment.min(from.alignment).min(4), size.number().map(u64::from));
        let is_default = [to, from].iter().all(|place| Some(place.space) == self.program.machine.default_space());
        let is_volatile = to.reference.as_ref().is_some_and(|reference| reference.volatile);
        match (known, filling) {
            (Some(size), _) if size <= MOST_PIECES * alignment => {
                let (filling, group) = (self.spread(filling), if may_overlap { size.max(1) } else { PIECES_PER_LAP });
                for group in &pieces(alignment, size).chunks(group as usize) {
                    self.move_pieces(to, &filling, Operand::ZERO, &group.collect_vec());
                }
            }
            (Some(size), _) if !may_overlap && (alignment == 4 || !is_default) => {
                let (filling, lap) = (self.spread(filling), PIECES_PER_LAP * alignment);
                let (end, laps) = (size / lap * lap, pieces(alignment, lap).collect_vec());
                self.repeat([0, end as u32, lap as u32].map(Operand::from), |this, offset| {
                    this.move_pieces(to, &filling, offset, &laps)
                });
                self.move_pieces(to, &filling, (end as u32).into(), &pieces(alignment, size - end).collect_vec());
            }
            (_, Filling::Byte(byte)) if is_default && !is_volatile => {
                _ = self.routine("memset", &[to.address, *byte, size], 1)
            }
            _ if is_default && !is_volatile => {
                self.routine(if may_overlap { "memmove" } else { "memcpy" }, &[to.address, from.address, size], 1);
            }
            _ => {
                let is_above =
                    if may_overlap { self.x.compute(LtUnsigned, from.address, to.address) } else { Operand::ZERO };
                let downwards = [self.x.compute(Sub, size, 1), u32::MAX.into(), u32::MAX.into()];
                let range = self.select(is_above, &downwards, &[Operand::ZERO, size, 1.into()]);
                self.repeat([range[0], range[1], range[2]], |this, offset| {
                    this.move_pieces(to, filling, offset, &[(0, 1)])
                });
            }
        }
    }

    /// With its byte in every part of a word.
    fn spread(&mut self, filling: &Filling) -> Filling {
        let &Filling::Byte(byte) = filling else { return filling.clone() };
        Filling::Byte(self.compute(Mul, byte, 0x0101_0101))
    }

    fn move_pieces(&mut self, to: &Place, filling: &Filling, start: Operand, pieces: &[(u64, u64)]) {
        let at = |this: &mut Self, place: &Place, (offset, bytes): (u64, u64)| {
            let base = this.x.compute(Add, place.address, start);
            (Transfer { space: place.space, bytes: bytes as u8 }, this.x.compute(Add, base, offset as u32))
        };
        let value = |&piece| match filling {
            Filling::Byte(word) => *word,
            Filling::Copy { from, .. } => {
                let (transfer, address) = at(self, from, piece);
                self.x.load(transfer, address, &from.reference)
            }
        };
        for (&piece, value) in pieces.iter().zip(pieces.iter().map(value).collect_vec()) {
            let (transfer, address) = at(self, to, piece);
            self.x.store(transfer, address, value, &to.reference);
        }
    }
}
