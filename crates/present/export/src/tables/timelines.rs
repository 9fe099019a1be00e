//! The tables that come from the timelines, with moments on the aligned clock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;

use rankscope_format::{Event, EventKind, Nanos, Nesting, Op, Rank, RegionStep, Run, SiteId, WorldRank};
use rankscope_wait_states::{ClockAlignment, MatchedMessage, ObservedStreams, Observer, Wait};

use super::TableColumn::{self, Flag, Number, Text};
use super::{CsvWriter, TableCell, TableWriter, row};
use crate::clock::ExportClock;
use crate::operations::CallSummary;
use crate::{ExportFailure, ExportTask};

#[rustfmt::skip]
const EVENTS: &[TableColumn] = &[
    Number("rank"), Number("thread"), Text("kind"), Text("function"), Number("site"), Text("region"), Flag("nested"),
    Number("enter_ns"), Number("exit_ns"), Number("count"), Number("time_ns"),
    Number("peer"), Number("tag"), Number("bytes"),
];
#[rustfmt::skip]
const MESSAGES: &[TableColumn] = &[
    Number("sender"), Number("sender_thread"), Number("send_site"),
    Number("receiver"), Number("receiver_thread"), Number("receive_site"),
    Number("comm"), Number("tag"), Number("bytes"), Number("sent_ns"), Number("posted_ns"), Number("received_ns"),
];
#[rustfmt::skip]
const WAITS: &[TableColumn] = &[
    Text("pattern"), Number("rank"), Number("thread"), Text("function"), Number("site"),
    Number("enter_ns"), Number("time_ns"), Number("cause_rank"), Text("cause_function"), Number("cause_site"),
];
#[rustfmt::skip]
const REGIONS: &[TableColumn] = &[
    Number("rank"), Number("thread"), Text("kind"), Text("name"),
    Number("enter_ns"), Number("exit_ns"), Number("depth"), Flag("resumed"), Number("value"),
];

struct TimelineTables<'a, T> {
    run: &'a Run,
    clock: ExportClock,
    nestings: BTreeMap<WorldRank, Nesting<'a>>,
    /// Events that lie wholly outside get no row.
    range: RangeInclusive<Nanos>,
    events: T,
    messages: T,
    waits: T,
    regions: T,
    progress: &'a mut dyn FnMut(f64),
}

pub fn write<T: TableWriter>(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let run = task.run;
    let mut tables = TimelineTables {
        run,
        clock: ExportClock::default(),
        nestings: run.ranks.iter().map(|rank| (rank.rank, Nesting::new(&run.regions, rank.rank))).collect(),
        range: Nanos(i64::MIN)..=Nanos(i64::MAX),
        events: T::create(task.folder, "events", EVENTS)?,
        messages: T::create(task.folder, "messages", MESSAGES)?,
        waits: T::create(task.folder, "waits", WAITS)?,
        regions: T::create(task.folder, "regions", REGIONS)?,
        progress: task.progress,
    };
    rankscope_wait_states::stream(run, &mut tables)?;
    Ok(tables.finish()?)
}

/// Writes the table `events` alone, as CSV, one rank after the other.
pub fn stream_events(
    run: &Run,
    ranks: &[&Rank],
    range: RangeInclusive<Nanos>,
    out: File,
) -> Result<(), ExportFailure> {
    let mut events = CsvWriter::new(out, EVENTS)?;
    events.is_for_program = true;
    let mut tables = TimelineTables {
        run,
        clock: ExportClock::new(&rankscope_wait_states::align_clocks(run, |_| {})?),
        nestings: BTreeMap::new(),
        range,
        events: Some(events),
        messages: None,
        waits: None,
        regions: None,
        progress: &mut |_| {},
    };
    for rank in ranks {
        tables.nestings.insert(rank.rank, Nesting::new(&run.regions, rank.rank));
        let mut timeline = run.timeline(rank).with_marks();
        while let Some(event) = timeline.next_event()? {
            let (enter, exit) = (tables.clock.align(rank, event.enter), tables.clock.align(rank, event.exit));
            if enter > *tables.range.end() && !event.nested && rank.totals.threads.len() <= 1 {
                break;
            }
            tables.event(rank.rank, &Event { enter, exit, ..event.clone() })?;
        }
        tables.finish_rank(rank)?;
    }
    Ok(tables.events.finish()?)
}

/// The columns of an event that depend on its kind.
struct EventColumns {
    kind: &'static str,
    site: Option<SiteId>,
    count: u64,
    time: Nanos,
    summary: CallSummary,
}

impl<'a, T: TableWriter> TimelineTables<'a, T> {
    fn function(&self, site: SiteId) -> &'a str {
        &self.run.sites[site.index()].function
    }

    fn event_row(&mut self, rank: WorldRank, event: &Event, row: EventColumns) -> io::Result<()> {
        let EventColumns { kind, site, count, time, summary } = row;
        if event.kind != EventKind::Lost
            && (event.exit < *self.range.start() || event.enter > *self.range.end())
        {
            return Ok(());
        }
        let function = site.map(|site| self.function(site));
        let stay = self.nestings.get(&rank).and_then(|nesting| nesting.open(event.thread).last());
        let region = stay.map(|stay| self.run.regions[stay.region].name.as_str());
        let moment = |moment| (event.kind != EventKind::Lost).then_some(moment);
        row!(self.events; rank, event.thread, kind, function, site, region, event.nested,
            moment(event.enter), moment(event.exit), count, time, summary.peer, summary.tag, summary.bytes)
    }

    fn region_rows(&mut self, rank: WorldRank, steps: Vec<RegionStep>) -> io::Result<()> {
        let name = |region| self.run.regions[region].name.as_str();
        steps.into_iter().try_for_each(|step| match step {
            RegionStep::Enter(_) => Ok(()),
            RegionStep::Leave(stay, to) => row!(self.regions; rank, stay.thread, "state", name(stay.region),
                stay.from, to, stay.depth, stay.resumed, TableCell::Null),
            RegionStep::Instant { thread, region, at, value } => {
                row!(self.regions; rank, thread, "event", name(region), at, at, TableCell::Null, false, value)
            }
        })
    }

    fn finish_rank(&mut self, rank: &Rank) -> io::Result<()> {
        let (end, mut steps) = (self.clock.end_of(rank), Vec::new());
        let close = |tables: &mut Self, steps: &mut Vec<_>| {
            tables
                .nestings
                .remove(&rank.rank)
                .into_iter()
                .for_each(|mut it| it.finish(end, |step| steps.push(step)));
        };
        // After a timeline has stopped, the region of an open call is unknown.
        if rank.timeline_end.is_some() {
            close(self, &mut steps);
        }
        for call in rank.open_calls.iter().filter(|call| !call.polling) {
            let (enter, exit) = (self.clock.align(rank, call.enter), self.clock.align(rank, rank.last_seen));
            let event = Event { thread: call.thread, enter, exit, ..Event::default() };
            let (peer, tag) = call.awaited.first().map_or((None, None), |first| (first.peer, first.tag));
            let peer = peer.filter(|&peer| peer != WorldRank::OUTSIDE);
            let summary = CallSummary { peer, tag, ..CallSummary::default() };
            let row =
                EventColumns { kind: "open", site: Some(call.site), count: 0, time: exit - enter, summary };
            self.event_row(rank.rank, &event, row)?;
        }
        close(self, &mut steps);
        self.region_rows(rank.rank, steps)
    }

    fn finish(mut self) -> io::Result<()> {
        self.run.ranks.iter().try_for_each(|rank| self.finish_rank(rank))?;
        [self.events, self.messages, self.waits, self.regions].into_iter().try_for_each(T::finish)
    }
}

impl<T: TableWriter> Observer for TimelineTables<'_, T> {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams {
            events: true,
            marks: true,
            messages: true,
            waits: true,
            ..ObservedStreams::default()
        }
    }

    fn progress(&mut self, done: f64) {
        (self.progress)(done);
    }

    fn clocks(&mut self, clocks: &ClockAlignment) {
        self.clock = ExportClock::new(clocks);
    }

    fn event(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        let mut steps = Vec::new();
        if let Some(nesting) = self.nestings.get_mut(&rank) {
            nesting.take(event, |step| steps.push(step));
        }
        self.region_rows(rank, steps)?;
        let plain = |kind, site, count, time| EventColumns {
            kind,
            site,
            count,
            time,
            summary: CallSummary::default(),
        };
        let length = event.exit - event.enter;
        match event.kind {
            EventKind::Call => {
                let summary = CallSummary::of(self.run, rank, &event.ops);
                self.event_row(
                    rank,
                    event,
                    EventColumns { summary, ..plain("call", Some(event.site), 1, length) },
                )
            }
            EventKind::Polls => event.ops.iter().try_for_each(|op| match *op {
                Op::Polls { site, count, time } => {
                    self.event_row(rank, event, plain("polls", Some(site), count, time))
                }
                _ => Ok(()),
            }),
            EventKind::Gap if event.is_dropped() => {
                self.event_row(rank, event, plain("dropped", None, 0, length))
            }
            EventKind::Gap => self.event_row(rank, event, plain("paused", None, 0, length)),
            EventKind::Lost => self.event_row(rank, event, plain("lost", None, 0, Nanos::ZERO)),
            EventKind::Mark => Ok(()),
        }
    }

    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        let MatchedMessage { comm, tag, bytes, send, post, receive, received } = *message;
        row!(self.messages; send.rank, send.thread, send.site, receive.rank, receive.thread, receive.site,
            comm, tag, bytes, send.enter, post.enter, received)
    }

    fn wait(&mut self, wait: &Wait) -> io::Result<()> {
        let Wait { pattern, call, cause, .. } = *wait;
        let (function, cause_function) = (self.function(call.site), self.function(cause.site));
        row!(self.waits; pattern.name(), call.rank, call.thread, function, call.site,
            call.enter, wait.length(), cause.rank, cause_function, cause.site)
    }
}
