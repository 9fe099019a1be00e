//! The answers to what-if questions: a run's own network, tolerance, and scaling.

use rankscope_analysis::CallPaths;
use rankscope_analysis::scaling::{GrowingPart, PartGrowth, ScalingFit};
use rankscope_analysis::what_if::{OwnNetwork, SLOWDOWNS, Tolerance, ToleranceCurve};
use serde::Serialize;

use crate::fields::PlaceFields;

#[derive(Serialize)]
pub struct OwnNetworkFields {
    pub latency_s: f64,
    pub bandwidth: f64,
    pub error: f64,
    pub unscaled_error: f64,
}

pub fn own_network(&OwnNetwork { link, error, unscaled_error, .. }: &OwnNetwork) -> OwnNetworkFields {
    OwnNetworkFields { latency_s: link.latency, bandwidth: link.bandwidth, error, unscaled_error }
}

#[derive(Serialize)]
pub struct ToleranceFields<'a> {
    pub latency_s: Option<f64>,
    pub bandwidth: Option<f64>,
    pub limits: Vec<ToleranceRow>,
    pub latency_sites: Vec<GivingSiteRow<'a>>,
    pub bandwidth_sites: Vec<GivingSiteRow<'a>>,
}

#[derive(Serialize)]
pub struct ToleranceRow {
    pub slowdown: f64,
    pub added_latency_s: Option<f64>,
    pub bandwidth_share: Option<f64>,
}

#[derive(Serialize)]
pub struct GivingSiteRow<'a> {
    pub function: &'a str,
    #[serde(flatten)]
    pub place: PlaceFields<'a>,
    pub share: f64,
}

pub fn tolerance<'a>(
    Tolerance { route, latency, bandwidth }: &Tolerance,
    places: Option<&'a CallPaths>,
) -> ToleranceFields<'a> {
    let sites = |curve: &ToleranceCurve| {
        let paths = curve.sites.iter().filter_map(|&(site, share)| Some((places?.path(site), share)));
        paths
            .map(|(path, share)| GivingSiteRow {
                function: &path.function,
                place: (&path.place).into(),
                share,
            })
            .collect()
    };
    let row = |(at, slowdown)| ToleranceRow {
        slowdown,
        added_latency_s: latency.limits[at],
        bandwidth_share: bandwidth.limits[at],
    };
    ToleranceFields {
        latency_s: route.map(|it| it.0),
        bandwidth: route.map(|it| it.1),
        limits: (0..SLOWDOWNS.len()).zip(SLOWDOWNS).map(row).collect(),
        latency_sites: sites(latency),
        bandwidth_sites: sites(bandwidth),
    }
}

#[derive(Serialize)]
pub struct ScalingFields<'a> {
    pub kind: &'static str,
    pub ranks: u32,
    pub duration_s: f64,
    pub duration_range_s: [f64; 2],
    pub parallel_efficiency: f64,
    pub parallel_efficiency_range: [f64; 2],
    pub sites: Vec<GrowthRow<'a>>,
    pub functions: Vec<GrowthRow<'a>>,
    pub code: Vec<GrowthRow<'a>>,
}

#[derive(Serialize)]
pub struct GrowthRow<'a> {
    /// `None` for the computation.
    pub function: Option<&'a str>,
    #[serde(flatten)]
    pub place: Option<PlaceFields<'a>>,
    pub grows_as: &'a str,
    pub measured_s: f64,
    pub predicted_s: f64,
}

pub fn scaling<'a>(fit: &'a ScalingFit) -> ScalingFields<'a> {
    let row = |growth: &'a PartGrowth| {
        let (function, place) = match growth.part {
            GrowingPart::Computation => (None, None),
            GrowingPart::Calls(function, place) => (Some(function), place.map(Into::into)),
            GrowingPart::Code(function) => (Some(function), None),
        };
        let [measured_s, predicted_s] = [growth.measured, growth.predicted].map(|time| time.seconds());
        GrowthRow { function, place, grows_as: &growth.law, measured_s, predicted_s }
    };
    let [parallel_efficiency, low, high] = fit.parallel_efficiency;
    let [sites, functions, code] =
        [&fit.sites, &fit.functions, &fit.code].map(|rows| rows.iter().map(row).collect());
    ScalingFields {
        kind: fit.kind.name(),
        ranks: fit.ranks,
        duration_s: fit.duration.seconds(),
        duration_range_s: [fit.range.0.seconds(), fit.range.1.seconds()],
        parallel_efficiency,
        parallel_efficiency_range: [low, high],
        sites,
        functions,
        code,
    }
}
