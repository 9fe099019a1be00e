//! A rank's totals: cells in the rank buffer, and the rank's private index of them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rankscope_format::counters::{Counter, CounterStore, CounterTable};

use crate::BufferLayout;

const CAPACITY: usize = 1 << 20;

#[repr(C)]
pub struct CounterCell {
    table: AtomicU32,
    index: AtomicU32,
    values: [AtomicU64; 3],
}

impl CounterCell {
    pub fn values(&self) -> [u64; 3] {
        self.values.each_ref().map(|value| value.load(Relaxed))
    }

    /// Only the one writer may do this.
    #[inline(always)]
    pub fn add(&self, amounts: [u64; 3]) {
        self.add_at(2, amounts[2]);
        self.add_at(1, amounts[1]);
        self.add_at(0, amounts[0]);
    }

    /// Adds 1 to the count alone.
    #[inline(always)]
    pub fn count(&self) {
        self.add_at(0, 1);
    }

    /// Adds 1 to the count, and `amount` to the value after it.
    #[inline(always)]
    pub fn count_with(&self, amount: u64) {
        self.add_at(1, amount);
        self.count();
    }

    /// A load that is next to its store becomes one instruction with it.
    #[inline(always)]
    fn add_at(&self, at: usize, amount: u64) {
        self.values[at].store(self.values[at].load(Relaxed).wrapping_add(amount), Relaxed);
    }

    /// The count comes last, so that a rank that dies meanwhile has not yet counted its call.
    #[inline(always)]
    fn update(&self, change: impl FnOnce([u64; 3]) -> [u64; 3]) {
        let [first, second, third] = &self.values;
        let values = change([first.load(Relaxed), second.load(Relaxed), third.load(Relaxed)]);
        third.store(values[2], Relaxed);
        second.store(values[1], Relaxed);
        first.store(values[0], Relaxed);
    }
}

/// The counters that have been used, in the order of their first use.
#[repr(C, align(64))]
pub(crate) struct CounterCells {
    cells: [CounterCell; CAPACITY],
    used: AtomicU32,
}

impl CounterCells {
    pub fn find(&self, table: CounterTable, index: u32) -> Option<&CounterCell> {
        let mut used = self.cells.iter().take(self.used.load(Acquire) as usize);
        used.find(|cell| cell.table.load(Relaxed) == table as u32 && cell.index.load(Relaxed) == index)
    }

    pub fn read(&self) -> Vec<Counter> {
        let used = self.cells.iter().take(self.used.load(Acquire) as usize);
        let counters = used.filter_map(|cell| {
            let table = CounterTable::from_number(cell.table.load(Relaxed) as u8)?;
            Some(Counter { table, index: cell.index.load(Relaxed), values: cell.values() })
        });
        counters.collect()
    }
}

/// The one writer of a rank buffer's cells.
pub struct CounterWriter {
    cells: &'static CounterCells,
    by_table: [Vec<Option<&'static CounterCell>>; CounterTable::ALL.len()],
}

impl CounterWriter {
    pub fn new(shared: &'static BufferLayout) -> Self {
        Self { cells: &shared.cells, by_table: Default::default() }
    }

    #[inline(always)]
    pub fn cell(&mut self, table: CounterTable, index: u32) -> &'static CounterCell {
        match self.by_table[table as usize].get(index as usize) {
            Some(&Some(cell)) => cell,
            _ => self.first_use(table, index),
        }
    }

    /// Panics when the cells run out, which stops the recording.
    #[cold]
    fn first_use(&mut self, table: CounterTable, index: u32) -> &'static CounterCell {
        let used = self.cells.used.load(Relaxed);
        let cell =
            self.cells.cells.get(used as usize).expect("a rank has over a million sites, peers and groups");
        cell.table.store(table as u32, Relaxed);
        cell.index.store(index, Relaxed);
        self.cells.used.store(used + 1, Release);
        let cells = &mut self.by_table[table as usize];
        cells.resize(cells.len().max(index as usize + 1), None);
        cells[index as usize] = Some(cell);
        cell
    }
}

impl CounterStore for CounterWriter {
    #[inline(always)]
    fn update(&mut self, table: CounterTable, index: u32, change: impl FnOnce([u64; 3]) -> [u64; 3]) {
        self.cell(table, index).update(change);
    }
}
