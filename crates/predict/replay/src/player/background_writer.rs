//! Counts, encodes and writes the replayed events on a second thread.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use rankscope_format::{Event, Op, RunWriter, WorldRank};

/// A batch is handed over at so many events or ops, and so many batches may wait.
const BATCH: usize = 4096;
const WAITING: usize = 4;

pub struct BackgroundWriter {
    batch: EventBatch,
    /// `None` once the thread has been joined.
    thread: Option<(SyncSender<EventBatch>, JoinHandle<io::Result<RunWriter>>)>,
}

struct EventBatch {
    /// Each without its ops, but with their number.
    events: Vec<(WorldRank, Event, usize)>,
    ops: Vec<Op>,
}

impl EventBatch {
    fn new() -> Self {
        Self { events: Vec::with_capacity(BATCH), ops: Vec::with_capacity(2 * BATCH) }
    }
}

impl BackgroundWriter {
    pub fn start(writer: RunWriter) -> io::Result<Self> {
        let (sender, batches) = sync_channel(WAITING);
        let thread = thread::Builder::new().spawn(move || write(writer, batches))?;
        Ok(Self { batch: EventBatch::new(), thread: Some((sender, thread)) })
    }

    #[inline]
    pub fn push(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        self.batch.events.push((rank, Event { ops: Vec::new(), ..*event }, event.ops.len()));
        self.batch.ops.extend_from_slice(&event.ops);
        if self.batch.events.len().max(self.batch.ops.len()) < BATCH || self.hand_over() {
            return Ok(());
        }
        self.join().map(drop)
    }

    /// Gives the writer back, with all that was pushed in it.
    pub fn finish(mut self) -> io::Result<RunWriter> {
        self.hand_over();
        self.join()
    }

    /// Fails only if the thread has ended with an error.
    fn hand_over(&mut self) -> bool {
        let batch = std::mem::replace(&mut self.batch, EventBatch::new());
        self.thread.as_ref().is_some_and(|(sender, _)| sender.send(batch).is_ok())
    }

    fn join(&mut self) -> io::Result<RunWriter> {
        let (sender, thread) =
            self.thread.take().ok_or_else(|| io::Error::other("an earlier write failed"))?;
        drop(sender);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write(mut writer: RunWriter, batches: Receiver<EventBatch>) -> io::Result<RunWriter> {
    let mut ops = Vec::new();
    for batch in batches {
        let mut all_ops = batch.ops.iter();
        for (rank, bare, count) in batch.events {
            ops.clear();
            ops.extend(all_ops.by_ref().take(count));
            let event = Event { ops, ..bare };
            writer.push(rank, &event)?;
            ops = event.ops;
        }
    }
    Ok(writer)
}
