//! The data that the page gets. `page/report.d.ts` is generated from these types, without the `Page` in their names.
//!
//! Times are nanoseconds, and moments count from the run's first call.

use std::collections::BTreeMap;

use serde::Serialize;

macro_rules! page_types {
    ($($item:item)*) => {$(
        #[derive(Serialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

page_types! {
    pub struct PageTolerance {
        /// Says which network it is about.
        pub network: String,
        pub titles: [String; 3],
        pub rows: Vec<[String; 3]>,
        pub sentences: Vec<String>,
    }

    pub struct PageReport {
        /// Absent unless the run is short enough for it to be found unasked.
        pub tolerance: Option<PageTolerance>,
        pub command: String,
        /// For a replayed or simulated run: the sentence that names the machine and the options.
        pub prediction: Option<String>,
        /// Absent if the job finished properly and its record is whole.
        pub outcome: Option<PageOutcome>,
        pub facts: Vec<String>,
        pub world_size: u32,
        pub hosts: Vec<String>,
        pub duration: i64,
        /// The time of all ranks together.
        pub recorded: i64,
        /// The same until the last rank's end, of which waiting is a share.
        pub all_time: i64,
        pub efficiency: Option<PageEfficiency>,
        pub phases: Vec<PagePhase>,
        /// The parallel efficiency in equal steps from the first phase to the last.
        pub efficiency_over_time: Vec<f64>,
        pub remarks: PageRows<PageRemark>,
        /// Ranks, where they are, whom they wait for, and since when.
        pub hang_report: PageRows<[String; 4]>,
        pub findings: Vec<PageFinding>,
        /// Shown in place of findings.
        pub verdict: Option<String>,
        /// By function.
        pub categories: BTreeMap<String, &'static str>,
        /// By site.
        pub paths: Vec<PageCallPath>,
        pub ranks: Vec<PageRankRow>,
        /// Absent if the run has no samples.
        pub code: Option<PageCode>,
        pub regions: Option<PageRows<PageRegionRow>>,
        pub functions: PageRows<PageFunctionRow>,
        pub sites: PageRows<PageSiteRow>,
        pub sizes: Vec<PageSizeRow>,
        pub traffic: Vec<PageTraffic>,
        pub function_map: PageFunctionMap,
        pub network: Option<PageNetwork>,
        pub waiting: Option<PageWaiting>,
        pub timeline: Option<PageManifest>,
    }

    /// The first of `count` rows.
    pub struct PageRows<Row> {
        pub count: usize,
        pub rows: Vec<Row>,
    }

    pub struct PageOutcome {
        pub title: &'static str,
        pub grave: bool,
        pub text: Option<String>,
    }

    pub struct PagePhase {
        pub name: String,
        /// From the start of the job.
        pub from: i64,
        pub to: i64,
        pub iterations: Option<u64>,
        pub parallel: Option<f64>,
        pub load_balance: Option<f64>,
        /// Sentences on its drift, its periodic calls and its first finding.
        pub facts: Vec<String>,
    }

    pub struct PageEfficiency {
        pub parallel: f64,
        pub load_balance: f64,
        pub communication: f64,
        pub serialisation: Option<f64>,
        pub transfer: Option<f64>,
        pub threads: Option<f64>,
    }

    pub struct PageRemark {
        pub grave: bool,
        pub text: String,
    }

    pub struct PageFinding {
        pub observation: String,
        pub advice: String,
        pub prospect: Option<String>,
        pub time: i64,
        /// Absent if the timeline lacks it.
        pub worst: Option<PageInstance>,
    }

    /// The lines around the one that a finding names. They are no part of the report, which is kept with the run.
    pub struct PageSource {
        pub file: String,
        pub line: u32,
        /// The number of the first of `lines`.
        pub first: u32,
        pub lines: Vec<String>,
        /// The file has been written since the run began.
        pub newer: bool,
    }

    /// The time outside MPI.
    pub struct PageCode {
        pub states: Option<String>,
        pub counters: String,
        pub hottest: PageRows<PageHotRow>,
        /// The tree of calls, as each node's caller and its place in `frames`. Node 0 is the root.
        pub nodes: Vec<(u32, u32)>,
        pub frames: Vec<PageFrame>,
        /// By node: its own time over the whole run.
        pub whole: Vec<i64>,
        /// Fewer samples than the run may have, which add up to the same times.
        pub samples: Vec<PageSamples>,
    }

    pub struct PageHotRow {
        pub function: String,
        pub place: PagePlace,
        pub own: i64,
        pub total: i64,
    }

    pub struct PageFrame {
        pub name: String,
        /// A source file, or else a module.
        pub place: String,
        pub kind: PageFrameKind,
    }

    pub enum PageFrameKind {
        Program,
        Runtime,
        /// These two stand beneath the function that was in that state.
        FileAccess,
        Blocked,
    }

    /// One rank's samples, as columns. Here moments and times are microseconds.
    pub struct PageSamples {
        pub rank: u32,
        pub at: Vec<i64>,
        pub node: Vec<u32>,
        pub time: Vec<i64>,
    }

    /// A stretch of one thread's timeline.
    pub struct PageInstance {
        pub rank: u32,
        pub thread: u32,
        pub from: i64,
        pub to: i64,
        /// Whether a longer one may be among the calls that the timeline lacks.
        #[cfg_attr(test, ts(as = "Option<bool>", optional))]
        pub partial: bool,
    }

    pub struct PagePlace {
        /// `halo.c:88`.
        pub source: Option<String>,
        /// The caller, or a module and an address.
        pub code: Option<String>,
        pub file: Option<String>,
    }

    pub struct PageCallPath {
        pub function: String,
        pub place: PagePlace,
        pub callers: Vec<String>,
    }

    pub enum PageRankState {
        Finalized,
        Died,
        Running,
        Lost,
        Unknown,
    }

    pub struct PageRankRow {
        pub rank: u32,
        pub state: PageRankState,
        pub host: usize,
        pub computation: i64,
        pub mpi: i64,
        pub paused: i64,
        pub waiting: Option<i64>,
    }

    pub struct PageRankTime {
        pub rank: u32,
        pub time: i64,
    }

    pub struct PageRegionRow {
        /// Its kind in the timeline.
        pub id: u32,
        pub count: u64,
        pub time: i64,
        pub mpi: i64,
        pub calls: u64,
        pub bytes: u64,
        pub busiest: Option<PageRankTime>,
    }

    pub struct PageCallRow {
        pub function: String,
        /// Whether it begins or ends MPI, and so lies outside the run's duration.
        pub outside: bool,
        pub count: u64,
        pub time: i64,
        pub bytes: u64,
        pub longest: Option<PageInstance>,
    }

    pub struct PageFunctionRow {
        #[serde(flatten)]
        pub calls: PageCallRow,
        pub busiest: PageRankTime,
    }

    pub struct PageSiteRow {
        #[serde(flatten)]
        pub calls: PageCallRow,
        pub place: PagePlace,
    }

    pub struct PageSizeRow {
        pub kind: &'static str,
        pub bits: u8,
        pub count: u64,
        pub bytes: u64,
    }

    /// There are `side` cells across, each of which covers `perCell` of the ranks or hosts.
    pub struct PageHeatMap<Layers> {
        pub units: u32,
        pub per_cell: u32,
        pub side: usize,
        pub layers: Layers,
    }

    /// Cells are by origin, then by target.
    pub struct PageTrafficLayers {
        pub messages: Vec<u64>,
        pub bytes: Vec<u64>,
    }

    /// Cells are by who waited, then by whom for.
    pub struct PageWaitingLayers {
        pub time: Vec<i64>,
        pub waits: Vec<u64>,
    }

    /// Cells are by function, then by rank.
    pub struct PageFunctionLayers {
        pub time: Vec<i64>,
        pub waiting: Vec<i64>,
    }

    pub struct PageTraffic {
        pub kind: &'static str,
        pub rank: PageHeatMap<PageTrafficLayers>,
        pub host: Option<PageHeatMap<PageTrafficLayers>>,
    }

    pub struct PageWaitingMaps {
        pub rank: PageHeatMap<PageWaitingLayers>,
        pub host: PageHeatMap<PageWaitingLayers>,
    }

    pub struct PageFunctionMap {
        #[serde(flatten)]
        pub map: PageHeatMap<PageFunctionLayers>,
        pub functions: Vec<String>,
    }

    /// What a simulated network saw.
    pub struct PageNetwork {
        pub links: PageRows<PageLinkRow>,
        pub messages: Vec<PageMessageRow>,
    }

    pub struct PageLinkRow {
        pub name: String,
        pub load: Option<f64>,
        pub messages: u64,
        pub bytes: u64,
        pub bandwidth: u64,
    }

    pub struct PageMessageRow {
        pub purpose: String,
        pub count: u64,
        pub bytes: u64,
    }

    pub struct PageWaiting {
        pub time: i64,
        /// Whether there may have been more, which the timelines do not show.
        pub partial: bool,
        pub maps: PageWaitingMaps,
        pub patterns: BTreeMap<&'static str, i64>,
        pub waits: PageRows<PageWaitRow>,
        pub delays: PageRows<PageDelayRow>,
        pub critical_length: i64,
        pub critical: PageRows<PageCriticalRow>,
    }

    pub struct PageWaitRow {
        pub pattern: &'static str,
        pub path: u32,
        pub ranks: String,
        pub cause_path: Option<u32>,
        pub culprit: Option<PageRankTime>,
        pub count: u64,
        pub time: i64,
        pub longest: Option<PageInstance>,
    }

    pub struct PageActivity {
        /// Inside the call, or else computing before it.
        pub inside: bool,
        pub path: u32,
    }

    pub struct PageDelayRow {
        #[serde(flatten)]
        pub activity: PageActivity,
        pub rank: u32,
        pub cost: i64,
        pub direct: i64,
        pub time: i64,
        pub others_time: Option<i64>,
    }

    pub struct PageCriticalRow {
        #[serde(flatten)]
        pub activity: PageActivity,
        pub time: i64,
        pub imbalance: i64,
    }

    /// What the page must know of the timeline before it has any tile.
    pub struct PageManifest {
        pub from: i64,
        pub to: i64,
        /// From the end of `MPI_Init` to the beginning of `MPI_Finalize`.
        pub home: [i64; 2],
        /// Whether every rank finalized.
        pub finished: bool,
        /// Whether it is an estimate, shown while the run is analysed.
        pub preview: bool,
        pub top: u32,
        pub strides: Vec<u32>,
        pub tile_bins: usize,
        pub tile_ranks: u32,
        pub frame_ranks: u32,
        /// Each row's rank and thread, and from when to when that thread is known to have existed.
        pub lanes: Vec<(u32, u32, i64, i64)>,
        /// By track, the name of each kind of span.
        pub classes: Vec<Vec<String>>,
        pub regions: Vec<PageRegionLook>,
        /// Of the whole timeline.
        pub sums: Vec<PageSum>,
    }

    pub struct PageRegionLook {
        pub colour: Option<String>,
        pub instant: bool,
        pub depth: u32,
        pub deepest: u32,
    }

    pub struct PageSum {
        pub track: u8,
        pub kind: u32,
        pub time: u64,
        pub count: u64,
        pub bytes: u64,
    }

    /// The tiles of a one-file page, packed, and the length of their bins unless they hold every call.
    pub struct PageExcerpt {
        pub bin: Option<u64>,
        pub tiles: BTreeMap<String, String>,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::Path;

    use ts_rs::{Config, TS, TypeVisitor};

    use super::{PageExcerpt, PageReport, PageSource};

    /// The declarations of the types that it has visited, and of those that they use.
    struct TypeScriptDeclarations(BTreeMap<String, String>);

    impl TypeVisitor for TypeScriptDeclarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            let config = Config::new().with_large_int("number");
            if T::output_path().is_some() {
                let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&config));
                self.0.insert(T::ident(&config), declaration);
            }
            T::visit_dependencies(self);
        }
    }

    #[test]
    fn the_pages_types_are_generated_from_these() {
        let mut declarations = TypeScriptDeclarations(BTreeMap::new());
        declarations.visit::<PageReport>();
        declarations.visit::<PageExcerpt>();
        declarations.visit::<PageSource>();
        declarations.visit::<super::PageCallRow>();
        declarations.visit::<super::PageActivity>();
        let head =
            "// Generated from src/report/types.rs by `UPDATE=1 cargo test --package rankscope-view`.\n";
        let all: Vec<_> = declarations.0.into_values().collect();
        let generated = format!("{head}\n{}", all.join("\n")).replace("Page", "").replace(" \n", "\n");
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("page/report.d.ts");
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == generated, "{head}");
    }
}
