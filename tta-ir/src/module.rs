//! A whole program: its functions, its data, and what the two know of each other.

use std::collections::BTreeSet;
use std::ops::Range;

use adf::operation::Access;
use adf::{Machine, Width};
use cranelift_entity::PrimaryMap;
use tta_asm::{Constant, Data, DatumId, LabelId, Symbol, VariableId};

use crate::{Action, Function, FunctionId, Operand, Operation, OperationId};

#[derive(Clone, Debug)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    /// Nothing calls it. Its result, if it has one, is the exit code.
    pub entry: FunctionId,
    pub operations: PrimaryMap<OperationId, Operation>,
    pub data: Data,
    pub pointers: Vec<Pointer>,
    /// The part of the default memory that the stack may take.
    pub stack: Range<u64>,
    pub variables: PrimaryMap<VariableId, String>,
    /// The files that its lines count in.
    pub sources: Vec<String>,
    /// The width of every value.
    pub word: Width,
}

/// Four bytes of data that start as the address of a function.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub datum: DatumId,
    pub offset: usize,
    pub function: FunctionId,
}

/// The constant for a function's address, which has no number until the code is laid out.
pub fn address_of(function: FunctionId) -> Constant {
    Constant { value: 0, symbol: Some(Symbol::Code(LabelId::from_u32(function.as_u32()))) }
}

/// The function whose address `constant` is.
pub fn function_at(constant: Constant) -> Option<FunctionId> {
    if let Some(Symbol::Code(label)) = constant.symbol { Some(FunctionId::from_u32(label.as_u32())) } else { None }
}

impl Module {
    pub fn value_of(&self, constant: Constant) -> u64 {
        let address = function_at(constant).and_then(|function| self.functions[function].address);
        self.word.cut(address.unwrap_or(constant.value as u64))
    }

    /// Tells the functions, and the data that points to them, where they have come to lie.
    pub fn place_functions(&mut self, machine: &Machine, addresses: &[(FunctionId, u64)]) {
        addresses.iter().for_each(|&(id, address)| self.functions[id].address = Some(address));
        for &Pointer { datum, offset, function } in &self.pointers {
            let mut cells = std::mem::take(&mut self.data[datum].cells);
            cells.resize(cells.len().max(offset + 4), 0);
            let bytes = Access { cells: 4, order: machine.byte_order }
                .split(Width::BYTE, self.functions[function].address.unwrap_or(0));
            cells[offset..].iter_mut().zip(bytes).for_each(|(cell, byte)| *cell = byte);
            self.data[datum].set_cells(cells);
        }
    }

    /// The functions that a run can come to call.
    pub fn reachable(&self) -> BTreeSet<FunctionId> {
        let mut pending: Vec<_> = self.pointers.iter().map(|pointer| pointer.function).chain([self.entry]).collect();
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            for block in self.functions[id].blocks.values().filter(|_| !reached.contains(&id)) {
                pending.extend(
                    block
                        .operands()
                        .filter_map(|it| if let Operand::Constant(it) = it { function_at(it) } else { None }),
                );
                pending.extend(
                    block
                        .instructions
                        .iter()
                        .filter_map(|it| if let Action::Call(id) = it.action { Some(id) } else { None }),
                );
            }
            reached.insert(id);
        }
        reached
    }

    /// Whether the stack pointer has to stay a multiple of [`Function::LOCALS_ALIGNMENT`].
    pub fn has_locals(&self) -> bool {
        self.functions.values().any(|function| function.locals > 0)
    }
}
