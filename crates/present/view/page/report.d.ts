// Generated from src/report/types.rs by `UPDATE=1 cargo test --package rankscope-view`.

export type Activity = {
/**
 * Inside the call, or else computing before it.
 */
inside: boolean, path: number, };

export type CallPath = { function: string, place: Place, callers: Array<string>, };

export type CallRow = { function: string,
/**
 * Whether it begins or ends MPI, and so lies outside the run's duration.
 */
outside: boolean, count: number, time: number, bytes: number, longest: Instance | null, };

/**
 * The time outside MPI.
 */
export type Code = { states: string | null, counters: string, hottest: Rows<HotRow>,
/**
 * The tree of calls, as each node's caller and its place in `frames`. Node 0 is the root.
 */
nodes: Array<[number, number]>, frames: Array<Frame>,
/**
 * By node: its own time over the whole run.
 */
whole: Array<number>,
/**
 * Fewer samples than the run may have, which add up to the same times.
 */
samples: Array<Samples>, };

export type CriticalRow = { time: number, imbalance: number,
/**
 * Inside the call, or else computing before it.
 */
inside: boolean, path: number, };

export type DelayRow = { rank: number, cost: number, direct: number, time: number, othersTime: number | null,
/**
 * Inside the call, or else computing before it.
 */
inside: boolean, path: number, };

export type Efficiency = { parallel: number, loadBalance: number, communication: number, serialisation: number | null, transfer: number | null, threads: number | null, };

/**
 * The tiles of a one-file page, packed, and the length of their bins unless they hold every call.
 */
export type Excerpt = { bin: number | null, tiles: { [key in string]: string }, };

export type Finding = { observation: string, advice: string, prospect: string | null, time: number,
/**
 * Absent if the timeline lacks it.
 */
worst: Instance | null, };

export type Frame = { name: string,
/**
 * A source file, or else a module.
 */
place: string, kind: FrameKind, };

export type FrameKind = "program" | "runtime" | "fileAccess" | "blocked";

/**
 * Cells are by function, then by rank.
 */
export type FunctionLayers = { time: Array<number>, waiting: Array<number>, };

export type FunctionMap = { functions: Array<string>, units: number, perCell: number, side: number, layers: FunctionLayers, };

export type FunctionRow = { busiest: RankTime, function: string,
/**
 * Whether it begins or ends MPI, and so lies outside the run's duration.
 */
outside: boolean, count: number, time: number, bytes: number, longest: Instance | null, };

/**
 * There are `side` cells across, each of which covers `perCell` of the ranks or hosts.
 */
export type HeatMap<Layers> = { units: number, perCell: number, side: number, layers: Layers, };

export type HotRow = { function: string, place: Place, own: number, total: number, };

/**
 * A stretch of one thread's timeline.
 */
export type Instance = { rank: number, thread: number, from: number, to: number,
/**
 * Whether a longer one may be among the calls that the timeline lacks.
 */
partial?: boolean, };

export type LinkRow = { name: string, load: number | null, messages: number, bytes: number, bandwidth: number, };

/**
 * What the page must know of the timeline before it has any tile.
 */
export type Manifest = { from: number, to: number,
/**
 * From the end of `MPI_Init` to the beginning of `MPI_Finalize`.
 */
home: [number, number],
/**
 * Whether every rank finalized.
 */
finished: boolean,
/**
 * Whether it is an estimate, shown while the run is analysed.
 */
preview: boolean, top: number, strides: Array<number>, tileBins: number, tileRanks: number, frameRanks: number,
/**
 * Each row's rank and thread, and from when to when that thread is known to have existed.
 */
lanes: Array<[number, number, number, number]>,
/**
 * By track, the name of each kind of span.
 */
classes: Array<Array<string>>, regions: Array<RegionLook>,
/**
 * Of the whole timeline.
 */
sums: Array<Sum>, };

export type MessageRow = { purpose: string, count: number, bytes: number, };

/**
 * What a simulated network saw.
 */
export type Network = { links: Rows<LinkRow>, messages: Array<MessageRow>, };

export type Outcome = { title: string, grave: boolean, text: string | null, };

export type Phase = { name: string,
/**
 * From the start of the job.
 */
from: number, to: number, iterations: number | null, parallel: number | null, loadBalance: number | null,
/**
 * Sentences on its drift, its periodic calls and its first finding.
 */
facts: Array<string>, };

export type Place = {
/**
 * `halo.c:88`.
 */
source: string | null,
/**
 * The caller, or a module and an address.
 */
code: string | null, file: string | null, };

export type RankRow = { rank: number, state: RankState, host: number, computation: number, mpi: number, paused: number, waiting: number | null, };

export type RankState = "finalized" | "died" | "running" | "lost" | "unknown";

export type RankTime = { rank: number, time: number, };

export type RegionLook = { colour: string | null, instant: boolean, depth: number, deepest: number, };

export type RegionRow = {
/**
 * Its kind in the timeline.
 */
id: number, count: number, time: number, mpi: number, calls: number, bytes: number, busiest: RankTime | null, };

export type Remark = { grave: boolean, text: string, };

export type Report = {
/**
 * Absent unless the run is short enough for it to be found unasked.
 */
tolerance: Tolerance | null, command: string,
/**
 * For a replayed or simulated run: the sentence that names the machine and the options.
 */
prediction: string | null,
/**
 * Absent if the job finished properly and its record is whole.
 */
outcome: Outcome | null, facts: Array<string>, worldSize: number, hosts: Array<string>, duration: number,
/**
 * The time of all ranks together.
 */
recorded: number,
/**
 * The same until the last rank's end, of which waiting is a share.
 */
allTime: number, efficiency: Efficiency | null, phases: Array<Phase>,
/**
 * The parallel efficiency in equal steps from the first phase to the last.
 */
efficiencyOverTime: Array<number>, remarks: Rows<Remark>,
/**
 * Ranks, where they are, whom they wait for, and since when.
 */
hangReport: Rows<[string, string, string, string]>, findings: Array<Finding>,
/**
 * Shown in place of findings.
 */
verdict: string | null,
/**
 * By function.
 */
categories: { [key in string]: string },
/**
 * By site.
 */
paths: Array<CallPath>, ranks: Array<RankRow>,
/**
 * Absent if the run has no samples.
 */
code: Code | null, regions: Rows<RegionRow> | null, functions: Rows<FunctionRow>, sites: Rows<SiteRow>, sizes: Array<SizeRow>, traffic: Array<Traffic>, functionMap: FunctionMap, network: Network | null, waiting: Waiting | null, timeline: Manifest | null, };

/**
 * The first of `count` rows.
 */
export type Rows<Row> = { count: number, rows: Array<Row>, };

/**
 * One rank's samples, as columns. Here moments and times are microseconds.
 */
export type Samples = { rank: number, at: Array<number>, node: Array<number>, time: Array<number>, };

export type SiteRow = { place: Place, function: string,
/**
 * Whether it begins or ends MPI, and so lies outside the run's duration.
 */
outside: boolean, count: number, time: number, bytes: number, longest: Instance | null, };

export type SizeRow = { kind: string, bits: number, count: number, bytes: number, };

/**
 * The lines around the one that a finding names. They are no part of the report, which is kept with the run.
 */
export type Source = { file: string, line: number,
/**
 * The number of the first of `lines`.
 */
first: number, lines: Array<string>,
/**
 * The file has been written since the run began.
 */
newer: boolean, };

export type Sum = { track: number, kind: number, time: number, count: number, bytes: number, };

export type Tolerance = {
/**
 * Says which network it is about.
 */
network: string, titles: [string, string, string], rows: Array<[string, string, string]>, sentences: Array<string>, };

export type Traffic = { kind: string, rank: HeatMap<TrafficLayers>, host: HeatMap<TrafficLayers> | null, };

/**
 * Cells are by origin, then by target.
 */
export type TrafficLayers = { messages: Array<number>, bytes: Array<number>, };

export type WaitRow = { pattern: string, path: number, ranks: string, causePath: number | null, culprit: RankTime | null, count: number, time: number, longest: Instance | null, };

export type Waiting = { time: number,
/**
 * Whether there may have been more, which the timelines do not show.
 */
partial: boolean, maps: WaitingMaps, patterns: { [key in string]: number }, waits: Rows<WaitRow>, delays: Rows<DelayRow>, criticalLength: number, critical: Rows<CriticalRow>, };

/**
 * Cells are by who waited, then by whom for.
 */
export type WaitingLayers = { time: Array<number>, waits: Array<number>, };

export type WaitingMaps = { rank: HeatMap<WaitingLayers>, host: HeatMap<WaitingLayers>, };
