//! Waiting for the simulator. Each stop may have ended receives that the program has freed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use rankscope_link::{self as link, Completion, Until};

use crate::datatype::region::Region;
use crate::table::lock;

static FREED: LazyLock<Mutex<HashMap<link::Request, Region>>> = LazyLock::new(Mutex::default);
static HAS_FREED: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn wait(requests: &[link::Request], until: Until) {
    link::wait(requests, until);
    deliver_freed();
}

pub fn test(requests: &[link::Request], until: Until) -> bool {
    let is_done = link::test(requests, until);
    deliver_freed();
    is_done
}

#[inline]
pub fn complete(request: link::Request) -> Completion {
    wait(&[request], Until::All);
    link::take(request)
}

/// Lets other ranks and this one's other threads go on.
pub fn give_way() {
    link::give_way();
    std::thread::yield_now();
    deliver_freed();
}

/// The same, for a request that waits for a call by another thread.
pub fn poll_own_threads() {
    link::poll_own_threads();
    std::thread::yield_now();
    deliver_freed();
}

pub fn free_receive(request: link::Request, room: Region) {
    let mut freed = lock(&FREED);
    freed.insert(request, room);
    HAS_FREED.store(true, Ordering::Relaxed);
    drop(freed);
    link::free(request);
    deliver_freed();
}

/// Call it after every stop.
#[inline]
pub fn deliver_freed() {
    while HAS_FREED.load(Ordering::Relaxed)
        && let Some((request, completion)) = link::next_freed()
    {
        let mut freed = lock(&FREED);
        if let Some(room) = freed.remove(&request) {
            // There is no call left to report a truncation to.
            drop(room.receive(&completion.data));
        }
        HAS_FREED.store(!freed.is_empty(), Ordering::Relaxed);
    }
}
