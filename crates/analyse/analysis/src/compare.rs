//! What changed between runs. The first is the baseline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{CallTotals, Nanos};

use crate::words::ratio;
use crate::{Analysis, SiteTotals, SourcePlace};

pub struct Comparison<'a> {
    pub runs: &'a [Analysis<'a>],
    /// Both lists have the largest change in time for each rank first.
    pub functions: Vec<ComparedRow<&'a str>>,
    /// Under their place in the last run that has them.
    pub sites: Vec<ComparedRow<(&'a str, &'a SourcePlace)>>,
}

pub struct ComparedRow<Key> {
    pub key: Key,
    /// For each run, over all its ranks.
    pub totals: Vec<CallTotals>,
}

/// A run against the baseline, for a problem of the same size. `None` where that would divide by zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// By what share of the baseline's duration it is longer.
    pub slowdown: Option<f64>,
    pub speedup: Option<f64>,
    /// The speedup over the growth in ranks.
    pub efficiency: Option<f64>,
    /// The baseline's computation over this run's, both summed over the ranks.
    pub computation: Option<f64>,
}

impl<'a> Comparison<'a> {
    pub fn of(runs: &'a [Analysis<'a>]) -> Self {
        let functions = runs.iter().enumerate().flat_map(|(run, analysis)| {
            let functions = analysis.profile.functions.iter();
            functions.map(move |each| (each.function.as_str(), run, each.function.as_str(), each.totals))
        });
        Self { runs, functions: rows(runs, functions), sites: rows(runs, paired_sites(runs)) }
    }

    pub fn differ_in_size(&self) -> bool {
        self.runs.iter().any(|each| each.run.world_size != self.runs[0].run.world_size)
    }

    pub fn scaling(&self, run: usize) -> Scaling {
        let (base, this) = (&self.runs[0], &self.runs[run]);
        let over = |a: Nanos, b: Nanos| (b > Nanos::ZERO).then(|| ratio(a, b));
        let (before, after) = (base.profile.duration, this.profile.duration);
        let growth = f64::from(this.run.world_size) / f64::from(base.run.world_size);
        let both_known = base.efficiency.is_some() && this.efficiency.is_some();
        Scaling {
            slowdown: over(after - before, before),
            speedup: over(before, after),
            efficiency: over(before, after).map(|speedup| speedup / growth),
            computation: over(base.profile.computation(), this.profile.computation()).filter(|_| both_known),
        }
    }
}

/// The mean over a run's ranks, which compares between runs of different sizes.
pub fn per_rank(analysis: &Analysis, time: Nanos) -> Nanos {
    Nanos(time.0 / analysis.run.ranks.len() as i64)
}

/// `cells` are the identity of a row, a run's index, the row's name in that run and its totals there.
fn rows<Identity: Ord, Key: Copy>(
    runs: &[Analysis],
    cells: impl IntoIterator<Item = (Identity, usize, Key, CallTotals)>,
) -> Vec<ComparedRow<Key>> {
    let mut rows = BTreeMap::new();
    for (identity, run, key, totals) in cells {
        let row = rows
            .entry(identity)
            .or_insert_with(|| ComparedRow { key, totals: vec![CallTotals::default(); runs.len()] });
        row.key = key;
        row.totals[run] += totals;
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by_cached_key(|row| {
        let times = || runs.iter().zip(&row.totals).map(|(run, totals)| per_rank(run, totals.time));
        Reverse(times().max().unwrap_or_default() - times().min().unwrap_or_default())
    });
    rows
}

/// The MPI function, the caller, and the name of the file or module: what an edit or a move leaves alone.
type SiteIdentity<'a> = (&'a str, Option<&'a str>, Option<&'a str>);
type SiteCell<'a> = ((SiteIdentity<'a>, u64), usize, (&'a str, &'a SourcePlace), CallTotals);

/// Edits move lines. So where every run has as many sites in a family, they pair up in their order;
/// otherwise by line.
fn paired_sites<'a>(runs: &'a [Analysis]) -> Vec<SiteCell<'a>> {
    let position = |site: &SiteTotals| {
        site.place
            .line
            .map(u64::from)
            .or(site.place.address.as_ref().map(|&(_, address)| address))
            .unwrap_or(0)
    };
    let mut families = BTreeMap::<SiteIdentity, BTreeMap<usize, Vec<&SiteTotals>>>::new();
    for (run, analysis) in runs.iter().enumerate() {
        for site in &analysis.profile.sites {
            let SourcePlace { caller, file, address, .. } = &site.place;
            let file = file.as_ref().or(address.as_ref().map(|(module, _)| module));
            let family =
                (site.function.as_str(), caller.as_deref(), file.and_then(|path| path.rsplit('/').next()));
            families.entry(family).or_default().entry(run).or_default().push(site);
        }
    }
    let mut cells = Vec::new();
    for (family, by_run) in families {
        let in_order = by_run.values().map(Vec::len).collect::<BTreeSet<_>>().len() == 1;
        for (run, mut sites) in by_run {
            sites.sort_by_key(|site| position(site));
            cells.extend((0..).zip(sites).map(|(order, site)| {
                let identity = (family, if in_order { order } else { position(site) });
                (identity, run, (site.function.as_str(), &site.place), site.totals)
            }));
        }
    }
    cells
}
