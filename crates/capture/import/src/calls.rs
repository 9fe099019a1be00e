//! One rank's regions as calls and marks.

use std::collections::BTreeMap;

use rankscope_format::{Action, Event, EventKind, Function, Nanos, Op, OpenCall, Property, WorldRank};
use rankscope_mpi_spec::Form;
use rankscope_otf2::Otf2Record;
use rankscope_otf2::constants::{ATTRIBUTES, MEASUREMENT_OFF, Otf2Attribute};

use crate::catalogue::{RegionKind, TraceCatalogue, TracingTool};
use crate::operations::RankOperations;
use crate::polls::ThreadPolls;
use crate::records::TraceRanks;
use crate::requests::RequestPlan;
use crate::{RankFailure, invalid};

/// How deep regions may nest.
const DEEPEST: usize = 100_000;
const PAUSED: &str =
    "the trace has gaps and does not say what was sent in them, so messages after one may be mismatched";

struct OpenRegion {
    kind: RegionKind,
    enter: Nanos,
    attributes: [i64; ATTRIBUTES.len()],
    ops: Vec<Op>,
    has_records: bool,
}

#[derive(Default)]
struct TracedThread {
    stack: Vec<OpenRegion>,
    /// The marks of the program's regions on that stack, and the places of the MPI calls.
    marks: Vec<i32>,
    calls: Vec<usize>,
    /// Those of the next region.
    attributes: [i64; ATTRIBUTES.len()],
    paused_since: Option<Nanos>,
    polls: ThreadPolls,
}

pub struct RankImport<'a, 'b> {
    catalogue: &'b mut TraceCatalogue<'a>,
    me: WorldRank,
    operations: RankOperations,
    open_calls: Vec<OpenCall>,
    /// Whether it has called `MPI_Init`, and then not `MPI_Finalize`.
    is_initialised: bool,
    ready: Vec<Event>,
}

impl<'a, 'b> RankImport<'a, 'b> {
    pub fn new(catalogue: &'b mut TraceCatalogue<'a>, me: WorldRank, plan: RequestPlan) -> Self {
        let (operations, (open_calls, ready)) = (RankOperations::new(me, plan), Default::default());
        Self { catalogue, me, operations, open_calls, is_initialised: false, ready }
    }

    pub fn read(mut self, ranks: &TraceRanks) -> Result<(), RankFailure> {
        let (mut threads, mut latest) = (BTreeMap::<_, TracedThread>::new(), Nanos::ZERO);
        ranks.read(self.me, |number, now, record| {
            latest = latest.max(now);
            self.take(threads.entry(number).or_default(), number, latest, record)?;
            self.write_ready()
        })?;
        for (&number, thread) in &mut threads {
            thread.polls.finish(&mut self.ready);
            if let Some(&OpenRegion { kind: RegionKind::Mpi(function), enter, .. }) =
                thread.calls.last().map(|&at| &thread.stack[at])
            {
                self.open_calls.push(OpenCall::new(
                    number,
                    self.catalogue.site(function, &thread.marks),
                    enter,
                    Vec::new(),
                ));
            }
        }
        self.write_ready()?;
        if self.is_initialised && self.catalogue.tool != TracingTool::EzTrace || !self.open_calls.is_empty() {
            self.catalogue.writer.died(self.me, latest, self.open_calls);
        }
        Ok(())
    }

    fn write_ready(&mut self) -> Result<(), RankFailure> {
        self.ready
            .drain(..)
            .try_for_each(|event| self.catalogue.writer.push(self.me, &event))
            .map_err(RankFailure::Write)
    }

    fn take(
        &mut self,
        thread: &mut TracedThread,
        number: u32,
        now: Nanos,
        record: Otf2Record,
    ) -> std::io::Result<()> {
        match record {
            Otf2Record::Attribute { id, value } => {
                self.catalogue.attribute(id).into_iter().for_each(|place| thread.attributes[place] = value);
            }
            Otf2Record::Enter { .. } if thread.stack.len() >= DEEPEST => {
                return Err(invalid("its regions nest more than 100,000 deep"));
            }
            Otf2Record::Enter { region } => {
                let (kind, attributes) =
                    (self.catalogue.region(region)?, std::mem::take(&mut thread.attributes));
                match kind {
                    RegionKind::Mpi(_) => thread.calls.push(thread.stack.len()),
                    RegionKind::User(mark) => {
                        thread.marks.push(mark);
                        self.mark(thread, number, now, mark);
                    }
                    RegionKind::Ignored => {}
                }
                thread.stack.push(OpenRegion {
                    kind,
                    enter: now,
                    attributes,
                    ops: Vec::new(),
                    has_records: false,
                });
            }
            Otf2Record::Leave { .. } => {
                if let Some(region) = thread.stack.pop() {
                    self.leave(thread, number, now, region)?;
                }
            }
            Otf2Record::ContextEnter {} => {
                return Err(invalid(
                    "it has calling contexts in place of regions; record it without SCOREP_ENABLE_UNWINDING",
                ));
            }
            Otf2Record::Measurement { mode: MEASUREMENT_OFF } => thread.paused_since = Some(now),
            Otf2Record::Measurement { .. } => {
                if let Some(since) = thread.paused_since.take() {
                    let site = self.catalogue.site(Function::named("MPI_Pcontrol"), &[]);
                    let gap = Event {
                        kind: EventKind::Gap,
                        thread: number,
                        ..Event::call(site, since, now, Vec::new())
                    };
                    thread.polls.take(gap, None, &mut self.ready);
                    self.catalogue.shortcomings.sentences.insert(PAUSED);
                }
            }
            _ => match thread.calls.last().map(|&at| &mut thread.stack[at]) {
                Some(OpenRegion { kind: RegionKind::Mpi(function), ops, has_records, .. }) => {
                    *has_records = true;
                    self.operations.add(self.catalogue, function, record, ops)?;
                }
                // What began or ended in a gap. It is followed to keep the requests in step.
                _ => self.operations.add(self.catalogue, Function::named(""), record, &mut Vec::new())?,
            },
        }
        Ok(())
    }

    fn mark(&mut self, thread: &mut TracedThread, number: u32, now: Nanos, mark: i32) {
        let event = Event { thread: number, nested: !thread.calls.is_empty(), ..Event::mark(now, mark) };
        thread.polls.take(event, None, &mut self.ready);
    }

    fn leave(
        &mut self,
        thread: &mut TracedThread,
        number: u32,
        now: Nanos,
        region: OpenRegion,
    ) -> std::io::Result<()> {
        let attribute = |which: Otf2Attribute| region.attributes[which as usize];
        match region.kind {
            RegionKind::User(mark) => {
                thread.marks.pop();
                self.mark(thread, number, now, mark + 1);
            }
            RegionKind::Ignored if attribute(Otf2Attribute::FailedPolls) > 0 => {
                let RegionKind::Mpi(function) =
                    self.catalogue.region(attribute(Otf2Attribute::PolledRegion) as u32)?
                else {
                    return Ok(());
                };
                let (site, count) = (
                    self.catalogue.site(function, &thread.marks),
                    attribute(Otf2Attribute::FailedPolls) as u64,
                );
                let [time, idle, work] = [
                    Otf2Attribute::TimeInPolls,
                    Otf2Attribute::IdleInLongGaps,
                    Otf2Attribute::WorkInLongGaps,
                ]
                .map(|which| Nanos(attribute(which)).clamp(Nanos::ZERO, now - region.enter));
                let ops = vec![Op::Polls { site, count, time }, Op::LongGaps { idle, work }];
                let event = Event {
                    kind: EventKind::Polls,
                    thread: number,
                    ..Event::call(site, region.enter, now, ops)
                };
                thread.polls.take(event, None, &mut self.ready);
            }
            RegionKind::Ignored => {}
            RegionKind::Mpi(function) => {
                thread.calls.pop();
                let site = self.catalogue.site(function, &thread.marks);
                if attribute(Otf2Attribute::NeverReturned) != 0 {
                    self.open_calls.push(OpenCall::new(number, site, region.enter, Vec::new()));
                    return Ok(());
                }
                match function.action {
                    Action::Init | Action::Finalize => self.is_initialised = function.action == Action::Init,
                    _ if !region.has_records && always_has_records(function) => {
                        self.catalogue.shortcomings.without_records.insert(function.name);
                    }
                    _ => {}
                }
                let ops = if region.has_records {
                    region.ops
                } else {
                    self.operations.presumed(self.catalogue, function)
                };
                let event = Event {
                    thread: number,
                    nested: !thread.calls.is_empty(),
                    ..Event::call(site, region.enter, now, ops)
                };
                thread.polls.take(event, Some(function), &mut self.ready);
            }
        }
        Ok(())
    }
}

/// A plain send or receive has none with `MPI_PROC_NULL`, and is no sign that anything is missing.
fn always_has_records(function: &Function) -> bool {
    use Action::*;
    let communicates = matches!(
        function.action,
        Sendrecv | Collect(_) | NewComm(_) | NewWindow | Fence | Rma(_) | Read | Write
    );
    communicates && function.form() != Form::Persistent && !function.is(Property::Poll)
}
