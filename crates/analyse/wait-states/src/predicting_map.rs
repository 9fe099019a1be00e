//! A map for keys that come round in the same order, as they do in a program's loops.

use std::hash::Hash;

use rustc_hash::FxHashMap;

struct MapEntry<K, V> {
    key: K,
    value: V,
    /// The row that was asked for after this one last time.
    successor: u32,
}

/// It guesses the next key from the previous one, and hashes only if it was wrong. Rows keep their order.
pub struct PredictingMap<K, V> {
    rows: Vec<MapEntry<K, V>>,
    places: FxHashMap<K, u32>,
    previous: u32,
    guess: u32,
}

impl<K, V> Default for PredictingMap<K, V> {
    fn default() -> Self {
        Self { rows: Vec::new(), places: FxHashMap::default(), previous: 0, guess: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> PredictingMap<K, V> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn get(&self, key: K) -> Option<&V> {
        Some(&self.rows[*self.places.get(&key)? as usize].value)
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        let guessed = self.rows.get(self.guess as usize).is_some_and(|row| row.key == key);
        self.previous = if guessed { self.guess } else { self.find(key, value) };
        let row = &mut self.rows[self.previous as usize];
        self.guess = row.successor;
        &mut row.value
    }

    #[inline(never)]
    fn find(&mut self, key: K, value: impl FnOnce() -> V) -> u32 {
        let place = *self.places.entry(key).or_insert_with(|| {
            self.rows.push(MapEntry { key, value: value(), successor: 0 });
            self.rows.len() as u32 - 1
        });
        if let Some(previous) = self.rows.get_mut(self.previous as usize) {
            previous.successor = place;
        }
        place
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.rows.iter().map(|row| (row.key, &row.value))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.rows.retain_mut(|row| keep(&row.key, &mut row.value));
        if self.rows.len() < self.places.len() {
            self.places.clear();
            self.places.extend(self.rows.iter().map(|row| row.key).zip(0..));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn guesses_that_a_removal_has_outdated_do_no_harm() {
        let (mut table, mut expected) = (PredictingMap::default(), BTreeMap::new());
        for step in 0..1000u32 {
            let key = if step % 11 == 0 { step % 17 } else { step % 5 };
            *table.get_or_insert_with(key, || 0) += step;
            *expected.entry(key).or_insert(0) += step;
            if step % 23 == 0 {
                table.retain(|key, _| key % 3 != step % 3);
                expected.retain(|key, _| key % 3 != step % 3);
            }
            assert_eq!(table.iter().map(|(key, &sum)| (key, sum)).collect::<BTreeMap<_, _>>(), expected);
            assert_eq!((table.len(), table.get(key)), (expected.len(), expected.get(&key)));
        }
    }
}
