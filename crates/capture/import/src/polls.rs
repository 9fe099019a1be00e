//! One thread's probes and failed polls. OTF2 has no record for what a probe finds, so a probe that a receive follows is
//! taken to have found that message. Polls without records have failed, and those in a row become one event.

use rankscope_event_writer::PollRun;
use rankscope_format::{Action, Category, Event, EventKind, Function, Nanos, Op, Property};

/// How many queries and marks may come between a probe and its receive.
const MOST_HELD: usize = 64;

#[derive(Default)]
pub struct ThreadPolls {
    thread: u32,
    run: PollRun,
    /// A probe, with what has followed it. The flag says that it is a poll.
    held: Vec<Event>,
    holds_poll: bool,
}

impl ThreadPolls {
    /// Takes the thread's next event, which is a call of `function` if that is given. Events that are final go to `out`.
    pub fn take(&mut self, event: Event, function: Option<&Function>, out: &mut Vec<Event>) {
        self.thread = event.thread;
        let is_aside = function.map_or(event.kind == EventKind::Mark, |it| it.category == Category::Query);
        if is_aside && (1..MOST_HELD).contains(&self.held.len()) {
            return self.held.push(event);
        }
        self.release(event.ops.first(), out);
        match function.filter(|_| event.ops.is_empty() && !event.nested) {
            Some(function) if function.action == Action::Probe => {
                self.holds_poll = function.is(Property::Poll);
                self.held.push(event);
            }
            Some(function) if function.is(Property::Poll) => self.add_failed(&event, out),
            _ => self.emit(event, out),
        }
    }

    pub fn finish(&mut self, out: &mut Vec<Event>) {
        self.release(None, out);
        self.end_run(out);
    }

    fn release(&mut self, next: Option<&Op>, out: &mut Vec<Event>) {
        let mut held = std::mem::take(&mut self.held).into_iter();
        let Some(mut probe) = held.next() else { return };
        if let Some(&Op::Recv { comm, peer, tag, bytes, .. }) = next {
            probe.ops.push(Op::Probe { comm, peer, tag, bytes });
        }
        if self.holds_poll && probe.ops.is_empty() {
            self.add_failed(&probe, out)
        } else {
            self.emit(probe, out)
        }
        held.for_each(|event| self.emit(event, out));
    }

    fn add_failed(&mut self, poll: &Event, out: &mut Vec<Event>) {
        while self.run.add(poll.site, poll.enter.0 as u64, poll.exit.0 as u64).is_none() {
            self.end_run(out);
        }
    }

    fn emit(&mut self, event: Event, out: &mut Vec<Event>) {
        if event.kind == EventKind::Call && self.run.has_site(event.site) {
            self.run.extend_to(event.enter.0 as u64);
        }
        self.end_run(out);
        out.push(event);
    }

    fn end_run(&mut self, out: &mut Vec<Event>) {
        if !self.run.is_empty() {
            let (site, enter, exit) = self.run.span();
            let polls = Event::call(site, Nanos(enter as i64), Nanos(exit as i64), self.run.ops().collect());
            out.push(Event { kind: EventKind::Polls, thread: self.thread, ..polls });
            self.run.clear();
        }
    }
}
