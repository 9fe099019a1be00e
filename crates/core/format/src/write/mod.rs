//! Writing a whole run from one process, as a simulation does.

mod checkpoint;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use self::checkpoint::CheckpointFile;
pub use self::checkpoint::RankCheckpoint;
use crate::block::{self, ALL_RANKS, BlockKind};
use crate::codec::{BLOCK_TARGET, Encoder};
use crate::read::{Interner, peers};
use crate::samples::{SampleWindow, SamplingSetup};
use crate::span::{self, SpanBound};
use crate::stored::{Definition, Header, Progress, Reading};
use crate::symbols::to_stored;
use crate::totals::Tally;
use crate::wire::Wire;
use crate::{
    CommId, Communicator, Event, EventKind, Frame, Group, GroupId, Label, Location, MadeBy, Module, ModuleId,
    Nanos, NetworkProfile, OpenCall, Run, Site, SiteId, StackId, StackNode, Symbols, TimelineEnd, VariableId,
    WorldRank, layout,
};

/// Roughly what all ranks' unsealed blocks may take together.
const BUFFER_BUDGET: usize = 256 << 20;

/// Writes every rank into one file. The ids that it hands out are those that a reader will see.
///
/// A rank's span runs from the end of its `MPI_Init` event to the start of its `MPI_Finalize` event;
/// without them, from time 0 to its last event.
pub struct RunWriter {
    file: BufWriter<File>,
    /// The template for each rank's header.
    header: Header,
    /// The first rank and the command line of each program after the first, in order.
    programs: Vec<(WorldRank, String)>,
    modules: Interner<Module>,
    tables: EventTables,
    variables: Interner<String>,
    symbols: Symbols,
    /// Definitions that are not yet in the file.
    definitions: Vec<u8>,
    definition_blocks: u32,
    /// Counts the other blocks that belong to no rank.
    shared_blocks: u32,
    ranks: Vec<RankWriter>,
    block_target: usize,
    budget: u64,
    live: CheckpointFile,
}

/// What the counting of an event looks up.
#[derive(Default)]
struct EventTables {
    sites: Interner<Site>,
    /// By site: whether its calls begin or end a rank's span.
    bounds: Vec<Option<SpanBound>>,
    groups: Interner<Group>,
    comms: Vec<Communicator>,
}

#[derive(Clone)]
struct RankWriter {
    host: String,
    clock: u64,
    encoder: Encoder,
    buffer: Vec<u8>,
    written: u64,
    tally: Tally,
    progress: Progress,
}

impl RunWriter {
    /// Starts a run in `folder`, which is made if need be and must hold no run.
    pub fn create(folder: &Path, made_by: MadeBy, world_size: u32) -> io::Result<Self> {
        let mut writer = Self::without_tables(folder, made_by, world_size)?;
        let group = writer.group(Group::world(world_size));
        writer.comm(Communicator {
            key: Communicator::WORLD_KEY,
            group,
            other_group: None,
            is_window: false,
        });
        Ok(writer)
    }

    /// Starts a run in which the ids of `model` keep their meaning, so it has no use for [`Self::world`].
    /// Marks take the numbers of [`Regions::common_number`](crate::Regions::common_number).
    pub fn like(folder: &Path, made_by: MadeBy, model: &Run) -> io::Result<Self> {
        let mut writer = Self::without_tables(folder, made_by, model.world_size)?;
        writer.describe(&model.command, &model.mpi);
        for ranks in model.ranks.chunk_by(|a, b| a.program == b.program).filter(|_| model.programs.len() > 1)
        {
            let (program, mut lines) = (ranks[0].program, model.command.split(" : "));
            writer.describe_program(ranks[0].rank, lines.nth(program).unwrap_or(&model.programs[program]));
        }
        for module in &model.modules {
            writer.module(module.clone());
        }
        for site in &model.sites {
            writer.site(&site.function, &site.frames);
        }
        for group in &model.groups {
            writer.group(group.clone());
        }
        for &comm in &model.comms {
            writer.comm(comm);
        }
        model.regions.common_labels().for_each(|label| writer.label(label));
        writer.symbols = model.symbols.clone();
        Ok(writer)
    }

    fn without_tables(folder: &Path, made_by: MadeBy, world_size: u32) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut file = BufWriter::new(File::create_new(folder.join(layout::ALL_RANKS))?);
        file.write_all(&block::preamble())?;
        let block_target = (BUFFER_BUDGET / 2 / world_size.max(1) as usize).clamp(1 << 10, BLOCK_TARGET);
        let ranks = (0..world_size).map(|_| RankWriter {
            host: "localhost".into(),
            clock: 0,
            encoder: Encoder::new((block_target / 64).ilog2()),
            buffer: Vec::new(),
            written: 0,
            tally: Tally::default(),
            progress: Progress { ended: true, finalized: true, ..Progress::default() },
        });
        let (job, host, mpi, command, first, second) = Default::default();
        Ok(Self {
            file,
            header: Header { made_by, world_size, job, host, clock: 0, first, second, mpi, command },
            programs: Vec::new(),
            modules: Interner::default(),
            tables: EventTables::default(),
            variables: Interner::default(),
            symbols: Symbols::new(),
            definitions: Vec::new(),
            definition_blocks: 0,
            shared_blocks: 0,
            ranks: ranks.collect(),
            block_target,
            budget: u64::MAX,
            live: CheckpointFile::new(folder),
        })
    }

    pub fn describe(&mut self, command: &str, mpi: &str) {
        (self.header.command, self.header.mpi) = (command.into(), mpi.into());
    }

    /// Says that the ranks from `first` on run another program. Programs are given in order.
    pub fn describe_program(&mut self, first: WorldRank, command: &str) {
        self.programs.push((first, command.into()));
    }

    /// Ends each rank's timeline, but not its totals, at this many bytes.
    pub fn set_budget(&mut self, bytes: u64) {
        self.budget = bytes;
    }

    /// Places a rank. Ranks whose `clock` differs are taken to have read clocks that may disagree.
    pub fn place(&mut self, rank: WorldRank, host: &str, clock: u64) {
        let rank = &mut self.ranks[rank.index()];
        (rank.host, rank.clock) = (host.into(), clock);
    }

    pub fn world(&self) -> CommId {
        CommId(0)
    }

    pub fn module(&mut self, module: Module) -> ModuleId {
        ModuleId(define(&mut self.modules, module, &mut self.definitions, |id, it| {
            Definition::Module(ModuleId(id), it)
        }))
    }

    pub fn site(&mut self, function: &str, frames: &[Frame]) -> SiteId {
        let site = Site { function: function.into(), frames: frames.into() };
        let EventTables { sites, bounds, .. } = &mut self.tables;
        let id = define(sites, site, &mut self.definitions, |id, it| Definition::Site(SiteId(id), it));
        bounds.extend(sites.values[bounds.len()..].iter().map(SpanBound::of));
        SiteId(id)
    }

    pub fn group(&mut self, group: Group) -> GroupId {
        GroupId(define(&mut self.tables.groups, group, &mut self.definitions, |id, it| {
            Definition::Group(GroupId(id), it)
        }))
    }

    pub fn variable(&mut self, name: &str) -> VariableId {
        let entry = |id, it| Definition::Variable(VariableId(id), it);
        VariableId(define(&mut self.variables, name.into(), &mut self.definitions, entry))
    }

    /// Says what the numbers in marks stand for, on all ranks.
    pub fn label(&mut self, label: Label) {
        Definition::Label(label).put(&mut self.definitions);
    }

    /// Adds a communicator or window, whose key must be new.
    pub fn comm(&mut self, comm: Communicator) -> CommId {
        let id = CommId(self.tables.comms.len() as u32);
        Definition::Comm(id, comm).put(&mut self.definitions);
        self.tables.comms.push(comm);
        id
    }

    pub fn symbol(&mut self, frame: Frame, locations: Vec<Location>) {
        self.symbols.insert(frame, locations);
    }

    /// Names the function that a line of a script is in.
    pub fn script_line(&mut self, frame: Frame, function: String) {
        if !self.symbols.contains_key(&frame) {
            Definition::ScriptLine(frame, function.clone()).put(&mut self.definitions);
            let file = &self.modules.values[frame.module.index()].path;
            self.symbols.insert(frame, vec![Location::in_script(file, frame, function)]);
        }
    }

    /// Gives a rank all its samples. Its stacks have the ids of their places in `stacks`, and the run's modules.
    pub fn samples(
        &mut self,
        rank: WorldRank,
        setup: SamplingSetup,
        stacks: &[StackNode],
        windows: Vec<SampleWindow>,
    ) -> io::Result<()> {
        let mut definitions = Definition::Sampling(setup).to_bytes();
        for (id, module) in (0..).zip(&self.modules.values) {
            Definition::Module(ModuleId(id), module.clone()).put(&mut definitions);
        }
        (0..).zip(stacks).for_each(|(id, &node)| Definition::Stack(StackId(id), node).put(&mut definitions));
        write_block(&mut self.file, BlockKind::SampleDefinitions, rank.0, 0, &definitions)?;
        write_block(&mut self.file, BlockKind::Samples, rank.0, 0, &windows.to_bytes())
    }

    pub fn note(&mut self, note: &str) -> io::Result<()> {
        self.shared_block(BlockKind::Note, &note.to_owned().to_bytes())
    }

    pub fn network(&mut self, profile: &NetworkProfile) -> io::Result<()> {
        self.shared_block(BlockKind::Network, &profile.to_bytes())
    }

    /// Appends to a rank's timeline and totals. Times must not be negative.
    pub fn push(&mut self, me: WorldRank, event: &Event) -> io::Result<()> {
        let rank = &mut self.ranks[me.index()];
        rank.add(me, event, &self.tables, self.budget);
        if rank.encoder.len() >= self.block_target { self.seal(me) } else { Ok(()) }
    }

    /// Marks a rank as having ended at `at` without finalizing.
    pub fn died(&mut self, rank: WorldRank, at: Nanos, open_calls: Vec<OpenCall>) {
        mark_dead(&mut self.ranks[rank.index()].progress, at, open_calls);
    }

    pub fn finish(mut self) -> io::Result<()> {
        for me in (0..self.header.world_size).map(WorldRank) {
            self.seal(me)?;
            let header = self.header_of(me);
            write_block(&mut self.file, BlockKind::Header, me.0, 0, &header.to_bytes())?;
            let rank = &self.ranks[me.index()];
            write_block(
                &mut self.file,
                BlockKind::Progress,
                me.0,
                0,
                &rank.complete(rank.progress.clone()).to_bytes(),
            )?;
        }
        self.shared_block(BlockKind::Symbols, &to_stored(&self.symbols, &self.modules.values).to_bytes())?;
        self.file.flush()?;
        self.live.remove()
    }

    fn header_of(&self, rank: WorldRank) -> Header {
        let later = self.programs[..self.programs.partition_point(|&(first, _)| first <= rank)].last();
        let command = later.map_or(&self.header.command, |(_, command)| command).clone();
        let rank = &self.ranks[rank.index()];
        Header { host: rank.host.clone(), clock: rank.clock, command, ..self.header.clone() }
    }

    fn seal(&mut self, me: WorldRank) -> io::Result<()> {
        if !self.definitions.is_empty() {
            let definitions = std::mem::take(&mut self.definitions);
            write_block(
                &mut self.file,
                BlockKind::Definitions,
                ALL_RANKS,
                self.definition_blocks,
                &definitions,
            )?;
            self.definition_blocks += 1;
        }
        let rank = &mut self.ranks[me.index()];
        if !rank.encoder.is_empty() {
            let payload = &rank.buffer[..rank.encoder.len()];
            write_block(&mut self.file, BlockKind::Timeline, me.0, rank.progress.timeline_blocks, payload)?;
            rank.written += payload.len() as u64;
            rank.progress.timeline_blocks += 1;
            rank.encoder.next_block();
        }
        Ok(())
    }

    fn shared_block(&mut self, kind: BlockKind, payload: &[u8]) -> io::Result<()> {
        self.shared_blocks += 1;
        write_block(&mut self.file, kind, ALL_RANKS, self.shared_blocks - 1, payload)
    }
}

impl RankWriter {
    #[inline]
    fn add(&mut self, me: WorldRank, event: &Event, tables: &EventTables, budget: u64) {
        let (enter, exit) = (event.enter.0 as u64, event.exit.0 as u64);
        let progress = &mut self.progress;
        progress.last_exit = progress.last_exit.max(exit);
        let is_call = event.kind == EventKind::Call;
        let bound = tables.bounds[event.site.index()].filter(|_| is_call);
        match bound {
            Some(SpanBound::Init) if exit > progress.began => {
                progress.began = exit;
                self.tally.restart_span();
            }
            Some(SpanBound::Finalize) => progress.finalizing = Some(enter),
            _ if event.kind == EventKind::Gap => progress.paused += exit - enter,
            _ => {}
        }
        let ended = progress.finalizing.map_or(i64::MAX, |at| at as i64);
        let in_span = span::contains((Nanos(progress.began as i64), Nanos(ended)), event, bound);
        self.tally.count(me, event, in_span, |comm| {
            let group = peers(&tables.comms[comm.index()], &tables.groups.values, me);
            (group, tables.groups.values[group.index()].len())
        });
        if progress.timeline_end.is_none() && self.written + self.encoder.len() as u64 >= budget {
            let why = if budget == 0 { TimelineEnd::TotalsOnly } else { TimelineEnd::Budget };
            progress.timeline_end = Some((why, enter));
        }
        if progress.timeline_end.is_none() {
            self.encode(event);
        }
    }

    /// Gives `progress` the rank's time and totals.
    fn complete(&self, progress: Progress) -> Progress {
        let ticks = progress.now.ticks.max(progress.last_exit);
        Progress {
            now: Reading { ticks, monotonic_ns: ticks, wall_ns: ticks },
            counters: self.tally.counters(),
            ..progress
        }
    }

    fn encode(&mut self, event: &Event) {
        let needed = self.encoder.len() + (event.ops.len() / 4 + 3) * Encoder::ROOM;
        if self.buffer.len() < needed {
            self.buffer.resize(needed, 0);
        }
        self.encoder.begin(&mut self.buffer, event.site, event.thread, event.nested);
        if event.kind == EventKind::Gap {
            self.encoder.mark_gap(&mut self.buffer);
        }
        event.ops.iter().for_each(|op| self.encoder.op(&mut self.buffer, op));
        self.encoder.end(&mut self.buffer, event.enter.0 as u64, event.exit.0 as u64);
    }
}

fn mark_dead(progress: &mut Progress, at: Nanos, open_calls: Vec<OpenCall>) {
    (progress.finalized, progress.now.ticks) = (false, at.0 as u64);
    let in_ticks = |OpenCall { thread, site, enter, polling, awaited, unlisted }: OpenCall| OpenCall {
        thread,
        site,
        enter: enter.0 as u64,
        polling,
        awaited,
        unlisted,
    };
    progress.open_calls = open_calls.into_iter().map(in_ticks).collect();
}

/// Interns `value`, and queues its definition if it is new.
fn define<T: Clone + Eq + std::hash::Hash>(
    table: &mut Interner<T>,
    value: T,
    queue: &mut Vec<u8>,
    entry: impl FnOnce(u32, T) -> Definition,
) -> u32 {
    table.find(&value).unwrap_or_else(|| {
        let id = table.intern(value.clone());
        entry(id, value).put(queue);
        id
    })
}

fn write_block(
    file: &mut impl Write,
    kind: BlockKind,
    rank: u32,
    sequence: u32,
    payload: &[u8],
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(block::HEAD_LEN + payload.len());
    block::append(&mut bytes, kind, rank, sequence, payload);
    file.write_all(&bytes)
}
