//! Translates loads and stores. No address reaches the host before it has passed its check.

use adf::operation::{Access, ByteOrder, Primitive};
use adf::{SpaceId, Width};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value, types};

use super::arithmetic::{Known, type_of};
use super::translate::Translator;

/// A part of an access that one host instruction moves.
struct Piece {
    /// In host bytes, from the first cell.
    offset: i32,
    kind: Type,
    bits: Width,
    /// How far up in the value it lies.
    shift: u32,
    swapped: bool,
}

impl Translator<'_, '_> {
    pub fn load_memory(&mut self, space: SpaceId, access: Access, address: Known) -> Known {
        let host = self.host_address(space, access, address);
        let mut result = Known::Constant(0);
        for Piece { offset, kind, bits, shift, swapped } in
            self.pieces(space, access).into_iter().filter(|piece| piece.shift < 64)
        {
            let mut part = self.builder.ins().load(kind, MemFlagsData::new().with_notrap(), host, offset);
            if swapped {
                part = self.builder.ins().bswap(part);
            }
            let part = Known::Value(self.convert(part, type_of(bits)), bits);
            let part = self.apply(Primitive::Shl, Width::MAX, part, Known::Constant(shift.into()));
            result = self.apply(Primitive::Or, Width::MAX, part, result);
        }
        result
    }

    pub fn store_memory(&mut self, space: SpaceId, access: Access, address: Known, value: Known) {
        let host = self.host_address(space, access, address);
        for Piece { offset, kind, bits, shift, swapped } in self.pieces(space, access) {
            let mut part = match shift {
                64.. => Known::Constant(0),
                _ => self.apply(Primitive::ShrUnsigned, Width::MAX, value, Known::Constant(shift.into())),
            };
            if bits.bits() < kind.bits() {
                part = self.apply(Primitive::And, Width::MAX, part, Known::Constant(bits.mask()));
            }
            let mut part = self.value(part, kind);
            if swapped {
                part = self.builder.ins().bswap(part);
            }
            self.builder.ins().store(MemFlagsData::new().with_notrap(), part, host, offset);
        }
    }

    /// The whole access if the host has an instruction for it, and otherwise each cell.
    fn pieces(&self, space: SpaceId, access: Access) -> Vec<Piece> {
        let memory = &self.state.memories[space];
        let (cell, cell_bytes) = (memory.space.cell, memory.cell_bytes as u16);
        let bytes = cell_bytes * u16::from(access.cells);
        let swapped = access.order == ByteOrder::Big && access.cells > 1;
        let kind = |bytes| Type::int_with_byte_size(bytes).expect("sizes are powers of two");
        if cell.bits() == 8 * u32::from(cell_bytes) && bytes <= 8 && (!swapped || cell == Width::BYTE) {
            return vec![Piece {
                offset: 0,
                kind: kind(bytes),
                bits: Width::clamped(8 * u32::from(bytes)),
                shift: 0,
                swapped,
            }];
        }
        let piece = |index: u8| Piece {
            offset: i32::from(cell_bytes) * i32::from(index),
            kind: kind(cell_bytes),
            bits: cell,
            shift: access.shift(index, cell),
            swapped: false,
        };
        (0..access.cells).map(piece).collect()
    }

    /// Faults unless the access is aligned and inside the space, in one test.
    fn host_address(&mut self, space: SpaceId, access: Access, address: Known) -> Value {
        let memory = &self.state.memories[space];
        let (first, last, cells) = (memory.space.first, memory.space.last, u64::from(access.cells));
        let size = last - first + 1;
        let constant = Known::Constant;
        let bad = if first == 0 && size.is_power_of_two() && size >= cells {
            let width = address.bits().max(Width::WORD);
            self.apply(Primitive::And, width, address, constant(width.cut(!(size - cells))))
        } else {
            // Rotating moves the bits that must be zero to the top, where they make it too large.
            let padding = first.wrapping_neg() % cells;
            let offset = self.apply(Primitive::Sub, Width::MAX, address, constant(first.wrapping_add(padding)));
            let index = self.apply(Primitive::RotateLeft, Width::MAX, offset, constant((64 - cells.ilog2()).into()));
            self.apply(Primitive::LeUnsigned, Width::MAX, constant(size.saturating_sub(padding) / cells), index)
        };
        self.fault_if(bad);

        let offset = self.apply(Primitive::Sub, Width::MAX, address, constant(first));
        let offset = self.apply(Primitive::Shl, Width::MAX, offset, constant(memory.cell_bytes.ilog2().into()));
        let offset = self.value(offset, types::I64);
        self.builder.ins().iadd(self.memories[space], offset)
    }
}
