//! A cache in front of the table of sites.

use rankscope_event_writer::SiteTable;
use rankscope_format::SiteId;
use rankscope_mpi_spec::FUNCTIONS;

use crate::journal::RecorderJournal;
use crate::memo::LookupCache;

pub struct RecordedSites {
    pub table: SiteTable,
    /// By the caller, whose top 16 bits are free for the function. Unused when paths are longer.
    recent: LookupCache<SiteId>,
}

impl RecordedSites {
    pub fn new(depth: usize) -> Self {
        Self { table: SiteTable::new(depth), recent: LookupCache::default() }
    }

    #[inline(always)]
    pub fn find(&mut self, function: u16, caller: usize, journal: &mut RecorderJournal) -> SiteId {
        match self.recent.get(caller ^ usize::from(function) << 48) {
            Some(&site) => site,
            None => self.find_slowly(function, caller, journal),
        }
    }

    #[inline(never)]
    fn find_slowly(&mut self, function: u16, caller: usize, journal: &mut RecorderJournal) -> SiteId {
        let site = self.table.find(FUNCTIONS[usize::from(function)].name, caller, |new| journal.define(&new));
        if !self.table.has_paths() {
            self.recent.set(caller ^ usize::from(function) << 48, site);
        }
        site
    }
}
