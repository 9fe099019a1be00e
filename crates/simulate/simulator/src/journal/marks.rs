//! The program's own regions and events.

use std::io;

use rankscope_format::{Event, Label, Nanos, Op, WorldRank};

use super::{SimulationJournal, ThreadMoment};

/// How many descriptions and different numbers the marks of a run may have.
const LABELS: usize = 20_000;

impl SimulationJournal {
    /// Returns whether the run has room for it.
    pub fn label(&mut self, label: Label) -> io::Result<bool> {
        if !self.labels.contains(&label) {
            if self.labels.len() == LABELS {
                let text = "the ranks used more than 20,000 MPE event numbers and descriptions; \
                            the later ones are left out";
                return self.remark(text.into()).map(|()| false);
            }
            self.labels.insert(label.clone());
            self.writer.label(label);
        }
        Ok(true)
    }

    pub fn mark(&mut self, at: ThreadMoment, number: i32, value: i32) -> io::Result<()> {
        if !self.label(Label { begin: number, end: None, name: String::new(), colour: None })? {
            return Ok(());
        }
        let log = &mut self.ranks[at.rank.index()];
        if log.has_begun && log.gap.is_none() {
            let ops = vec![Op::Mark { number, value, skipped: 0 }];
            let nested = log.thread(at.thread).calls.iter().any(|call| call.site.is_some());
            return self
                .write(at.rank, &Event { thread: at.thread, nested, ops, ..Event::mark(at.time, number) });
        }
        match log.skipped_marks.iter_mut().find(|it| (it.0, it.1) == (at.thread, number)) {
            Some((_, _, count)) => *count += 1,
            None => log.skipped_marks.push((at.thread, number, 1)),
        }
        Ok(())
    }

    pub(super) fn write_skipped_marks(&mut self, rank: WorldRank, time: Nanos) -> io::Result<()> {
        let mut marks = std::mem::take(&mut self.ranks[rank.index()].skipped_marks);
        marks.sort_unstable();
        marks.chunk_by(|a, b| a.0 == b.0).try_for_each(|marks| {
            let ops =
                marks.iter().map(|&(_, number, skipped)| Op::Mark { number, value: 0, skipped }).collect();
            self.writer.push(rank, &Event { thread: marks[0].0, ops, ..Event::mark(time, 0) })
        })
    }
}
