//! The files through which a command and its workers talk, in a folder that all their hosts can reach.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rankscope_analysis::TimelineScans;
use rankscope_format::Run;
use rankscope_view::{IndexPlan, IndexShare};
use rankscope_wait_states::{ShardLayout, WorkerSums};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub struct WorkFolder(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub struct WorkPlan {
    pub index: Option<IndexPlan>,
    pub ranks: usize,
    /// Where each shard's ranks begin in the file of shares, and where the last end. What all share comes before them.
    offsets: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct WorkerResult {
    pub sums: WorkerSums,
    pub scans: TimelineScans,
    pub index: Option<IndexShare>,
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| io::Error::other("the hosts have different versions of rankscope"))
}

impl WorkFolder {
    pub fn result(&self, worker: usize) -> PathBuf {
        self.0.join(format!("result-{worker}"))
    }

    pub fn records(&self, worker: usize) -> PathBuf {
        self.0.join(format!("records-{worker}"))
    }

    pub fn spans(&self, worker: usize) -> PathBuf {
        self.0.join(format!("spans-{worker}"))
    }

    pub fn write_plan(&self, run: &Run, index: Option<IndexPlan>) -> io::Result<()> {
        let (layout, mut shares) =
            (ShardLayout::of(run.ranks.len()), BufWriter::new(File::create(self.0.join("shares"))?));
        let mut offsets = Vec::new();
        for bytes in [run.common_bytes()]
            .into_iter()
            .chain((0..layout.shards()).map(|it| run.rank_bytes(layout.ranks_of(it))))
        {
            shares.write_all(&bytes)?;
            offsets.push(offsets.last().unwrap_or(&0) + bytes.len() as u64);
        }
        shares.flush()?;
        self.write(self.0.join("plan"), &WorkPlan { index, ranks: run.ranks.len(), offsets })
    }

    pub fn plan(&self) -> io::Result<WorkPlan> {
        decode(&fs::read(self.0.join("plan"))?)
    }

    /// A run that has the ranks of one worker.
    pub fn share(&self, plan: &WorkPlan, worker: usize, workers: usize) -> io::Result<Run> {
        let (shares, malformed) =
            (File::open(self.0.join("shares"))?, |cause| io::Error::other(format!("{cause}")));
        let read = |start: u64, end: u64| {
            let mut bytes = vec![0; (end - start) as usize];
            shares.read_exact_at(&mut bytes, start).map(|()| bytes)
        };
        let mut run = Run::from_common_bytes(&read(0, plan.offsets[0])?).map_err(malformed)?;
        for shard in ShardLayout::of(plan.ranks).shards_of(worker, workers) {
            run.add_ranks(&read(plan.offsets[shard], plan.offsets[shard + 1])?).map_err(malformed)?;
        }
        Ok(run)
    }

    /// The file appears whole or not at all.
    pub fn write(&self, path: PathBuf, value: &impl Serialize) -> io::Result<()> {
        let draft = path.with_extension("draft");
        fs::write(&draft, postcard::to_stdvec(value).map_err(io::Error::other)?)?;
        fs::rename(draft, path)
    }

    /// The first worker tells how many there are, and the share of their work that is done.
    pub fn write_progress(&self, workers: usize, done: f64) -> io::Result<()> {
        self.write(self.0.join("progress"), &(workers, done))
    }

    fn read_progress(&self) -> (usize, f64) {
        fs::read(self.0.join("progress")).and_then(|bytes| decode(&bytes)).unwrap_or_default()
    }

    pub fn progress(&self) -> f64 {
        self.read_progress().1
    }

    /// How many workers have started, and those that have left no result.
    pub fn missing_results(&self) -> (usize, Vec<usize>) {
        // Listing the folder makes NFS forget that a file was absent.
        _ = fs::read_dir(&self.0).map(Iterator::count);
        let count = self.read_progress().0;
        (count, (0..count).filter(|&worker| !self.result(worker).exists()).collect())
    }

    /// Keeps the first that any worker has.
    pub fn write_error(&self, text: &str) -> io::Result<()> {
        File::create_new(self.0.join("error"))?.write_all(text.as_bytes())
    }

    pub fn first_error(&self) -> Option<String> {
        fs::read_to_string(self.0.join("error")).ok()
    }
}
