//! The first contents of the variables.

use adf::Diagnostic;
use adf::operation::ByteOrder;
use tta_asm::{DatumId, Element};
use tta_ir::{Operand, Pointer};

use super::{Program, Result, Translator, malformed};
use crate::link::Symbol;
use crate::syntax::{Kind, Type, Typed, Value};

impl Program<'_> {
    pub(super) fn initialize(&mut self, symbol: Symbol) -> Result<()> {
        let (object, item) = self.linker.get(symbol);
        let Kind::Variable { value, .. } = &item.kind else { return Ok(()) };
        let (datum, line, mut cells) = (self.memory.variables[&symbol], self.lines.of(object, item.place), Vec::new());
        Translator::new(self, symbol)
            .write(datum, 0, value, &mut cells)
            .map_err(|error| error.at_line(line.unwrap_or_default()))?;
        self.memory.data[datum].set_cells(cells);
        Ok(())
    }
}

fn put(cells: &mut Vec<u32>, offset: u64, bytes: &[u8]) {
    if bytes.iter().any(|&byte| byte != 0) {
        cells.resize(offset as usize, 0);
        cells.extend(bytes.iter().map(|&byte| u32::from(byte)));
    }
}

impl Translator<'_, '_> {
    /// Members are written in the order of their offsets.
    fn write(&mut self, datum: DatumId, offset: u64, initial: &Typed, cells: &mut Vec<u32>) -> Result<()> {
        let (layout, wrong_type) =
            (self.layout(), || malformed("an initializer does not have the type that it is given"));
        match &initial.value {
            Value::Zero => {}
            Value::Bytes(bytes) if bytes.len() as u64 == layout.size(&initial.ty) => put(cells, offset, bytes),
            Value::Members(members) => {
                for (index, member) in (0..).zip(members) {
                    let (at, _) =
                        layout.member(&initial.ty, index).filter(|(_, ty)| **ty == member.ty).ok_or_else(wrong_type)?;
                    self.write(datum, offset + at, member, cells)?;
                }
            }
            _ => put(cells, offset, &self.scalar_bytes(datum, offset, initial)?),
        }
        Ok(())
    }

    fn scalar_bytes(&mut self, datum: DatumId, offset: u64, initial: &Typed) -> Result<Vec<u8>> {
        let int = self.int(initial)?;
        if let [Operand::Constant(constant)] = int.words[..]
            && let Some(function) = tta_ir::function_at(constant)
        {
            self.program.pointers.push(Pointer { datum, offset: offset as usize, function });
            return Ok(Vec::new());
        }
        let element = &mut self.program.memory.data[datum].element;
        if let (Type::Float(_), Element::Float(width)) = (&initial.ty, *element)
            && self.is_nan(&int).number() == Some(1)
        {
            // Move code has no way to write it as a float.
            self.program.memory.data[datum].element = Element::Unsigned(width);
        }
        let words: Option<Vec<u32>> = self.extended(&int, false).into_iter().map(Operand::number).collect();
        let words = words.ok_or_else(|| {
            Diagnostic::new("this initializer computes with the address of a function").help("assign it in `main`")
        })?;
        let mut bytes: Vec<u8> =
            words.into_iter().flat_map(u32::to_le_bytes).take(int.bits.div_ceil(8) as usize).collect();
        if self.program.machine.byte_order == ByteOrder::Big {
            bytes.reverse();
        }
        Ok(bytes)
    }
}
