use rankscope_engine::{CollectivePart, EngineRequest};
use rankscope_format::{Bytes, CollectiveKind, RmaSyncKind, WorldRank};

use crate::World;

impl World {
    fn sync(&mut self, rank: usize, kind: RmaSyncKind, peers: &[u32]) -> (usize, EngineRequest) {
        let peers: Vec<_> = peers.iter().copied().map(WorldRank).collect();
        (rank, self.engine.synchronise(self.actors[rank], self.context, kind, &peers))
    }

    fn synced(&mut self, rank: usize, kind: RmaSyncKind, peers: &[u32]) -> i64 {
        let request = self.sync(rank, kind, peers);
        self.finish(&[request])[0]
    }

    fn access(&mut self, rank: usize, target: u32, written: u64, read: u64) {
        let request = self.engine.access(
            self.actors[rank],
            self.context,
            WorldRank(target),
            Bytes(written),
            Bytes(read),
        );
        self.engine.release(request);
    }
}

#[test]
fn a_flush_waits_for_the_data_and_its_acknowledgement() {
    let mut world = World::new(2, &[]);
    assert_eq!(world.synced(0, RmaSyncKind::LockShared, &[]), 0);
    world.access(0, 1, 5000, 0);
    assert_eq!(world.synced(0, RmaSyncKind::Flush, &[1]), 7000);
    world.access(0, 1, 0, 3000);
    assert_eq!(world.synced(0, RmaSyncKind::Unlock, &[]), 12000);
}

#[test]
fn a_fence_waits_for_everyones_accesses() {
    let mut world = World::new(2, &[]);
    world.access(0, 1, 5000, 0);
    let (context, kind, sent, received) = (world.context, CollectiveKind::WinFence, Bytes(0), Bytes(0));
    let fence = CollectivePart { context, kind, root: None, sent, received, shares: &[], is_blocking: true };
    let fences = [0, 1].map(|rank| (rank, world.engine.collective(world.actors[rank], &fence)));
    assert_eq!(world.finish(&fences), [6000, 7000]);
}

#[test]
fn an_epoch_opens_with_the_post_and_closes_after_the_data() {
    let mut world = World::new(2, &[]);
    world.delay(1, 4000);
    let opening = [world.sync(0, RmaSyncKind::Start, &[1]), world.sync(1, RmaSyncKind::Post, &[0])];
    assert_eq!(world.finish(&opening), [5000, 4000]);
    world.access(0, 1, 2000, 0);
    let closing = [world.sync(0, RmaSyncKind::Complete, &[]), world.sync(1, RmaSyncKind::Wait, &[])];
    assert_eq!(world.finish(&closing), [8000, 9000]);
}

#[test]
fn a_reader_queues_behind_a_writer_that_waits() {
    let mut world = World::new(4, &[]);
    assert_eq!(world.synced(1, RmaSyncKind::LockShared, &[0]), 2000);
    let writer = world.sync(2, RmaSyncKind::LockExclusive, &[0]);
    world.delay(3, 10);
    let reader = world.sync(3, RmaSyncKind::LockShared, &[0]);
    world.delay(1, 8000);
    let unlock = world.sync(1, RmaSyncKind::Unlock, &[0]);
    assert_eq!(world.finish(&[unlock, writer]), [12000, 12000]);
    assert_eq!((world.engine.advance().unwrap(), world.engine.outcome(reader.1)), (None, None));
    assert!(world.engine.break_lock());
    assert_eq!(world.finish(&[reader]), [13000]);
}
