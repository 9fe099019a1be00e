//! Groups of fields that several tables share.

use std::fmt;

use rankscope_analysis::{CallPath, Efficiency, SourcePlace};
use rankscope_format::{CallTotals, WorldRank};
use serde::Serialize;

/// A place in the program. It has a module and an address only if nothing else is known.
#[derive(Default, Serialize)]
pub struct PlaceFields<'a> {
    pub caller: Option<&'a str>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
}

impl<'a> From<&'a SourcePlace> for PlaceFields<'a> {
    fn from(SourcePlace { caller, file, line, address }: &'a SourcePlace) -> Self {
        let (module, address) = address.as_ref().map(|(module, address)| (module.as_str(), *address)).unzip();
        Self { caller: caller.as_deref(), file: file.as_deref(), line: *line, module, address }
    }
}

/// An MPI function and where it was called.
#[derive(Serialize)]
pub struct SiteFields<'a> {
    pub function: &'a str,
    #[serde(flatten)]
    pub place: PlaceFields<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub called_from: Vec<PlaceFields<'a>>,
    /// For text. A site that stands for several paths has none.
    #[serde(skip)]
    pub call_path: Option<&'a CallPath>,
}

impl<'a> SiteFields<'a> {
    pub fn without_callers(function: &'a str, place: &'a SourcePlace) -> Self {
        Self { function, place: place.into(), called_from: Vec::new(), call_path: None }
    }
}

impl<'a> From<&'a CallPath> for SiteFields<'a> {
    fn from(path: &'a CallPath) -> Self {
        let called_from = path.callers.iter().map(Into::into).collect();
        Self { called_from, call_path: Some(path), ..Self::without_callers(&path.function, &path.place) }
    }
}

impl fmt::Display for SiteFields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.call_path {
            Some(path) => path.fmt(f),
            None => f.write_str(self.function),
        }
    }
}

/// The fields of a site, or those that every site has as nulls.
#[derive(Serialize)]
#[serde(untagged)]
pub enum OptionalSiteFields<'a> {
    Site(SiteFields<'a>),
    None {
        function: (),
        #[serde(flatten)]
        place: PlaceFields<'a>,
    },
}

impl<'a> From<Option<&'a CallPath>> for OptionalSiteFields<'a> {
    fn from(path: Option<&'a CallPath>) -> Self {
        path.map_or(Self::None { function: (), place: PlaceFields::default() }, |path| {
            Self::Site(path.into())
        })
    }
}

#[derive(Serialize)]
pub struct TotalFields {
    pub count: u64,
    pub time_s: f64,
    pub bytes: u64,
}

impl From<CallTotals> for TotalFields {
    fn from(totals: CallTotals) -> Self {
        Self { count: totals.count, time_s: totals.time.seconds(), bytes: totals.bytes.0 }
    }
}

#[derive(Serialize)]
pub struct EfficiencyFields {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
    pub mpi: Option<f64>,
    pub threads: Option<f64>,
}

impl From<Option<Efficiency>> for EfficiencyFields {
    fn from(efficiency: Option<Efficiency>) -> Self {
        Self {
            parallel: efficiency.map(|known| known.parallel),
            load_balance: efficiency.map(|known| known.load_balance),
            communication: efficiency.map(|known| known.communication),
            serialisation: efficiency.and_then(|known| known.serialisation()),
            transfer: efficiency.and_then(|known| known.transfer),
            mpi: efficiency.and_then(|known| known.mpi),
            threads: efficiency.and_then(|known| known.threads()),
        }
    }
}

/// `None` for a wildcard, and for a process outside the world.
pub(crate) fn peer(peer: Option<WorldRank>) -> Option<u32> {
    peer.filter(|&peer| peer != WorldRank::OUTSIDE).map(|peer| peer.0)
}

pub fn numbers(ranks: &[WorldRank]) -> Vec<u32> {
    ranks.iter().map(|rank| rank.0).collect()
}
