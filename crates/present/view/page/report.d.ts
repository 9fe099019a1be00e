// The data that src/report/ writes. Times are nanoseconds, and moments count from the run's first call.

export interface Report {
  command: string;
  /** For a replayed or simulated run: the sentence that names the machine and the options. */
  prediction: string | null;
  /** Null if the job finished properly and its record is whole. */
  outcome: { title: string; grave: boolean; text: string | null } | null;
  facts: string[];
  worldSize: number;
  hosts: string[];
  duration: number;
  /** The time of all ranks together. */
  recorded: number;
  efficiency: {
    parallel: number;
    loadBalance: number;
    communication: number;
    serialisation: number | null;
    transfer: number | null;
  } | null;
  remarks: Rows<{ grave: boolean; text: string }>;
  /** Ranks, where they are, whom they wait for, and since when. */
  hangReport: Rows<[string, string, string, string]>;
  findings: {
    observation: string;
    advice: string;
    prospect: string | null;
    time: number;
    /** Null if the timeline lacks it. */
    worst: Instance | null;
  }[];
  /** Stands in for findings. */
  verdict: string | null;
  /** By function. */
  categories: Record<string, string>;
  /** By site. */
  paths: { function: string; place: Place; callers: string[] }[];
  ranks: RankRow[];
  regions: Rows<RegionRow> | null;
  functions: Rows<CallRow & { busiest: { rank: number; time: number } }>;
  sites: Rows<CallRow & { place: Place }>;
  sizes: { kind: string; bits: number; count: number; bytes: number }[];
  traffic: { kind: string; rank: TrafficMap; host: TrafficMap | null }[];
  /** Cells are by function, then by rank. */
  functionMap: HeatMap<"time" | "waiting"> & { functions: string[] };
  network: Network | null;
  waiting: Waiting | null;
  timeline: Manifest | null;
}

/** What a simulated network saw. */
export interface Network {
  links: Rows<{ name: string; load: number | null; messages: number; bytes: number; bandwidth: number }>;
  messages: { purpose: string; count: number; bytes: number }[];
}

/** The first of `count` rows. */
export interface Rows<Row> {
  count: number;
  rows: Row[];
}

export interface Instance {
  rank: number;
  thread: number;
  from: number;
  to: number;
  /** Whether a longer one may be among the calls that the timeline lacks. */
  partial?: boolean;
}

export interface Place {
  /** `halo.c:88`. */
  source: string | null;
  /** The caller, or a module and an address. */
  code: string | null;
  file: string | null;
}

export interface RankRow {
  rank: number;
  state: "finalized" | "died" | "running" | "lost" | "unknown";
  host: number;
  computation: number;
  mpi: number;
  paused: number;
  waiting: number | null;
}

export interface RegionRow {
  /** Its kind in the timeline. */
  id: number;
  count: number;
  time: number;
  mpi: number;
  calls: number;
  bytes: number;
  busiest: { rank: number; time: number } | null;
}

export interface CallRow {
  function: string;
  /** Whether it begins or ends MPI, and so lies outside the run's duration. */
  outside: boolean;
  count: number;
  time: number;
  bytes: number;
  longest: Instance | null;
}

/** There are `side` cells across, each of which covers `perCell` of the ranks or hosts. */
export interface HeatMap<Measure extends string = never> {
  units: number;
  perCell: number;
  side: number;
  layers: Record<Measure, number[]>;
}

/** Cells are by origin, then by target. */
export type TrafficMap = HeatMap<"messages" | "bytes">;

export interface Activity {
  /** Inside the call, or else computing before it. */
  inside: boolean;
  path: number;
}

export interface Waiting {
  time: number;
  /** Whether there may have been more, which the timelines do not show. */
  partial: boolean;
  /** Cells are by who waited, then by whom for. */
  maps: Record<"rank" | "host", HeatMap<"time" | "waits">>;
  patterns: Record<string, number>;
  waits: Rows<{
    pattern: string;
    path: number;
    ranks: string;
    causePath: number | null;
    culprit: { rank: number; time: number } | null;
    count: number;
    time: number;
    longest: Instance | null;
  }>;
  delays: Rows<
    Activity & { rank: number; cost: number; direct: number; time: number; othersTime: number | null }
  >;
  criticalLength: number;
  critical: Rows<Activity & { time: number; imbalance: number }>;
}

export interface Manifest {
  from: number;
  to: number;
  /** From the end of `MPI_Init` to the beginning of `MPI_Finalize`. */
  home: [number, number];
  /** Whether every rank finalized. */
  finished: boolean;
  top: number;
  strides: number[];
  tileBins: number;
  tileRanks: number;
  frameRanks: number;
  /** Each with the time during which its thread is known to have existed. */
  lanes: [rank: number, thread: number, from: number, to: number][];
  /** By track, the name of each kind of span. */
  classes: string[][];
  regions: { colour: string | null; instant: boolean; depth: number; deepest: number }[];
  /** Of the whole timeline. */
  sums: Sum[];
}

export interface Sum {
  track: number;
  kind: number;
  time: number;
  count: number;
  bytes: number;
}

/** The tiles of a one-file page, packed, and the length of their bins unless they hold every call. */
export interface Excerpt {
  bin: number | null;
  tiles: Record<string, string>;
}
