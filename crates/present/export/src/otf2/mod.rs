//! An OTF2 archive, with a location for each thread.
//!
//! Its readers match messages themselves, so ranks are written one after the other, and few files are open.

mod definitions;
mod one_sided;
mod records;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use rankscope_analysis::timeline_bytes;
use rankscope_format::polling::PollingLoop;
use rankscope_format::{Event, Nanos, Op, Rank, WorldRank};
use rankscope_otf2::constants::{MEASUREMENT_OFF, MEASUREMENT_ON, Otf2Attribute};
use rankscope_otf2::{Otf2Archive, Otf2EventWriter, Otf2Library};

use crate::clock::ExportClock;
use crate::names::SliceNames;
use crate::slices::{RankSlicer, SliceSink, SliceSubject, TrackPoint};
use crate::{ExportFailure, ExportTask};
use definitions::{Otf2Catalogue, location};
use records::Otf2Records;

/// The name of the anchor file, of the definitions and of the folder of events.
pub const ARCHIVE: &str = "traces";
/// A rank with more threads is read more than once. Each open location takes a file and 5 MiB.
const THREADS_AT_ONCE: u32 = 64;
/// The share of the work that aligning several clocks takes.
const ALIGNING: f64 = 0.3;

/// One pass over one rank.
struct Otf2RankPass<'a, 'b> {
    archive: &'b Otf2Archive,
    names: &'b SliceNames<'a>,
    catalogue: &'b mut Otf2Catalogue<'a>,
    records: Otf2Records,
    threads: Range<u32>,
    open: BTreeMap<u32, Otf2EventWriter<'b>>,
    /// The lowest thread that is left for a later pass.
    next_thread: Option<u32>,
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let run = task.run;
    let library = Otf2Library::load().map_err(crate::Error::from)?;
    let archive = Otf2Archive::create(library, task.folder, ARCHIVE, run.world_size)?;
    let clocks = rankscope_wait_states::align_clocks(run, |done| (task.progress)(done * ALIGNING))?;
    let aligned = if clocks.corrections.len() > 1 { ALIGNING } else { 0.0 };
    let (clock, names, mut catalogue) =
        (ExportClock::new(&clocks), SliceNames::of(run), Otf2Catalogue::new(run));
    let (total, mut done) = (timeline_bytes(run) as f64, 0);

    for me in (0..run.world_size).map(WorldRank) {
        let mut first = Some(0u32);
        while let Some(start) = first {
            let threads = start..start.saturating_add(THREADS_AT_ONCE);
            // Communicators refer to each rank's first thread, so it exists even if the rank is missing.
            let open = (start == 0).then(|| archive.events(location(me, 0))).transpose()?;
            let open = open.into_iter().map(|events| (0, events)).collect();
            let (archive, names, catalogue, records) =
                (&archive, &names, &mut catalogue, Otf2Records::new(me));
            let mut pass =
                Otf2RankPass { archive, names, catalogue, records, threads, open, next_thread: None };
            if let Some(rank) = run.rank(me) {
                let mut progress =
                    |read| (task.progress)(aligned + (done + read) as f64 / total * (1.0 - aligned));
                pass.follow(rank, &clock, &mut progress)?;
            }
            first = pass.next_thread;
            for (thread, events) in pass.open {
                pass.catalogue.locations.push((me, thread, events.close()?));
            }
        }
        done += run.rank(me).map_or(0, Rank::timeline_bytes);
    }
    if catalogue.has_outsiders() {
        task.notes.push("traffic on communicators with processes of other jobs has no OTF2 records".into());
    }
    Ok(archive.finish(|writer| catalogue.write(writer, &names, clock.stamp(Default::default())))?)
}

impl Otf2RankPass<'_, '_> {
    fn follow(
        &mut self,
        rank: &Rank,
        clock: &ExportClock,
        progress: &mut impl FnMut(u64),
    ) -> Result<(), ExportFailure> {
        let run = self.catalogue.run;
        let (mut slicer, mut timeline) = (RankSlicer::new(run, rank), run.timeline(rank).with_marks());
        let (mut aligned, mut read) = (Event::default(), 0);
        while let Some(event) = timeline.next_event()? {
            let (enter, exit) = (clock.align(rank, event.enter), clock.align(rank, event.exit));
            aligned.ops.clone_from(&event.ops);
            aligned = Event { enter, exit, ops: aligned.ops, ..*event };
            slicer.take(&aligned, clock, self)?;
            if timeline.bytes_read() > read {
                read = timeline.bytes_read();
                progress(read);
            }
        }
        Ok(slicer.finish(clock, self)?)
    }

    /// Opens the thread's location, if it belongs to this pass.
    fn reach(&mut self, TrackPoint { rank, thread, at }: TrackPoint) -> io::Result<()> {
        self.catalogue.latest = self.catalogue.latest.max(at);
        if self.threads.contains(&thread) && !self.open.contains_key(&thread) {
            self.open.insert(thread, self.archive.events(location(rank, thread))?);
        } else if thread >= self.threads.end && self.threads.end < u32::MAX {
            self.next_thread = Some(self.next_thread.map_or(thread, |next| next.min(thread)));
        }
        Ok(())
    }
}

impl SliceSink for Otf2RankPass<'_, '_> {
    fn begin(&mut self, point: TrackPoint, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        self.reach(point)?;
        let events = self.open.get(&point.thread);
        if let Some(events) = events {
            match subject {
                SliceSubject::Gap => return events.measurement(point.at, MEASUREMENT_OFF),
                SliceSubject::Polls => {
                    let polls = PollingLoop::from_ops(Nanos::ZERO, ops.iter().copied());
                    events.attach(Otf2Attribute::FailedPolls as u32, polls.polls as i64)?;
                    if let Some(&Op::Polls { site, .. }) = ops.first() {
                        let region = self.names.number(SliceSubject::Call(site));
                        events.attach(Otf2Attribute::PolledRegion as u32, region.into())?;
                    }
                    events.attach(Otf2Attribute::TimeInPolls as u32, polls.inside.0)?;
                    events.attach(Otf2Attribute::IdleInLongGaps as u32, polls.long_idle.0)?;
                    events.attach(Otf2Attribute::WorkInLongGaps as u32, polls.long_work.0)?;
                }
                SliceSubject::OpenCall(_) => events.attach(Otf2Attribute::NeverReturned as u32, 1)?,
                SliceSubject::Event(_, value) => events.attach(Otf2Attribute::Value as u32, value.into())?,
                _ => {}
            }
            events.enter(point.at, self.names.number(subject))?;
        }
        if subject == SliceSubject::Gap {
            Ok(())
        } else {
            self.records.begin(self.catalogue, events, point.at, ops)
        }
    }

    fn end(&mut self, point: TrackPoint, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        self.reach(point)?;
        let events = self.open.get(&point.thread);
        if subject == SliceSubject::Gap {
            // What began or ended in it is known only now.
            events.map_or(Ok(()), |events| events.measurement(point.at, MEASUREMENT_ON))?;
            self.records.begin(self.catalogue, events, point.at, ops)?;
            return self.records.end(self.catalogue, events, point.at, ops);
        }
        self.records.end(self.catalogue, events, point.at, ops)?;
        events.map_or(Ok(()), |events| events.leave(point.at, self.names.number(subject)))
    }

    fn instant(&mut self, point: TrackPoint, subject: SliceSubject) -> io::Result<()> {
        self.begin(point, subject, &[])?;
        self.end(point, subject, &[])
    }
}
