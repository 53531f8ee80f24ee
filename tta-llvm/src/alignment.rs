//! Finds pointers to the misaligned members of packed structs.
//!
//! C does not allow access through them, and LLVM takes them to be aligned. But programs from
//! machines that do not care have them, so one that makes such a pointer is compiled to expect it.

use rustc_hash::FxHashMap;

use crate::link::{Linker, Object, Reach};
use crate::syntax::{Function, Kind, Layout, LocalId, Op, Place, Type, Typed, Value};

pub(crate) const WORD: u64 = 4;

/// The alignment that a variable gets. Up to a word it is that of its size, whatever it asks for.
pub(crate) fn at_least(alignment: u64, size: u64) -> u64 {
    alignment.max(1 << size.clamp(1, WORD).ilog2())
}

/// A place in a variable that has misaligned members.
#[derive(Clone, Copy)]
struct Position<'a> {
    ty: &'a Type,
    layout: Layout,
    offset: u32,
    /// All the bits of the strides by which it varies.
    strides: u32,
}

struct Scan<'a> {
    linker: &'a Linker,
    object: &'a Object,
    positions: FxHashMap<LocalId, Position<'a>>,
}

/// Where the program first lets such a pointer loose.
pub(crate) fn loose_pointer<'a>(linker: &'a Linker, reach: &Reach) -> Option<(&'a Object, Place)> {
    reach.symbols.iter().map(|&symbol| linker.get(symbol)).find_map(|(object, item)| {
        let mut scan = Scan { linker, object, positions: FxHashMap::default() };
        let place = match &item.kind {
            Kind::Function(function) => scan.function(function),
            Kind::Variable { value, .. } => scan.escapes(value).then_some(item.place),
            _ => None,
        };
        Some((object, place?))
    })
}

impl<'a> Scan<'a> {
    fn function(&mut self, function: &'a Function) -> Option<Place> {
        let instructions = || function.blocks.iter().flat_map(|block| &block.instructions);
        for instruction in instructions() {
            let position = match &instruction.op {
                Op::Allocate { ty, .. } => start_of(ty, self.object),
                op => self.derived(op, &instruction.operands),
            };
            self.positions.extend(instruction.result.zip(position));
        }
        let is_loose = |op: &Op, operands: &[Typed]| match (op, operands) {
            (Op::Address(_) | Op::Compare { .. }, _) => false,
            (Op::Call(_), [callee, ..]) if callee.value.as_global().is_some_and(|name| name.starts_with("llvm.")) => {
                false
            }
            (&(Op::Load { alignment, .. } | Op::Store { alignment, .. }), [stored @ .., pointer]) => {
                self.position(&pointer.value).is_some_and(|it| !it.is_aligned(alignment))
                    || stored.iter().any(|it| self.escapes(it))
            }
            _ => operands.iter().any(|operand| self.escapes(operand)),
        };
        instructions().find(|it| is_loose(&it.op, &it.operands)).map(|instruction| instruction.place)
    }

    fn escapes(&self, operand: &Typed) -> bool {
        match &operand.value {
            Value::Members(members) => members.iter().any(|member| self.escapes(member)),
            value => {
                self.position(value).is_some_and(|it| !it.is_aligned(it.layout.alignment_at(it.ty, it.offset.into())))
            }
        }
    }

    fn position(&self, pointer: &Value) -> Option<Position<'a>> {
        match pointer {
            Value::Local(id) => self.positions.get(id).copied(),
            Value::Expression(op, operands) => self.derived(op, operands),
            Value::Global(name) => match self.linker.get(self.linker.resolve(Some(self.object), name)?) {
                (object, item) if let Kind::Variable { value, .. } = &item.kind => start_of(&value.ty, object),
                _ => None,
            },
            _ => None,
        }
    }

    fn derived(&self, op: &Op, operands: &[Typed]) -> Option<Position<'a>> {
        let (Op::Address(element), [base, indices @ ..]) = (op, operands) else { return None };
        let (mut position, layout) = (self.position(&base.value)?, self.object.unit.layout);
        let numbers = indices.iter().map(|index| index.value.as_number());
        for (step, number) in layout.steps(element, numbers.clone())?.into_iter().zip(numbers) {
            position.offset = position.offset.wrapping_add(step.at(number.unwrap_or(0)));
            position.strides |= if number.is_none() { step.stride } else { 0 };
        }
        Some(position)
    }
}

fn start_of<'a>(ty: &'a Type, object: &Object) -> Option<Position<'a>> {
    ty.is_skewed().then_some(Position { ty, layout: object.unit.layout, offset: 0, strides: 0 })
}

impl Position<'_> {
    fn is_aligned(self, alignment: u64) -> bool {
        u64::from(self.offset | self.strides).is_multiple_of(alignment.min(WORD))
    }
}
