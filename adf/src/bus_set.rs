//! Sets of buses, as cheap as integers.

use std::ops::{BitAnd, BitOr, Sub};

use cranelift_entity::EntityRef;

use crate::BusId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BusSet(u128);

impl BusSet {
    pub const EMPTY: Self = Self(0);
    /// The most buses that a machine can have.
    pub const CAPACITY: usize = u128::BITS as usize;

    pub fn only(bus: BusId) -> Self {
        Self(1 << bus.index())
    }

    pub fn contains(self, bus: BusId) -> bool {
        self.meets(Self::only(bus))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn filter(self, mut keep: impl FnMut(BusId) -> bool) -> Self {
        self.iter().filter(|&bus| keep(bus)).collect()
    }

    pub fn iter(self) -> impl Iterator<Item = BusId> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| BusId::from_u32(rest.trailing_zeros()))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

impl FromIterator<BusId> for BusSet {
    fn from_iter<I: IntoIterator<Item = BusId>>(buses: I) -> Self {
        buses.into_iter().map(Self::only).collect()
    }
}

/// The union.
impl FromIterator<BusSet> for BusSet {
    fn from_iter<I: IntoIterator<Item = BusSet>>(sets: I) -> Self {
        sets.into_iter().fold(Self::EMPTY, BitOr::bitor)
    }
}

impl BitAnd for BusSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for BusSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for BusSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
