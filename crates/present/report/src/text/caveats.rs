//! What a reader must know before trusting the numbers.

use rankscope_analysis::{Analysis, words};
use rankscope_format::{Nanos, Run, TimelineEnd};

use super::SummaryLength;
use super::page::{TextColour, TextLine, TextPage};

pub(super) fn write(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let run = analysis.run;
    let damage = run.damage.iter().map(ToString::to_string).collect();
    list(page, &TextLine::new(TextColour::Bad, "Incomplete: "), damage, detail.rows(4));
    list(page, &TextLine::new(TextColour::Warning, "Note: "), notes(analysis), detail.rows(6));
}

/// The sentences about how the job ended, what is missing from its run, and what else to bear in mind.
pub fn remarks(analysis: &Analysis) -> Vec<(Severity, String)> {
    let sentence = |text: &str| format!("{}.", words::capitalised(text.trim_end().trim_end_matches('.')));
    let gravity = |ink| if ink == TextColour::Bad { Severity::Bad } else { Severity::Note };
    let ending = super::hang_report::sentences(analysis, usize::MAX, usize::MAX);
    let damage = analysis.run.damage.iter().map(|damage| (Severity::Bad, format!("Incomplete: {damage}")));
    let regions: Vec<_> = analysis.regions.iter().flatten().collect();
    let notes = notes(analysis)
        .into_iter()
        .chain(super::regions::caveats(analysis.run, &regions))
        .map(|note| (Severity::Note, sentence(&note)));
    ending.into_iter().map(|(ink, text)| (gravity(ink), text)).chain(damage).chain(notes).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Note,
    Bad,
}

fn notes(analysis: &Analysis) -> Vec<String> {
    let run = analysis.run;
    let recorded = run.notes.iter().cloned().chain(stopped_timelines(run)).chain(dropped_calls(run));
    let recorded = recorded
        .chain(analysis.code.as_ref().and_then(|code| code.missing.clone()))
        .chain(stretches(analysis));
    recorded
        .chain(other_jobs(run))
        .chain(pauses(analysis))
        .chain(unmatched(analysis))
        .chain(clocks(analysis))
        .collect()
}

fn list(page: &mut TextPage, lead: &TextLine, mut items: Vec<String>, most: usize) {
    if items.len() > most {
        let more = items.split_off(most - 1).len();
        items.push(format!("and {} more, which `rankscope report --json` lists", words::count(more as u64)));
    }
    items.iter().for_each(|item| page.paragraph(lead.clone(), TextColour::Plain, item));
}

fn stopped_timelines(run: &Run) -> impl Iterator<Item = String> {
    let reasons = [
        (TimelineEnd::Budget, "at its budget, which --budget raises"),
        (TimelineEnd::HugeCall, "at a call with too many operations to store"),
    ];
    reasons.into_iter().filter_map(|(reason, why)| {
        let stops = run.ranks.iter().filter_map(|rank| {
            rank.timeline_end.filter(|&(stop, _)| stop == reason).map(|(_, at)| (rank.rank, at))
        });
        let first = (stops.clone().map(|(_, at)| at).min()? - run.span().0).max(Nanos::ZERO);
        Some(format!(
            "the timeline of {} stopped {why}. Waits and findings are estimated from the first {}; \
             the totals cover the whole run",
            words::ranks(stops.map(|(rank, _)| rank)),
            words::time(first),
        ))
    })
}

fn dropped_calls(run: &Run) -> Option<String> {
    let ranks = run.ranks.iter().filter(|rank| !rank.dropped.is_empty());
    let first = ranks.clone().map(|rank| rank.dropped[0].0).min()? - run.span().0;
    Some(format!(
        "after {}, the timeline of {} has only stretches and its end, to keep to its budget, which --budget raises. \
         Waits and findings are estimated from them; {}",
        words::time(first.max(Nanos::ZERO)),
        words::ranks(ranks.map(|rank| rank.rank)),
        if run.part.is_some() {
            "bytes and traffic count the stretches only"
        } else {
            "the totals cover the whole run"
        },
    ))
}

fn other_jobs(run: &Run) -> Option<String> {
    run.has_outsiders().then(|| {
        "this job talks to processes that ran unrecorded or could not be told apart, so waiting for them counts as \
         time in the call, and has no cause"
            .into()
    })
}

fn stretches(Analysis { run, trace, .. }: &Analysis) -> Option<String> {
    Some(format!(
        "waits, their causes and the findings are estimated from stretches that make up {} of this long run; \
         `rankscope report {}` analyses all of it",
        words::percent(trace.as_ref()?.coverage.stretches?),
        run.path.display(),
    ))
}

fn pauses(Analysis { profile, .. }: &Analysis) -> Option<String> {
    let paused = profile.ranks.iter().filter(|rank| rank.paused > Nanos::ZERO);
    let longest = words::time(paused.clone().map(|rank| rank.paused).max()?);
    Some(format!(
        "the program paused recording on {} for up to {longest}, which counts as neither MPI nor computation",
        words::ranks(paused.map(|rank| rank.rank)),
    ))
}

/// In a job that has not finished, messages in flight are no news.
fn unmatched(Analysis { trace, places, hang_report, .. }: &Analysis) -> Option<String> {
    let matching = &trace.as_ref().filter(|_| hang_report.is_none())?.matching;
    let first = matching.unmatched_messages.first()?.call;
    Some(format!(
        "{} had no partner; the first is rank {}'s {}",
        words::counted(matching.unmatched, "message"),
        first.rank,
        places.path(first.site),
    ))
}

fn clocks(Analysis { trace, .. }: &Analysis) -> Option<String> {
    let clocks = &trace.as_ref()?.clocks;
    (clocks.corrections.len() > 1).then(|| match clocks.uncertainty() {
        Some(within) => format!(
            "the hosts' clocks are aligned to within {}, and so is each wait between them",
            words::time(within)
        ),
        None => {
            "the traffic does not tie all hosts' clocks together, so waits between hosts may be off".into()
        }
    })
}
