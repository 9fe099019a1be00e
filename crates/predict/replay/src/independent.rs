//! Scripts from SimGrid's time-independent traces.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rankscope_engine::{Machine, Picos};
use rankscope_format::{EventKind, MadeBy, RunWriter, SiteId};
use rankscope_simgrid_trace::{SimgridTrace, TracePlayer, TraceStep};

use crate::Error;
use crate::script::{CallRole, OpFate, RankScript, ScriptCall, ScriptProgress, ScriptStep};

/// The sites of the replayed run, the commonest first.
const FUNCTIONS: [&str; 29] = [
    "MPI_Isend",
    "MPI_Irecv",
    "MPI_Wait",
    "MPI_Waitall",
    "MPI_Send",
    "MPI_Recv",
    "MPI_Sendrecv",
    "MPI_Test",
    "MPI_Allreduce",
    "MPI_Barrier",
    "MPI_Bcast",
    "MPI_Reduce",
    "MPI_Alltoall",
    "MPI_Alltoallv",
    "MPI_Allgather",
    "MPI_Allgatherv",
    "MPI_Gather",
    "MPI_Gatherv",
    "MPI_Scatter",
    "MPI_Scatterv",
    "MPI_Reduce_scatter",
    "MPI_Scan",
    "MPI_Exscan",
    "MPI_Ssend",
    "MPI_Issend",
    "MPI_Bsend",
    "MPI_Ibsend",
    "MPI_Init",
    "MPI_Finalize",
];

pub struct IndependentTrace {
    path: PathBuf,
    ranks: u32,
    /// Spares the first replay opening it again.
    unread: Mutex<Option<SimgridTrace>>,
}

impl IndependentTrace {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let trace = SimgridTrace::open(path)?;
        Ok(Self { path: path.into(), ranks: trace.ranks(), unread: Mutex::new(Some(trace)) })
    }

    pub fn ranks(&self) -> u32 {
        self.ranks
    }

    pub(crate) fn writer(&self, folder: &Path) -> io::Result<RunWriter> {
        let mut writer = RunWriter::create(folder, MadeBy::Replay, self.ranks)?;
        writer.describe(&self.path.to_string_lossy(), "");
        for function in FUNCTIONS {
            writer.site(function, &[]);
        }
        Ok(writer)
    }

    pub(crate) fn scripts(&self, machine: &Machine) -> Result<Vec<Box<dyn RankScript>>, Error> {
        let unread = self.unread.lock().ok().and_then(|mut unread| unread.take());
        let trace = unread.map_or_else(|| SimgridTrace::open(&self.path), Ok)?;
        let speed = machine.fastest_speed();
        let script = |cursor| -> Box<dyn RankScript> {
            let (player, call) = (TracePlayer::new(cursor), ScriptCall::default());
            Box::new(TraceScript { player, speed, call, is_in_call: false, stage: TraceStage::Unbegun })
        };
        Ok(trace.into_cursors().into_iter().map(script).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TraceStage {
    Unbegun,
    Reading,
    Finalized,
}

struct TraceScript {
    player: TracePlayer,
    /// Of the fastest host. The player slows the ranks on the others down.
    speed: f64,
    call: ScriptCall,
    is_in_call: bool,
    stage: TraceStage,
}

impl TraceScript {
    fn enter(&mut self, function: &str, role: CallRole) -> ScriptStep {
        let site = FUNCTIONS.iter().position(|&each| each == function).expect("every action has a site");
        (self.call.event.site, self.call.role, self.is_in_call) = (SiteId(site as u32), role, true);
        ScriptStep::Enter(0)
    }
}

impl RankScript for TraceScript {
    fn next(&mut self) -> Result<ScriptStep, Error> {
        if std::mem::take(&mut self.is_in_call) {
            return Ok(ScriptStep::Exit(0));
        }
        self.call.event.kind = EventKind::Call;
        self.call.fates.clear();
        match self.stage {
            TraceStage::Unbegun => {
                self.stage = TraceStage::Reading;
                return Ok(self.enter("MPI_Init", CallRole::Init));
            }
            TraceStage::Reading => {}
            TraceStage::Finalized => return Ok(ScriptStep::End),
        }
        Ok(match self.player.next_step(&mut self.call.event.ops)? {
            Some(TraceStep::Compute { flops }) => {
                ScriptStep::Compute(Picos::from_seconds(flops / self.speed))
            }
            Some(TraceStep::Sleep { seconds }) => ScriptStep::Sleep(Picos::from_seconds(seconds)),
            Some(TraceStep::Call { function, wildcard }) => {
                if let Some((source, tag)) = wildcard {
                    self.call.fates.resize(self.call.event.ops.len() - 1, OpFate::AsWritten);
                    self.call.fates.push(OpFate::Accepts(source, tag));
                }
                self.enter(function, CallRole::Other)
            }
            Some(TraceStep::Test) => {
                self.enter("MPI_Test", CallRole::Other);
                self.is_in_call = false;
                ScriptStep::Test(0)
            }
            None => {
                self.stage = TraceStage::Finalized;
                self.enter("MPI_Finalize", CallRole::Finalize)
            }
        })
    }

    fn call(&mut self, _thread: usize) -> &mut ScriptCall {
        &mut self.call
    }

    fn progress(&self) -> ScriptProgress {
        let (file, line) = self.player.reader().place();
        ScriptProgress { place: Some(format!("{}:{line}", file.display())), ..ScriptProgress::default() }
    }

    fn done(&self) -> Option<f64> {
        None
    }
}
