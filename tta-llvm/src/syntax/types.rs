//! LLVM's types, and how they lie in memory.

use std::sync::Arc;

use adf::Diagnostic;
use adf::operation::ByteOrder;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Void,
    /// With its number of bits.
    Integer(u32),
    Float(u32),
    /// Into the memory with this id.
    Pointer(u32),
    Array(Arc<Array>),
    Struct(Arc<Struct>),
    /// What to call it in a refusal.
    Unsupported(&'static str),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Array {
    pub count: u64,
    pub element: Type,
    size: u64,
    words: u64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Struct {
    /// Each with its offset.
    pub fields: Vec<(u64, Type)>,
    size: u64,
    alignment: u64,
    /// What its most demanding scalar would like, up to a word.
    natural_alignment: u64,
    is_skewed: bool,
    words: u64,
}

/// What one index of a `getelementptr` adds to an address.
pub(crate) struct Step {
    pub offset: u32,
    pub stride: u32,
}

impl Step {
    pub fn at(&self, index: u32) -> u32 {
        self.offset.wrapping_add(self.stride.wrapping_mul(index))
    }
}

/// The parts of a `target datalayout` that differ between 32-bit targets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    /// Absent if the module does not say.
    pub order: Option<ByteOrder>,
    i64_alignment: u64,
    i128_alignment: Option<u64>,
    f64_alignment: u64,
}

impl Default for Layout {
    fn default() -> Self {
        Self { order: None, i64_alignment: 4, i128_alignment: None, f64_alignment: 8 }
    }
}

impl Layout {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let (mut layout, mut pointer_bits) = (Self::default(), if text.is_empty() { 32 } else { 64 });
        for (name, numbers) in text.split('-').map(|part| part.split_once(':').unwrap_or((part, ""))) {
            let bits: u64 = numbers.split(':').next().and_then(|it| it.parse().ok()).unwrap_or(0);
            let bytes = (bits / 8).clamp(1, 16).next_power_of_two();
            match name {
                "e" => layout.order = Some(ByteOrder::Little),
                "E" => layout.order = Some(ByteOrder::Big),
                "p" | "p0" => pointer_bits = bits,
                "i64" => layout.i64_alignment = bytes,
                "i128" => layout.i128_alignment = Some(bytes),
                "f64" => layout.f64_alignment = bytes,
                _ => {}
            }
        }
        (pointer_bits == 32).then_some(layout).ok_or_else(|| {
            Diagnostic::new(format!("this IR is for a target with {pointer_bits}-bit pointers"))
                .help("make it for a 32-bit target, such as `--target=armv4t-none-eabi`, or give the C source")
        })
    }

    pub fn alignment(&self, ty: &Type) -> u64 {
        match ty {
            Type::Integer(bits @ ..=32) => u64::from(bits.div_ceil(8).next_power_of_two()),
            Type::Integer(..=64) => self.i64_alignment,
            Type::Integer(_) => self.i128_alignment.unwrap_or(self.i64_alignment),
            Type::Float(64) => self.f64_alignment,
            Type::Float(_) | Type::Pointer(_) => 4,
            Type::Array(array) => self.alignment(&array.element),
            Type::Struct(it) => it.alignment,
            Type::Void | Type::Unsupported(_) => 1,
        }
    }

    /// With its padding. Sizes stop growing far above what any memory holds.
    pub fn size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(array) => array.size,
            Type::Struct(it) => it.size,
            _ => u64::from(ty.bits().unwrap_or(0).div_ceil(8)).next_multiple_of(self.alignment(ty)),
        }
    }

    pub fn array(&self, count: u64, element: Type) -> Type {
        let [size, words] = [self.size(&element), element.words()].map(|each| count.saturating_mul(each).min(HUGE));
        if let Type::Unsupported(_) = element {
            element
        } else {
            Type::Array(Arc::new(Array { count, element, size, words }))
        }
    }

    pub fn structure(&self, types: Vec<Type>, is_packed: bool) -> Type {
        let mut it =
            Struct { fields: Vec::new(), size: 0, alignment: 1, natural_alignment: 1, is_skewed: false, words: 0 };
        for ty in types {
            if let Type::Unsupported(_) = ty {
                return ty;
            }
            let alignment = if is_packed { 1 } else { self.alignment(&ty) };
            let offset = it.size.next_multiple_of(alignment);
            (it.size, it.alignment) = ((offset + self.size(&ty)).min(HUGE), it.alignment.max(alignment));
            it.natural_alignment = it.natural_alignment.max(ty.natural_alignment());
            it.is_skewed |= ty.is_skewed() || !offset.is_multiple_of(ty.natural_alignment());
            it.words = (it.words + ty.words()).min(HUGE);
            it.fields.push((offset, ty));
        }
        Type::Struct(Arc::new(Struct { size: it.size.next_multiple_of(it.alignment), ..it }))
    }

    /// The offset and the type of a field or an element.
    pub fn member<'t>(&self, ty: &'t Type, index: u64) -> Option<(u64, &'t Type)> {
        match ty {
            Type::Array(it) if index < it.count => Some((index.saturating_mul(self.size(&it.element)), &it.element)),
            Type::Struct(it) => it.fields.get(index as usize).map(|(offset, ty)| (*offset, ty)),
            _ => None,
        }
    }

    /// A step for each index over elements of `ty`. Those that pick a field must be numbers.
    pub fn steps(&self, mut ty: &Type, indices: impl Iterator<Item = Option<u32>>) -> Option<Vec<Step>> {
        let step = |(position, index): (usize, Option<u32>)| {
            match ty {
                _ if position == 0 => {}
                Type::Array(array) => ty = &array.element,
                _ => {
                    let offset;
                    (offset, ty) = self.member(ty, index?.into())?;
                    return Some(Step { offset: offset as u32, stride: 0 });
                }
            }
            Some(Step { offset: 0, stride: self.size(ty) as u32 })
        };
        indices.enumerate().map(step).collect()
    }

    /// The most that a pointer to something at `offset` in `ty` can be taken to be aligned to.
    pub fn alignment_at(&self, ty: &Type, offset: u64) -> u64 {
        let inner = match ty {
            Type::Array(it) => offset.checked_rem(self.size(&it.element)).map(|offset| (offset, &it.element)),
            Type::Struct(it) => it.fields.iter().rfind(|(at, _)| *at <= offset).map(|(at, ty)| (offset - at, ty)),
            _ => None,
        };
        inner.map_or(1, |(offset, ty)| self.alignment_at(ty, offset)).max(if offset == 0 {
            self.alignment(ty)
        } else {
            1
        })
    }

    /// The offset and the bits of each scalar in it.
    pub fn scalars(&self, ty: &Type) -> Vec<(u64, u32)> {
        let members = (0..).map_while(|index| self.member(ty, index).filter(|_| ty.words() > 0));
        let inner =
            members.flat_map(|(offset, ty)| self.scalars(ty).into_iter().map(move |(at, bits)| (offset + at, bits)));
        ty.bits().map(|bits| (0, bits)).into_iter().chain(inner).collect()
    }
}

const HUGE: u64 = 1 << 40;

impl Type {
    /// Of a scalar.
    pub fn bits(&self) -> Option<u32> {
        match *self {
            Self::Integer(bits) | Self::Float(bits) => Some(bits),
            Self::Pointer(_) => Some(32),
            _ => None,
        }
    }

    fn natural_alignment(&self) -> u64 {
        match self {
            Self::Array(it) => it.element.natural_alignment(),
            Self::Struct(it) => it.natural_alignment,
            _ => self.bits().unwrap_or(8).div_ceil(8).next_power_of_two().min(4).into(),
        }
    }

    /// Whether packing leaves some scalar in it misaligned.
    pub fn is_skewed(&self) -> bool {
        match self {
            Self::Array(it) => {
                it.element.is_skewed() || it.count > 1 && !(it.size / it.count).is_multiple_of(self.natural_alignment())
            }
            Self::Struct(it) => it.is_skewed,
            _ => false,
        }
    }

    /// How many 32-bit values stand for one of this type.
    pub fn words(&self) -> u64 {
        match self {
            Self::Array(it) => it.words,
            Self::Struct(it) => it.words,
            _ => self.bits().unwrap_or(0).div_ceil(32).into(),
        }
    }
}
