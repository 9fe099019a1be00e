//! Values with small, reused numbers.

use std::ops::{Index, IndexMut};

/// A number must not be used after its removal; nothing checks that.
pub struct Slab<T> {
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { values: Vec::new(), free: Vec::new() }
    }
}

impl<T: Copy> Slab<T> {
    #[inline(always)]
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(number) = self.free.pop() {
            self[number] = value;
            return number;
        }
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    #[inline(always)]
    pub fn remove(&mut self, number: u32) -> &T {
        self.free.push(number);
        &self[number]
    }

    pub fn numbers(&self) -> Vec<u32> {
        let mut used = vec![true; self.values.len()];
        self.free.iter().for_each(|&number| used[number as usize] = false);
        (0..).zip(used).filter_map(|(number, used)| used.then_some(number)).collect()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, number: u32) -> &mut T {
        &mut self.values[number as usize]
    }
}
