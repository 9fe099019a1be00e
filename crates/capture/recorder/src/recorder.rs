//! Everything behind the lock, and how a process becomes a rank of the run.

use std::env;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_event_writer::{CommLineage, RegionMarks};
use rankscope_format::stored::{Header, Reading};
use rankscope_format::{Communicator, MadeBy, Op, WorldRank, host_name};
use rankscope_rank_buffer::{HostFile, RankBuffer, RankFile, settings, spawn_flush_daemon, warn_once};

use crate::comms::{CommOrWindow, RecordedComms};
use crate::connections;
use crate::datatypes::DatatypeSizes;
use crate::job;
use crate::journal::RecorderJournal;
use crate::library::WorldModel;
use crate::lock::BiasedGuard;
use crate::recent_requests::RecentRequests;
use crate::requests::RecordedRequests;
use crate::sampler_hints;
use crate::sites::RecordedSites;
use crate::tool::{self, AttachedRecorder};
use crate::transport::{self, VariableSampler};

pub struct Recorder {
    pub journal: RecorderJournal,
    pub sites: RecordedSites,
    pub comms: RecordedComms,
    pub datatypes: DatatypeSizes,
    pub marks: RegionMarks,
    pub requests: RecordedRequests,
    pub recent_requests: RecentRequests,
    /// What matched probes have taken and no receive has yet.
    pub messages: RecordedRequests,
    /// `MPI_COMM_WORLD` and the sessions, as far as they are alive.
    pub worlds: Vec<WorldModel>,
    /// Some thread is in `MPI_Init` or `MPI_Session_init`.
    pub initializing: bool,
    pub sampler: Option<VariableSampler>,
    /// Room for the shares of a collective.
    pub shares: Vec<Op>,
    rank_buffer: RankBuffer,
    first_reading: Reading,
}

pub type LockedRecorder = BiasedGuard<'static, Recorder>;

/// Counts registrations and frees. MPI may give a handle to another thread before the call that freed it is
/// back here; the generation at a call's start says which object that call meant.
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Only under the lock.
#[inline(always)]
pub fn next_generation() -> u64 {
    let next = generation() + 1;
    GENERATION.store(next, Relaxed);
    next
}

impl Recorder {
    pub fn new(rank_buffer: RankBuffer) -> Self {
        Self {
            first_reading: rank_buffer.shared().clock().reading(),
            journal: RecorderJournal::new(rank_buffer.shared(), settings::budgets().0),
            sites: RecordedSites::default(),
            comms: RecordedComms::default(),
            datatypes: DatatypeSizes::default(),
            marks: RegionMarks::default(),
            requests: RecordedRequests::default(),
            recent_requests: RecentRequests::default(),
            messages: RecordedRequests::default(),
            worlds: Vec::new(),
            initializing: false,
            sampler: None,
            shares: Vec::new(),
            rank_buffer,
        }
    }

    /// Moves the recent requests to the table, where the ordinary handlers look for them.
    #[inline(never)]
    pub fn settle_recent_requests(&mut self) {
        let Self { recent_requests: recent, requests, journal, .. } = self;
        for found in recent.iter() {
            let request = requests.add(found.handle, generation() - u64::from(found.age));
            (request.operation, request.active) =
                (found.cached().operation, Some(found.cached().active(journal.earlier_request(found.age))));
        }
        recent.keep_open(0);
    }

    /// Opens the rank's file and starts its flush daemon. Returns false, with a warning, if it cannot.
    fn open(
        &mut self,
        tool: &AttachedRecorder,
        (rank, world_size): (WorldRank, u32),
        (job, shares_file): (String, bool),
        mpi: String,
    ) -> bool {
        let (folder, host) = (&tool.folder, host_name());
        let clock = Communicator::key_of_name((tool.clock.identity() + &host).as_bytes());
        let header = Header {
            made_by: MadeBy::Run,
            world_size,
            job,
            host,
            clock,
            first: self.first_reading,
            second: tool.clock.reading(),
            mpi,
            command: job::command_line(),
        };
        let created = job::join(folder, &header, |at| match shares_file {
            true => HostFile::join(at, rank, &header, tool::loaded_ns()),
            false => HostFile::create_for_rank(at, rank, &header),
        });
        let explain = |error: &io::Error| {
            let text =
                format!("cannot write in {}, so rank {rank} runs unrecorded: {error}", folder.display());
            warn_once(folder, "write", &text)
        };
        let Ok((job_folder, file)) = created.inspect_err(explain) else { return false };
        let (folder, file) = (&job_folder, RankFile::new(file, self.rank_buffer.shared()));
        let flush_daemon =
            env::var_os(settings::FLUSH_DAEMON).ok_or_else(|| io::Error::other("no flush daemon is named"));
        let flush_daemon = flush_daemon
            .and_then(|flush_daemon| spawn_flush_daemon(flush_daemon.as_ref(), &mut self.rank_buffer, &file));
        if let Err(error) = &flush_daemon {
            let text = format!(
                "cannot start the flush daemon of rank {rank}, so a crash would lose its last calls: {error}"
            );
            warn_once(folder, "flush_daemon", &text);
            // No other process will write the rank's header. A failure shows again at its next block.
            let _ = file.publish();
        }
        self.journal.open(file, flush_daemon.ok(), rank);
        true
    }
}

/// Takes note that MPI is usable through `world`. The first time, that makes this process a rank.
pub fn add_world(recorder: &mut LockedRecorder, tool: &AttachedRecorder, world: WorldModel) {
    recorder.worlds.push(world);
    if !tool.joined.swap(true, Relaxed) {
        let mpi = &tool.mpi;
        let asked = recorder.unlocked(|| {
            sampler_hints::describe_process(&tool.shared.sampler_hints);
            // Spawned processes have a world of their own, and under Hydra their parents' id.
            let suffix = if world == WorldModel::Comm && mpi.parent().is_some() { " spawned" } else { "" };
            // Jobs with one id are told apart by their ranks' own files, and sessions need not begin together.
            let id = job::id();
            let shares_file = world == WorldModel::Comm && !id.is_empty() && suffix.is_empty();
            Some((mpi.place(world)?, (id + suffix, shares_file), mpi.name()))
        });
        let Some(((rank, size), job, name)) = asked else { return tool::stop() };
        if !recorder.open(tool, (rank, size), job, name) {
            return tool::stop();
        }
        recorder.comms.set_world_size(size);
    }
    if world == WorldModel::Comm {
        let Recorder { comms, journal, .. } = &mut **recorder;
        comms.add_world(tool.mpi.comm_world, journal);
        add_parent(recorder, tool);
        transport::start(recorder, tool);
    }
}

/// Enters the intercommunicator to the processes that spawned this one, if any did.
fn add_parent(recorder: &mut LockedRecorder, tool: &AttachedRecorder) -> Option<()> {
    let (parent, started) = (recorder.unlocked(|| tool.mpi.parent())?, recorder.first_reading.wall_ns);
    let (shape, _) = connections::shape_of(recorder, (&tool.mpi, WorldModel::Comm), (parent, None), || {
        (started, started)
    })?;
    let Recorder { comms, journal, .. } = &mut **recorder;
    let key = comms.key(CommLineage::Orphan { tag: 0 }, shape);
    comms.add(CommOrWindow::Comm, parent, key, shape, journal);
    Some(())
}
