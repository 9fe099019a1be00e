//! Jobs that have not finished: who waits for whom, and whether that can ever end.
//!
//! A rank in a call is not yet stuck, and snapshots of different ranks are up to a second apart. So a
//! call counts only once it has been open for a while, at a moment that all snapshots cover
//! ([`needs`]). Ranks that compute, or of which nothing is known, may free those that wait for them, and
//! these may free others. A cycle among the ranks that remain is a deadlock ([`graph`]).

mod collectives;
mod graph;
mod groups;
mod locks;
mod needs;
mod partners;
mod verdicts;

use rankscope_format::{Action, Function, OpenCall, Rank, RankState, Run, WorldRank};
use rankscope_wait_states::WaitAnalysis;

pub use collectives::CollectiveMismatch;
pub use groups::{AwaitedPeers, RankGroup};
pub use verdicts::{HangVerdict, VerdictKind};

use crate::CallPaths;

/// Where the ranks of an unfinished job stand.
pub struct HangReport {
    /// The ranks that wait for each other in a cycle, in order.
    pub deadlock: Vec<WorldRank>,
    /// The ranks of cycles that a rank could still break, between two polls or from a new thread.
    pub suspected: Vec<WorldRank>,
    /// What is wrong, the gravest first.
    pub verdicts: Vec<HangVerdict>,
    /// Every recorded rank, with those that the verdicts name first.
    pub groups: Vec<RankGroup>,
}

impl HangReport {
    pub(crate) fn of(run: &Run, places: &CallPaths, trace: Option<&WaitAnalysis>) -> Option<Self> {
        let ends_earlier = run.part.as_ref().is_some_and(|part| !part.has_end);
        if ends_earlier || run.ranks.iter().all(|rank| rank.state == RankState::Finalized) {
            return None;
        }
        let instances = collectives::OpenCollectives::of(run);
        let blocked = needs::of(run, trace, &instances);
        let outcome = graph::solve(run, &blocked, &instances);
        let members = |certain| {
            let cycles = outcome.cycles.iter().filter(|cycle| cycle.is_certain == certain);
            let mut ranks: Vec<_> = cycles.flat_map(|cycle| cycle.members.iter().copied()).collect();
            ranks.sort_unstable();
            ranks
        };
        let verdicts = verdicts::of(run, places, &blocked, &instances, &outcome);
        let groups = groups::of(run, places, &blocked, &instances, &verdicts);
        Some(Self { deadlock: members(true), suspected: members(false), verdicts, groups })
    }
}

/// The collectives on which two members disagree, whether or not the job hangs because of them.
pub fn mismatches(run: &Run, trace: Option<&WaitAnalysis>) -> Vec<CollectiveMismatch> {
    let mut found = collectives::OpenCollectives::of(run).mismatches;
    let in_timelines =
        trace.into_iter().flat_map(|trace| &trace.matching.mismatches).map(|mismatch| CollectiveMismatch {
            comm_key: run.comms[mismatch.comm.index()].key,
            number: mismatch.number,
            sides: mismatch.calls.iter().map(|call| (call.site, None, vec![call.rank])).collect(),
        });
    found.extend(in_timelines);
    // Whatever follows a communicator's first mismatch is likely to be its consequence.
    found.sort_by_key(|mismatch| (mismatch.comm_key, mismatch.number));
    found.dedup_by_key(|mismatch| mismatch.comm_key);
    found
}

fn function(run: &Run, call: &OpenCall) -> &'static Function {
    run.sites[call.site.index()].spec()
}

/// Whether a rank has said that it will take part in nothing more.
fn has_retired(run: &Run, rank: &Rank) -> bool {
    rank.state == RankState::Finalized
        || rank.open_calls.iter().any(|call| function(run, call).action == Action::Finalize)
}

#[cfg(test)]
mod tests {
    use rankscope_format::{
        Awaited, AwaitedKind, Bytes, CollectiveKind, CommId, Communicator, Event, GroupId, MadeBy, Nanos, Op,
        RunWriter,
    };

    use super::*;
    use crate::Analysis;

    /// The verdicts on a run in which rank 1 is killed in a broadcast whose root has finalized.
    fn verdicts_when(root_has_broadcast: bool) -> Vec<VerdictKind> {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 2).unwrap();
        let (site, kind, root) = (writer.site("MPI_Bcast", &[]), CollectiveKind::Bcast, Some(WorldRank(0)));
        if root_has_broadcast {
            let (sent, received) = (Bytes(8), Bytes::ZERO);
            let op = Op::Collective { comm: CommId(0), kind, root, sent, received, request: None };
            writer.push(WorldRank(0), &Event::call(site, Nanos(1), Nanos(2), vec![op])).unwrap();
        }
        let awaited = vec![Awaited {
            kind: AwaitedKind::Collective,
            comm_key: Communicator::WORLD_KEY,
            peers: GroupId(0),
            peer: root,
            tag: None,
            collective: Some((kind, 0)),
            request: None,
        }];
        let open = OpenCall { thread: 0, site, enter: Nanos(1), polling: false, awaited, unlisted: 0 };
        writer.died(WorldRank(1), Nanos(10), vec![open]);
        writer.finish().unwrap();
        let run = Run::open(folder.path()).unwrap();
        let hang_report = Analysis::of_timelines(&run, |_| {}).unwrap().hang_report.unwrap();
        hang_report.verdicts.iter().map(|verdict| verdict.kind).collect()
    }

    #[test]
    fn a_finalized_rank_abandons_only_collectives_that_it_has_not_made() {
        assert!(verdicts_when(false).contains(&VerdictKind::Abandoned));
        assert!(!verdicts_when(true).contains(&VerdictKind::Abandoned));
    }
}
