//! Findings about time outside MPI in which a rank does not compute: file access, and other blocking.

use rankscope_format::{Nanos, ThreadState, WorldRank};

use super::work_groups::{WorkGroup, worst};
use super::{CostScale, Finding, FindingKind};
use crate::words::{self, agree, ratio};

/// Time that ranks lose of their own, with the waiting that it causes.
pub(super) struct LostTime<'a> {
    scale: &'a CostScale<'a>,
    /// By the rank's index.
    pub own: Vec<Nanos>,
    groups: Vec<&'a WorkGroup<'a>>,
    pub caused: Nanos,
    /// Those that lose at least a third as much as any.
    pub ranks: Vec<WorldRank>,
}

impl<'a> LostTime<'a> {
    pub fn new(
        scale: &'a CostScale<'a>,
        own: Vec<Nanos>,
        groups: impl Iterator<Item = &'a WorkGroup<'a>>,
    ) -> Self {
        let (groups, most): (Vec<_>, _) = (groups.collect(), own.iter().copied().max().unwrap_or_default());
        let ranks =
            scale.analysis.run.ranks.iter().zip(&own).filter(|&(_, &time)| ratio(time, most) >= 1.0 / 3.0);
        let caused = match scale.trace() {
            Some(_) => groups.iter().map(|group| group.cost()).sum(),
            None => own.iter().map(|&time| most - time).sum::<Nanos>().min(scale.analysis.profile.mpi()),
        };
        // Each moment of it can hold up all other ranks, and no more.
        let caused = caused.min(own.iter().copied().sum::<Nanos>().times(own.len() as f64 - 1.0));
        Self { scale, ranks: ranks.map(|(rank, _)| rank.rank).collect(), own, groups, caused }
    }

    pub fn total(&self) -> Nanos {
        self.own.iter().copied().sum()
    }

    pub fn cost(&self) -> Nanos {
        (self.total() + self.caused).min(self.scale.whole)
    }

    /// The end of a sentence.
    pub fn consequence(&self) -> String {
        let price = self.scale.cost(self.cost());
        match ratio(self.caused, self.cost()) {
            ..0.05 => format!("which costs {price}"),
            _ => format!("which costs {price} with the {} that others wait for it", words::time(self.caused)),
        }
    }

    pub fn finding(self, kind: FindingKind, text: &str, advice: &str) -> Finding {
        let saving = self.scale.mean(self.cost()).min(self.scale.spare(|index| self.own[index]));
        let costliest = self.groups.iter().max_by_key(|group| group.cost());
        Finding {
            site: costliest.map(|group| group.delays[0].activity.site()),
            worst: costliest.and_then(|group| worst(&group.waits_for(self.scale, &self.ranks))),
            ranks: self.ranks.clone(),
            ..Finding::new(kind, text, advice, self.cost(), saving)
        }
    }
}

/// `groups` are the delays that were mostly in this `state`.
pub(super) fn of<'a>(
    scale: &'a CostScale<'a>,
    state: ThreadState,
    groups: impl Iterator<Item = &'a WorkGroup<'a>>,
) -> Option<Finding> {
    let (code, profile) = (scale.analysis.code.as_ref()?, &scale.analysis.profile);
    let own = code.ranks.iter().zip(&profile.ranks).map(|(threads, time)| {
        threads.as_ref().map_or(Nanos::ZERO, |it| it.times[state].min(time.computation))
    });
    let lost = LostTime::new(scale, own.collect(), groups);
    scale.matters(lost.cost()).then_some(())?;
    let culprit = code.most_in(state);
    let (kind, what, advice) = match state {
        ThreadState::FileAccess => (
            FindingKind::FileIo,
            "on file access",
            "Read and write less often and in larger pieces, without a sync for each; or use a faster file system.",
        ),
        _ => (
            FindingKind::Blocked,
            "asleep outside MPI",
            "Remove the sleep, or the wait for a lock, a pipe, a child process or a device; or overlap it with work.",
        ),
    };
    let text = format!(
        "{} {} {} {what}{}, {}.",
        words::ranks(lost.ranks.iter().copied()),
        agree(lost.ranks.len(), "spends", "spend"),
        words::time(lost.total()),
        culprit.as_ref().map(|culprit| format!(" in {culprit}")).unwrap_or_default(),
        lost.consequence(),
    );
    Some(Finding { culprit, ..lost.finding(kind, &text, advice) })
}
