//! What a rank and the simulator tell each other through the mailbox.
//!
//! A rank posts [`RankCommand`]s, of which the last is a stop, and gives the turn back. The simulator carries
//! them out as simulated time passes, and then gives the rank the turn with a [`SimulatorNotice`]. Communicators,
//! requests and sites go by the rank's own numbers. Times are picoseconds.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::stored::Definition;

use crate::contribution_list::ContributionList;
use crate::heap::{HeapBlock, SharedHeap};
use crate::memory::SharedMemory;
pub use crate::words::WordCodec;
use crate::words::messages;
use rankscope_format::{Bytes, CollectiveKind, CommRank, Group, RmaKind, RmaSyncKind, SendMode, WorldRank};

messages! {
    #[derive(Clone, Debug, PartialEq)]
    pub enum RankCommand {
        /// The commands that follow are this thread's.
        Thread { number: u32 },
        /// That thread has ended.
        EndThread { number: u32 },
        /// The rank's next module, site or label.
        Describe { definition: Definition },
        /// `None` for a hidden call.
        Enter { site: Option<u32> },
        Leave,
        /// As long as it takes on a free core of the rank's host.
        Compute { time: u64 },
        Sleep { time: u64 },
        /// Defines the communicator or window `comm`, in which the rank is `me`.
        Define { comm: u32, key: u64, me: CommRank, local: Group, remote: Option<Group>, is_window: bool },
        /// Only partitioned sends and receives have a `pairing`, and match those of the same.
        Send {
            request: u32,
            comm: u32,
            peer: CommRank,
            tag: i32,
            mode: SendMode,
            form: OperationForm,
            pairing: Option<u16>,
            data: HeapBlock,
        },
        Receive { request: u32, pattern: MatchPattern, form: OperationForm, pairing: Option<u16> },
        Collective {
            request: u32,
            comm: u32,
            kind: CollectiveKind,
            root: Option<CommRank>,
            is_remote_root: bool,
            sent: Bytes,
            received: Bytes,
            shares: Vec<PeerSizes>,
            persistent: Option<PersistentStart>,
            form: OperationForm,
            data: HeapBlock,
        },
        Access {
            request: u32,
            window: u32,
            kind: RmaKind,
            target: CommRank,
            written: Bytes,
            read: Bytes,
            form: OperationForm,
            order: HeapBlock,
        },
        File { request: u32, written: Bytes, read: Bytes, form: OperationForm },
        /// Waits for requests whose end needs no answer.
        Settle { requests: Vec<u32> },
        /// Moves a request into a set, for [`StopReason::WaitWatched`] and [`StopReason::TestWatched`].
        Watch { set: u32, request: u32 },
        Take { request: u32 },
        Cancel { request: u32 },
        Free { request: u32 },
        /// The rank has read all that it wants of a collective.
        Release { contribution_list: ContributionList },
        /// `MPI_Pcontrol`, in its call, or MPE's switch, in a hidden one that `site` stands for.
        Record { is_on: bool, site: Option<u32> },
        Mark { number: i32, value: i32 },
        /// Something to tell the user about the run.
        Remark { text: String },
        /// It holds until the rank's next turn.
        SetAlarm { alarm: RankAlarm },
        Stop { stop: StopReason },
        /// Gives the turn back while other threads are stopped. It gets no answer.
        Pause,
        /// The result of a [`SimulatorNotice::Order`]. Nothing but other replies comes with it.
        Reply { data: HeapBlock },
        Abort { status: i32, why: String },
    }

    /// What a thread waits for.
    #[derive(Clone, Debug, PartialEq)]
    pub enum StopReason {
        Init,
        Finalize,
        /// Only for the commands before it.
        Flush,
        GiveWay,
        /// For a request that another of the rank's threads will end. It costs more each time, as a failed poll does.
        PollOwnThreads,
        Wait { requests: Vec<u32>, is_any: bool },
        Test { requests: Vec<u32>, is_any: bool },
        /// For the replies to accesses, which it does not wait to end.
        FetchReplies { requests: Vec<u32> },
        /// Until any request of the set has ended. The answer has all that have.
        WaitWatched { set: u32 },
        /// A poll that fails if fewer than `needed` requests of the set have ended.
        TestWatched { set: u32, needed: u64 },
        /// With a `request`, it begins to receive what it finds.
        Probe { pattern: MatchPattern, blocks: bool, request: Option<u32> },
        Synchronise { window: u32, kind: RmaSyncKind, peers: Vec<CommRank>, is_checked: bool },
        TestExposure { window: u32 },
    }

    #[derive(Clone, Debug, PartialEq)]
    pub enum SimulatorNotice {
        /// Ends the stop of `thread`. `found` is a poll's result, and `probed` a probe's.
        Answer { thread: u32, now: u64, found: bool, probed: Option<ProbeResult>, done: Vec<DoneNotice> },
        /// The turn, for a thread that has asked for it or for a [`RankAlarm`].
        Turn { now: u64 },
        /// Asks for a [`RankCommand::Reply`] on the window with this key.
        Order { key: u64, order: HeapBlock },
        /// Comes with the answer to [`StopReason::Init`].
        Welcome { host: HostDescription },
    }

    /// The end of a request.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum RequestEnding {
        Plain,
        Cancelled,
        /// A message or a reply, which the rank now owns.
        Data { source: CommRank, tag: i32, data: HeapBlock },
        /// `local` and `peers` are the seats at which the two groups begin.
        Gathered { contribution_list: ContributionList, local: u32, peers: u32 },
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct DoneNotice {
        pub request: u32,
        pub ending: RequestEnding,
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct ProbeResult {
        pub source: CommRank,
        pub tag: i32,
        pub len: u64,
    }

    /// `None` is a wildcard.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct MatchPattern {
        pub comm: u32,
        pub peer: Option<CommRank>,
        pub tag: Option<i32>,
    }

    /// Asks for the turn at `time`, so that threads outside MPI can keep up with simulated time.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct RankAlarm {
        pub time: u64,
        /// A thread computes or sleeps, and so may yet end a deadlock. The others wait for something with a timeout.
        pub is_busy: bool,
    }

    /// One start of a persistent collective.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct PersistentStart {
        /// From [`reserve_persistent`](crate::reserve_persistent).
        pub number: u32,
        /// How often it has been started before.
        pub earlier: u64,
    }

    /// What a collective exchanges with one peer.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct PeerSizes {
        pub peer: CommRank,
        pub sent: Bytes,
        pub received: Bytes,
    }

    /// How an operation appears in the run. All forms give a [`ClientRequest`](crate::ClientRequest), and none waits by itself.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum OperationForm {
        /// The program gets no request for it: `MPI_Send`, both halves of `MPI_Sendrecv`, `MPI_Put`.
        Blocking,
        /// The program gets a request, whose end is recorded in the call that takes or frees it.
        Nonblocking,
        /// The library's own traffic, which is not recorded. Its messages match only hidden receives. A hidden
        /// collective is timed as a barrier, whatever its kind, so every contribution can be read.
        Hidden,
    }

    /// Where a rank runs.
    #[derive(Clone, Debug, PartialEq)]
    pub struct HostDescription {
        pub number: u32,
        pub name: String,
        /// Flop/s of one core.
        pub speed: f64,
        /// It has more ranks than cores, so only the simulator knows how long a computation takes.
        pub is_crowded: bool,
        /// What a rank's threads share: its cores over its ranks, and 1 at least.
        pub cores_per_rank: f64,
    }

    /// What `SMPI_SHARED_MALLOC` shares.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum SharedMallocMode {
        /// One block, over and over.
        Global,
        /// One region for each place in the source.
        Local,
        Nothing,
    }

    /// What all ranks are told before they start.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct RankSettings {
        pub measures_computation: bool,
        /// The flop/s of the real machine; `None` if it is as fast as each simulated host.
        pub real_speed: Option<f64>,
        /// A computation shorter than this many seconds takes no time.
        pub cpu_threshold: f64,
        /// What reading a clock costs.
        pub clock_cost: u64,
        /// Whether that grows in a loop that spins on the clock.
        pub grows_injected_times: bool,
        /// A standard send of fewer bytes ends without its receiver.
        pub detached_below: u64,
        pub sharing: SharedMallocMode,
        pub shared_block: u64,
        /// The size from which `malloc` shares; 0 for never.
        pub share_from: u64,
    }
}

impl RankSettings {
    /// Leaves them for the ranks. `None` if the memory is used up.
    pub fn publish(&self, memory: SharedMemory, heap: &mut SharedHeap, owner: WorldRank) -> Option<()> {
        let mut words = Vec::new();
        self.put(&mut words);
        let block = heap.allocate(memory, owner, 8 * words.len() as u64)?;
        block.words(memory).iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        memory.header().settings.store(block.0, Relaxed);
        Some(())
    }

    pub fn read(memory: SharedMemory) -> Option<Self> {
        let block = HeapBlock(memory.header().settings.load(Relaxed));
        let words: Vec<_> = block.words(memory).iter().map(|word| word.load(Relaxed)).collect();
        Self::take(&mut words.as_slice())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_come_back_as_they_went_and_a_cut_is_noticed() {
        let pattern = MatchPattern { comm: 3, peer: None, tag: Some(-7) };
        let local = [4, 2, 0, 9].into_iter().map(WorldRank).collect();
        let commands = vec![
            RankCommand::Leave,
            RankCommand::Describe {
                definition: Definition::Variable(rankscope_format::VariableId(7), "/opt/é/app".into()),
            },
            RankCommand::Define { comm: 2, key: 5, me: CommRank(1), local, remote: None, is_window: true },
            RankCommand::Stop { stop: StopReason::Probe { pattern, blocks: true, request: Some(1) } },
        ];
        let mut words = Vec::new();
        commands.put(&mut words);
        assert_eq!(Vec::take(&mut words.as_slice()), Some(commands));
        assert!((0..words.len()).all(|len| Vec::<RankCommand>::take(&mut &words[..len]).is_none()));
    }
}
