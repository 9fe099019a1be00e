use rankscope_engine::{CollectivePart, EngineRequest, PeerShare};
use rankscope_format::CollectiveKind::{self, *};
use rankscope_format::{Bytes, Flow, Group, WorldRank};

use crate::World;

const LATE: u64 = 1_000_000_000;

impl World {
    fn begin(
        &mut self,
        rank: u32,
        kind: CollectiveKind,
        root: u32,
        bytes: u64,
        peers: &[u32],
    ) -> (usize, EngineRequest) {
        let (sent, received) = (Bytes(bytes), Bytes(bytes));
        let shares: Vec<_> =
            peers.iter().map(|&peer| PeerShare { peer: WorldRank(peer), sent, received }).collect();
        let root = matches!(kind.flow(), Flow::FromRoot | Flow::ToRoot).then_some(WorldRank(root));
        let part = CollectivePart {
            context: self.context,
            kind,
            root,
            sent,
            received,
            shares: &shares,
            is_blocking: true,
        };
        (rank as usize, self.engine.collective(self.actors[rank as usize], &part))
    }

    fn all(&mut self, kind: CollectiveKind, root: u32, bytes: u64) -> Vec<i64> {
        let ranks: Vec<_> = (0..self.actors.len() as u32).collect();
        let requests: Vec<_> =
            ranks.iter().map(|&rank| self.begin(rank, kind, root, bytes, &ranks)).collect();
        self.finish(&requests)
    }

    /// Panics if a message is left over. Returns the number of messages and their bytes.
    fn traffic(&mut self) -> (u64, u64) {
        assert_eq!(self.engine.advance().unwrap(), None);
        let messages = self.engine.profile().messages;
        (messages.iter().map(|each| each.count).sum(), messages.iter().map(|each| each.bytes.0).sum())
    }
}

/// With each rank late in turn, the collective ends, and not before its data can have come.
fn holds_up_those_who_need_a_late_rank(setting: &str, kind: CollectiveKind, size: u32, bytes: u64) {
    let root = size / 2;
    for late in 0..size {
        let mut world = World::new(size, &[setting, "smpi/send-is-detached-thresh:100"]);
        world.delay(late as usize, LATE);
        for (rank, clock) in (0..).zip(world.all(kind, root, bytes)) {
            let needs_it = match kind.flow() {
                Flow::FromRoot => late == root,
                Flow::ToRoot => rank == root,
                Flow::Prefix => late < rank,
                _ => true,
            };
            assert!(
                !needs_it || clock >= LATE as i64,
                "{setting} {kind:?} of {size}: {rank} left before {late} came"
            );
        }
    }
}

#[test]
fn every_algorithm_ends_and_carries_everyones_data() {
    let keyed = [
        ("allgather", Allgather),
        ("allgatherv", Allgatherv),
        ("allreduce", Allreduce),
        ("alltoall", Alltoall),
        ("alltoallv", Alltoallv),
        ("barrier", Barrier),
        ("bcast", Bcast),
        ("gather", Gather),
        ("reduce", Reduce),
        ("reduce_scatter", ReduceScatter),
        ("scan", Scan),
        ("exscan", Exscan),
        ("scatter", Scatter),
    ];
    for (key, kind) in keyed {
        let refusal = crate::machine(1, 1, &[&format!("smpi/{key}:?")]).unwrap_err().to_string();
        for name in refusal.split_once("choose from ").unwrap().1.split(", ") {
            for (size, bytes) in
                [1, 2, 3, 5, 8, 13, 18].into_iter().flat_map(|size| [(size, 8), (size, 9000)])
            {
                holds_up_those_who_need_a_late_rank(&format!("smpi/{key}:{name}"), kind, size, bytes);
            }
        }
    }
    for kind in [Gatherv, Scatterv, Alltoallw, ReduceScatterBlock, NeighborAlltoall, CommCreate, WinFree] {
        holds_up_those_who_need_a_late_rank("smpi/coll-selector:mpich", kind, 6, 200);
    }
}

#[test]
fn algorithms_send_the_messages_that_the_textbooks_count() {
    for (setting, kind, expected) in [
        ("smpi/bcast:binomial", Bcast, (7, 7 * 800)),
        ("smpi/bcast:scatter_ring", Bcast, (7 + 56, 12 * 100 + 56 * 100)),
        ("smpi/gather:binomial", Gather, (7, 12 * 800)),
        ("smpi/allreduce:rdb", Allreduce, (24, 24 * 800)),
        ("smpi/allreduce:ring", Allreduce, (112, 112 * 100)),
        ("smpi/allreduce:rabenseifner", Allreduce, (48, 8 * 2 * 700)),
        ("smpi/allgather:bruck", Allgather, (24, 56 * 800)),
        ("smpi/alltoall:bruck", Alltoall, (24, 24 * 4 * 800)),
        ("smpi/alltoall:pairwise", Alltoall, (56, 56 * 800)),
        ("smpi/reduce_scatter:recursive_halving", ReduceScatterBlock, (24, 56 * 800)),
    ] {
        let mut world = World::new(8, &[setting]);
        world.all(kind, 3, 800);
        assert_eq!(world.traffic(), expected, "{setting}");
    }
}

#[test]
fn recursive_doubling_takes_a_round_for_each_bit() {
    assert_eq!(World::new(16, &["smpi/allreduce:rdb"]).all(Allreduce, 0, 500), [4 * 1500; 16]);
}

#[test]
fn an_intercommunicator_joins_each_group_to_the_other() {
    let sides = [vec![4, 0], vec![1, 2, 3]];
    for kind in [Barrier, Allreduce, Allgatherv, Alltoall] {
        let mut world = World::new(5, &[]);
        let [first, second] =
            sides.each_ref().map(|side| side.iter().copied().map(WorldRank).collect::<Group>());
        world.context = world.engine.define(first, Some(second));
        world.delay(0, LATE);
        let begin = |rank| world.begin(rank, kind, 0, 8, &sides[usize::from(sides[0].contains(&rank))]);
        let clocks = [0, 1, 2, 3, 4].map(begin);
        assert!(world.finish(&clocks)[1..4].iter().all(|&clock| clock > LATE as i64), "{kind:?}");
    }
}
