//! Runs that no program could have made. The analysis must end, and its sums must still agree.

use proptest::prelude::*;
use rankscope_format::*;

use super::generated::config;
use super::script::*;
use crate::forward_pass::PassTuning;

fn op() -> impl Strategy<Value = Op> {
    let numbers = (0..14u8, 0..3u32, 0..4u32, 0..26u8, 0..4u32, any::<bool>());
    numbers.prop_map(|(choice, comm, peer, variant, id, flag)| {
        let (comm, tag, request) = (CommId(comm), i32::from(variant % 2), RequestId(id));
        let peer = if peer == 3 { WorldRank::OUTSIDE.0 } else { peer };
        let (rank, maybe) = (WorldRank(peer), flag.then_some(WorldRank(peer)));
        match choice {
            0 | 1 => {
                send_on(comm, peer, tag, SendMode::from_number(variant % 5).unwrap(), flag.then_some(id))
            }
            2 => recv_on(comm, peer, tag),
            3 => Op::PostRecv { comm, peer: maybe, tag: Some(tag), partitioned: variant == 0, request },
            4 => received(id, peer, tag),
            5 => [Op::Completed { request }, Op::Cancelled { request }, Op::Freed { request }]
                [usize::from(variant % 3)],
            6 => Op::Probe { comm, peer: rank, tag, bytes: EIGHT },
            7 => collective(
                comm,
                CollectiveKind::from_number(variant).unwrap(),
                0,
                Some(peer),
                flag.then_some(id),
            ),
            8 => collective(WORLD, CollectiveKind::Barrier, 0, None, flag.then_some(id)),
            9 => Op::Share { peer: rank, sent: EIGHT, received: EIGHT },
            10 => Op::Rma {
                window: comm,
                kind: RmaKind::Put,
                target: rank,
                written: EIGHT,
                read: EIGHT,
                request: None,
            },
            11 | 12 => {
                Op::Sync { window: WORLD, kind: RmaSyncKind::from_number(variant % 9).unwrap(), peer: maybe }
            }
            _ => {
                let (channel, count) =
                    (Channel::from_number(variant % 7).unwrap(), [0, 1, 3, u64::MAX][id as usize]);
                Op::Skipped { comm, channel, peer: rank, tag, count }
            }
        }
    })
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn nothing_hangs_or_panics(
        events in prop::collection::vec((0..3u32, 0..40u8, -3..6i64, 0..8i64, prop::collection::vec(op(), 0..3)), 0..400),
        hosts in 1..3u32,
        patience in prop::sample::select(&[0, 1000][..]),
    ) {
        let mut script = RunScript::new(3);
        script.comm(&[0, 1], &[]);
        script.comm(&[1, 1], &[2, WorldRank::OUTSIDE.0]);
        (0..3).for_each(|rank| script.writer.place(WorldRank(rank), "host", (rank % hosts).into()));
        let mut now = [0; 3];
        for (rank, oddity, pause, length, ops) in events {
            let enter = if oddity == 0 && length == 0 { i64::MAX / 2 } else { (now[rank as usize] + pause).max(0) };
            now[rank as usize] = (now[rank as usize] + pause).max(0) + length;
            let function = ["Finalize", "Cancel", "Test", "Put"].get(usize::from(oddity)).unwrap_or(&"Win_lock");
            script.event(rank, function, (enter, enter + length), &ops, |event| match oddity {
                4 => event.kind = EventKind::Gap,
                5 => event.nested = true,
                6..12 => event.thread = 1,
                12 => event.thread = u32::MAX,
                _ => {}
            });
        }
        let (run, _folder) = script.finish();
        Observed::of(&run, PassTuning { patience, ..TINY });
    }
}
