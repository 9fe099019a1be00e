//! What the test job tells of a site.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitStatus;

use rankscope_analysis::{findings, words};
use rankscope_format::samples::Launcher;
use rankscope_format::{Nanos, Rank, Run};

use super::rank::RankFacts;
use crate::{cache, empty_run};

/// Wall clocks that differ by more put jobs and spawned processes in the wrong order.
const LARGEST_OFFSET: Nanos = Nanos(1_000_000_000);

pub struct SiteCheck {
    pub topic: &'static str,
    pub text: String,
    /// Present if it is a problem.
    pub fix: Option<String>,
}

fn fine(topic: &'static str, text: impl Into<String>) -> SiteCheck {
    SiteCheck { topic, text: text.into(), fix: None }
}

fn problem(topic: &'static str, text: impl Into<String>, fix: impl Into<String>) -> SiteCheck {
    SiteCheck { topic, text: text.into(), fix: Some(fix.into()) }
}

pub struct TestJob<'a> {
    pub status: ExitStatus,
    pub ranks: Vec<RankFacts>,
    pub library: &'a Path,
    pub folder: &'a Path,
    pub run: &'a Path,
}

impl TestJob<'_> {
    /// It stops at a problem that would explain the later ones.
    pub fn check(&self) -> Vec<SiteCheck> {
        if self.ranks.is_empty() {
            let fix = "after `--` name a launcher and no program, and install rankscope where every host can run it";
            return vec![problem(
                "launcher",
                format!("no rank started; the launcher ended with {}", self.status),
                fix,
            )];
        }
        let mut checks = vec![self.mpi(), self.cache(), self.shared_folder()];
        if checks.iter().all(|check| check.fix.is_none()) {
            let run = Run::open(self.run).ok();
            checks.push(self.recorder(run.as_ref()));
            checks.extend(run.iter().flat_map(|run| [sampling(run), self.clocks(run), binding(run)]));
        }
        checks
    }

    /// The first few hosts whose ranks are `wanted`.
    fn hosts(&self, wanted: impl Fn(&RankFacts) -> bool) -> Option<String> {
        const NAMED: usize = 5;
        let all =
            BTreeSet::from_iter(self.ranks.iter().filter(|rank| wanted(rank)).map(|rank| rank.host.as_str()));
        let more = if all.len() > NAMED { format!(" and {} more", all.len() - NAMED) } else { String::new() };
        (!all.is_empty()).then(|| Vec::from_iter(all.into_iter().take(NAMED)).join(", ") + &more)
    }

    fn mpi(&self) -> SiteCheck {
        let (started, fix) =
            (self.ranks.len(), "load the module of the launcher's MPI, or name its file with --library");
        match self.ranks.iter().map(|rank| rank.mpi.as_ref()).collect::<Result<Vec<_>, _>>().map(|all| all[0])
        {
            Err(why) => problem(
                "MPI",
                format!("on {}: {why}", self.hosts(|it| it.mpi.is_err()).unwrap_or_default()),
                fix,
            ),
            Ok((size, name)) if *size < started => {
                let text = format!(
                    "{started} processes started, but {name} sees {size}, so it does not know this launcher"
                );
                problem("MPI", text, format!("{fix}; under srun, try --mpi=pmix or --mpi=pmi2"))
            }
            Ok((size, name)) if *size > started || !self.status.success() => {
                let text = format!(
                    "{started} of {name}'s {size} ranks answered, and the launcher ended with {}",
                    self.status
                );
                problem("MPI", text, "see the launcher's messages above, and try it without rankscope")
            }
            Ok((size, name)) => {
                let hosts = self.hosts(|_| true).unwrap_or_default();
                fine("MPI", format!("{name}, {} on {hosts}", words::counted(*size as u64, "rank")))
            }
        }
    }

    fn cache(&self) -> SiteCheck {
        let folder = self.library.ancestors().nth(2).unwrap_or(self.library).display();
        self.hosts(|rank| !rank.reads_cache).map_or(
            fine("cache", format!("every host reads {folder}")),
            |hosts| {
                problem(
                    "cache",
                    format!("{hosts} cannot read {folder}"),
                    format!("set {} to a folder that all hosts share", cache::OVERRIDE),
                )
            },
        )
    }

    fn shared_folder(&self) -> SiteCheck {
        let folder = self.folder.display();
        self.hosts(|rank| !rank.writes_folder).map_or(fine("folder", format!("every host writes in {folder}")), |hosts| {
            let fix = "put runs on a shared file system with `rankscope run -o`, and check that one with --folder";
            problem("folder", format!("{hosts} cannot write in {folder}"), fix)
        })
    }

    fn recorder(&self, run: Option<&Run>) -> SiteCheck {
        let recorded = run.map_or(0, |run| run.ranks.len());
        match (
            empty_run::why_empty(self.run, &[]).filter(|_| run.is_none_or(|run| !run.notes.is_empty())),
            run,
        ) {
            (None, Some(run)) if run.is_complete() => fine("recorder", "every rank was recorded"),
            (Some(why), _) => {
                problem("recorder", why, "remove that cause; a full disk and `ulimit -f` are the usual ones")
            }
            _ => problem(
                "recorder",
                format!("{recorded} of {} ranks were recorded whole", self.ranks.len()),
                "if LD_PRELOAD does not reach them, record from inside: LAUNCHER rankscope run -o RUN -- PROGRAM",
            ),
        }
    }

    fn clocks(&self, run: &Run) -> SiteCheck {
        let clocks = rankscope_wait_states::align_clocks(run, |_| {}).unwrap_or_default();
        let offset = clocks.corrections.iter().map(|it| Nanos(it.offset.0.abs())).max().unwrap_or_default();
        if let Some(hosts) = self.hosts(|rank| !rank.has_counter) {
            let text = format!(
                "the kernel of {hosts} does not trust the time-stamp counter, so each call costs more"
            );
            return problem(
                "clocks",
                text,
                "ask for the clock source tsc; `dmesg | grep clocksource` says why it was dropped",
            );
        }
        match clocks.uncertainty() {
            _ if offset > LARGEST_OFFSET => problem(
                "clocks",
                format!("the hosts' clocks differ by {}", words::time(offset)),
                "ask for NTP or PTP on the hosts",
            ),
            Some(within) if clocks.corrections.len() > 1 => fine(
                "clocks",
                format!(
                    "they differ by up to {}, and are aligned to {}",
                    words::time(offset),
                    words::time(within)
                ),
            ),
            _ => fine("clocks", "all ranks read one clock"),
        }
    }
}

fn sampling(run: &Run) -> SiteCheck {
    let has_stacks =
        |rank: &Rank| run.samples(rank).is_ok_and(|all| all.samples.iter().any(|it| it.stack.is_some()));
    let refusal = run.ranks.iter().find_map(|rank| Some((rank.host, rank.sampling()?.refusal.as_ref()?)));
    match (refusal, run.ranks.iter().find(|rank| !has_stacks(rank))) {
        (Some((host, why)), _) => problem(
            "sampling",
            format!("running threads get no stacks on {}, so findings name no function", run.hosts[host]),
            why,
        ),
        (None, Some(rank)) => problem(
            "sampling",
            format!("rank {} on {} has no samples", rank.rank, run.hosts[rank.host]),
            "let ranks start a process and read /proc, or record with --sample-rate 0",
        ),
        (None, None) => fine("sampling", "every rank has call stacks"),
    }
}

fn binding(run: &Run) -> SiteCheck {
    let cores_of = |rank: &Rank| {
        let threads = run.samples(rank).unwrap_or_default().threads.into_values();
        let main = threads.filter(|thread| thread.mpi_thread.is_some()).flat_map(|thread| thread.cores);
        BTreeSet::from_iter(main.flat_map(|(first, last)| first..=last))
    };
    let ranks: Vec<_> =
        run.ranks.iter().map(|rank| (rank, cores_of(rank))).filter(|(_, it)| !it.is_empty()).collect();
    let Some((first, _)) = ranks.first() else { return fine("binding", "unknown without samples") };
    let option = findings::binding(first.sampling().map_or(Launcher::Unknown, |it| it.launcher), 1);
    let mut is_shared = false;
    for on_host in
        (0..run.hosts.len()).map(|host| Vec::from_iter(ranks.iter().filter(|(rank, _)| rank.host == host)))
    {
        for (rank, own) in &on_host {
            let confined: Vec<_> =
                on_host.iter().filter(|(_, other)| other.is_subset(own)).map(|(it, _)| it.rank).collect();
            is_shared |= confined.len() > 1;
            if confined.len() > own.len() {
                let cores = words::numbered("core", own.iter().copied());
                let text =
                    format!("{} have only {cores} of {}", words::ranks(confined), run.hosts[rank.host]);
                return problem(
                    "binding",
                    text,
                    format!("start no more ranks than there are cores, and bind them with {option}"),
                );
            }
        }
    }
    match is_shared {
        true => fine(
            "binding",
            format!("there are enough cores, but ranks may move; {option} gives steadier times"),
        ),
        false => fine("binding", "each rank has cores of its own"),
    }
}
