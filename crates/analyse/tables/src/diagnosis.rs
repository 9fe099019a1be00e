//! The tables that pass judgement: findings, and what is wrong with an unfinished job.

use rankscope_analysis::findings::Finding;
use rankscope_analysis::hang::{AwaitedPeers, mismatches};
use rankscope_analysis::{Analysis, CallPaths};
use serde::Serialize;

use crate::fields::{OptionalSiteFields, SiteFields, numbers, peer};

#[derive(Serialize)]
pub struct FindingRow<'a> {
    pub text: String,
    pub time_s: f64,
    pub kind: &'static str,
    #[serde(flatten)]
    pub path: OptionalSiteFields<'a>,
    pub culprit: Option<CulpritFields<'a>>,
    pub ranks: Vec<u32>,
    pub worst: Option<WorstWaitFields>,
    pub saving_s: Option<f64>,
}

#[derive(Serialize)]
pub struct CulpritFields<'a> {
    pub function: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

#[derive(Serialize)]
pub struct WorstWaitFields {
    pub rank: u32,
    pub at_s: f64,
    pub time_s: f64,
}

pub fn findings<'a>(analysis: &'a Analysis) -> impl Iterator<Item = FindingRow<'a>> {
    analysis.findings.iter().map(|it| finding(&analysis.places, it))
}

pub(crate) fn finding<'a>(places: &'a CallPaths, finding: &'a Finding) -> FindingRow<'a> {
    FindingRow {
        text: finding.text(),
        time_s: finding.cost.seconds(),
        kind: finding.kind.name(),
        path: finding.site.map(|site| places.path(site)).into(),
        culprit: finding.culprit.as_ref().map(|it| CulpritFields {
            function: &it.function,
            file: it.file.as_deref(),
            line: it.line,
        }),
        ranks: numbers(&finding.ranks),
        worst: finding.worst.map(|it| WorstWaitFields {
            rank: it.rank.0,
            at_s: it.at.seconds(),
            time_s: it.length.seconds(),
        }),
        saving_s: finding.saving.map(|saving| saving.seconds()),
    }
}

#[derive(Serialize)]
pub struct MismatchRow<'a> {
    pub text: String,
    pub number: u64,
    pub calls: Vec<MismatchedCallRow<'a>>,
}

#[derive(Serialize)]
pub struct MismatchedCallRow<'a> {
    pub ranks: Vec<u32>,
    pub root: Option<u32>,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
}

pub fn mismatched_collectives<'a>(
    Analysis { run, places, trace, .. }: &'a Analysis,
) -> impl Iterator<Item = MismatchRow<'a>> {
    mismatches(run, trace.as_ref()).into_iter().map(|mismatch| {
        let calls = mismatch.sides.iter().map(|(site, root, ranks)| MismatchedCallRow {
            ranks: numbers(ranks),
            root: peer(*root),
            path: places.path(*site).into(),
        });
        MismatchRow { text: mismatch.text(places), number: mismatch.number + 1, calls: calls.collect() }
    })
}

#[derive(Serialize)]
pub struct VerdictRow<'a> {
    pub kind: &'static str,
    pub text: &'a str,
    pub ranks: Vec<u32>,
}

pub fn verdicts<'a>(analysis: &'a Analysis) -> impl Iterator<Item = VerdictRow<'a>> {
    let verdicts = analysis.hang_report.iter().flat_map(|job| &job.verdicts);
    verdicts.map(|verdict| VerdictRow {
        kind: verdict.kind.name(),
        text: &verdict.text,
        ranks: numbers(&verdict.ranks),
    })
}

/// Ranks that are in the same open call.
#[derive(Serialize)]
pub struct WaitingRow<'a> {
    pub ranks: Vec<u32>,
    #[serde(flatten)]
    pub path: SiteFields<'a>,
    pub waits_for: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    pub polling: bool,
    pub open_s: f64,
}

pub fn waiting<'a>(analysis: &'a Analysis) -> impl Iterator<Item = WaitingRow<'a>> {
    analysis.hang_report.iter().flat_map(|job| &job.groups).filter_map(|group| {
        let (waits_for, offset) = match &group.peers {
            AwaitedPeers::Ranks(ranks) => (Some(numbers(ranks)), None),
            AwaitedPeers::Offset(offset) => (None, Some(*offset)),
            AwaitedPeers::Any => (None, None),
        };
        let (ranks, path) = (numbers(&group.ranks), analysis.places.path(group.site?).into());
        Some(WaitingRow {
            ranks,
            path,
            waits_for,
            offset,
            polling: group.polling,
            open_s: group.longest.seconds(),
        })
    })
}
