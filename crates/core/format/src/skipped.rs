//! What must remain of events that are left out of a timeline, so that the later ones still match and nest.

use crate::{Channel, Event, EventKind, Gap, Nanos, Op, OpenRequests, SiteId};

#[derive(Clone, Default)]
pub(crate) struct SkippedEvents {
    gap: Option<Gap>,
    /// The operations in flight that began in them.
    begun: OpenRequests<Op>,
    /// How often each thread has logged each number, in order.
    marks: Vec<(u32, i32, u64)>,
}

impl SkippedEvents {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if event.kind == EventKind::Mark {
            return event.ops.iter().for_each(|op| self.add_mark(event.thread, op));
        }
        let gap = self.gap.get_or_insert_with(|| Gap::new(event.site, 0, 0, true));
        for &op in &event.ops {
            match (op, self.begun.end(&op)) {
                (Op::Received { peer, tag, .. }, Some(Op::PostRecv { comm, partitioned, .. })) => {
                    gap.pass(Op::Skipped {
                        comm,
                        channel: Channel::of_receive(partitioned),
                        peer,
                        tag,
                        count: 1,
                    })
                }
                (Op::Cancelled { .. }, Some(send @ Op::Send { .. })) => gap.take_back(send),
                (Op::Withdrawn { .. }, _) | (_, Some(_)) => {}
                _ => gap.pass(op),
            }
            if let Some(request) = op.begins() {
                self.begun.begin(request, op);
            }
        }
    }

    fn add_mark(&mut self, thread: u32, op: &Op) {
        let Op::Mark { number, skipped, .. } = *op else { return };
        match self.marks.binary_search_by_key(&(thread, number), |&(thread, number, _)| (thread, number)) {
            Ok(index) => self.marks[index].2 = self.marks[index].2.saturating_add(skipped.max(1)),
            Err(index) => self.marks.insert(index, (thread, number, skipped.max(1))),
        }
    }

    /// That of the first call, if there is one.
    pub fn site(&self) -> Option<SiteId> {
        self.gap.as_ref().map(|gap| gap.site)
    }

    /// The ops of their gap, and an event for each thread's marks.
    pub fn finish(self, at: Nanos) -> (Vec<Op>, Vec<Event>) {
        let mut pending: Vec<_> =
            self.begun.iter().filter(|(_, op)| matches!(op, Op::PostRecv { .. })).collect();
        pending.sort_by_key(|&(request, _)| request.0);
        let ops = self.gap.into_iter().flat_map(Gap::into_ops).chain(pending.into_iter().map(|(_, &op)| op));
        let marks = self.marks.chunk_by(|a, b| a.0 == b.0).map(|marks| {
            let ops =
                marks.iter().map(|&(_, number, skipped)| Op::Mark { number, value: 0, skipped }).collect();
            Event { thread: marks[0].0, ops, ..Event::mark(at, 0) }
        });
        (ops.collect(), marks.collect())
    }
}
