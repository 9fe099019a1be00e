//! Properties of the findings, on runs that a seed generates.

use rankscope_analysis::findings::FindingKind;
use rankscope_analysis::{Analysis, causes};
use rankscope_format::{
    Bytes, CollectiveKind, Communicator, Event, EventKind, Frame, MadeBy, Module, Nanos, Op, Run, RunWriter,
    SendMode, SiteId, WorldRank,
};
use rankscope_wait_states::{Activity, WaitPattern};
use tempfile::TempDir;

const LATENCY: Nanos = Nanos(300);

/// Writes a run in which each call ends a latency after all that it needs have begun.
struct RunMaker {
    folder: TempDir,
    writer: RunWriter,
    clocks: Vec<Nanos>,
}

impl RunMaker {
    fn new(ranks: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let writer = RunWriter::create(folder.path(), MadeBy::Simulate, ranks as u32).unwrap();
        let mut maker = Self { folder, writer, clocks: vec![Nanos::ZERO; ranks] };
        let init = maker.site("MPI_Init", 0);
        (0..ranks).for_each(|rank| maker.call(rank, init, Nanos::ZERO, vec![]));
        maker
    }

    fn site(&mut self, function: &str, address: u64) -> SiteId {
        let module = self.writer.module(Module::without_id("app"));
        self.writer.site(function, &[Frame { module, address }])
    }

    fn call(&mut self, rank: usize, site: SiteId, needs: Nanos, ops: Vec<Op>) {
        let (enter, exit) = (self.clocks[rank], self.clocks[rank].max(needs) + LATENCY);
        self.writer.push(WorldRank(rank as u32), &Event::call(site, enter, exit, ops)).unwrap();
        self.clocks[rank] = exit;
    }

    fn compute(&mut self, time: impl Fn(usize) -> u64) {
        self.clocks.iter_mut().enumerate().for_each(|(rank, clock)| *clock += Nanos(time(rank) as i64));
    }

    fn all_reduce(&mut self, address: u64) {
        let (site, last) = (self.site("MPI_Allreduce", address), *self.clocks.iter().max().unwrap());
        let (comm, kind, sent) = (self.writer.world(), CollectiveKind::Allreduce, Bytes(8));
        let op = Op::Collective { comm, kind, root: None, sent, received: sent, request: None };
        (0..self.clocks.len()).for_each(|rank| self.call(rank, site, last, vec![op]));
    }

    /// Each rank sends to the next, and receives with or without a loop of probes first.
    fn shift(&mut self, address: u64, polls: bool) {
        let [send, probe, receive] =
            ["MPI_Send", "MPI_Iprobe", "MPI_Recv"].map(|function| self.site(function, address));
        let (comm, tag, bytes, sent, size) =
            (self.writer.world(), 0, Bytes(8), self.clocks.clone(), self.clocks.len());
        for rank in 0..size {
            let [next, peer] = [rank + 1, rank + size - 1].map(|other| WorldRank((other % size) as u32));
            self.call(
                rank,
                send,
                Nanos::ZERO,
                vec![Op::Send { comm, peer: next, tag, bytes, mode: SendMode::Standard, request: None }],
            );
            let (now, arrival) = (self.clocks[rank], sent[peer.index()]);
            if polls && arrival > now {
                let op = Op::Polls {
                    site: probe,
                    count: 1 + (arrival - now).0 as u64 / 100,
                    time: (arrival - now).divided(2),
                };
                let event = Event { kind: EventKind::Polls, ..Event::call(probe, now, arrival, vec![op]) };
                self.writer.push(WorldRank(rank as u32), &event).unwrap();
                self.clocks[rank] = arrival;
                self.call(rank, probe, arrival, vec![Op::Probe { comm, peer, tag, bytes }]);
            }
            self.call(rank, receive, arrival, vec![Op::Recv { comm, peer, tag, bytes, request: None }]);
        }
    }

    fn finish(mut self) -> (Run, TempDir) {
        let (site, last) = (self.site("MPI_Finalize", 0), *self.clocks.iter().max().unwrap());
        (0..self.clocks.len()).for_each(|rank| self.call(rank, site, last, vec![]));
        self.writer.finish().unwrap();
        (Run::open(self.folder.path()).unwrap(), self.folder)
    }
}

fn generated(seed: u64) -> (Run, TempDir) {
    let draw = |choices: u64, keys: &[u64]| Communicator::derive_key(seed, keys) % choices;
    let mut maker = RunMaker::new(2 + draw(7, &[0]) as usize);
    for step in 0..1 + draw(30, &[1]) {
        for phase in 0..1 + draw(4, &[2]) {
            let [steady, moving, even] =
                [3, 4, 5].map(|key| [1, 200_000, 9_000_000][draw(3, &[key, phase]) as usize]);
            maker.compute(|rank| {
                even + draw(steady, &[6, phase, rank as u64]) + draw(moving, &[7, phase, rank as u64, step])
            });
            match draw(3, &[8, phase]) {
                0 => maker.all_reduce(phase),
                way => maker.shift(phase, way == 2),
            }
        }
    }
    maker.finish()
}

#[test]
fn no_share_exceeds_its_whole_and_findings_agree_with_the_table_of_delays() {
    let mut findings = 0;
    for seed in 0..150 {
        let (run, _folder) = generated(seed);
        let analysis = Analysis::of_timelines(&run, |_| {}).unwrap();
        let (profile, trace) = (&analysis.profile, analysis.trace.as_ref().unwrap());
        let efficiency = analysis.efficiency.unwrap();
        let shares = [
            efficiency.parallel,
            efficiency.load_balance,
            efficiency.communication,
            efficiency.transfer.unwrap(),
        ];
        assert!(shares.iter().all(|share| (0.0..=1.0).contains(share)), "{seed}: {efficiency:?}");
        let waits = trace.waits.iter().filter(|wait| wait.pattern != WaitPattern::WaitAtFinalize);
        assert!(waits.map(|wait| wait.time).sum::<Nanos>() <= profile.mpi(), "{seed}");
        assert!(analysis.findings.iter().map(|it| it.cost).sum::<Nanos>() <= profile.all_time(), "{seed}");
        assert!(
            analysis.findings.iter().flat_map(|it| it.saving).sum::<Nanos>() <= profile.duration,
            "{seed}"
        );
        assert!(
            analysis.findings.is_sorted_by(|a, b| a.saving >= b.saving && b.saving > Some(Nanos::ZERO)),
            "{seed}"
        );

        let delays = causes::delays(&analysis.places, trace);
        for finding in analysis.findings.iter().filter(|finding| finding.worst.is_some()) {
            let rows = || delays.iter().filter(|delay| finding.ranks.contains(&delay.rank));
            let at_site =
                rows().filter(|delay| Some(delay.activity) == finding.site.map(Activity::ComputingBefore));
            let [least, most]: [Nanos; 2] =
                [at_site.map(|it| it.cost()).sum(), rows().map(|it| it.cost()).sum()];
            assert!(Nanos::ZERO < least && (least..=most).contains(&finding.cost), "{seed}: {finding:?}");
            findings += 1;
        }
    }
    assert!(findings > 60, "{findings}");
}

#[test]
fn stretches_of_a_long_run_give_the_findings_of_the_whole() {
    let mut maker = RunMaker::new(4);
    for step in 0..30_000 {
        maker.compute(|rank| if step / 100 % 4 == rank { 9000 } else { 3000 });
        maker.all_reduce(1);
        maker.compute(|rank| if rank == 2 { 5000 } else { 2500 });
        maker.shift(2, true);
        maker.all_reduce(3);
        if step == 12_345 {
            maker.compute(|rank| if rank == 1 { 120_000_000 } else { 0 });
            maker.all_reduce(4);
        }
    }
    let (run, _folder) = maker.finish();
    let estimated = Analysis::new(
        &run,
        Some(rankscope_wait_states::analyse_beside(&run, Some(0.15), |_| {}, |_| {}).unwrap()),
    );
    let whole = Analysis::of_timelines(&run, |_| {}).unwrap();
    let matching = |analysis: &Analysis| {
        analysis.trace.as_ref().map(|trace| (trace.matching.messages, trace.matching.unmatched)).unwrap()
    };
    assert!(matching(&estimated).0 < matching(&whole).0 / 4 && matching(&estimated).1 == 0);
    let delays = |analysis: &Analysis| {
        Vec::from_iter(analysis.findings.iter().filter(|it| it.kind != FindingKind::TinyMessages).cloned())
    };
    assert_eq!([delays(&estimated).len(), delays(&whole).len()], [3, 3], "{:#?}", estimated.findings);
    for (estimate, exact) in delays(&estimated).iter().zip(delays(&whole)) {
        assert_eq!((estimate.kind, estimate.site, &estimate.ranks), (exact.kind, exact.site, &exact.ranks));
        assert!(
            (estimate.saving.unwrap().seconds() / exact.saving.unwrap().seconds() - 1.0).abs() < 0.15,
            "{estimate:?} {exact:?}"
        );
    }
}
