//! What a flush daemon reads of a running rank, in every order that a weak memory model allows. The sources are the
//! library's own, compiled against loom's atomics.

#[allow(dead_code, reason = "only the lock-free parts are modelled")]
#[path = "../src/listing.rs"]
mod listing;
#[allow(dead_code, reason = "only the lock-free parts are modelled")]
#[path = "../src/log.rs"]
mod log;
#[allow(dead_code, reason = "only the lock-free parts are modelled")]
#[path = "../src/thread_slot.rs"]
mod thread_slot;

use std::sync::Arc;

use listing::AwaitedWords;
use log::{HeldBlocks, UnsealedBlock};
use rankscope_format::{Awaited, AwaitedKind, GroupId, SiteId, WorldRank};
use rankscope_rank_buffer::UntimedPolls;
use thread_slot::ThreadSlot;

mod sync {
    use std::sync::atomic::Ordering::Relaxed;

    use loom::sync::atomic::AtomicU8;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};

    /// Plain loads and stores order nothing, like relaxed ones.
    #[derive(Default)]
    pub struct SharedBytes<const CAPACITY: usize>([AtomicU8; 2]);

    impl<const CAPACITY: usize> SharedBytes<CAPACITY> {
        pub unsafe fn overwrite(&self, bytes: &[u8]) {
            self.write(bytes);
        }

        pub fn write(&self, bytes: &[u8]) {
            self.0.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        }

        pub fn first(&self, len: usize) -> Vec<u8> {
            self.0[..len].iter().map(|cell| cell.load(Relaxed)).collect()
        }
    }
}

/// Runs `rank` and `flush_daemon` side by side on what `prepare` has made.
fn model<T: Default + Send + Sync + 'static>(prepare: fn(&T), rank: fn(&T), flush_daemon: fn(&T)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let shared = Arc::new(T::default());
        prepare(&shared);
        let other = Arc::clone(&shared);
        let reader = loom::thread::spawn(move || flush_daemon(&other));
        rank(&shared);
        reader.join().unwrap();
    });
}

/// Each block has two bytes, which are its number plus 1.
fn fill(block: &UnsealedBlock<2>, number: u8) {
    block.bytes.write(&[number + 1; 2]);
    block.commit(2);
}

#[test]
fn a_copy_of_a_block_has_only_that_blocks_bytes() {
    let rank = |block: &UnsealedBlock<2>| {
        fill(block, 0);
        block.sealed();
        fill(block, 1);
    };
    model(
        |_| {},
        rank,
        |block| {
            let (number, bytes) = block.copy();
            assert!(bytes.is_empty() || bytes == [number as u8 + 1; 2], "{number}: {bytes:?}");
        },
    );
}

fn hold(held: &HeldBlocks, number: u8) {
    // SAFETY: there is one writer.
    unsafe { held.replace(&[number + 1; 2]) };
}

#[test]
fn held_blocks_are_replaced_all_at_once() {
    model(
        |held| hold(held, 0),
        |held| (1..3).for_each(|number| hold(held, number)),
        |held| {
            let bytes = held.copy();
            assert!(bytes.len() == 2 && bytes[0] == bytes[1], "{bytes:?}");
        },
    );
}

#[test]
fn a_snapshot_has_the_block_that_was_held_before_the_unsealed_one() {
    let rank = |(held, block): &(HeldBlocks, UnsealedBlock<2>)| {
        hold(held, 0);
        block.sealed();
    };
    model(
        |(_, block)| fill(block, 0),
        rank,
        |(held, block)| {
            let ((number, _), held) = held.copy_with(block);
            assert!(number == 0 || held == [1; 2], "block 0 is lost");
        },
    );
}

/// The call at each site waits for the rank of that number.
fn call(slot: &ThreadSlot, number: u32) {
    let (kind, peer) = (AwaitedKind::Recv, Some(WorldRank(number)));
    let awaited =
        Awaited { kind, comm_key: 1, peers: GroupId(0), peer, tag: None, collective: None, request: None };
    slot.set_awaited(Some(&awaited.into()));
    slot.open(SiteId(number), number.into());
}

#[test]
fn an_open_call_never_lists_what_a_later_one_waits_for() {
    let rank = |slot: &ThreadSlot| {
        slot.close();
        call(slot, 2);
    };
    model(
        |slot| call(slot, 1),
        rank,
        |slot| {
            let Some(open) = slot.open_call(0, 0) else { return };
            assert!(open.awaited.iter().all(|it| it.peer == Some(WorldRank(open.site.0))), "{open:?}");
        },
    );
}
