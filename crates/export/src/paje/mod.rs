//! A Paje trace: a container for each rank and thread, with a stack of states, and a link for each message.
//! `header.paje` gives the numbers that begin its lines.

mod line;
mod sorter;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use rankscope_format::{Category, Op, WorldRank};
use rankscope_trace::Message;
use rustc_hash::FxHashSet;

use crate::names::{Name, Names, Role, printable};
use crate::slices::{self, Arrows, Canvas, Point, Subject};
use crate::{Failure, Task};
use line::{Line, Seconds, What};
use sorter::Sorter;

const BATCH_LINES: usize = 1 << 19;
/// The share of the work that comes before the lines are merged.
const DRAWING: f64 = 0.65;

struct Writer<'a> {
    names: Names<'a>,
    lines: Sorter<Line>,
    threads: FxHashSet<(WorldRank, u32)>,
    /// The names in use, each with whether it is an instant's.
    values: BTreeSet<(bool, u32)>,
    links: u64,
    latest: u64,
}

pub fn write(task: &mut Task) -> Result<(), Failure> {
    let (threads, values, links, latest) = Default::default();
    let lines = Sorter::new(task.folder, BATCH_LINES)?;
    let mut writer = Writer { names: Names::of(task.run), lines, threads, values, links, latest };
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
fn colour(name: &Name) -> u32 {
    name.colour.unwrap_or(match name.role {
        Role::Mpi(Category::PointToPoint) => 0x0072b2,
        Role::Mpi(Category::Collective) => 0xe69f00,
        Role::Mpi(Category::OneSided) => 0x009e73,
        Role::Mpi(Category::Io) => 0xcc79a7,
        Role::Mpi(Category::Management | Category::Query) => 0x56b4e9,
        Role::User => 0xf0e442,
        Role::Recording => 0x999999,
    })
}

impl Writer<'_> {
    fn line(&mut self, Point { rank, thread, at }: Point, what: What) -> io::Result<()> {
        self.threads.insert((rank, thread));
        self.latest = self.latest.max(at);
        self.lines.add(at, Line { rank, thread, what })
    }

    fn value(&mut self, is_instant: bool, subject: Subject) -> u32 {
        let number = self.names.number(subject);
        self.values.insert((is_instant, number));
        number
    }
}

impl Canvas for Writer<'_> {
    fn begin(&mut self, point: Point, subject: Subject, _: &[Op]) -> io::Result<()> {
        let value = self.value(false, subject);
        self.line(point, What::PushState(value))
    }

    fn end(&mut self, point: Point, _: Subject, _: &[Op]) -> io::Result<()> {
        self.line(point, What::PopState)
    }

    fn instant(&mut self, point: Point, subject: Subject) -> io::Result<()> {
        let value = self.value(true, subject);
        self.line(point, What::Instant(value))
    }
}

impl Arrows for Writer<'_> {
    fn message(&mut self, from: Point, to: Point, message: &Message) -> io::Result<()> {
        self.links += 1;
        self.line(from, What::StartLink { key: self.links, bytes: message.bytes.0, tag: message.tag })?;
        self.line(to, What::EndLink { key: self.links })
    }
}
