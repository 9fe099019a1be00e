//! The heat maps: of traffic and of waiting between ranks or hosts, and of each rank's time by function.

use rankscope_analysis::traffic::between_cells;
use rankscope_analysis::{Analysis, RunProfile, is_outside_span};
use rankscope_format::{Run, Traffic, TrafficKind, WorldRank};
use rankscope_tables::totals::kind_name;
use rankscope_wait_states::WaitAnalysis;

use super::types::{
    PageFunctionLayers, PageFunctionMap, PageHeatMap, PageTraffic, PageTrafficLayers, PageWaitingLayers,
    PageWaitingMaps,
};

/// The most cells along a side. More ranks or hosts than that share them.
const SIDE: u32 = 256;
/// The most functions in the map of time. They are the costliest.
const FUNCTIONS: usize = 16;

/// How the ranks or the hosts fall into the cells along one side.
#[derive(Clone, Copy)]
struct MapAxis<'a> {
    run: &'a Run,
    is_by_host: bool,
    units: u32,
    per_cell: u32,
    side: usize,
}

impl<'a> MapAxis<'a> {
    /// By rank, and by host.
    fn both(run: &'a Run) -> [Self; 2] {
        [(false, run.world_size), (true, run.hosts.len() as u32)].map(|(is_by_host, units)| {
            let per_cell = units.div_ceil(SIDE).next_power_of_two();
            Self { run, is_by_host, units, per_cell, side: units.div_ceil(per_cell) as usize }
        })
    }

    fn cell(&self, rank: WorldRank) -> Option<usize> {
        let unit = if self.is_by_host { self.run.rank(rank)?.host as u32 } else { rank.0 };
        (unit < self.units).then_some((unit / self.per_cell) as usize)
    }

    /// A map with a layer of values for each measure.
    fn map<Layers>(&self, layers: Layers) -> PageHeatMap<Layers> {
        PageHeatMap { units: self.units, per_cell: self.per_cell, side: self.side, layers }
    }
}

/// A map by rank and one by host, for each kind of traffic that there was.
pub fn traffic(run: &Run) -> Vec<PageTraffic> {
    let kinds = [TrafficKind::P2p, TrafficKind::Collective, TrafficKind::Rma];
    let maps = kinds.into_iter().filter_map(|kind| {
        let [by_rank, by_host] = MapAxis::both(run).map(|axis| {
            let cells = between_cells(run, kind, axis.side, |rank| axis.cell(rank));
            let layer = |value: fn(&Traffic) -> u64| cells.iter().flatten().map(value).collect::<Vec<_>>();
            let (messages, bytes) = (layer(|it| it.messages), layer(|it| (it.bytes_out + it.bytes_in).0));
            let is_empty = messages.iter().all(|&count| count == 0);
            (!is_empty).then(|| axis.map(PageTrafficLayers { messages, bytes }))
        });
        Some(PageTraffic { kind: kind_name(kind), rank: by_rank?, host: by_host })
    });
    maps.collect()
}

/// A map by rank and one by host.
pub fn waiting(run: &Run, trace: &WaitAnalysis) -> PageWaitingMaps {
    let [by_rank, by_host] = MapAxis::both(run).map(|axis| {
        let (mut time, mut waits) = (vec![0i64; axis.side * axis.side], vec![0u64; axis.side * axis.side]);
        for wait in &trace.waits {
            if let Some((row, column)) = axis.cell(wait.rank).zip(wait.cause.and_then(|it| axis.cell(it.0))) {
                let cell = row * axis.side + column;
                time[cell] = time[cell].saturating_add(wait.time.0);
                waits[cell] += wait.count;
            }
        }
        axis.map(PageWaitingLayers { time, waits })
    });
    PageWaitingMaps { rank: by_rank, host: by_host }
}

pub fn functions(Analysis { run, profile, trace, .. }: &Analysis) -> PageFunctionMap {
    let names = profile.functions.iter().map(|row| row.function.as_str());
    let names: Vec<_> = names.filter(|name| !is_outside_span(name)).take(FUNCTIONS).collect();
    let [axis, _] = MapAxis::both(run);
    let cell = |function: &str, rank| {
        Some(names.iter().position(|&it| it == function)? * axis.side + axis.cell(rank)?)
    };
    let (mut time, mut waiting) = (vec![0i64; names.len() * axis.side], vec![0i64; names.len() * axis.side]);
    for rank in &run.ranks {
        for (function, totals) in RunProfile::calls(run, rank) {
            if let Some(cell) = cell(function, rank.rank) {
                time[cell] = time[cell].saturating_add(totals.time.0);
            }
        }
    }
    for wait in trace.iter().flat_map(|trace| &trace.waits) {
        if let Some(cell) = cell(&run.sites[wait.site.index()].function, wait.rank) {
            waiting[cell] = waiting[cell].saturating_add(wait.time.0);
        }
    }
    let functions = names.into_iter().map(String::from).collect();
    PageFunctionMap { map: axis.map(PageFunctionLayers { time, waiting }), functions }
}
