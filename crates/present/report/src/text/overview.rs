//! What ran, and how its time divides.

use rankscope_analysis::words::{self, counted, percent, ratio};
use rankscope_analysis::{Analysis, Efficiency, RankTime, ideal};
use rankscope_format::{MadeBy, Run, Scenario, WorldRank};

use super::SummaryLength;
use super::page::{TextColour, TextLine, TextPage};
use super::table::{ColumnKind, TextTable};

pub(super) fn label(text: &str) -> TextLine {
    TextLine::new(TextColour::Bold, text).padded(13)
}

pub(super) fn heading(page: &mut TextPage, analysis: &Analysis, _: SummaryLength) {
    let run = analysis.run;
    if !run.command.is_empty() {
        page.line(TextLine::new(TextColour::Bold, &run.command).fitted(page.style.width));
    }
    page.paragraph("", TextColour::Plain, &facts(analysis).join(", "));
    if let Some(sentence) = scenario(run).filter(|_| run.scenario.is_some()) {
        page.paragraph("", TextColour::Plain, &sentence);
    }
}

/// The sentence that says what a replayed or simulated run predicts; `None` for a recorded run.
pub fn scenario(run: &Run) -> Option<String> {
    let method = match run.made_by {
        MadeBy::Run | MadeBy::Import => return None,
        MadeBy::Replay => "replay",
        MadeBy::Simulate => "simulation",
    };
    Some(match &run.scenario {
        Some(Scenario { machine, options }) => {
            format!("A prediction by {method}, for {machine}, with {}", options.join(" "))
        }
        None => format!("A prediction by {method}, for a machine that the run does not name"),
    })
}

/// A few words each on the ranks, the duration, the calls and the MPI.
pub fn facts(Analysis { run, profile, .. }: &Analysis) -> Vec<String> {
    let hosts = match run.hosts.as_slice() {
        [only] => only.clone(),
        all => counted(all.len() as u64, "host"),
    };
    let mut facts = vec![
        format!("{} on {hosts}", counted(run.world_size.into(), "rank")),
        words::time(profile.duration),
        counted(profile.call_count(), "MPI call"),
    ];
    // Libraries go on about their package and how it was configured.
    let mpi = run.mpi.split([',', '\n']).next().unwrap_or_default().replace("Version:", "");
    facts.extend(Some(mpi).filter(|mpi| !mpi.is_empty()));
    facts.extend((run.jobs.len() > 1).then(|| format!("job {} of {}", run.job, run.jobs.len())));
    let mut first = 0;
    let worlds = run.worlds.iter().map(|world| {
        first += world.world_size;
        (first - world.world_size..first).map(WorldRank)
    });
    let later = worlds.skip(1).flatten().collect::<Vec<_>>();
    facts.extend((!later.is_empty()).then(|| format!("{} spawned or connected", words::ranks(later))));
    facts.extend(run.part.as_ref().map(|part| format!("{} only", part.name)));
    facts.extend(run.made_by.label().map(String::from));
    facts
}

pub(super) fn time(page: &mut TextPage, analysis: &Analysis, detail: SummaryLength) {
    let profile = &analysis.profile;
    let mut text = percent(ratio(profile.mpi(), profile.recorded()));
    let mut by_share: Vec<_> = profile.ranks.iter().collect();
    by_share.sort_by(|a, b| a.mpi_share().total_cmp(&b.mpi_share()));
    if let [least, .., most] = by_share[..] {
        let [low, high] = [least, most].map(|rank| percent(rank.mpi_share()));
        text += &if low == high {
            " on every rank".into()
        } else {
            format!(" on average, from {low} on rank {} to {high} on rank {}", least.rank, most.rank)
        };
    }
    page.paragraph(label("Time in MPI"), TextColour::Plain, &text);
    if matches!(by_share[..], [least, _, .., most] if most.mpi_share() - least.mpi_share() >= 0.05) {
        page.line(label("").then(spread(&profile.ranks, page)));
    }
    super::waiting::overview(page, analysis);
    super::code::overview(page, analysis);
    if let Some(efficiency) = analysis.efficiency {
        let ink = match efficiency.parallel {
            _ if !analysis.run.is_complete() => TextColour::Plain,
            ..Efficiency::ACCEPTABLE => TextColour::Warning,
            _ => TextColour::Good,
        };
        let [parallel, balance, communication] =
            [efficiency.parallel, efficiency.load_balance, efficiency.communication].map(percent);
        let factors = format!("parallel = {balance} load balance x {communication} communication");
        page.paragraph(
            label("Efficiency").add(ink, parallel).add(TextColour::Plain, " "),
            TextColour::Plain,
            &factors,
        );
        if let Some((mpi, threads)) =
            efficiency.mpi.zip(efficiency.threads()).filter(|&(_, threads)| threads < 1.0)
        {
            let [parallel, mpi, threads] = [efficiency.parallel, mpi, threads].map(percent);
            page.paragraph(
                label(""),
                TextColour::Plain,
                &format!("{parallel} parallel = {mpi} MPI x {threads} threads"),
            );
        }
        if let Some((serialisation, transfer)) = efficiency.serialisation().zip(efficiency.transfer) {
            let [serialisation, transfer] = [serialisation, transfer].map(percent);
            let factors = format!(
                "{communication} communication = {serialisation} serialisation x {transfer} transfer"
            );
            page.paragraph(label(""), TextColour::Plain, &factors);
        } else if analysis.trace.is_some() && !ideal::is_quick(analysis.run) {
            page.paragraph(
                label(""),
                TextColour::Faint,
                "--replay splits communication into serialisation and transfer",
            );
        }
    }
    if detail == SummaryLength::Full {
        page.gap();
        page.lines(ranks(analysis, &by_share, detail.rows(0)).lines(page.style.width));
    }
}

/// A bar for each rank, or for the mean of each block of ranks. A full bar is all of the time.
fn spread(ranks: &[RankTime], page: &TextPage) -> TextLine {
    let bars: Vec<char> = if page.style.unicode { "▁▂▃▄▅▆▇█" } else { "_.:-=+*#" }.chars().collect();
    let room = (page.style.width - 34).min(64);
    let bar = |block: &[RankTime]| {
        let share = block.iter().map(RankTime::mpi_share).sum::<f64>() / block.len() as f64;
        bars[((share * bars.len() as f64) as usize).min(bars.len() - 1)]
    };
    let strip: String = ranks.chunks(ranks.len().div_ceil(room)).map(bar).collect();
    let (first, last) = (ranks[0].rank, ranks[ranks.len() - 1].rank);
    TextLine::new(TextColour::Faint, format!("rank {first} "))
        .add(TextColour::Plain, strip)
        .add(TextColour::Faint, format!(" rank {last}"))
}

/// All ranks, or those with the least and the most time in MPI.
fn ranks(Analysis { run, .. }: &Analysis, by_share: &[&RankTime], rows: usize) -> TextTable {
    let mut shown = by_share.to_vec();
    let title = if shown.len() > rows { "Extreme ranks" } else { "Rank" };
    if shown.len() > rows {
        shown.drain(rows / 4..by_share.len() - rows / 4);
    }
    shown.sort_by_key(|time| time.rank);
    let numbers = ["Computation", "In MPI", "Share"].map(|title| (title, ColumnKind::Number));
    let mut table =
        TextTable::new([(title, ColumnKind::Name), ("Host", ColumnKind::Name)].into_iter().chain(numbers));
    for time in shown {
        let host = run.rank(time.rank).map(|rank| run.hosts[rank.host].clone()).unwrap_or_default();
        let [computation, mpi] = [time.computation, time.mpi].map(words::time);
        table.row([time.rank.to_string(), host, computation, mpi, percent(time.mpi_share())]);
    }
    table
}
