//! The payloads of the blocks other than timelines, as their writers fill them: with times in ticks of
//! the rank's clock, and ids that are the rank's own. The reader turns both into the run's.

use rankscope_mpi_spec::numbered_enum;

use crate::counters::Counter;
use crate::samples::SamplingSetup;
use crate::wire::{Cursor, Malformed, Wire, wire_as, wire_struct};
use crate::{
    CollectiveKind, CommId, Communicator, Frame, Group, GroupId, Label, Module, ModuleId, Nanos, RequestId,
    Site, SiteId, StackId, StackNode, VariableId, WorldRank,
};

numbered_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum MadeBy {
        Run = 0,
        Replay = 1,
        Simulate = 2,
        /// From another tool's trace.
        Import = 3,
    }
}

impl MadeBy {
    pub fn command(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Replay => "replay",
            Self::Simulate => "simulate",
            Self::Import => "import",
        }
    }

    /// The word that marks a run which rankscope has not recorded.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Run => None,
            Self::Replay => Some("replayed"),
            Self::Simulate => Some("simulated"),
            Self::Import => Some("imported"),
        }
    }

    /// Whether its times are predicted, and not measured.
    pub fn is_prediction(self) -> bool {
        matches!(self, Self::Replay | Self::Simulate)
    }
}

wire_struct! {
    /// Three clocks read at one moment.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Reading {
        pub ticks: u64,
        /// Gives the ticks their rate.
        pub monotonic_ns: u64,
        /// Since 1970; places hosts roughly beside each other.
        pub wall_ns: u64,
    }
}

wire_struct! {
    /// Who wrote a rank's blocks.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Header {
        pub made_by: MadeBy,
        pub world_size: u32,
        /// The launcher's name for the job; empty if it gave none.
        pub job: String,
        pub host: String,
        /// Ranks with the same value read the same counter.
        pub clock: u64,
        /// Before the rank's first call.
        pub first: Reading,
        /// When the header was written.
        pub second: Reading,
        /// The MPI library's name for itself.
        pub mpi: String,
        pub command: String,
    }
}

/// One entry of a definitions block, which holds as many as fit its length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    Module(ModuleId, Module),
    Site(SiteId, Site),
    Group(GroupId, Group),
    Comm(CommId, Communicator),
    /// The name of an MPI_T performance variable.
    Variable(VariableId, String),
    Label(Label),
    /// The function that a line of a script is in.
    ScriptLine(Frame, String),
    Stack(StackId, StackNode),
    Sampling(SamplingSetup),
    Connection(Connection),
}

wire_struct! {
    /// An intercommunicator through which a rank has met processes of another `MPI_COMM_WORLD`. The rank numbers such
    /// processes by itself, from its world's size on.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Connection {
        pub local: Group,
        pub remote: Group,
        /// On the wall clock: the call that made it, or the start of a spawned process.
        pub from_ns: u64,
        pub to_ns: u64,
    }
}

impl Wire for Definition {
    fn put(&self, out: &mut Vec<u8>) {
        fn entry(out: &mut Vec<u8>, tag: u8, id: u32, value: &impl Wire) {
            (tag, id).put(out);
            value.put(out);
        }
        match self {
            Self::Module(id, module) => entry(out, 0, id.0, module),
            Self::Site(id, site) => entry(out, 1, id.0, site),
            Self::Group(id, group) => entry(out, 2, id.0, group),
            Self::Comm(id, comm) => entry(out, 3, id.0, comm),
            Self::Variable(id, name) => entry(out, 4, id.0, name),
            Self::Label(label) => entry(out, 5, 0, label),
            Self::ScriptLine(frame, function) => entry(out, 6, 0, &(*frame, function.clone())),
            Self::Stack(id, node) => entry(out, 7, id.0, node),
            Self::Sampling(setup) => entry(out, 8, 0, setup),
            Self::Connection(connection) => entry(out, 9, 0, connection),
        }
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let (tag, id) = <(u8, u32)>::take(input)?;
        Ok(match tag {
            0 => Self::Module(ModuleId(id), Wire::take(input)?),
            1 => Self::Site(SiteId(id), Wire::take(input)?),
            2 => Self::Group(GroupId(id), Wire::take(input)?),
            3 => Self::Comm(CommId(id), Wire::take(input)?),
            4 => Self::Variable(VariableId(id), Wire::take(input)?),
            5 => Self::Label(Wire::take(input)?),
            6 => Self::ScriptLine(Wire::take(input)?, Wire::take(input)?),
            7 => Self::Stack(StackId(id), Wire::take(input)?),
            8 => Self::Sampling(Wire::take(input)?),
            9 => Self::Connection(Wire::take(input)?),
            _ => return Err(Malformed("it has a definition of an unknown kind")),
        })
    }
}

numbered_enum! {
    /// Why a timeline ends before its rank did.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum TimelineEnd {
        /// None was asked for.
        TotalsOnly = 0,
        Budget = 1,
        /// One call had more operations than a block holds.
        HugeCall = 2,
        /// `MPI_Pcontrol` had turned recording off, the totals too, and had not yet turned it on again.
        Paused = 3,
    }
}

wire_struct! {
    /// A rank's totals and state. Each replaces those before it.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct Progress {
        pub now: Reading,
        /// Nothing more will come, apart from calls made after `MPI_Finalize`.
        pub ended: bool,
        /// The return from `MPI_Init`.
        pub began: u64,
        /// The entry into `MPI_Finalize`.
        pub finalizing: Option<u64>,
        pub finalized: bool,
        /// The end of the last call.
        pub last_exit: u64,
        /// How long `MPI_Pcontrol` kept recording off.
        pub paused: u64,
        pub timeline_end: Option<(TimelineEnd, u64)>,
        /// How many timeline blocks precede this one.
        pub timeline_blocks: u32,
        /// Why the recorder gave up, if it did.
        pub fault: Option<String>,
        pub open_calls: Vec<OpenCall<u64>>,
        pub counters: Vec<Counter>,
    }
}

wire_struct! {
    /// The call that a thread was in when its rank died, or is in now.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct OpenCall<Time = Nanos> {
        pub thread: u32,
        pub site: SiteId,
        pub enter: Time,
        /// It is in a loop of failed polls, which began at `enter`. It may be between two of them.
        pub polling: bool,
        /// The first operations that it waits for. Some of a call's requests may be complete already.
        pub awaited: Vec<Awaited>,
        /// How many more there are.
        pub unlisted: u32,
    }
}

impl OpenCall {
    /// How many operations an open call lists.
    pub const LISTED: usize = 32;

    /// A call that waits for all of `awaited`, and lists the first.
    pub fn new(thread: u32, site: SiteId, enter: Nanos, mut awaited: Vec<Awaited>) -> Self {
        let unlisted = awaited.split_off(awaited.len().min(Self::LISTED)).len() as u32;
        Self { thread, site, enter, polling: false, awaited, unlisted }
    }
}

numbered_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum AwaitedKind {
        Send = 0,
        /// A receive or a probe.
        Recv = 1,
        Collective = 2,
        /// One-sided communication or synchronisation.
        Window = 3,
    }
}

wire_struct! {
    /// An operation that an open call waits for. It stands alone, as there may be no timeline.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Awaited {
        pub kind: AwaitedKind,
        /// The [`Communicator::key`] of its communicator or window.
        pub comm_key: u64,
        /// The group that its peers come from: the remote one of an intercommunicator.
        pub peers: GroupId,
        /// The destination, source, target or root. `None` for a wildcard.
        pub peer: Option<WorldRank>,
        pub tag: Option<i32>,
        /// A collective's kind, and how many collectives the rank began on the communicator before it.
        pub collective: Option<(CollectiveKind, u32)>,
        /// Its id in the timeline, if it is non-blocking and began there.
        pub request: Option<RequestId>,
    }
}

wire_as!(MadeBy, u8, |value| value as u8, Self::from_number);
wire_as!(TimelineEnd, u8, |value| value as u8, Self::from_number);
wire_as!(AwaitedKind, u8, |value| value as u8, Self::from_number);
wire_as!(CollectiveKind, u8, |value| value as u8, Self::from_number);
