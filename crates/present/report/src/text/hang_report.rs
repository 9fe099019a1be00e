//! A job that died, hangs or is still running.

use rankscope_analysis::hang::{AwaitedPeers, RankGroup, VerdictKind, mismatches};
use rankscope_analysis::{Analysis, CallPaths, words};
use rankscope_format::{MadeBy, RankState, Run};

use super::SummaryLength;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};

pub(super) fn write(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    for (ink, text) in sentences(analysis, detail.rows(2), detail.rows(4)) {
        page.paragraph("", ink, &text);
    }
    table(page, analysis, detail);
}

/// The same for a replay, where no job has died.
pub(super) fn stuck_ranks(page: &mut TextPage, analysis: &Analysis) {
    for (ink, text) in sentences(analysis, 2, 4).into_iter().skip(1) {
        page.paragraph("", ink, &text);
    }
    table(page, analysis, SummaryLength::Screen);
}

fn table(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let Analysis { places, hang_report: Some(hang_report), .. } = analysis else { return };
    page.gap();
    let names = ["Ranks", "Where", "Waiting for"].map(|title| (title, ColumnKind::Name));
    let mut table = TextTable::new(names.into_iter().chain([("Since", ColumnKind::Extra)]));
    let (shown, more) = hang_report.groups.split_at(hang_report.groups.len().min(detail.rows(12)));
    shown.iter().for_each(|group| table.row(row(places, group)));
    page.lines(table.lines(page.style.width));
    if !more.is_empty() {
        let ranks = words::ranks(more.iter().flat_map(|group| group.ranks.iter().copied()));
        page.paragraph("", TextColour::Faint, &format!("and {ranks} in other places, which --json lists"));
    }
}

/// How the job ended, and so many of its mismatched collectives and of the verdicts on it.
pub(super) fn sentences(
    analysis: &Analysis,
    mismatched: usize,
    verdicts: usize,
) -> Vec<(TextColour, String)> {
    let Analysis { run, places, hang_report, trace, .. } = analysis;
    let mismatches = mismatches(run, trace.as_ref());
    let mismatches =
        mismatches.iter().take(mismatched).map(|mismatch| (TextColour::Bad, mismatch.text(places)));
    let verdicts = hang_report.iter().flat_map(|job| &job.verdicts).take(verdicts).map(|verdict| {
        let is_grave = !matches!(verdict.kind, VerdictKind::HeldUp | VerdictKind::SuspectedDeadlock);
        (if is_grave { TextColour::Bad } else { TextColour::Warning }, verdict.text.clone())
    });
    state(run).into_iter().chain(mismatches).chain(verdicts).collect()
}

/// For each group of an unfinished job's ranks: which they are, where, whom they wait for, and since when.
pub fn hang_report_rows(Analysis { places, hang_report, .. }: &Analysis) -> Vec<[String; 4]> {
    let groups = hang_report.iter().flat_map(|job| &job.groups);
    groups.map(|group| row(places, group).map(|cell| cell.plain())).collect()
}

fn state(run: &Run) -> Option<(TextColour, String)> {
    let those = |state| {
        let ranks: Vec<_> =
            run.ranks.iter().filter(|rank| rank.state == state).map(|rank| rank.rank).collect();
        let all = ranks.len() == run.world_size as usize && ranks.len() > 1;
        (!ranks.is_empty()).then(|| if all { "all ranks".into() } else { words::ranks(ranks) })
    };
    let died = those(RankState::Died).map(|ranks| format!("{ranks} ended without finishing MPI_Finalize"));
    let lost = those(RankState::Lost)
        .map(|ranks| format!("a kill or a lost node cut off the last second of {ranks}"));
    let unknown = those(RankState::Unknown).map(|ranks| format!("the record of {ranks} breaks off"));
    let is_dead = died.is_some() || lost.is_some();
    let bad = [died, lost, unknown].into_iter().flatten().reduce(|all, next| format!("{all}, and {next}"));
    Some(match (those(RankState::Running), bad) {
        (Some(_), None) => {
            (TextColour::Bold, "The job is still running; this is what it has done so far.".into())
        }
        (Some(_), Some(bad)) => (TextColour::Bad, format!("The job is still running, but {bad}.")),
        (None, Some(bad)) if run.made_by == MadeBy::Replay => {
            (TextColour::Bad, format!("The replay stopped early: {bad}."))
        }
        (None, Some(bad)) if is_dead => (TextColour::Bad, format!("The job died: {bad}.")),
        (None, bad) => (TextColour::Bad, format!("It is not known how the job ended: {}.", bad?)),
    })
}

fn row(places: &CallPaths, group: &RankGroup) -> [TextLine; 4] {
    let ranks = words::ranks(group.ranks.iter().copied());
    let ranks = ranks.strip_prefix("ranks ").or(ranks.strip_prefix("rank ")).unwrap_or(&ranks);
    let place = match (group.site, group.state) {
        (Some(site), _) => format!("{}{}", if group.polling { "polling " } else { "" }, places.path(site)),
        (None, RankState::Running) => "computing".into(),
        (None, RankState::Died | RankState::Lost) => "outside MPI".into(),
        (None, RankState::Finalized) => "finalized".into(),
        (None, RankState::Unknown) => "unknown".into(),
    };
    let peers = match &group.peers {
        AwaitedPeers::Ranks(ranks) if ranks.is_empty() => String::new(),
        AwaitedPeers::Ranks(ranks) => words::ranks(ranks.iter().copied()),
        AwaitedPeers::Offset(offset) => {
            format!("own rank {} {}", if *offset < 0 { '-' } else { '+' }, offset.abs())
        }
        AwaitedPeers::Any => "any rank".into(),
    };
    let tag = group.tag.filter(|_| !peers.is_empty()).map(|tag| format!(", tag {tag}"));
    let is_timed = group.site.is_some() || !matches!(group.state, RankState::Finalized | RankState::Unknown);
    let since = if is_timed { words::time(group.longest) } else { String::new() };
    [
        ranks.into(),
        place.into(),
        TextLine::from(peers).add(TextColour::Faint, tag.unwrap_or_default()),
        since.into(),
    ]
}
