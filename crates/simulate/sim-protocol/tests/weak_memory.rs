//! What passes between a rank and the simulator, in every order that a weak memory model allows. The source is the
//! library's own, compiled against loom's atomics.

#[path = "../src/handover.rs"]
mod handover;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use handover::{FreedBlocks, WakeSignal, WordQueue};
use loom::thread;
use sync::AtomicU64;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};

    pub fn wake_one(_: &AtomicU32) {}

    /// A futex may return at any time, and orders nothing.
    pub fn sleep_while(_: &AtomicU32, _: u32, _: Option<std::time::Duration>) {
        loom::thread::yield_now();
    }
}

#[test]
fn whoever_is_woken_sees_what_was_written_before() {
    loom::model(|| {
        let shared = Arc::new((WakeSignal::default(), AtomicU64::new(0)));
        let other = Arc::clone(&shared);
        let waker = thread::spawn(move || {
            other.1.store(7, Relaxed);
            other.0.notify();
        });
        let (signal, data) = &*shared;
        let is_woken = signal.wait(None);
        assert!(!is_woken || data.load(Relaxed) == 7);
        waker.join().unwrap();
        assert_eq!(signal.is_notified(), !is_woken, "a notification is lost or repeated");
    });
}

#[test]
fn the_simulator_peeks_only_at_whole_commands() {
    fn queue(memory: &[AtomicU64; 4]) -> WordQueue<'_> {
        WordQueue { len: &memory[0], words: &memory[1..] }
    }
    loom::model(|| {
        let memory = Arc::new(<[AtomicU64; 4]>::default());
        let other = Arc::clone(&memory);
        let rank =
            thread::spawn(move || [&[1, 2][..], &[3]].iter().for_each(|words| queue(&other).post(words)));
        let mut seen = Vec::new();
        queue(&memory).peek(0, &mut seen);
        assert!(matches!(seen[..], [] | [1, 2] | [1, 2, 3]), "{seen:?}");
        rank.join().unwrap();
    });
}

#[test]
fn each_freed_block_returns_to_its_owner_once() {
    loom::model(|| {
        let shared = Arc::new((FreedBlocks::default(), [u64::MAX; 3].map(AtomicU64::new)));
        let free = |block: u64| {
            let shared = Arc::clone(&shared);
            thread::spawn(move || shared.0.push(block, &shared.1[block as usize]))
        };
        let (others, mut returned) = ([free(1), free(2)], Vec::new());
        let mut take_back = || {
            let mut block = shared.0.take_all();
            while block != 0 {
                returned.push(block);
                block = shared.1[block as usize].load(Relaxed);
            }
        };
        take_back();
        others.into_iter().for_each(|other| other.join().unwrap());
        take_back();
        returned.sort_unstable();
        assert_eq!(returned, [1, 2]);
    });
}
