//! A cache in front of the table of sites, and what keeps call paths right when a library is unloaded.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Release;

use rankscope_event_writer::SiteTable;
use rankscope_format::SiteId;
use rankscope_mpi_spec::FUNCTIONS;
use rankscope_stacks::CallPathNode;

use crate::journal::RecorderJournal;
use crate::memo::LookupCache;

#[derive(Default)]
pub struct RecordedSites {
    table: SiteTable,
    /// By the path's address, whose top 16 bits are free for the function.
    recent: LookupCache<SiteId>,
}

impl RecordedSites {
    #[inline(always)]
    pub fn find(
        &mut self,
        function: u16,
        path: &'static CallPathNode,
        journal: &mut RecorderJournal,
    ) -> SiteId {
        let key = ptr::from_ref(path).addr() ^ usize::from(function) << 48;
        self.recent.get(key).copied().unwrap_or_else(|| self.find_slowly(key, function, path, journal))
    }

    #[inline(never)]
    fn find_slowly(
        &mut self,
        key: usize,
        function: u16,
        path: &'static CallPathNode,
        journal: &mut RecorderJournal,
    ) -> SiteId {
        let site = self.table.find(FUNCTIONS[usize::from(function)].name, path, |new| journal.define(&new));
        self.recent.set(key, site);
        site
    }
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    let result = unsafe { rankscope_stacks::close_library(handle) };
    crate::call_cache::forget_all();
    crate::tool::attached()
        .into_iter()
        .for_each(|tool| _ = tool.shared.sampler_hints.unloads.fetch_add(1, Release));
    result
}
