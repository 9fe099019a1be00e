//! A Paje trace: a container for each rank and thread, with a stack of states, and a link for each message.
//! `header.paje` gives the numbers that begin its lines.

mod sorter;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use rankscope_format::{Category, Op, WorldRank};
use rankscope_trace::Message;

use crate::names::{Name, Names, Role, printable};
use crate::slices::{self, Arrows, Canvas, Point, Subject};
use crate::{Failure, Task};
use sorter::Sorter;

const BATCH_BYTES: usize = 16 << 20;
/// The share of the work that comes before the lines are merged.
const DRAWING: f64 = 0.75;

struct Writer<'a> {
    names: Names<'a>,
    lines: Sorter,
    threads: BTreeSet<(WorldRank, u32)>,
    /// The names in use, each with whether it is an instant's.
    values: BTreeSet<(bool, u32)>,
    links: u64,
    latest: u64,
}

struct Seconds(u64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}

/// The alias of a thread's container.
struct Container(Point);

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r{}t{}", self.0.rank, self.0.thread)
    }
}

pub fn write(task: &mut Task) -> Result<(), Failure> {
    let (threads, values, links, latest) = Default::default();
    let lines = Sorter::new(task.folder, BATCH_BYTES)?;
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
    for (rank, thread) in &writer.threads {
        writeln!(out, "5 0 r{rank}t{thread} T r{rank} rank-{rank}.{thread}")?;
    }
    writer.lines.finish(&mut out, |done| (task.progress)(DRAWING + done * (1.0 - DRAWING)))?;
    let end = Seconds(writer.latest);
    writer.threads.iter().try_for_each(|(rank, thread)| writeln!(out, "6 {end} T r{rank}t{thread}"))?;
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
    fn line(&mut self, event: u8, point: Point, rest: fmt::Arguments) -> io::Result<()> {
        self.threads.insert((point.rank, point.thread));
        self.latest = self.latest.max(point.at);
        self.lines.add(point.at, format_args!("{event} {} {rest}", Seconds(point.at)))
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
        self.line(7, point, format_args!("S {} v{value}", Container(point)))
    }

    fn end(&mut self, point: Point, _: Subject, _: &[Op]) -> io::Result<()> {
        self.line(8, point, format_args!("S {}", Container(point)))
    }

    fn instant(&mut self, point: Point, subject: Subject) -> io::Result<()> {
        let value = self.value(true, subject);
        self.line(9, point, format_args!("E {} v{value}", Container(point)))
    }
}

impl Arrows for Writer<'_> {
    fn message(&mut self, from: Point, to: Point, message: &Message) -> io::Result<()> {
        self.links += 1;
        let (key, bytes, tag) = (self.links, message.bytes.0, message.tag);
        self.line(10, from, format_args!("L 0 m {} {key} {bytes} {tag}", Container(from)))?;
        self.line(11, to, format_args!("L 0 m {} {key}", Container(to)))
    }
}
