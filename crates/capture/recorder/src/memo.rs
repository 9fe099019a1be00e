//! A cache in front of a hash map, for look-ups on the hot path.

const BITS: u32 = 8;

/// Remembers one value for each of a few hundred classes of keys. 0 is no key.
pub struct LookupCache<V>(Box<[(usize, V); 1 << BITS]>);

impl<V: Copy + Default> Default for LookupCache<V> {
    fn default() -> Self {
        Self(Box::new([(0, V::default()); 1 << BITS]))
    }
}

#[inline(always)]
fn class(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BITS)
}

impl<V> LookupCache<V> {
    #[inline(always)]
    pub fn get(&self, key: usize) -> Option<&V> {
        let (known, value) = &self.0[class(key)];
        (*known == key && key != 0).then_some(value)
    }

    pub fn set(&mut self, key: usize, value: V) {
        self.0[class(key)] = (key, value);
    }

    pub fn forget(&mut self, key: usize) {
        self.0[class(key)].0 = 0;
    }
}
