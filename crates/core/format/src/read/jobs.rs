//! The jobs of a run: one for each launch in a script, and one for each set of spawned processes.

use std::cmp::Reverse;
use std::path::Path;

use super::assemble::assemble;
use super::survey::FileSurvey;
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
        let (path, mut jobs, mut failures) = (path.as_ref(), Vec::new(), Vec::new());
        for folder in layout::job_folders(path) {
            let mut last = FileSurvey::of(&folder)?;
            for survey in std::mem::take(&mut last.earlier_jobs).into_iter().chain([last]) {
                match assemble(&folder, survey) {
                    Ok(job) => jobs.push(Self { path: path.to_owned(), ..job }),
                    Err(error @ OpenError::NoRanks { .. }) => failures.push(error),
                    Err(error) => return Err(error),
                }
            }
        }
        if jobs.is_empty() {
            return Err(failures.swap_remove(0));
        }
        jobs.sort_by_key(|job| job.started_unix_ns);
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
        let mut all = Self::open_all(&path)?;
        let largest = all[0].jobs.iter().min_by_key(|job| Reverse(job.core_time())).map(|job| job.number);
        let (number, count) = (number.or(largest).unwrap_or(1), all.len());
        match all.iter().position(|job| job.job == number) {
            Some(index) => Ok(all.swap_remove(index)),
            None => Err(OpenError::NoSuchJob { path: path.as_ref().to_owned(), number, count }),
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
