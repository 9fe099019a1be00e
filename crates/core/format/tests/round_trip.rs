//! What is written is read back, and damage costs only what it touches.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rankscope_format::*;

const RANKS: u32 = 3;

fn any_op() -> impl Strategy<Value = Op> {
    let peer = prop_oneof![(0..RANKS).prop_map(WorldRank), Just(WorldRank::OUTSIDE)];
    let bytes = prop_oneof![0..3u64, 0..1u64 << 40].prop_map(Bytes);
    let id = prop_oneof![0..4u32, any::<u32>()].prop_map(RequestId);
    (0..12, peer, 0..3, bytes, id, any::<bool>()).prop_map(|(choice, peer, tag, bytes, id, flag)| {
        let (comm, request, maybe_peer) = (CommId(0), flag.then_some(id), flag.then_some(peer));
        let (more, kind, maybe_tag) = (Bytes(tag as u64), CollectiveKind::Gather, (!flag).then_some(tag));
        match choice {
            0 => Op::Send { comm, peer, tag, bytes, mode: SendMode::Ready, request },
            1 => Op::Recv { comm, peer, tag, bytes, request },
            2 => Op::PostRecv { comm, peer: maybe_peer, tag: maybe_tag, partitioned: flag, request: id },
            3 => Op::Received { request: id, peer, tag, bytes },
            4 => Op::Completed { request: id },
            5 => Op::Probe { comm, peer, tag, bytes },
            6 => Op::Collective { comm, kind, root: maybe_peer, sent: bytes, received: more, request },
            7 => Op::Share { peer, sent: bytes, received: more },
            8 => Op::Rma {
                window: comm,
                kind: RmaKind::Get,
                target: peer,
                written: more,
                read: bytes,
                request,
            },
            9 => Op::Sync { window: comm, kind: RmaSyncKind::Unlock, peer: maybe_peer },
            10 => Op::Skipped { comm, channel: Channel::Recv, peer, tag, count: bytes.0 },
            _ => Op::Io { written: bytes, read: more, request },
        }
    })
}

fn any_event() -> impl Strategy<Value = Event> {
    let kind = prop_oneof![Just(EventKind::Call), Just(EventKind::Gap)];
    let (times, ops) = ((0..1i64 << 45, 0..100_000i64), prop::collection::vec(any_op(), 0..4));
    (kind, 0..2u32, 0..3u32, any::<bool>(), times, ops).prop_map(
        |(kind, site, thread, nested, (enter, took), ops)| Event {
            kind,
            site: SiteId(site),
            thread,
            nested,
            enter: Nanos(enter),
            exit: Nanos(enter + took),
            ops,
        },
    )
}

/// Gives every rank the same events, and changes the file's bytes afterwards.
fn write(folder: &Path, budget: u64, events: &[Event], damage: impl FnOnce(&mut Vec<u8>)) {
    let mut writer = RunWriter::create(folder, MadeBy::Replay, RANKS).unwrap();
    writer.set_budget(budget);
    writer.site("MPI_Isend", &[]);
    writer.site("MPI_Recv", &[]);
    for rank in (0..RANKS).map(WorldRank) {
        events.iter().for_each(|event| writer.push(rank, event).unwrap());
    }
    writer.finish().unwrap();
    let file = folder.join(layout::ALL_RANKS);
    let mut bytes = fs::read(&file).unwrap();
    damage(&mut bytes);
    fs::write(file, bytes).unwrap();
}

fn events_of(run: &Run, rank: &Rank) -> Vec<Event> {
    let mut timeline = run.timeline(rank);
    std::iter::from_fn(|| timeline.next_event().unwrap().cloned()).collect()
}

/// Enough sends, each with its own tag, to fill several blocks.
fn many_sends() -> Vec<Event> {
    let (comm, peer, mode) = (CommId(0), WorldRank(1), SendMode::Standard);
    let send =
        |tag| Op::Send { comm, peer, tag, bytes: Bytes(8), mode, request: Some(RequestId(tag as u32)) };
    let at = |tag: i32, offset| Nanos(i64::from(tag) * 100 + offset);
    (0..8000).map(|tag| Event::call(SiteId(0), at(tag, 0), at(tag, 40), vec![send(tag)])).collect()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn events_come_back_from_a_folder_and_from_its_pack(events in prop::collection::vec(any_event(), 0..300)) {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), u64::MAX, &events, |_| ());
        let (run, packed) = (Run::open(folder.path()).unwrap(), folder.path().join("packed"));
        Run::open(folder.path()).unwrap().pack(&mut fs::File::create(&packed).unwrap()).unwrap();
        for run in [run, Run::open(&packed).unwrap()] {
            prop_assert!(run.is_complete());
            prop_assert_eq!(&events_of(&run, &run.ranks[2]), &events);
            prop_assert_eq!(&run.tally(&run.ranks[2], |_| true).unwrap(), &run.ranks[2].totals);
        }
    }

    #[test]
    fn a_flipped_bit_or_a_cut_is_noticed_and_invents_nothing(place in 0.0..1.0f64, bit in 0..9u8) {
        let (folder, events) = (tempfile::tempdir().unwrap(), many_sends());
        write(folder.path(), u64::MAX, &events, |bytes| {
            let at = (place * bytes.len() as f64) as usize;
            if bit == 8 { bytes.truncate(at) } else { bytes[at] ^= 1 << bit }
        });
        match Run::open(folder.path()) {
            Err(error) => prop_assert!(bit == 8 && error.to_string().contains("cut short"), "{error}"),
            Ok(run) => {
                prop_assert!(!run.is_complete());
                for event in run.ranks.iter().flat_map(|rank| events_of(&run, rank)) {
                    prop_assert!(event.kind == EventKind::Lost || event == events[event.enter.0 as usize / 100]);
                }
            }
        }
    }

    #[test]
    fn a_group_keeps_its_members_in_order(all in Just(Vec::from_iter(0..40u32)).prop_shuffle(), len in 0..40usize) {
        let members: Vec<_> = all[..len].iter().copied().map(WorldRank).collect();
        let group: Group = members.iter().copied().collect();
        prop_assert_eq!(&group.members().collect::<Vec<_>>(), &members);
        for rank in 0..41 {
            prop_assert_eq!(group.member(CommRank(rank)), members.get(rank as usize).copied());
            let position = members.iter().position(|member| member.0 == rank);
            prop_assert_eq!(group.position(WorldRank(rank)).map(CommRank::index), position);
        }
    }
}

#[test]
fn a_lost_block_is_named_and_marked_and_the_totals_stay() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), u64::MAX, &many_sends(), |bytes| bytes[40_000] ^= 4);

    let run = Run::open(folder.path()).unwrap();
    let damage: Vec<_> = run.damage.iter().map(Damage::to_string).collect();
    assert!(
        damage[0].starts_with("ranks.rsc: bytes ") && damage[1].starts_with("rank 0: 1 of its"),
        "{damage:?}"
    );
    let kinds: Vec<_> = events_of(&run, &run.ranks[0]).iter().map(|event| event.kind).collect();
    assert_eq!(kinds.iter().filter(|&&kind| kind == EventKind::Lost).count(), 1);
    assert_eq!(kinds.last(), Some(&EventKind::Call));
    assert_eq!(run.ranks[0].totals.p2p[&WorldRank(1)].messages, 8000);
}

#[test]
fn the_budget_ends_the_timeline_but_not_the_totals() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), 1000, &many_sends(), |_| ());

    let run = Run::open(folder.path()).unwrap();
    let rank = &run.ranks[0];
    assert!((1000..1020).contains(&rank.timeline_bytes()) && !rank.has_whole_timeline());
    assert_eq!(
        rank.timeline_end,
        Some((TimelineEnd::Budget, Nanos(100 * events_of(&run, rank).len() as i64)))
    );
    assert_eq!(
        rank.totals.sites[&SiteId(0)],
        CallTotals { count: 8000, time: Nanos(320_000), bytes: Bytes(64_000) }
    );
}

#[test]
fn checkpoints_read_as_a_killed_job_and_leave_no_trace_in_a_finished_run() {
    const STEP: i64 = 3000;
    let [with, without] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let live = with.path().join(layout::ALL_RANKS_LIVE);
    let mut writers =
        [&with, &without].map(|it| RunWriter::create(it.path(), MadeBy::Simulate, RANKS).unwrap());
    for step in 1..=200 {
        for writer in &mut writers {
            let site = writer.site(&format!("MPI_Send{}", step % 7), &[]);
            for at in (step - 1) * STEP..step * STEP {
                writer.push(WorldRank(1), &Event::call(site, Nanos(at), Nanos(at + 1), Vec::new())).unwrap();
            }
        }
        let (time, open_calls) = (Nanos(step * STEP), Some(Vec::new()));
        writers[0]
            .checkpoint(vec![RankCheckpoint { rank: WorldRank(1), time, open_calls, unfinished: Vec::new() }])
            .unwrap();
        assert!(fs::metadata(&live).unwrap().len() < 1_300_000);
        if step % 50 == 1 {
            let run = Run::open(with.path()).unwrap();
            assert!(run.damage.is_empty() && run.ranks.iter().all(|rank| rank.state == RankState::Died));
            assert_eq!(run.ranks[1].totals.threads[&0].count as i64, step * STEP);
            assert_eq!(run.tally(&run.ranks[1], |_| true).unwrap(), run.ranks[1].totals);
        }
    }
    let outdated = fs::read(&live).unwrap();
    writers.into_iter().for_each(|writer| writer.finish().unwrap());
    let [one, other] = [&with, &without].map(|it| fs::read(it.path().join(layout::ALL_RANKS)).unwrap());
    assert!(one == other && !live.exists());
    fs::write(&live, outdated).unwrap();
    assert!(Run::open(with.path()).unwrap().is_complete());
}
