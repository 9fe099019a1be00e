//! The sizes of datatypes.

use rankscope_format::Bytes;
use rustc_hash::FxHashMap;

use crate::library::RawHandle;
use crate::memo::LookupCache;

/// How many entries the table may gain before those of freed types are dropped.
const SWEEP_AFTER: usize = 16_384;

#[derive(Default)]
pub struct DatatypeSizes {
    /// Each size, and the generation at which its type was freed. Another thread may free a type while a
    /// call that uses it is still in MPI, and MPI cannot be asked about it afterwards.
    sizes: FxHashMap<RawHandle, (Bytes, u64)>,
    /// Of types that are alive.
    recent: LookupCache<Bytes>,
    alive_at_sweep: usize,
}

impl DatatypeSizes {
    #[inline(always)]
    pub fn recent_size(&self, datatype: RawHandle) -> Option<Bytes> {
        self.recent.get(datatype.0).copied()
    }

    /// The size of the type that had this handle at `generation`.
    pub fn size(&mut self, datatype: RawHandle, generation: u64) -> Option<Bytes> {
        let &(size, freed) = self.sizes.get(&datatype)?;
        if freed == u64::MAX {
            self.recent.set(datatype.0, size);
        }
        (generation < freed).then_some(size)
    }

    pub fn insert(&mut self, datatype: RawHandle, size: Bytes) {
        if self.sizes.len() > self.alive_at_sweep + SWEEP_AFTER {
            self.sizes.retain(|_, &mut (_, freed)| freed == u64::MAX);
            self.alive_at_sweep = self.sizes.len();
        }
        self.recent.set(datatype.0, size);
        self.sizes.insert(datatype, (size, u64::MAX));
    }

    pub fn free(&mut self, datatype: RawHandle, generation: u64) {
        crate::call_cache::forget_all();
        self.recent.forget(datatype.0);
        self.sizes.entry(datatype).and_modify(|(_, freed)| *freed = generation);
    }
}
