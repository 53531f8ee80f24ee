//! Sparse storage for an address space of any size.

use std::collections::BTreeMap;

const PAGE_CELLS: u64 = 256;

/// Memory cells that start as zero and take room only where they are written.
#[derive(Clone, Debug, Default)]
pub struct Pages(BTreeMap<u64, Box<[u32; PAGE_CELLS as usize]>>);

impl Pages {
    pub fn get(&self, address: u64) -> u32 {
        self.0.get(&(address / PAGE_CELLS)).map_or(0, |page| page[(address % PAGE_CELLS) as usize])
    }

    pub fn set(&mut self, address: u64, cell: u32) {
        let page = self.0.entry(address / PAGE_CELLS).or_insert_with(|| Box::new([0; _]));
        page[(address % PAGE_CELLS) as usize] = cell;
    }

    pub fn set_all(&mut self, address: u64, cells: &[u32]) {
        (0..).zip(cells).for_each(|(offset, &cell)| self.set(address + offset, cell));
    }

    /// The address and value of every cell in a page that was written to, in address order.
    pub fn touched(&self) -> impl Iterator<Item = (u64, u32)> {
        self.0.iter().flat_map(|(page, cells)| {
            (0..).zip(cells.iter()).map(move |(offset, &cell)| (page * PAGE_CELLS + offset, cell))
        })
    }
}
