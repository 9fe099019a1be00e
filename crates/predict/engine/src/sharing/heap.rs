//! A priority queue from which any item can be taken.

/// In `places`: the item is in no heap.
pub const NOWHERE: u32 = u32::MAX;

/// Items are small numbers, with the least key on top. Their places are kept in a table that the
/// caller passes, so that many heaps can share one.
#[derive(Default)]
pub struct IndexedHeap<K> {
    entries: Vec<(K, u32)>,
}

impl<K: Copy + PartialOrd> IndexedHeap<K> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn top(&self) -> Option<(K, u32)> {
        self.entries.first().copied()
    }

    /// The item in one of the places from 0 to [`Self::len`].
    #[inline]
    pub fn item(&self, place: usize) -> u32 {
        self.entries[place].1
    }

    /// The key of the item in that place.
    pub fn key(&self, place: u32) -> K {
        self.entries[place as usize].0
    }

    /// Adds the item, or changes its key.
    #[inline]
    pub fn set(&mut self, item: u32, key: K, places: &mut [u32]) {
        let place = match places[item as usize] {
            NOWHERE => {
                self.entries.push((key, item));
                self.entries.len() - 1
            }
            place => place as usize,
        };
        self.sift(place, (key, item), places);
    }

    /// Returns the item's key, if it was there.
    #[inline]
    pub fn remove(&mut self, item: u32, places: &mut [u32]) -> Option<K> {
        let place = std::mem::replace(&mut places[item as usize], NOWHERE) as usize;
        let key = self.entries.get(place)?.0;
        let last = self.entries.pop()?;
        if place < self.entries.len() {
            self.sift(place, last, places);
        }
        Some(key)
    }

    /// Puts `entry` into the hole at `place`, or above or below it.
    fn sift(&mut self, mut place: usize, entry: (K, u32), places: &mut [u32]) {
        let entries = self.entries.as_mut_slice();
        let mut fill = |entries: &mut [(K, u32)], place: usize, entry: (K, u32)| {
            entries[place] = entry;
            places[entry.1 as usize] = place as u32;
        };
        while place > 0 && entry.0 < entries[(place - 1) / 2].0 {
            fill(entries, place, entries[(place - 1) / 2]);
            place = (place - 1) / 2;
        }
        while let Some(left) = entries.get(2 * place + 1) {
            let right_is_less = entries.get(2 * place + 2).is_some_and(|right| right.0 < left.0);
            let child = 2 * place + 1 + usize::from(right_is_less);
            if entries[child].0 >= entry.0 {
                break;
            }
            fill(entries, place, entries[child]);
            place = child;
        }
        fill(entries, place, entry);
    }
}
