//! Everything behind the lock, and how a process becomes a rank of the run.

use std::env;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::stored::{Header, Reading};
use rankscope_format::{Communicator, MadeBy, Op, WorldRank, host_name, layout};
use rankscope_spool::{RankFile, Spool, settings, spawn_keeper, warn_once};

use crate::comms::Comms;
use crate::datatypes::Datatypes;
use crate::job;
use crate::journal::Journal;
use crate::library::World;
use crate::lock::Guard;
use crate::marks::Marks;
use crate::requests::Requests;
use crate::sites::Sites;
use crate::tool::{self, Tool};
use crate::transport::{self, Sampler};

pub struct Recorder {
    pub journal: Journal,
    pub sites: Sites,
    pub comms: Comms,
    pub datatypes: Datatypes,
    pub marks: Marks,
    pub requests: Requests,
    /// What matched probes have taken and no receive has yet.
    pub messages: Requests,
    /// `MPI_COMM_WORLD` and the sessions, as far as they are alive.
    pub worlds: Vec<World>,
    /// Some thread is in `MPI_Init` or `MPI_Session_init`.
    pub initializing: bool,
    pub sampler: Option<Sampler>,
    /// Room for the shares of a collective.
    pub shares: Vec<Op>,
    spool: Spool,
    first_reading: Reading,
}

pub type Locked = Guard<'static, Recorder>;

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

fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    env::var(variable).ok()?.parse().ok()
}

impl Recorder {
    pub fn new(spool: Spool) -> Self {
        Self {
            first_reading: spool.shared().clock().reading(),
            journal: Journal::new(
                spool.shared(),
                number(settings::BUDGET).unwrap_or(settings::DEFAULT_BUDGET),
            ),
            sites: Sites::new(number(settings::STACK_DEPTH).unwrap_or(1)),
            comms: Comms::default(),
            datatypes: Datatypes::default(),
            marks: Marks::default(),
            requests: Requests::default(),
            messages: Requests::default(),
            worlds: Vec::new(),
            initializing: false,
            sampler: None,
            shares: Vec::new(),
            spool,
        }
    }

    /// Opens the rank's file and starts its keeper. Returns false, with a warning, if the run is not for it.
    fn open(&mut self, tool: &Tool, rank: WorldRank, world_size: u32, mpi: String) -> bool {
        let (folder, host) = (&tool.folder, host_name());
        let clock = Communicator::key_of_name((tool.clock.identity() + &host).as_bytes());
        let header = Header {
            made_by: MadeBy::Run,
            world_size,
            job: job::id(),
            host,
            clock,
            first: self.first_reading,
            second: tool.clock.reading(),
            mpi,
            command: job::command_line(),
        };
        let created = job::claim(folder, &header.job, world_size).and_then(|ours| match ours {
            true => RankFile::create(folder, rank, &header, self.spool.shared()),
            false => Err(io::Error::from(ErrorKind::AlreadyExists)),
        });
        let Ok(file) = created.inspect_err(|error| explain_refusal(folder, rank, error)) else {
            return false;
        };
        let keeper = env::var_os(settings::KEEPER).ok_or_else(|| io::Error::other("no keeper is named"));
        let keeper = keeper.and_then(|keeper| spawn_keeper(keeper.as_ref(), folder, &mut self.spool, &file));
        if let Err(error) = &keeper {
            let text = format!(
                "cannot start the keeper of rank {rank}, so a crash would lose its last calls: {error}"
            );
            warn_once(folder, "keeper", &text);
        }
        self.journal.open(file, keeper.ok(), rank);
        true
    }
}

fn explain_refusal(folder: &Path, rank: WorldRank, error: &io::Error) {
    if error.kind() == ErrorKind::AlreadyExists {
        let text = format!(
            "{} already exists or belongs to another job, so a later job ran unrecorded",
            folder.join(layout::rank_file(rank)).display()
        );
        warn_once(folder, "second-job", &text);
    } else {
        warn_once(
            folder,
            "write",
            &format!("cannot write in {}, so rank {rank} runs unrecorded: {error}", folder.display()),
        );
    }
}

/// Takes note that MPI is usable through `world`. The first time, that makes this process a rank.
pub fn add_world(recorder: &mut Locked, tool: &Tool, world: World) {
    recorder.worlds.push(world);
    if !tool.joined.swap(true, Relaxed) {
        let mpi = &tool.mpi;
        // A spawned child has a world of its own, whose ranks would be taken for the job's.
        let asked = recorder.unlocked(|| {
            Some((mpi.place(world).filter(|_| world != World::Comm || !mpi.was_spawned())?, mpi.name()))
        });
        let Some(((rank, size), name)) = asked else { return tool::stop() };
        if !recorder.open(tool, rank, size, name) {
            return tool::stop();
        }
        recorder.comms.set_world_size(size);
    }
    if world == World::Comm {
        let Recorder { comms, journal, .. } = &mut **recorder;
        comms.add_world(tool.mpi.comm_world, journal);
        transport::start(recorder, tool);
    }
}
