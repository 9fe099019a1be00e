//! What to fix first.

use rankscope_analysis::code::CodeProfile;
use rankscope_analysis::findings::SHORTEST_RUN;
use rankscope_analysis::words::{self, percent, ratio};
use rankscope_analysis::{Analysis, Efficiency};
use rankscope_format::{Nanos, ThreadState};

use super::SummaryLength;
use super::page::{TextColour, TextLine, TextPage};

pub(super) fn list(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    for (finding, number) in analysis.findings.iter().take(detail.rows(5)).zip(1..) {
        page.paragraph(
            TextLine::new(TextColour::Warning, format!("{number}. ")),
            TextColour::Plain,
            &finding.text(),
        );
    }
}

pub(super) fn write(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    list(page, analysis, detail);
    if let Some((is_healthy, text)) = verdict(analysis) {
        page.paragraph("", if is_healthy { TextColour::Good } else { TextColour::Plain }, &text);
    }
}

/// What there is to say of a complete run without findings, and whether it is healthy.
pub fn verdict(analysis: &Analysis) -> Option<(bool, String)> {
    let Analysis { run, profile, findings, efficiency, trace, code, .. } = analysis;
    if !findings.is_empty() || !run.is_complete() {
        return None;
    }
    let has_errors = trace
        .as_ref()
        .is_some_and(|trace| trace.matching.unmatched > 0 || !trace.matching.mismatches.is_empty());
    let times = code.as_ref().map(CodeProfile::times).filter(|times| times.working() > Nanos::ZERO);
    let running = times.map(|times| ratio(times[ThreadState::Running], times.working()));
    let in_mpi = percent(ratio(profile.mpi(), profile.recorded()));
    Some(if profile.duration < SHORTEST_RUN {
        (false, format!("The run is too short to judge: under {}.", words::time(SHORTEST_RUN)))
    } else if let Some(share) = running.filter(|&share| share < Efficiency::ACCEPTABLE) {
        (
            false,
            format!(
                "No single cause stands out, but the cores ran for only {} of the time outside MPI.",
                percent(share)
            ),
        )
    } else if !has_errors
        && efficiency.is_some_and(|efficiency| efficiency.parallel >= Efficiency::ACCEPTABLE)
    {
        let why = match running {
            Some(_) => "its cores did useful work, and nothing stands out as worth fixing",
            None => "no use of MPI stands out as worth fixing",
        };
        (true, format!("This run is healthy: {why}."))
    } else {
        (false, format!("No single cause stands out in the {in_mpi} spent in MPI."))
    })
}
