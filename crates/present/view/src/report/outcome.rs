//! The verdict that heads the page of a run that is not whole or not right.

use rankscope_analysis::Analysis;
use rankscope_analysis::hang::{VerdictKind, mismatches};
use rankscope_format::{MadeBy, RankState};
use rankscope_report::text;

use super::types::PageOutcome;

/// `None` if every rank finalized, the record is intact, and the ranks agree on their collectives.
pub fn of(analysis: &Analysis) -> Option<PageOutcome> {
    let Analysis { run, hang_report, trace, .. } = analysis;
    let verdict = hang_report.as_ref().and_then(|job| job.verdicts.first());
    let any = |state| run.ranks.iter().any(|rank| rank.state == state);
    let is_dead = any(RankState::Died) || any(RankState::Lost);
    let is_mismatched = !mismatches(run, trace.as_ref()).is_empty();
    let (title, is_grave) = match verdict.map(|verdict| verdict.kind) {
        Some(VerdictKind::Aborted) => ("The job aborted", true),
        Some(VerdictKind::Deadlock) => ("The job deadlocked", true),
        Some(VerdictKind::Abandoned) => ("The job hung", true),
        _ if is_dead && run.made_by == MadeBy::Replay => ("The replay stopped early", true),
        _ if is_dead => ("The job was killed or crashed", true),
        Some(VerdictKind::SuspectedDeadlock) => ("The job may be stuck", true),
        _ if any(RankState::Running) => ("The job is still running", is_mismatched),
        _ if !run.is_complete() => ("The record is incomplete", true),
        _ if is_mismatched => ("The ranks' collectives do not match", true),
        _ => return None,
    };
    let first_remark = || text::remarks(analysis).into_iter().next().map(|(_, text)| text);
    let text = verdict.map(|verdict| verdict.text.clone()).or_else(first_remark);
    Some(PageOutcome { title, grave: is_grave, text })
}
