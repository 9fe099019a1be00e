//! A Paje trace: a container for each rank and thread, with a stack of states, and a link for each message.
//! `header.paje` gives the numbers that begin its lines.

mod line;
mod sorter;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use rankscope_format::{Category, Op, WorldRank};
use rankscope_wait_states::MatchedMessage;
use rustc_hash::FxHashSet;

use crate::names::{SliceName, SliceNames, SliceRole, printable};
use crate::slices::{self, ArrowSink, SliceSink, SliceSubject, TrackPoint};
use crate::{ExportFailure, ExportTask};
use line::{PajeEvent, PajeLine, Seconds};
use sorter::ExternalSorter;

const BATCH_LINES: usize = 1 << 19;
/// The share of the work that comes before the lines are merged.
const DRAWING: f64 = 0.65;

struct PajeWriter<'a> {
    names: SliceNames<'a>,
    lines: ExternalSorter<PajeLine>,
    threads: FxHashSet<(WorldRank, u32)>,
    /// The names in use, each with whether it is an instant's.
    values: BTreeSet<(bool, u32)>,
    links: u64,
    latest: u64,
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let (threads, values, links, latest) = Default::default();
    let lines = ExternalSorter::new(task.folder, BATCH_LINES)?;
    let mut writer = PajeWriter { names: SliceNames::of(task.run), lines, threads, values, links, latest };
    slices::draw(task.run, &mut writer, &mut |done| (task.progress)(done * DRAWING))?;

    let mut out = BufWriter::with_capacity(1 << 16, File::create_new(task.folder.join(task.name))?);
    out.write_all(include_bytes!("header.paje"))?;
    for &(is_instant, number) in &writer.values {
        let (name, kind) = (&writer.names.all[number as usize], if is_instant { 'E' } else { 'S' });
        // Paje has no way to put a quotation mark into a name.
        let text = printable(name.text).replace('"', "'");
        let [_, red, green, blue] = colour(name).to_be_bytes().map(|channel| f32::from(channel) / 255.0);
        writeln!(out, "4 v{number} {kind} \"{text}\" \"{red:.3} {green:.3} {blue:.3}\"")?;
    }
    let ranks = || task.run.ranks.iter().map(|rank| rank.rank);
    ranks().try_for_each(|rank| writeln!(out, "5 0 r{rank} R 0 rank-{rank}"))?;
    let threads = BTreeSet::from_iter(writer.threads);
    for (rank, thread) in &threads {
        writeln!(out, "5 0 r{rank}t{thread} T r{rank} rank-{rank}.{thread}")?;
    }
    let progress = |done| (task.progress)(DRAWING + done * (1.0 - DRAWING));
    writer.lines.finish(|at, line| line.write(at, &mut out), progress)?;
    let end = Seconds(writer.latest);
    threads.iter().try_for_each(|(rank, thread)| writeln!(out, "6 {end} T r{rank}t{thread}"))?;
    ranks().try_for_each(|rank| writeln!(out, "6 {end} R r{rank}"))?;
    Ok(out.flush()?)
}

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
fn colour(name: &SliceName) -> u32 {
    name.colour.unwrap_or(match name.role {
        SliceRole::Mpi(Category::PointToPoint) => 0x0072b2,
        SliceRole::Mpi(Category::Collective) => 0xe69f00,
        SliceRole::Mpi(Category::OneSided) => 0x009e73,
        SliceRole::Mpi(Category::Io) => 0xcc79a7,
        SliceRole::Mpi(Category::Management | Category::Query) => 0x56b4e9,
        SliceRole::User => 0xf0e442,
        SliceRole::Recording => 0x999999,
    })
}

impl PajeWriter<'_> {
    fn line(&mut self, TrackPoint { rank, thread, at }: TrackPoint, what: PajeEvent) -> io::Result<()> {
        self.threads.insert((rank, thread));
        self.latest = self.latest.max(at);
        self.lines.add(at, PajeLine { rank, thread, what })
    }

    fn value(&mut self, is_instant: bool, subject: SliceSubject) -> u32 {
        let number = self.names.number(subject);
        self.values.insert((is_instant, number));
        number
    }
}

impl SliceSink for PajeWriter<'_> {
    fn begin(&mut self, point: TrackPoint, subject: SliceSubject, _: &[Op]) -> io::Result<()> {
        let value = self.value(false, subject);
        self.line(point, PajeEvent::PushState(value))
    }

    fn end(&mut self, point: TrackPoint, _: SliceSubject, _: &[Op]) -> io::Result<()> {
        self.line(point, PajeEvent::PopState)
    }

    fn instant(&mut self, point: TrackPoint, subject: SliceSubject) -> io::Result<()> {
        let value = self.value(true, subject);
        self.line(point, PajeEvent::Instant(value))
    }
}

impl ArrowSink for PajeWriter<'_> {
    fn message(&mut self, from: TrackPoint, to: TrackPoint, message: &MatchedMessage) -> io::Result<()> {
        self.links += 1;
        self.line(from, PajeEvent::StartLink { key: self.links, bytes: message.bytes.0, tag: message.tag })?;
        self.line(to, PajeEvent::EndLink { key: self.links })
    }
}
