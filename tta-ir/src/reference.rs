//! What the source language knows about a load or a store.

use std::sync::Arc;

use tta_asm::DatumId;

/// What an address was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Datum(DatumId),
    /// The variable that starts at this offset among the function's locals.
    Local(u32),
    Parameter {
        index: usize,
        restrict: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference {
    /// It must happen, and in its turn.
    pub volatile: bool,
    pub object: Option<Object>,
    /// The type that it goes through, unless that may alias any other.
    pub kind: Option<Arc<str>>,
    /// The `restrict` pointers of inlined calls that it is based on, and those that it is not based on.
    /// Where the call was in a loop, they hold within one iteration.
    pub scopes: Vec<u32>,
    pub other_scopes: Vec<u32>,
}

impl Reference {
    /// Whether two references in one call of a function, to one memory, can touch the same cell.
    pub fn may_alias(&self, other: &Self) -> bool {
        let is_outside =
            |a: &Self, b: &Self| !a.scopes.is_empty() && a.scopes.iter().all(|it| b.other_scopes.contains(it));
        let objects_differ = self.object.zip(other.object).is_some_and(|(a, b)| {
            a != b && !(a.is_shared() && b.is_shared() && (a.is_parameter() || b.is_parameter()))
        });
        let kinds_differ = self.kind.is_some() && other.kind.is_some() && self.kind != other.kind;
        !(objects_differ || kinds_differ || is_outside(self, other) || is_outside(other, self))
    }
}

impl Object {
    /// Whether a caller can pass in a pointer to it.
    fn is_shared(self) -> bool {
        matches!(self, Self::Datum(_) | Self::Parameter { restrict: false, .. })
    }

    fn is_parameter(self) -> bool {
        matches!(self, Self::Parameter { .. })
    }
}
