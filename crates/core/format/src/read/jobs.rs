//! The jobs of a run: one for each launch in a script, with the processes that it has spawned or connected to.

use std::cmp::Reverse;
use std::path::Path;

use super::assemble::assemble;
use super::survey::FileSurvey;
use super::worlds::Acquaintances;
use super::{Damage, OpenError, Run};
use crate::{Nanos, layout};

/// What each job knows of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobSummary {
    /// From 1, in the order of start.
    pub number: u32,
    pub command: String,
    pub ranks: u32,
    pub duration: Nanos,
    pub is_complete: bool,
}

impl JobSummary {
    pub fn core_time(&self) -> Nanos {
        Nanos(self.duration.0.saturating_mul(self.ranks.into()))
    }
}

impl Run {
    /// Opens every job in a run's folder or a packed run, in the order of start. There is at least one.
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, OpenError> {
        Self::survey_all(path.as_ref(), false)
    }

    fn survey_all(path: &Path, is_hasty: bool) -> Result<Vec<Self>, OpenError> {
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        let folders = layout::job_folders(path);
        for folder in &folders {
            let mut last = FileSurvey::of(folder, is_hasty)?;
            let has_several = folders.len() > 1 || !last.earlier_jobs.is_empty();
            for survey in std::mem::take(&mut last.earlier_jobs).into_iter().chain([last]) {
                let again = has_several.then(|| survey.clone());
                match assemble(folder, survey, None) {
                    Ok(world) => found.push((Self { path: path.to_owned(), ..world }, again)),
                    Err(error @ OpenError::NoRanks { .. }) => failures.push(error),
                    Err(error) => return Err(error),
                }
            }
        }
        if found.is_empty() {
            return Err(failures.swap_remove(0));
        }
        found.sort_by_key(|(world, _)| world.started_unix_ns);
        let mut jobs = join(found)?;
        let summaries: std::sync::Arc<[_]> = jobs.iter().zip(1..).map(|(job, n)| job.summary(n)).collect();
        for (job, number) in jobs.iter_mut().zip(1..) {
            (job.job, job.jobs) = (number, summaries.clone());
            let lost = |error| Damage { file: None, what: format!("a job is missing: {error}") };
            job.damage.extend(failures.iter().map(lost));
        }
        Ok(jobs)
    }

    /// Opens the job with this number, or else the one with the most core-seconds.
    pub fn open_job(path: impl AsRef<Path>, number: Option<u32>) -> Result<Self, OpenError> {
        Self::choose(Self::open_all(&path)?, path.as_ref(), number)
    }

    /// As [`Self::open_job`], for a first look: it reads no timeline, so it may miss damage, and it has no samples.
    pub fn open_hastily(path: &Path, number: Option<u32>) -> Result<Self, OpenError> {
        Self::choose(Self::survey_all(path, true)?, path, number)
    }

    fn choose(mut all: Vec<Self>, path: &Path, number: Option<u32>) -> Result<Self, OpenError> {
        let largest = all[0].jobs.iter().min_by_key(|job| Reverse(job.core_time())).map(|job| job.number);
        let (number, count) = (number.or(largest).unwrap_or(1), all.len());
        match all.iter().position(|job| job.job == number) {
            Some(index) => Ok(all.swap_remove(index)),
            None => Err(OpenError::NoSuchJob { path: path.to_owned(), number, count }),
        }
    }

    fn summary(&self, number: u32) -> JobSummary {
        let (began, ended) = self.span();
        let ended = self.ranks.iter().map(super::Rank::end).fold(ended, Nanos::max);
        JobSummary {
            number,
            command: crate::privacy::without_homes(&self.command),
            ranks: self.world_size,
            duration: ended - began,
            is_complete: self.is_complete(),
        }
    }
}

/// Makes one job of the worlds that are connected. Each comes with its files, unless it is the only one.
fn join(found: Vec<(Run, Option<FileSurvey>)>) -> Result<Vec<Run>, OpenError> {
    let (worlds, mut surveys): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let known = Acquaintances::of(&worlds);
    let mut joined = Vec::new();
    for members in known.jobs(worlds.len()) {
        let files = members.iter().filter_map(|&index| Some((index, surveys[index].take()?))).collect();
        let together = (members.len() > 1).then(|| known.join(&worlds, files));
        let folder = &worlds[members[0]].folder;
        joined.push((together.map(|(all, ranks)| assemble(folder, all, Some(&ranks))).transpose()?, members));
    }
    let mut worlds: Vec<_> = worlds.into_iter().map(Some).collect();
    let job = |(together, members): (Option<Run>, Vec<usize>)| {
        let mut worlds: Vec<_> = members.into_iter().filter_map(|index| worlds[index].take()).collect();
        match together {
            Some(job) => Run { path: worlds[0].path.clone(), worlds, ..job },
            None => worlds.swap_remove(0),
        }
    };
    Ok(joined.into_iter().map(job).collect())
}
