//! The programs of an MPMD launch.

use std::collections::BTreeSet;

use rankscope_format::{Nanos, WorldRank};

use crate::findings::Finding;
use crate::{Analysis, Efficiency};

pub struct ProgramTotals<'a> {
    pub name: &'a str,
    pub ranks: Vec<WorldRank>,
    /// Of its own ranks over the whole duration, so waiting for another program counts as communication.
    pub efficiency: Option<Efficiency>,
}

pub fn of<'a>(Analysis { run, profile, efficiency, .. }: &'a Analysis) -> Vec<ProgramTotals<'a>> {
    let mut members = vec![(Vec::new(), Vec::<Nanos>::new()); run.programs.len()];
    for (rank, time) in run.ranks.iter().zip(&profile.ranks) {
        members[rank.program].0.push(rank.rank);
        members[rank.program].1.push(time.computation);
    }
    let duration = profile.duration - profile.ranks.iter().map(|rank| rank.paused).min().unwrap_or_default();
    let totals = |(name, (ranks, computation)): (&'a String, (_, Vec<_>))| ProgramTotals {
        name,
        ranks,
        efficiency: efficiency.and_then(|_| Efficiency::of_computation(&computation, duration)),
    };
    run.programs.iter().zip(members).map(totals).collect()
}

/// Names the program of a finding whose ranks all run the same one of several.
pub(crate) fn name_in(finding: &mut Finding, Analysis { run, .. }: &Analysis) {
    let programs: BTreeSet<_> =
        finding.ranks.iter().filter_map(|&rank| Some(run.rank(rank)?.program)).collect();
    if let ([_, _, ..], &[program]) = (&run.programs[..], &Vec::from_iter(programs)[..]) {
        finding.observation = format!("In {}: {}", run.programs[program], finding.observation);
    }
}
