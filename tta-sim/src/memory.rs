//! One address space. It takes room only for the pages that a program touches.

use adf::operation::{Access, ByteOrder};
use adf::{Pages, Space, Width};
use memmap2::{MmapMut, MmapOptions};

/// The largest space that gets host addresses of its own.
const LARGEST_MAPPING: u64 = 1 << 40;

pub(crate) struct Memory {
    pub space: Space,
    /// The host bytes that one addressable unit takes, in little-endian order.
    pub cell_bytes: usize,
    /// The space from its first address on, which the host fills with zero pages on demand.
    /// Absent if the host would not reserve that much.
    pub mapping: Option<MmapMut>,
    /// Stands in for the mapping where there is none.
    pages: Pages,
}

impl Memory {
    pub fn new(space: &Space) -> Self {
        let cell_bytes = space.cell.bits().div_ceil(8).next_power_of_two() as usize;
        let bytes = (space.last - space.first).saturating_add(1).saturating_mul(cell_bytes as u64);
        let bytes = usize::try_from(bytes).ok().filter(|_| bytes <= LARGEST_MAPPING);
        let mapping = bytes.and_then(|bytes| MmapOptions::new().len(bytes).no_reserve_swap().map_anon().ok());
        Self { space: space.clone(), cell_bytes, mapping, pages: Pages::default() }
    }

    /// `address` must lie in the space.
    pub fn get(&self, address: u64) -> u32 {
        let Some(mapping) = &self.mapping else { return self.pages.get(address) };
        let bytes = &mapping[(address - self.space.first) as usize * self.cell_bytes..][..self.cell_bytes];
        bytes.iter().rev().fold(0, |cell, &byte| cell << 8 | u32::from(byte))
    }

    /// `address` must lie in the space.
    fn set(&mut self, address: u64, cell: u32) {
        let Some(mapping) = &mut self.mapping else { return self.pages.set(address, cell) };
        let bytes = &mut mapping[(address - self.space.first) as usize * self.cell_bytes..][..self.cell_bytes];
        bytes.copy_from_slice(&cell.to_le_bytes()[..self.cell_bytes]);
    }

    /// The cells must lie in the space.
    pub fn set_all(&mut self, address: u64, cells: &[u32]) {
        (0..).zip(cells).for_each(|(offset, &cell)| self.set(address + offset, cell));
    }

    fn admits(&self, access: Access, address: u64) -> bool {
        address.is_multiple_of(access.cells.into()) && self.space.contains(address, access.cells.into())
    }

    /// Where an aligned access to a byte memory starts in the mapping, and how far it has to be
    /// shifted down from eight bytes.
    #[inline(always)]
    fn window(&self, access: Access, address: u64) -> Option<(usize, u32)> {
        let is_plain =
            self.space.cell == Width::BYTE && access.cells <= 8 && address & u64::from(access.cells - 1) == 0;
        let offset = usize::try_from(address.checked_sub(self.space.first)?).ok()?;
        is_plain.then(|| (offset, 64 - 8 * u32::from(access.cells)))
    }

    /// Absent if the access is misaligned or out of range.
    #[inline(always)]
    pub fn load(&self, access: Access, address: u64) -> Option<u64> {
        if let Some((offset, unused)) = self.window(access, address)
            && let Some(&bytes) = self.mapping.as_ref().and_then(|mapping| mapping.get(offset..)?.first_chunk())
        {
            return Some(match access.order {
                ByteOrder::Little => u64::from_le_bytes(bytes) << unused >> unused,
                ByteOrder::Big => u64::from_be_bytes(bytes) >> unused,
            });
        }
        self.load_cells(access, address)
    }

    #[inline(never)]
    fn load_cells(&self, access: Access, address: u64) -> Option<u64> {
        self.admits(access, address).then(|| access.join(self.space.cell, |offset| self.get(address + offset)))
    }

    /// Absent if the access is misaligned or out of range.
    #[inline(always)]
    pub fn store(&mut self, access: Access, address: u64, value: u64) -> Option<()> {
        if let Some((offset, unused)) = self.window(access, address)
            && let Some(bytes) = self.mapping.as_mut().and_then(|mapping| mapping.get_mut(offset..)?.first_chunk_mut())
        {
            let value = if access.order == ByteOrder::Big { (value << unused).swap_bytes() } else { value };
            let mask = u64::MAX >> unused;
            *bytes = (u64::from_le_bytes(*bytes) & !mask | value & mask).to_le_bytes();
            return Some(());
        }
        self.store_cells(access, address, value)
    }

    #[inline(never)]
    fn store_cells(&mut self, access: Access, address: u64, value: u64) -> Option<()> {
        let cells = access.split(self.space.cell, value).zip(0..);
        self.admits(access, address).then(|| cells.for_each(|(cell, offset)| self.set(address + offset, cell)))
    }
}
