//! A replay beside its original, and a sweep's table and plot.

use rankscope_analysis::CallPaths;
use rankscope_analysis::compare::Comparison;
use rankscope_analysis::what_if::{OwnNetwork, Tolerance};
use rankscope_analysis::words::{self, ratio};
use rankscope_analysis::{Analysis, RankTime};
use rankscope_format::{Nanos, WorldRank};
use rankscope_replay::Prediction;

use super::overview::label;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};
use super::{SummaryLength, TerminalStyle};

/// What a replay may come with.
#[derive(Clone, Copy)]
pub struct PredictionExtras<'a> {
    /// Present if no machine was named.
    pub own_network: Option<&'a OwnNetwork>,
    pub tolerance: Option<&'a Tolerance>,
    /// Of the run that was replayed, unless it is a trace.
    pub places: Option<&'a CallPaths>,
}

/// Says what was estimated of a run's own network, and how well that holds.
pub fn own_network(&OwnNetwork { link, error, unscaled_error, .. }: &OwnNetwork) -> String {
    let off = |error: f64| {
        format!("{} {}", words::percent(error.abs()), if error > 0.0 { "longer" } else { "shorter" })
    };
    let before = (error != unscaled_error)
        .then(|| format!(" (it was {} before the estimate was scaled to fit)", off(unscaled_error)));
    format!(
        "Estimated from the run: a latency of {} and {}. With nothing changed, the replay on it is {} than the original{}.",
        words::time(Nanos::from_seconds(link.latency)),
        super::tolerance::rate(link.bandwidth),
        off(error),
        before.unwrap_or_default(),
    )
}

/// `runs` are the original, unless that is a trace of SimGrid's, and then the replayed run.
pub fn prediction(
    prediction: &Prediction,
    extras: &PredictionExtras,
    machine: &str,
    runs: &[Analysis],
    style: TerminalStyle,
) -> String {
    let mut page = TextPage::new(style);
    let Some(replayed) = runs.last() else { return page.finish() };
    page.line(TextLine::new(TextColour::Bold, &replayed.run.command).fitted(style.width));
    page.paragraph("", TextColour::Plain, machine);
    page.gap();
    if prediction.is_complete() {
        let change = prediction.original.map(|original| against(prediction.duration, original));
        let lead = label("Predicted").add(TextColour::Bold, words::time(prediction.duration));
        page.line(lead.add(TextColour::Plain, change.unwrap_or_default()));
    } else if let Some(text) = estimate(prediction, runs) {
        page.paragraph(label("Estimated"), TextColour::Plain, &text);
    } else {
        page.paragraph("", TextColour::Bad, &shortfall(prediction));
        page.gap();
        super::hang_report::stuck_ranks(&mut page, replayed);
    }
    extras
        .own_network
        .into_iter()
        .for_each(|it| page.paragraph(label("Network"), TextColour::Plain, &own_network(it)));
    page.gap();
    if runs.len() > 1 && prediction.is_complete() {
        super::diff::beside(&mut page, &Comparison::of(runs), ["Original", "Predicted"]);
    } else if prediction.is_complete() {
        let ranks = &replayed.profile.ranks;
        let share = ranks.iter().map(RankTime::mpi_share).sum::<f64>() / ranks.len() as f64;
        page.paragraph(label("Time in MPI"), TextColour::Plain, &words::percent(share));
        page.gap();
        super::costs::functions(&mut page, replayed, SummaryLength::Screen);
    }
    page.gap();
    extras.tolerance.into_iter().for_each(|it| super::ToleranceWords::of(it, extras.places).write(&mut page));
    page.gap();
    super::network::write(&mut page, replayed, SummaryLength::Screen);
    page.gap();
    assumptions(&mut page, prediction);
    let path = replayed.run.path.display();
    page.paragraph("", TextColour::Faint, &format!("For its waits and findings: rankscope report {path}"));
    page.finish()
}

fn against(predicted: Nanos, original: Nanos) -> String {
    let times = ratio(predicted.max(original), predicted.min(original));
    let change = match times {
        0.0 => String::new(),
        ..1.005 => ": the same".into(),
        _ => format!(": {times:.2} times as {}", if predicted < original { "fast" } else { "long" }),
    };
    format!(", against {} in the original{change}", words::time(original))
}

/// For a job that finished after its timelines had stopped: the rest is taken to change as the start does.
fn estimate(prediction: &Prediction, runs: &[Analysis]) -> Option<String> {
    let [original, replayed] = runs else { return None };
    let kept = |&number: &WorldRank| {
        let rank = original.run.rank(number)?;
        let stop = rank.dropped.first().map(|gap| gap.0).or(rank.timeline_end.map(|end| end.1))?;
        Some((stop - rank.began, replayed.run.rank(number).map(|it| it.ended - it.began)?))
    };
    let (start, predicted) = prediction.truncated.iter().filter_map(kept).min()?;
    let whole = original.profile.duration;
    let estimated = whole.times(ratio(predicted, start));
    (original.run.is_complete() && start > Nanos::ZERO).then(|| {
        format!(
            "{}{}. The job finished, but only its first {} are whole in the timeline. They take {} here, and the rest \
             is taken to change alike.",
            words::time(estimated),
            against(estimated, whole),
            words::time(start),
            words::time(predicted),
        )
    })
}

/// Why a replay did not come to its end.
fn shortfall(prediction: &Prediction) -> String {
    let Prediction { duration, original, truncated, stuck, .. } = prediction;
    let (time, waiting) = (words::time(*duration), words::ranks(stuck.iter().map(|&(rank, _)| rank)));
    if !truncated.is_empty() {
        let original = original.map(|time| format!(", and took {} in the original", words::time(time)));
        return format!(
            "This is no prediction of the whole run: the timeline of {} ends before the job does. \
             The part up to there takes {time}{}.",
            words::ranks(truncated.iter().copied()),
            original.unwrap_or_default(),
        );
    }
    let place =
        stuck.iter().find_map(|(rank, place)| Some(format!(" Rank {rank} is at {}.", place.as_ref()?)));
    format!(
        "The replay cannot go on after {time}: {waiting} would wait for ever.{} If the program counts on MPI to \
         buffer its sends, raise --cfg smpi/send-is-detached-thresh:BYTES.",
        place.unwrap_or_default()
    )
}

fn assumptions(page: &mut TextPage, prediction: &Prediction) {
    let texts: Vec<_> = prediction.assumptions.iter().map(|each| each.text()).collect();
    if !texts.is_empty() {
        page.paragraph(
            label("Assumed"),
            TextColour::Plain,
            &format!("{}.", words::capitalised(&texts.join("; "))),
        );
    }
}

/// Each point is a value of `key`, as it was typed, and its prediction.
pub fn sweep(key: &str, points: &[(&str, Prediction)], style: TerminalStyle) -> String {
    let mut page = TextPage::new(style);
    let Some((_, first)) = points.first() else { return page.finish() };
    let original = first.original.filter(|_| first.is_complete());
    let predicted = points.iter().map(|(value, it)| (*value, Some(it.duration).filter(|_| it.is_complete())));
    let rows: Vec<_> = original.map(|time| ("original", Some(time))).into_iter().chain(predicted).collect();
    let longest = rows.iter().filter_map(|row| row.1).max().unwrap_or_default();
    let names = rows.iter().map(|row| row.0).chain([key]).map(str::len).max().unwrap_or(0);
    let room = style.width.saturating_sub(names + 24).clamp(10, 60);

    let columns = [
        (key, ColumnKind::Name),
        ("Time", ColumnKind::Number),
        ("Speed-up", ColumnKind::Number),
        (" ", ColumnKind::Name),
    ];
    let mut table = TextTable::new(columns);
    for (at, &(value, time)) in rows.iter().enumerate() {
        let Some(time) = time else {
            table.row([value, "unknown"]);
            continue;
        };
        let speed_up = rows[0].1.map(|base| format!("{:.2}", ratio(base, time))).unwrap_or_default();
        let ink = if at == 0 && original.is_some() { TextColour::Faint } else { TextColour::Plain };
        let bar = TextLine::new(ink, bar(ratio(time, longest) * room as f64, style));
        table.row([value.into(), words::time(time).into(), speed_up.into(), bar]);
    }
    page.lines(table.lines(style.width));
    page.gap();
    if let Some((value, failed)) = points.iter().find(|(_, it)| !it.is_complete()) {
        page.paragraph("", TextColour::Bad, &format!("With {key}={value}: {}", shortfall(failed)));
    }
    assumptions(&mut page, first);
    page.finish()
}

fn bar(cells: f64, style: TerminalStyle) -> String {
    if !style.unicode {
        return "#".repeat(cells.round() as usize);
    }
    let eighths = (cells * 8.0).round() as usize;
    "█".repeat(eighths / 8).chars().chain(" ▏▎▍▌▋▊▉".chars().nth(eighths % 8)).collect()
}
