//! The requests that repeated calls have begun since the rank last took the ordinary way.
//!
//! A halo exchange waits for its requests at once, so they need never enter the table of requests. Each is a handle and a pointer here.

use std::cell::Cell;
use std::ptr::NonNull;

use rankscope_format::{Bytes, RequestId, SiteId};
use rankscope_rank_buffer::AwaitedWords;

use crate::library::RawHandle;
use crate::requests::{ActiveRequest, BegunOperation};

/// What each repetition of a cached call begins.
pub struct CachedOperation {
    pub site: SiteId,
    pub operation: BegunOperation,
    /// How it ended last, and the encoder's number for the entry of that, or 0.
    ending: Cell<(CachedEnding, u64)>,
}

/// All that the timeline's entry for the end of a [`CachedOperation`] depends on, unless that has a wildcard.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CachedEnding {
    pub site: SiteId,
    pub age: u32,
    pub bytes: Bytes,
}

impl CachedOperation {
    pub fn new(site: SiteId, operation: BegunOperation) -> Self {
        Self { site, operation, ending: Cell::default() }
    }

    #[inline(always)]
    pub fn active(&self, id: Option<RequestId>) -> ActiveRequest {
        ActiveRequest { id, site: Some(self.site), ..ActiveRequest::default() }
    }

    pub fn note_ending(&self, ending: CachedEnding, entry: u64) {
        if self.operation.peer.is_some() && self.operation.tag.is_some() {
            self.ending.set((ending, entry));
        }
    }

    /// 0 if it is not known.
    #[inline(always)]
    pub fn entry_for(&self, ending: CachedEnding) -> u64 {
        let (known, entry) = self.ending.get();
        if known == ending { entry } else { 0 }
    }
}

#[derive(Clone, Copy)]
pub struct RecentRequest {
    pub handle: RawHandle,
    cached: NonNull<CachedOperation>,
    /// How many requests have begun after it. Its id and its generation follow from that.
    pub age: u32,
}

impl RecentRequest {
    #[inline(always)]
    pub fn cached(&self) -> &CachedOperation {
        // SAFETY: the promise that `RecentRequests::push` was given.
        unsafe { self.cached.as_ref() }
    }

    /// `latest` is the id of the newest request.
    #[inline(always)]
    pub fn listing(&self, latest: Option<RequestId>) -> AwaitedWords {
        self.cached().operation.listing.begun(latest.map(|id| RequestId(id.0.wrapping_sub(self.age))), 0)
    }
}

/// Some places in [`RecentRequests`], a bit for each.
pub type RecentPlaces = u64;

/// They are in the order of their beginning, and no other request has begun since the first.
pub struct RecentRequests {
    len: usize,
    /// Those that have not ended.
    pub open: RecentPlaces,
    requests: [(RawHandle, NonNull<CachedOperation>); Self::CAPACITY],
}

// SAFETY: other threads only read the operations, and only their parts that never change.
unsafe impl Send for RecentRequests {}

impl Default for RecentRequests {
    fn default() -> Self {
        Self { len: 0, open: 0, requests: [(RawHandle(0), NonNull::dangling()); Self::CAPACITY] }
    }
}

impl RecentRequests {
    /// Enough for the 26 neighbours of a cube.
    pub const CAPACITY: usize = RecentPlaces::BITS as usize;
    pub const NOWHERE: u8 = u8::MAX;

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len >= Self::CAPACITY
    }

    /// # Safety
    /// It is not full, and `cached` stays where it is while the request is open.
    #[inline(always)]
    pub unsafe fn push(&mut self, handle: RawHandle, cached: &CachedOperation) {
        self.requests[self.len % Self::CAPACITY] = (handle, cached.into());
        (self.open, self.len) = (self.open | 1 << self.len, self.len + 1);
    }

    /// `None` for [`Self::NOWHERE`]. Any other place is that of an open request.
    #[inline(always)]
    pub fn at(&self, place: u8) -> Option<RecentRequest> {
        let &(handle, cached) = self.requests.get(usize::from(place))?;
        Some(RecentRequest { handle, cached, age: self.len as u32 - 1 - u32::from(place) })
    }

    /// Also of a request that has been closed, until the next begins.
    pub fn handle_at(&self, place: u8) -> Option<RawHandle> {
        Some(self.requests.get(usize::from(place))?.0)
    }

    /// The open ones, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = RecentRequest> {
        (0..self.len as u8).filter(|place| self.open >> place & 1 == 1).filter_map(|place| self.at(place))
    }

    #[inline(always)]
    pub fn search(&self) -> RecentSearch<'_> {
        RecentSearch { among: self, left: self.open, end: self.len }
    }

    #[inline(always)]
    pub fn keep_open(&mut self, places: RecentPlaces) {
        self.open = places;
        if self.open == 0 {
            self.len = 0;
        }
    }
}

/// Finds the requests of one call.
pub struct RecentSearch<'a> {
    among: &'a RecentRequests,
    /// The open ones that have not been taken. All lie before `end`.
    pub left: RecentPlaces,
    end: usize,
}

impl RecentSearch<'_> {
    /// The place of the newest with this handle.
    #[inline(always)]
    pub fn take(&mut self, handle: RawHandle) -> Option<u8> {
        let mut place = self.end.wrapping_sub(1);
        while self.among.requests.get(place)?.0 != handle || self.left >> place & 1 == 0 {
            place = place.wrapping_sub(1);
        }
        self.left &= !(1 << place);
        self.end -= usize::from(place + 1 == self.end);
        Some(place as u8)
    }
}
