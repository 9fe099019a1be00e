//! The program's own regions and events.

use std::io;

use rankscope_format::{Event, Label, Nanos, Op, WorldRank};

use super::{SimulationJournal, ThreadMoment};

impl SimulationJournal {
    pub(super) fn describe(&mut self, rank: WorldRank, label: Label) -> io::Result<()> {
        let label = self.ranks[rank.index()].marks.describe(label);
        self.add_label(rank, label)
    }

    fn add_label(&mut self, rank: WorldRank, label: Option<Label>) -> io::Result<()> {
        if let Some(label) = label.filter(|label| self.labels.insert(label.clone())) {
            self.writer.label(label);
        }
        self.ranks[rank.index()].marks.take_warning().map_or(Ok(()), |text| self.remark(text.into()))
    }

    pub fn mark(&mut self, at: ThreadMoment, number: i32, value: i32) -> io::Result<()> {
        let mut new_label = None;
        let is_admitted = self.ranks[at.rank.index()].marks.admit(number, |label| new_label = Some(label));
        self.add_label(at.rank, new_label)?;
        let log = &mut self.ranks[at.rank.index()];
        if is_admitted && log.has_begun && log.gap.is_none() {
            let ops = vec![Op::Mark { number, value, skipped: 0 }];
            let nested = log.thread(at.thread).calls.iter().any(|call| call.site.is_some());
            return self
                .write(at.rank, &Event { thread: at.thread, nested, ops, ..Event::mark(at.time, number) });
        } else if is_admitted {
            log.marks.skip(at.thread, number);
        }
        Ok(())
    }

    pub(super) fn write_skipped_marks(&mut self, rank: WorldRank, time: Nanos) -> io::Result<()> {
        let mut threads = self.ranks[rank.index()].marks.take_skipped();
        threads.try_for_each(|(thread, ops)| {
            self.writer.push(rank, &Event { thread, ops, ..Event::mark(time, 0) })
        })
    }
}
