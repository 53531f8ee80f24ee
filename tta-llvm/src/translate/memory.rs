//! Loads and stores of any type at any alignment, in the pieces that are aligned.

use std::sync::Arc;

use adf::SpaceId;
use adf::operation::ByteOrder;
use adf::operation::Primitive::*;
use smallvec::smallvec;
use tta_asm::Failure;
use tta_ir::{Operand, Reference, Transfer};

use super::integers::Int;
use super::{Result, Translator, Words, malformed};
use crate::alignment::WORD;
use crate::data;
use crate::link::Origin;
use crate::syntax::{Aliasing, NodeId, Type, Typed};

/// Where a load or a store goes.
#[derive(Clone)]
pub(super) struct Place {
    pub address: Operand,
    pub space: SpaceId,
    pub alignment: u64,
    pub reference: Option<Arc<Reference>>,
}

/// The offset and the size of each of the largest aligned pieces that make up `size` bytes.
pub(super) fn pieces(alignment: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    let piece =
        move |offset: u64| Some((offset, alignment.min(4).min(1 << size.checked_sub(offset)?.checked_ilog2()?)));
    std::iter::successors(piece(0), move |&(offset, bytes)| piece(offset + bytes))
}

impl Translator<'_, '_> {
    pub(super) fn place(
        &mut self,
        pointer: &Typed,
        alignment: u64,
        volatile: bool,
        aliasing: Aliasing,
    ) -> Result<Place> {
        let Type::Pointer(id) = pointer.ty else { return Err(malformed("a pointer is needed here")) };
        let metadata = &self.object.unit.metadata;
        let scopes = |list: Option<NodeId>| {
            list.into_iter().flat_map(|list| metadata.members(list)).map(|scope| scope.0).collect()
        };
        let reference = Reference {
            volatile,
            object: self.object_of(&pointer.value),
            kind: aliasing.tbaa.and_then(|tag| metadata.alias_class(tag)).map(Arc::from),
            scopes: scopes(aliasing.scopes),
            other_scopes: scopes(aliasing.other_scopes),
        };
        let address = self.word(pointer)?;
        let known = address.number().or(self.x.local_offset(address).map(|offset| offset as u32));
        let alignment = match known {
            // Only the low bits of an offset among the locals carry over to its address.
            Some(known) => 1 << (u64::from(known) | WORD).trailing_zeros(),
            None if self.program.has_loose_pointers && self.object.origin != Origin::Runtime => 1,
            None => alignment,
        };
        Ok(Place {
            address,
            space: data::space(self.program.machine, id)?,
            alignment,
            reference: Some(reference.into()),
        })
    }

    /// `address` must be aligned to a word.
    pub(super) fn on_stack(&self, address: Operand) -> Result<Place> {
        Ok(Place { address, space: data::space(self.program.machine, 0)?, alignment: 4, reference: None })
    }

    pub(super) fn displaced(&mut self, place: &Place, offset: u64) -> Place {
        let alignment = 1 << (place.alignment | offset).trailing_zeros();
        Place { address: self.x.compute(Add, place.address, offset as u32), alignment, ..place.clone() }
    }

    /// The address of each piece of a scalar, and how far up in the scalar the piece lies.
    fn parts(&mut self, place: &Place, offset: u64, bits: u32) -> Vec<(Transfer, Operand, u32)> {
        let (place, size) = (self.displaced(place, offset), u64::from(bits.div_ceil(8)));
        let part = |(offset, bytes): (u64, u64)| {
            let below = if self.program.machine.byte_order == ByteOrder::Big { size - offset - bytes } else { offset };
            (
                Transfer { space: place.space, bytes: bytes as u8 },
                self.x.compute(Add, place.address, offset as u32),
                8 * below as u32,
            )
        };
        pieces(place.alignment, size).map(part).collect()
    }

    pub(super) fn load(&mut self, ty: &Type, place: &Place) -> Result<Words> {
        let mut words = Words::with_capacity(self.checked_words(ty)?);
        for (offset, bits) in self.layout().scalars(ty) {
            let mut whole = Int::number(0, bits.next_multiple_of(32));
            for (transfer, address, shift) in self.parts(place, offset, bits) {
                let loaded = Int::word(self.x.load(transfer, address, &place.reference), 32);
                let part = self.resize(&loaded, whole.bits, false);
                let part = self.shift(Shl, &part, shift.into());
                whole = self.bitwise(Or, &whole, &part);
            }
            words.extend(self.resize(&whole, bits, false).words);
        }
        Ok(words)
    }

    pub(super) fn store(&mut self, value: &Typed, place: &Place) -> Result<()> {
        let mut words = self.words(value)?.into_iter();
        for (offset, bits) in self.layout().scalars(&value.ty) {
            let scalar = Int { words: words.by_ref().take(bits.div_ceil(32) as usize).collect(), bits };
            let whole =
                Int { bits: bits.next_multiple_of(32), ..self.resize(&scalar, bits.next_multiple_of(8), false) };
            for (transfer, address, shift) in self.parts(place, offset, bits) {
                let part = self.shift(ShrUnsigned, &whole, shift.into());
                self.x.store(transfer, address, part.words[0], &place.reference);
            }
        }
        Ok(())
    }

    /// An array whose size is not constant. The runtime takes it from the heap, which leaves every
    /// frame a fixed size and saves a frame pointer.
    pub(super) fn allocate(&mut self, element: &Type, count: &Typed, alignment: u64) -> Result<Words> {
        let arguments = [self.word(count)?, (self.layout().size(element) as u32).into(), (alignment as u32).into()];
        let address = self.routine("__tta_allocate", &arguments, 1)[0];
        let has_failed = self.x.compute(Eq, address, 0);
        self.fail_if(has_failed, Failure::OutOfMemory);
        Ok(smallvec![address])
    }
}
