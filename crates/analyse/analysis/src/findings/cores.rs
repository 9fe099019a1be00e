//! Findings about threads that have no core, and cores whose threads have no work.

use std::collections::BTreeSet;

use rankscope_format::samples::{Launcher, SamplingSetup};
use rankscope_format::{Nanos, ThreadState, WorldRank};

use super::stalled_threads::LostTime;
use super::work_groups::WorkGroup;
use super::{CostScale, Finding, FindingKind};
use crate::code::{RankThreads, StackContrast};
use crate::words::{self, agree, counted, numbered, percent, ratio};
use crate::{Analysis, RankTime};

/// In a shorter run, ranks share their cores with the launcher and with each other's start.
const SETTLED: Nanos = Nanos(250_000_000);
/// The share of all threads' time that they must idle for.
const IDLING: f64 = 0.1;

/// `groups` are the delays in which the late rank mostly had no core.
pub(super) fn shared_core<'a>(
    scale: &'a CostScale<'a>,
    groups: impl Iterator<Item = &'a WorkGroup<'a>>,
) -> Option<Finding> {
    use ThreadState::Preempted;
    let Analysis { run, profile, code, .. } = scale.analysis;
    let ranks = &code.as_ref().filter(|_| profile.duration >= SETTLED)?.ranks;
    let lost = |(threads, time): (&Option<RankThreads>, &RankTime)| {
        let threads = threads.as_ref().filter(|threads| threads.lacks_cores_throughout);
        threads.map_or(Nanos::ZERO, |it| {
            time.computation.times(ratio(it.times[Preempted], it.times.working()))
                + time.mpi.times(ratio(it.preempted_in_mpi, it.mpi))
        })
    };
    let lost = LostTime::new(scale, ranks.iter().zip(&profile.ranks).map(lost).collect(), groups);
    scale.matters(lost.cost().divided(2)).then_some(())?;

    let worst = (0..ranks.len()).max_by_key(|&index| lost.own[index])?;
    let (threads, rank) = (ranks[worst].as_ref()?, &run.ranks[worst]);
    let on_host = run.ranks.iter().zip(ranks).filter(|(other, _)| other.host == rank.host);
    let on_host: Vec<_> =
        on_host.filter_map(|(other, threads)| Some((other.rank, threads.as_ref()?))).collect();
    let (evidence, advice) =
        why_shared(rank.sampling()?, &run.hosts[rank.host], (rank.rank, threads), &on_host);
    let text = format!(
        "{} {} ready to run but without a core for {}{} of the time, {}. {evidence}",
        words::ranks(lost.ranks.iter().copied()),
        agree(lost.ranks.len(), "is", "are"),
        agree(lost.ranks.len(), "", "up to "),
        percent(ratio(lost.own[worst], profile.ranks[worst].recorded())),
        lost.consequence(),
    );
    // A rank that is without a core while it only waits loses nothing.
    let outside = |index: usize| {
        ranks[index].as_ref().map_or(Nanos::ZERO, |it| {
            profile.ranks[index].computation.times(ratio(it.times[Preempted], it.times.working()))
        })
    };
    let finding = lost.finding(FindingKind::SharedCore, &text, &advice);
    Some(Finding { saving: finding.saving.map(|saving| saving.min(scale.spare(outside))), ..finding })
}

/// The evidence and the advice for one rank, which is among those `on_host`.
fn why_shared(
    setup: &SamplingSetup,
    host: &str,
    (rank, own): (WorldRank, &RankThreads),
    on_host: &[(WorldRank, &RankThreads)],
) -> (String, String) {
    let allowed: BTreeSet<_> = own.cores.iter().collect();
    let confined: Vec<_> =
        on_host.iter().filter(|(_, other)| other.cores.iter().all(|core| allowed.contains(core))).collect();
    let (wanting, all): (u32, u32) =
        (confined.iter().map(|(_, it)| it.active).sum(), on_host.iter().map(|(_, it)| it.active).sum());
    let (cores, binding) =
        (numbered("core", own.cores.iter().copied()), binding(setup.launcher, own.active.max(1)));
    if all > setup.host_cores {
        let evidence = format!(
            "{host} has {} for {}.",
            counted(setup.host_cores.into(), "core"),
            counted(all.into(), "busy thread")
        );
        (
            words::capitalised(&format!("the host {evidence}")),
            format!("Start fewer ranks or threads on each host, and bind them with {binding}."),
        )
    } else if own.active as usize > allowed.len() && !allowed.is_empty() {
        (
            format!("The {} threads of rank {rank} may only use {cores}.", own.active),
            format!("Give each thread a core, with {binding}."),
        )
    } else if wanting as usize > allowed.len() && !allowed.is_empty() {
        let evidence =
            format!("{} may only use {cores}.", words::ranks(confined.iter().map(|(rank, _)| *rank)));
        (
            words::capitalised(&evidence),
            format!(
                "Let the job use more cores, without a `taskset` around it, and bind the ranks with {binding}."
            ),
        )
    } else {
        let evidence = format!("Rank {rank} may use {cores} of the host {host}.");
        (
            evidence,
            format!(
                "Look for other processes there and for a processor quota, and bind the ranks with {binding}."
            ),
        )
    }
}

/// The options that give each of a rank's threads a core.
pub fn binding(launcher: Launcher, threads: u32) -> String {
    match (launcher, threads) {
        (Launcher::OpenMpi, 1) => "`mpirun --bind-to core`".into(),
        (Launcher::OpenMpi, _) => format!("`mpirun --map-by slot:PE={threads}` or `--bind-to none`"),
        (Launcher::Hydra, 1) => "`mpiexec -bind-to core`".into(),
        (Launcher::Hydra, _) => format!("`mpiexec -bind-to core:{threads}`"),
        (Launcher::IntelMpi, 1) => "`I_MPI_PIN_DOMAIN=core`".into(),
        (Launcher::IntelMpi, _) => "`I_MPI_PIN_DOMAIN=omp`".into(),
        (Launcher::Slurm, _) => format!("`srun --cpus-per-task={threads} --cpu-bind=cores`"),
        (Launcher::Unknown, _) => "the launcher's binding option, or `taskset`".into(),
    }
}

/// Threads that share a core idle because of that, so the ranks of a `shared_core` finding are left out.
pub(super) fn idle_threads(scale: &CostScale, shared_core: Option<&Finding>) -> Option<Finding> {
    let Analysis { run, profile, code, .. } = scale.analysis;
    let code = code.as_ref()?;
    // While a rank is in MPI its team idles too, which the findings about that time account for.
    let idle = |index: usize| {
        let is_shared =
            shared_core.is_some_and(|finding| finding.ranks.binary_search(&run.ranks[index].rank).is_ok());
        let threads = code.ranks[index].as_ref().filter(|threads| threads.team > 1 && !is_shared);
        threads.map_or((Nanos::ZERO, 1), |it| {
            (
                (it.times[ThreadState::Idle] - profile.ranks[index].mpi.times((it.team - 1).into()))
                    .max(Nanos::ZERO),
                it.team as usize,
            )
        })
    };
    let all = || (0..run.ranks.len()).map(idle);
    let (cost, capacity) =
        (all().map(|(time, _)| time).sum(), code.ranks.iter().flatten().map(RankThreads::capacity).sum());
    (ratio(cost, capacity) >= IDLING).then_some(())?;
    let ((most, team), gain) = (all().max()?, |index| idle(index).0.divided(idle(index).1));
    let ranks: Vec<_> = run
        .ranks
        .iter()
        .zip(all())
        .filter(|(_, (time, _))| ratio(*time, most) >= 1.0 / 3.0)
        .map(|(rank, _)| rank.rank)
        .collect();

    let is_parallel = |stack| code.names.lines(stack).any(|line| code.names.function(line).is_openmp_runtime);
    let leaders = || {
        code.team_leaders
            .iter()
            .filter(|(stack, _)| stack.is_some())
            .map(|(&stack, times)| (stack, times.working()))
    };
    let serial: Nanos = leaders().filter(|&(stack, _)| !is_parallel(stack)).map(|(_, time)| time).sum();
    let is_serial = code.missing.is_some() || ratio(serial, cost) * (team - 1) as f64 >= 0.5;
    let contrast = |(stack, time)| StackContrast {
        stack,
        time,
        usual: if is_parallel(stack) == is_serial { time } else { Nanos::ZERO },
    };
    let culprit = code.culprit(leaders().map(contrast));
    let within = culprit.as_ref().map(|culprit| format!(" in {culprit}")).unwrap_or_default();
    let (why, advice) = match is_serial {
        true => (
            format!("while one thread works alone{within}"),
            "Make that work parallel, or run more ranks with fewer threads each.",
        ),
        false => (
            format!("waiting for the slowest in a parallel region{within}"),
            "Share that work out more evenly, as with `schedule(dynamic)`.",
        ),
    };
    let text = format!(
        "The OpenMP threads of {} idle for {} ({} of all threads' time) {why}.",
        words::ranks(ranks.iter().copied()),
        words::time(cost),
        percent(ratio(cost, capacity)),
    );
    let saving = (0..run.ranks.len()).map(gain).max()?.min(scale.spare(gain));
    Some(Finding { ranks, culprit, ..Finding::new(FindingKind::IdleThreads, &text, advice, cost, saving) })
}
