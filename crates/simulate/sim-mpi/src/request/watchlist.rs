//! Long arrays of requests, in the calls that a program repeats on them: `MPI_Waitany`, `MPI_Testall` and the like.
//!
//! A watchlist remembers an array between calls, and hears of each request that starts or ends. So a call looks only
//! at the elements that have changed. To find those that the program has written, it compares the array's bytes with
//! a copy. Even that is left out if the watchlist knows every request that the rank has: whichever ends is then known,
//! and is looked for in the array before it is reported.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rankscope_mpi_types::*;
use rankscope_sim_client::WatchSet;

use super::{REQUESTS, RequestActivity, RequestProgress, WaitMode, progress};
use crate::table::lock;

/// Shorter arrays are simply gone through.
pub const LEAST_LENGTH: usize = 64;
/// How many arrays are remembered while no call is using them.
const MOST_IDLE: usize = 8;
/// How many elements are compared at a time.
const STRIDE: usize = 256;

/// An element of a remembered array.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ArrayPlace {
    set: WatchSet,
    index: usize,
}

struct WatchlistPool {
    /// The latest last.
    idle: Vec<Watchlist>,
    /// By handle: where it was last seen.
    places: Vec<Option<ArrayPlace>>,
    /// For each watchlist, the elements whose requests have changed.
    changed: Vec<(WatchSet, BTreeSet<usize>)>,
}

static POOL: Mutex<WatchlistPool> =
    Mutex::new(WatchlistPool { idle: Vec::new(), places: Vec::new(), changed: Vec::new() });
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

impl WatchlistPool {
    fn mark(&mut self, place: ArrayPlace) {
        if let Some((_, changed)) = self.changed.iter_mut().find(|it| it.0 == place.set) {
            changed.insert(place.index);
        }
    }

    fn mark_handle(&mut self, handle: u32) {
        if let Some(&Some(place)) = self.places.get(handle as usize) {
            self.mark(place);
        }
    }
}

/// Tells the watchlists that a request has been made, started, ended or freed.
#[inline]
pub fn touch(request: Request) {
    if IS_IN_USE.load(Ordering::Relaxed) {
        lock(&POOL).mark_handle(request.0);
    }
}

struct Watchlist {
    set: WatchSet,
    /// Where the array was, and its bytes.
    addresses: Range<usize>,
    copy: Vec<u8>,
    elements: Vec<(Request, RequestProgress)>,
    done: BTreeSet<usize>,
    /// How many elements are not null, pending and held.
    handles: usize,
    pending: usize,
    held: usize,
    /// Where the last search for an element that is pending or held ended.
    witness: usize,
}

/// A call's array.
#[derive(Clone, Copy)]
pub struct RequestArray<'call> {
    pub array: Array<'call, Request>,
    pub len: usize,
}

impl Watchlist {
    /// Runs `call` with the watchlist of the array, or of one that it overlaps, as a program may pass ever shorter parts.
    fn with<R>(requests: RequestArray, call: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let bytes = requests.array.bytes(requests.len)?;
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        IS_IN_USE.store(true, Ordering::Relaxed);
        let mut pool = lock(&POOL);
        let overlaps = |it: &Self| it.addresses.start < addresses.end && addresses.start < it.addresses.end;
        let found = pool.idle.iter().rposition(overlaps).or((pool.idle.len() >= MOST_IDLE).then_some(0));
        let known = found.map(|found| pool.idle.remove(found));
        drop(pool);
        let mut list = known.unwrap_or_else(Self::new);
        let result = list.fit(requests, addresses).and_then(|()| call(&mut list));
        // After an error, such as a bad handle, the watchlist may be half updated.
        match result {
            Ok(_) => lock(&POOL).idle.push(list),
            Err(_) => lock(&POOL).changed.retain(|it| it.0 != list.set),
        }
        result
    }

    fn new() -> Self {
        let set = WatchSet::create();
        lock(&POOL).changed.push((set, BTreeSet::new()));
        let (addresses, copy, elements, done) = Default::default();
        Self { set, addresses, copy, elements, done, handles: 0, pending: 0, held: 0, witness: 0 }
    }

    /// Takes on the array's place and length.
    fn fit(&mut self, requests: RequestArray, addresses: Range<usize>) -> Result<()> {
        let width = addresses.len() / requests.len;
        // An array of the other language, whose handles have another size, has nothing in common.
        let kept = if self.copy.len() == width * self.elements.len() {
            self.elements.len().min(requests.len)
        } else {
            0
        };
        (kept..self.elements.len()).for_each(|index| self.put(index, Request::NULL, RequestProgress::Idle));
        self.elements.resize(requests.len, (Request::NULL, RequestProgress::Idle));
        self.copy.resize(addresses.len(), 0);
        (self.addresses, self.witness) = (addresses, self.witness.min(requests.len - 1));
        (kept..requests.len).try_for_each(|index| self.refresh(requests, index).map(drop))
    }

    fn put(&mut self, index: usize, request: Request, progress: RequestProgress) {
        let (old_request, old) = std::mem::replace(&mut self.elements[index], (request, progress));
        let moved = |count: usize, was: bool, is: bool| count + usize::from(is) - usize::from(was);
        self.handles = moved(self.handles, old_request != Request::NULL, request != Request::NULL);
        self.pending =
            moved(self.pending, old == RequestProgress::Pending, progress == RequestProgress::Pending);
        self.held = moved(self.held, old == RequestProgress::Held, progress == RequestProgress::Held);
        match (old == RequestProgress::Done, progress == RequestProgress::Done) {
            (false, true) => _ = self.done.insert(index),
            (true, false) => _ = self.done.remove(&index),
            _ => {}
        }
    }

    /// Reads an element anew. Returns false if the program has moved its request there from another.
    fn refresh(&mut self, requests: RequestArray, index: usize) -> Result<bool> {
        let (request, width) = (requests.array.get(index)?, self.copy.len() / requests.len);
        let bytes = index * width..(index + 1) * width;
        self.copy[bytes.clone()].copy_from_slice(&requests.array.bytes(requests.len)?[bytes]);
        if request == Request::NULL {
            self.put(index, request, RequestProgress::Idle);
            return Ok(true);
        }
        let parts = REQUESTS.with(request.0, |entry| match &entry.state {
            RequestActivity::Inactive => Err(RequestProgress::Idle),
            RequestActivity::Held => Err(RequestProgress::Held),
            RequestActivity::Active(underway) => Ok(underway.parts()),
        })?;
        let (mut pool, here) = (lock(&POOL), ArrayPlace { set: self.set, index });
        if pool.places.len() <= request.0 as usize {
            pool.places.resize(request.0 as usize + 1, None);
        }
        let before = pool.places[request.0 as usize].replace(here).filter(|&before| before != here);
        before.into_iter().filter(|before| before.set != self.set).for_each(|before| pool.mark(before));
        drop(pool);
        let watched = |parts| {
            if self.set.add(parts, request.0) == 0 { RequestProgress::Done } else { RequestProgress::Pending }
        };
        self.put(index, request, parts.map_or_else(|progress| progress, watched));
        let is_still_at = |index: usize| self.elements.get(index).is_some_and(|it| it.0 == request);
        Ok(!before.is_some_and(|before| before.set == self.set && is_still_at(before.index)))
    }

    fn is_in_place(&self, requests: RequestArray, index: usize) -> bool {
        requests.array.get(index) == Ok(self.elements[index].0)
    }

    /// Whether an element that is pending or held is really there, which makes it right to wait or to fail.
    fn has_witness(&mut self, requests: RequestArray) -> bool {
        let is_open = |&index: &usize| {
            matches!(self.elements.get(index), Some((_, RequestProgress::Pending | RequestProgress::Held)))
        };
        let mut nearest =
            (0..requests.len).flat_map(|step| [self.witness + step, self.witness.wrapping_sub(step)]);
        let found = (self.pending + self.held > 0).then(|| nearest.find(is_open)).flatten();
        self.witness = found.unwrap_or(self.witness);
        found.is_some_and(|index| self.is_in_place(requests, index))
    }

    /// Brings the watchlist up to date. The first `wanted` elements that it has as done really are.
    fn update(&mut self, requests: RequestArray, wanted: usize) -> Result<()> {
        let ended = self.set.take_ended();
        let mut pool = lock(&POOL);
        ended.into_iter().for_each(|handle| pool.mark_handle(handle));
        let changed = pool.changed.iter_mut().find(|it| it.0 == self.set).map(|it| std::mem::take(&mut it.1));
        drop(pool);
        let mut is_trusted = true;
        for index in changed.into_iter().flatten().filter(|&index| index < requests.len) {
            is_trusted &= self.refresh(requests, index)?;
        }
        is_trusted &= self.handles == REQUESTS.count();
        let are_in_place = self.done.iter().take(wanted).all(|&index| self.is_in_place(requests, index));
        let has_answer = wanted > 0 && !self.done.is_empty();
        // A call that wants one request has no use for any that the watchlist does not know.
        if are_in_place
            && (has_answer && wanted == 1 || is_trusted && (has_answer || self.has_witness(requests)))
        {
            return Ok(());
        }
        let bytes = requests.array.bytes(requests.len)?;
        let width = bytes.len() / requests.len;
        let differs = |copy: &[u8], elements: &Range<usize>| {
            let range = elements.start * width..elements.end * width;
            copy[range.clone()] != bytes[range]
        };
        for stride in (0..requests.len).step_by(STRIDE).map(|start| start..requests.len.min(start + STRIDE)) {
            if differs(&self.copy, &stride) {
                for index in stride {
                    if differs(&self.copy, &(index..index + 1)) {
                        self.refresh(requests, index)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Learns from the simulator of requests that have ended. A test fails unless `needed` have.
    fn ask(&self, patience: WaitMode, needed: usize) {
        match patience {
            _ if self.pending == 0 => progress::poll_own_threads(),
            WaitMode::Wait if self.held == 0 => self.set.wait(),
            _ => self.set.test(needed),
        }
        progress::deliver_freed();
    }
}

/// As [`super::await_some`].
pub fn await_some(requests: RequestArray, patience: WaitMode, wanted: usize) -> Result<Option<Vec<usize>>> {
    Watchlist::with(requests, |list| {
        let mut has_tested = false;
        loop {
            list.update(requests, wanted)?;
            if !list.done.is_empty() || has_tested {
                return Ok(Some(list.done.iter().take(wanted).copied().collect()));
            } else if list.pending + list.held == 0 {
                return Ok(None);
            }
            has_tested = patience == WaitMode::Test;
            list.ask(patience, 1);
        }
    })
}

/// Whether all are done or idle.
pub fn test_all(requests: RequestArray) -> Result<bool> {
    Watchlist::with(requests, |list| {
        list.update(requests, 0)?;
        if list.pending + list.held > 0 {
            list.ask(WaitMode::Test, list.pending + list.held);
            list.update(requests, 0)?;
        }
        Ok(list.pending + list.held == 0)
    })
}
