//! The tables that divide a run: its jobs, a job's programs, and its phases.

use rankscope_analysis::{Analysis, programs};
use rankscope_format::Run;
use serde::Serialize;

use crate::diagnosis::{FindingRow, finding};
use crate::fields::{EfficiencyFields, OptionalSiteFields, SiteFields, numbers};

#[derive(Serialize)]
pub struct JobRow<'a> {
    pub job: u32,
    pub command: &'a str,
    pub ranks: u32,
    pub duration_s: f64,
    pub complete: bool,
}

pub fn jobs(run: &Run) -> impl Iterator<Item = JobRow<'_>> {
    run.jobs.iter().map(|job| JobRow {
        job: job.number,
        command: &job.command,
        ranks: job.ranks,
        duration_s: job.duration.seconds(),
        complete: job.is_complete,
    })
}

#[derive(Serialize)]
pub struct ProgramRow<'a> {
    pub program: &'a str,
    pub ranks: Vec<u32>,
    pub efficiency: EfficiencyFields,
}

pub fn programs<'a>(analysis: &'a Analysis) -> impl Iterator<Item = ProgramRow<'a>> {
    programs::of(analysis).into_iter().map(|it| ProgramRow {
        program: it.name,
        ranks: numbers(&it.ranks),
        efficiency: it.efficiency.into(),
    })
}

#[derive(Serialize)]
pub struct PhaseRow<'a> {
    pub phase: u32,
    pub kind: &'static str,
    pub from_s: f64,
    pub to_s: f64,
    pub iterations: Option<u64>,
    pub efficiency: EfficiencyFields,
    pub counted_by: OptionalSiteFields<'a>,
    pub iteration_s: Vec<f64>,
    pub periodic: Vec<PeriodicCallFields<'a>>,
    pub findings: Option<Vec<FindingRow<'a>>>,
}

#[derive(Serialize)]
pub struct PeriodicCallFields<'a> {
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub count: u64,
    pub time_s: f64,
}

pub fn phases<'a>(Analysis { phases, places, .. }: &'a Analysis) -> impl Iterator<Item = PhaseRow<'a>> {
    phases.all.iter().zip(1..).map(|(phase, number)| {
        let time_loop = phase.time_loop.as_ref();
        let periodic = time_loop.iter().flat_map(|it| &it.periodic).map(|call| PeriodicCallFields {
            path: places.path(call.site).into(),
            count: call.count,
            time_s: call.time.seconds(),
        });
        PhaseRow {
            phase: number,
            kind: phase.kind,
            from_s: phase.from.seconds(),
            to_s: phase.to.seconds(),
            iterations: time_loop.map(|it| it.iterations),
            efficiency: phase.efficiency.into(),
            counted_by: time_loop.map(|it| places.path(it.counted_by)).into(),
            iteration_s: time_loop
                .iter()
                .flat_map(|it| &it.iteration_times)
                .map(|time| time.seconds())
                .collect(),
            periodic: periodic.collect(),
            findings: phase.findings.as_ref().map(|all| all.iter().map(|it| finding(places, it)).collect()),
        }
    })
}
