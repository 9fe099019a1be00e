//! A recorded job, seen both through `report --json` and through its timelines.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{self as format, CommId, Event, Op, Rank, Totals, WorldRank};
use rankscope_testkit::{FinishedJob, Job, Mpi, Report};

use crate::shim::parity::assert_same_simulated;

pub struct Recorded {
    pub job: FinishedJob,
    pub report: Report,
    pub run: format::Run,
}

/// One end of a message: the other rank, the tag and the bytes.
pub type Message = (u32, i32, u64);

impl Recorded {
    /// Records a listed program, checks what must hold for any run, and compares it with its simulation.
    #[track_caller]
    pub fn program(mpi: Mpi, name: &str) -> Recorded {
        let job = Job::new(mpi, name).untimed();
        let recorded = Recorded::job(&job);
        // Intel's programs are MPICH 5's.
        if mpi != Mpi::Intel {
            assert_same_simulated(&job, &recorded).assert_messages_pair_up();
        }
        recorded
    }

    #[track_caller]
    pub fn job(job: &Job) -> Recorded {
        let recorded = Recorded::unchecked(job.record());
        recorded.assert_whole();
        recorded.assert_messages_pair_up();
        recorded.assert_collectives_agree();
        recorded
    }

    #[track_caller]
    pub fn unchecked(job: FinishedJob) -> Recorded {
        let run = format::Run::open(job.path()).unwrap_or_else(|error| panic!("{error}\n{}", job.output));
        Recorded { report: job.report(), job, run }
    }

    pub fn rank(&self, rank: u32) -> &Rank {
        self.run.rank(WorldRank(rank)).expect("the rank was recorded")
    }

    /// A rank's events, each with its function's name.
    pub fn events(&self, rank: u32) -> Vec<(&str, Event)> {
        let mut timeline = self.run.timeline(self.rank(rank));
        let mut events = Vec::new();
        while let Some(event) = timeline.next_event().unwrap() {
            events.push((self.run.sites[event.site.index()].function.as_str(), event.clone()));
        }
        events
    }

    pub fn ops(&self, rank: u32) -> Vec<Op> {
        self.events(rank).into_iter().flat_map(|(_, event)| event.ops).collect()
    }

    /// What each call of one function did. Failed polls are left out.
    pub fn calls(&self, rank: u32, function: &str) -> Vec<Vec<Op>> {
        let calls = self.events(rank).into_iter().filter(|(_, event)| event.kind == format::EventKind::Call);
        calls.filter(|(name, _)| *name == function).map(|(_, event)| event.ops).collect()
    }

    pub fn sent(&self, rank: u32) -> Vec<Message> {
        self.sends(rank).into_iter().map(|(_, message)| message).collect()
    }

    /// In the order in which the receives were posted.
    pub fn received(&self, rank: u32) -> Vec<Message> {
        self.receives(rank).into_iter().map(|(_, message)| message).collect()
    }

    pub fn sends(&self, rank: u32) -> Vec<(CommId, Message)> {
        let send = |op| match op {
            Op::Send { comm, peer, tag, bytes, .. } => Some((comm, (peer.0, tag, bytes.0))),
            _ => None,
        };
        self.ops(rank).into_iter().filter_map(send).collect()
    }

    fn receives(&self, rank: u32) -> Vec<(CommId, Message)> {
        let ops = self.ops(rank);
        let outcome = |op: &Op| match *op {
            Op::Received { request, peer, tag, bytes } => Some((request, (peer.0, tag, bytes.0))),
            _ => None,
        };
        let outcomes: BTreeMap<_, _> = ops.iter().filter_map(outcome).collect();
        let receive = |op| match op {
            Op::Recv { comm, peer, tag, bytes, .. } => Some((comm, (peer.0, tag, bytes.0))),
            Op::PostRecv { comm, request, .. } => Some((comm, *outcomes.get(&request)?)),
            _ => None,
        };
        ops.into_iter().filter_map(receive).collect()
    }

    /// Checks all of a rank's counts against a list like `Init Send=3 Finalize`.
    #[track_caller]
    pub fn assert_counts(&self, rank: u32, expected: &str) {
        assert_eq!(without_prefix(self.report.counts(rank.into())), table(expected), "calls of rank {rank}");
    }

    /// Checks all of a rank's bytes against a list like `Send=24 Bcast=8`.
    #[track_caller]
    pub fn assert_bytes(&self, rank: u32, expected: &str) {
        let found = without_prefix(self.report.bytes_by_function(rank.into()));
        assert_eq!(found, table(expected), "bytes of rank {rank}");
    }

    /// Every rank finalized with nothing to warn of, its totals are its timeline's, and its requests ended once.
    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.report["complete"], true, "{:?}\n{}", self.run.damage, self.job.output);
        assert!(self.run.notes.is_empty(), "{:?}", self.run.notes);
        assert!(self.report.rows("open_calls").is_empty(), "{}", self.report["open_calls"]);
        for rank in 0..self.run.world_size {
            self.assert_totals_are_the_timelines(rank);
            let ops = self.ops(rank);
            let (mut begun, mut ended): (Vec<_>, Vec<_>) =
                (ops.iter().filter_map(Op::begins).collect(), ops.iter().filter_map(Op::ends).collect());
            begun.sort_unstable();
            ended.sort_unstable();
            assert!(begun.windows(2).all(|pair| pair[0] != pair[1]), "rank {rank} uses a request id twice");
            assert_eq!(begun, ended, "requests of rank {rank}");
        }
        crate::predicting::assert_replays(&self.job.path());
    }

    /// The recorder keeps totals and timeline apart, so each is a check on the other.
    #[track_caller]
    pub fn assert_totals_are_the_timelines(&self, rank: u32) {
        let (mut kept, mut tallied) =
            (self.rank(rank).totals.clone(), self.run.tally(self.rank(rank), |_| true).unwrap());
        for (site, kept) in &kept.sites {
            // Each event's ends are rounded to nanoseconds, and the totals only once.
            let time = tallied.sites.get(site).map_or(0, |tallied| tallied.time.0);
            let function = &self.run.sites[site.index()].function;
            assert!(
                kept.time.0.abs_diff(time) <= 2 * kept.count,
                "{function} on rank {rank}: {kept:?}, but {:?}",
                tallied.sites.get(site)
            );
        }
        for totals in [&mut kept, &mut tallied] {
            forget_times(totals);
        }
        assert_eq!(kept, tallied, "totals and timeline of rank {rank}");
    }

    /// On each channel, the sizes sent are the sizes received, in the same order.
    #[track_caller]
    pub fn assert_messages_pair_up(&self) {
        let [mut sent, mut received] = [(); 2].map(|()| BTreeMap::<_, Vec<u64>>::new());
        let in_world = |(_, (peer, ..)): &(CommId, Message)| *peer != WorldRank::OUTSIDE.0;
        for rank in 0..self.run.world_size {
            for (comm, (target, tag, bytes)) in self.sends(rank).into_iter().filter(in_world) {
                sent.entry((comm, rank, target, tag)).or_default().push(bytes);
            }
            for (comm, (source, tag, bytes)) in self.receives(rank).into_iter().filter(in_world) {
                received.entry((comm, source, rank, tag)).or_default().push(bytes);
            }
        }
        assert_eq!(sent, received, "sizes by communicator, source, target and tag");
    }

    /// All members of a communicator saw the same collectives on it.
    #[track_caller]
    fn assert_collectives_agree(&self) {
        let mut seen = BTreeMap::<CommId, BTreeMap<u32, Vec<_>>>::new();
        for rank in 0..self.run.world_size {
            for op in self.ops(rank) {
                if let Op::Collective { comm, kind, .. } = op {
                    seen.entry(comm).or_default().entry(rank).or_default().push(kind);
                }
            }
        }
        for (comm, by_rank) in seen {
            let comm = self.run.comms[comm.index()];
            let groups = [comm.group].into_iter().chain(comm.other_group);
            let members = groups.flat_map(|group| self.run.groups[group.index()].members());
            let members: BTreeSet<_> =
                members.filter(|&rank| rank != WorldRank::OUTSIDE).map(|rank| rank.0).collect();
            let first = by_rank.values().next();
            assert!(members.iter().eq(by_rank.keys()), "members {members:?}, but {by_rank:?}");
            assert!(by_rank.values().all(|kinds| Some(kinds) == first), "{by_rank:?}");
        }
    }
}

fn forget_times(totals: &mut Totals) {
    let rows =
        totals.sites.values_mut().chain(totals.failed_polls.values_mut()).chain(totals.threads.values_mut());
    rows.for_each(|row| row.time = Default::default());
}

fn table(list: &str) -> BTreeMap<&str, u64> {
    let entries = list.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "1")));
    entries.map(|(name, number)| (name, number.parse().unwrap())).filter(|&(_, number)| number > 0).collect()
}

fn without_prefix(column: BTreeMap<&str, u64>) -> BTreeMap<&str, u64> {
    column.into_iter().map(|(name, number)| (name.strip_prefix("MPI_").unwrap_or(name), number)).collect()
}
