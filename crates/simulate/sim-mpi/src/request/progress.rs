//! Waiting for the simulator. Each stop may have ended receives that the program has freed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use rankscope_sim_client::{self as client, RequestCompletion, WaitUntil};

use crate::datatype::region::TypedBuffer;
use crate::table::lock;

static FREED: LazyLock<Mutex<HashMap<client::ClientRequest, TypedBuffer>>> = LazyLock::new(Mutex::default);
static HAS_FREED: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn wait(requests: &[client::ClientRequest], until: WaitUntil) {
    client::wait(requests, until);
    deliver_freed();
}

pub fn test(requests: &[client::ClientRequest], until: WaitUntil) -> bool {
    let is_done = client::test(requests, until);
    deliver_freed();
    is_done
}

#[inline]
pub fn complete(request: client::ClientRequest) -> RequestCompletion {
    wait(&[request], WaitUntil::All);
    client::take(request)
}

/// Lets other ranks and this one's other threads go on.
pub fn give_way() {
    client::give_way();
    std::thread::yield_now();
    deliver_freed();
}

/// The same, for a request that waits for a call by another thread.
pub fn poll_own_threads() {
    client::poll_own_threads();
    std::thread::yield_now();
    deliver_freed();
}

pub fn free_receive(request: client::ClientRequest, room: TypedBuffer) {
    let mut freed = lock(&FREED);
    freed.insert(request, room);
    HAS_FREED.store(true, Ordering::Relaxed);
    drop(freed);
    client::free(request);
    deliver_freed();
}

/// Call it after every stop.
#[inline]
pub fn deliver_freed() {
    while HAS_FREED.load(Ordering::Relaxed)
        && let Some((request, completion)) = client::next_freed()
    {
        let mut freed = lock(&FREED);
        if let Some(room) = freed.remove(&request) {
            // There is no call left to report a truncation to.
            drop(room.receive(&completion.data));
        }
        HAS_FREED.store(!freed.is_empty(), Ordering::Relaxed);
    }
}
