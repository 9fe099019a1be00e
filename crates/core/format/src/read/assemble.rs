//! Making one job's run out of the blocks that the survey found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::clock::TickConverter;
use super::ids::{Interner, RankIds, RunTables};
use super::live::orphaned_live_files;
use super::pack::PACKED_WHILE_RUNNING;
use super::survey::{FileSurvey, RankBlocks, StoredBlock, in_file};
use super::worlds::JoinedWorlds;
use super::{Damage, OpenError, Rank, RankState, Run};
use crate::block::ALL_RANKS;
use crate::privacy::masked_command;
use crate::span::SpanBound;
use crate::stored::{Header, Progress};
use crate::symbols::StoredSymbols;
use crate::wire::{Malformed, Wire};
use crate::{EventKind, Frame, ModuleId, Nanos, OpenCall, Regions, Symbols, Totals, WorldRank, layout};

/// A rank that has been silent for longer is lost, with no look at its flush daemon. Flush daemons write every second, but
/// hosts' clocks differ and shared file systems cache.
const SILENCE: Duration = Duration::from_secs(120);

/// A rank whose header is intact.
struct RankCandidate {
    rank: WorldRank,
    header: Header,
    progress: Option<Progress>,
    blocks: RankBlocks,
}

pub(super) fn assemble(
    path: &Path,
    survey: FileSurvey,
    joined: Option<&JoinedWorlds>,
) -> Result<Run, OpenError> {
    let FileSurvey { files, mut ranks, symbols, notes, network, scenario, mut damage, .. } = survey;
    let shared_blocks: Vec<_> =
        ranks.remove(&ALL_RANKS).unwrap_or_default().definitions.into_values().collect();
    let mut candidates = candidates(ranks, &files, joined, &mut damage);
    let Some(earliest) =
        candidates.iter().map(|each| &each.header).min_by_key(|header| header.first.wall_ns).cloned()
    else {
        let reasons = notes.into_iter().chain(damage.iter().map(Damage::to_string)).collect();
        return Err(OpenError::NoRanks { path: path.to_owned(), reasons });
    };
    candidates.retain(|each| {
        let same = joined.is_some()
            || (&each.header.job, each.header.world_size) == (&earliest.job, earliest.world_size);
        let file = each.blocks.header.iter().map(|block| &files[block.file]);
        let what = || {
            format!(
                "rank {} belongs to another job, of {} ranks, and is left out",
                each.rank, each.header.world_size
            )
        };
        damage.extend(file.filter(|_| !same).map(|file| in_file(file, what())));
        same
    });
    let (file_damage, world_size) = (damage.len(), joined.map_or(earliest.world_size, |it| it.world_size));

    let mut builder = RunBuilder {
        files: &files,
        tables: RunTables::default(),
        hosts: Interner::default(),
        programs: Interner::default(),
        damage,
    };
    let shared_ids = builder.learn(&Arc::new(RankIds::new(earliest.world_size)), shared_blocks.iter());
    let clocks = clocks(&candidates, earliest.first.wall_ns);
    let command = command(&candidates);
    let states = states(path, &candidates, &notes, &files);
    let without_totals: Vec<_> =
        (0..candidates.len()).filter(|&index| candidates[index].progress.is_none()).collect();
    let ranks: Vec<_> = candidates
        .into_iter()
        .zip(states)
        .map(|(each, state)| {
            let own_ids = joined.map(|joined| Arc::new(joined.ranks[&each.rank.0].clone()));
            builder.rank(each, state, own_ids.as_ref().unwrap_or(&shared_ids), &clocks)
        })
        .collect();
    let symbols = builder.symbols(&symbols);
    let RunBuilder { tables, hosts, programs, mut damage, .. } = builder;
    damage.extend(missing(&ranks, world_size));
    let regions = Regions::merge(ranks.iter().flat_map(|rank| {
        rank.ids.labels.iter().map(|&label| (rank.rank, &tables.labels.values[label as usize]))
    }));

    let mut run = Run {
        path: path.to_owned(),
        folder: path.to_owned(),
        job: 1,
        jobs: Arc::default(),
        worlds: Vec::new(),
        part: None,
        programs: programs.values,
        made_by: earliest.made_by,
        world_size,
        mpi: earliest.mpi,
        command,
        started_unix_ns: earliest.first.wall_ns,
        ranks,
        hosts: hosts.values,
        bounds: tables.sites.values.iter().map(SpanBound::of).collect(),
        sites: tables.sites.values,
        modules: tables.modules.values,
        stacks: tables.stacks.values,
        groups: tables.groups.values,
        comms: tables.comms,
        variables: tables.variables.values,
        regions,
        symbols,
        notes,
        network,
        scenario,
        damage,
        files,
        shared_blocks,
        file_damage,
    };
    for index in without_totals {
        recount(&mut run, index)?;
    }
    Ok(run)
}

/// The command line of each program's lowest rank, joined as on a launcher's command line.
fn command(candidates: &[RankCandidate]) -> String {
    const NAMED: usize = 8;
    let mut seen = BTreeSet::new();
    let lines = candidates.iter().map(|each| each.header.command.as_str());
    let lines = lines.filter(|line| seen.insert(program_of(line))).take(NAMED);
    // Not every release has masked what it stored.
    lines.map(|line| masked_command(line.split(' '))).collect::<Vec<_>>().join(" : ")
}

/// The file name of the program, or of the script that an interpreter runs.
fn program_of(command: &str) -> &str {
    let mut names = command.split(' ').map(|word| word.rsplit('/').next().unwrap_or(word));
    let first = names.next().unwrap_or_default();
    let is_interpreter = ["python", "julia"].iter().any(|name| first.starts_with(name));
    let script = names.find(|name| is_interpreter && [".py", ".jl"].iter().any(|end| name.ends_with(end)));
    let module = command.split(' ').skip_while(|word| *word != "-m").nth(1).filter(|_| is_interpreter);
    script.or(module).unwrap_or(first)
}

fn candidates(
    ranks: BTreeMap<u32, RankBlocks>,
    files: &[PathBuf],
    joined: Option<&JoinedWorlds>,
    damage: &mut Vec<Damage>,
) -> Vec<RankCandidate> {
    let mut candidates = Vec::new();
    for (rank, mut blocks) in ranks {
        let read_header = |payload: &[u8]| match Header::from_bytes(payload)? {
            header if header.world_size > WorldRank::LIMIT => {
                Err(Malformed("it has more than 16,777,216 ranks"))
            }
            header if joined.is_none() && rank >= header.world_size => {
                Err(Malformed("its rank is outside its world"))
            }
            header => Ok(header),
        };
        let header = blocks.header.as_ref().map(|block| block.parse(files, read_header));
        let Some(header) = header.and_then(|header| header.map_err(|found| damage.push(found)).ok()) else {
            continue;
        };
        let intact = std::mem::take(&mut blocks.progress).into_iter().flatten().filter_map(|block| {
            let progress =
                block.parse(files, Progress::from_bytes).map_err(|found| damage.push(found)).ok()?;
            Some((progress, block))
        });
        let (progress, block) = intact.max_by_key(|(progress, _)| progress.now.ticks).unzip();
        blocks.progress[0] = block;
        candidates.push(RankCandidate { rank: WorldRank(rank), header, progress, blocks });
    }
    candidates
}

/// Each clock with its number, by the headers' name for it.
fn clocks(candidates: &[RankCandidate], origin_ns: u64) -> BTreeMap<u64, (usize, TickConverter)> {
    let mut clocks = BTreeMap::new();
    for RankCandidate { header, progress, .. } in candidates {
        let number = clocks.len();
        let (_, clock) =
            clocks.entry(header.clock).or_insert((number, TickConverter::new(header.first, origin_ns)));
        clock.learn(header.first, progress.as_ref().map_or(header.second, |progress| progress.now));
    }
    clocks
}

struct RunBuilder<'a> {
    files: &'a [PathBuf],
    tables: RunTables,
    hosts: Interner<String>,
    programs: Interner<String>,
    damage: Vec<Damage>,
}

impl RunBuilder<'_> {
    fn learn<'b>(
        &mut self,
        base: &Arc<RankIds>,
        blocks: impl Iterator<Item = &'b StoredBlock>,
    ) -> Arc<RankIds> {
        let mut ids = Arc::clone(base);
        for block in blocks {
            let learned =
                block.parse(self.files, |payload| Arc::make_mut(&mut ids).learn(payload, &mut self.tables));
            self.damage.extend(learned.err());
        }
        ids
    }

    fn rank(
        &mut self,
        candidate: RankCandidate,
        state: RankState,
        shared_ids: &Arc<RankIds>,
        clocks: &BTreeMap<u64, (usize, TickConverter)>,
    ) -> Rank {
        let RankCandidate { rank, header, progress, mut blocks } = candidate;
        let ids = self.learn(shared_ids, blocks.definitions.values());
        let sample_ids = self.learn(&Arc::default(), blocks.sample_definitions.values());
        let (clock, time) = clocks[&header.clock];
        let mut complain =
            |what: String| self.damage.push(Damage { file: None, what: format!("rank {rank}: {what}") });
        let progress = progress.unwrap_or_else(|| {
            complain("its record breaks off, so its totals count only the calls left in its timeline".into());
            let (now, began) = (header.second, header.second.ticks);
            Progress { now, began, last_exit: began, ..Progress::default() }
        });
        if let Some(fault) = &progress.fault {
            complain(format!("its recording stopped early: {fault}"));
        }
        blocks.timeline_written = blocks.timeline_written.max(progress.timeline_blocks);
        if let lost @ 1.. = blocks.lost_timeline_blocks() {
            complain(format!("{lost} of its {} timeline blocks are lost", blocks.timeline_written));
        }

        let (mut totals, mut unreadable) = (Totals::default(), None);
        for &counter in &progress.counters {
            match ids.counter(counter) {
                Ok(counter) => {
                    counter.into_iter().for_each(|it| totals.add(it, |ticks| time.duration(ticks)))
                }
                Err(cause) => unreadable = Some(cause),
            }
        }
        if let Some(cause) = unreadable {
            complain(format!("part of its totals is left out: {cause}"));
        }
        let open_calls: Vec<_> =
            progress.open_calls.iter().filter_map(|call| open_call(call, &ids, &time).ok()).collect();
        let last_event =
            open_calls.iter().map(|call| call.enter).fold(time.moment(progress.last_exit), Nanos::max);
        let began = time.moment(progress.began);
        Rank {
            rank,
            program: self.programs.intern(program_of(&header.command).into()) as usize,
            kept: None,
            host: self.hosts.intern(header.host) as usize,
            clock,
            state,
            began,
            ended: progress.finalizing.map_or(last_event, |ticks| time.moment(ticks)).max(began),
            last_seen: time.moment(progress.now.ticks).max(last_event),
            paused: time.duration(progress.paused),
            timeline_end: progress.timeline_end.map(|(why, ticks)| (why, time.moment(ticks))),
            dropped: (blocks.timeline.values().filter_map(|block| block.dropped))
                .map(|range| (time.moment(range.from), time.moment(range.to)))
                .collect(),
            totals,
            open_calls,
            blocks,
            ids,
            sample_ids,
            time,
        }
    }

    fn symbols(&mut self, blocks: &[StoredBlock]) -> Symbols {
        let mut symbols = std::mem::take(&mut self.tables.symbols);
        for block in blocks {
            let stored =
                block.parse(self.files, StoredSymbols::from_bytes).map_err(|found| self.damage.push(found));
            for (module, frames) in stored.unwrap_or_default() {
                let Some(module) = self.tables.modules.find(&module).map(ModuleId) else { continue };
                symbols.extend(
                    frames.into_iter().map(|(address, locations)| (Frame { module, address }, locations)),
                );
            }
        }
        symbols
    }
}

fn open_call(stored: &OpenCall<u64>, ids: &RankIds, time: &TickConverter) -> Result<OpenCall, Malformed> {
    let mut awaited = stored.awaited.clone();
    for each in &mut awaited {
        each.peers = ids.group(each.peers)?;
        (each.peer, each.comm_key) =
            (each.peer.map(|peer| ids.peer(peer)).transpose()?, ids.key(each.comm_key));
    }
    let &OpenCall { thread, polling, unlisted, .. } = stored;
    Ok(OpenCall {
        thread,
        site: ids.site(stored.site)?,
        enter: time.moment(stored.enter),
        polling,
        awaited,
        unlisted,
    })
}

fn states(path: &Path, candidates: &[RankCandidate], notes: &[String], files: &[PathBuf]) -> Vec<RankState> {
    let (is_folder, was_running) = (path.is_dir(), notes.iter().any(|note| note == PACKED_WHILE_RUNNING));
    let is_recent = |progress: &Progress| {
        SystemTime::now() < UNIX_EPOCH + Duration::from_nanos(progress.now.wall_ns) + SILENCE
    };
    let by_record = |candidate: &RankCandidate| match &candidate.progress {
        None | Some(Progress { fault: Some(_), .. }) => RankState::Unknown,
        Some(Progress { finalized: true, .. }) => RankState::Finalized,
        Some(Progress { ended: true, .. }) => RankState::Died,
        Some(progress) if was_running || is_folder && is_recent(progress) => RankState::Running,
        Some(_) => RankState::Lost,
    };
    let live_file = |candidate: &RankCandidate| {
        let file = candidate.blocks.header.as_ref().map(|block| &files[block.file]);
        let is_recorders =
            |file: &&PathBuf| !file.ends_with(layout::ALL_RANKS) && !file.ends_with(layout::ALL_RANKS_LIVE);
        file.filter(is_recorders).map(|file| file.with_extension(layout::LIVE_EXTENSION))
    };
    let running = candidates.iter().filter(|each| is_folder && by_record(each) == RankState::Running);
    let orphans =
        BTreeSet::from_iter(orphaned_live_files(BTreeSet::from_iter(running.filter_map(live_file))));
    let state = |each| {
        if by_record(each) == RankState::Running
            && live_file(each).is_some_and(|file| orphans.contains(&file))
        {
            RankState::Lost
        } else {
            by_record(each)
        }
    };
    candidates.iter().map(state).collect()
}

fn missing(ranks: &[Rank], world_size: u32) -> Option<Damage> {
    const RANGES_NAMED: usize = 20;
    let (mut ranges, mut next) = (Vec::new(), 0);
    for present in ranks.iter().map(|rank| rank.rank.0).chain([world_size]) {
        match present - next {
            0 => {}
            1 => ranges.push(next.to_string()),
            _ => ranges.push(format!("{next}-{}", present - 1)),
        }
        next = present + 1;
    }
    if ranges.len() > RANGES_NAMED {
        ranges.splice(RANGES_NAMED.., ["and more".to_owned()]);
    }
    let what = match world_size as usize - ranks.len() {
        0 => return None,
        1 => format!("rank {} is missing", ranges[0]),
        _ => format!("ranks {} are missing", ranges.join(", ")),
    };
    Some(Damage { file: None, what })
}

/// Gives a rank whose totals are lost those of its timeline.
fn recount(run: &mut Run, index: usize) -> Result<(), OpenError> {
    let mut last = run.ranks[index].began;
    run.ranks[index].ended = Nanos(i64::MAX);
    let totals = run.tally(&run.ranks[index], |event| {
        if event.kind != EventKind::Lost {
            last = last.max(event.exit);
        }
        true
    })?;
    let rank = &mut run.ranks[index];
    (rank.totals, rank.ended, rank.last_seen) = (totals, last, last);
    Ok(())
}
