//! What one rank does, whatever it is read from.

use rankscope_engine::Picos;
use rankscope_format::{Event, Nanos, OpenCall, WorldRank};

use crate::Error;
use crate::assumptions::Assumptions;

/// The calls of different threads may overlap. Threads are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptStep {
    Compute(Picos),
    Sleep(Picos),
    /// The thread begins the operations of its [`ScriptCall`].
    Enter(usize),
    /// It waits for what that call needs.
    Exit(usize),
    /// A whole call that ends its one request only if that is done.
    Test(usize),
    /// Comes last, as often as it is asked for.
    End,
}

#[derive(Default)]
pub struct ScriptCall {
    /// The player gives it its new times and true envelopes, and writes it.
    pub event: Event,
    /// One for each op, or none if all are as written.
    pub fates: Vec<OpFate>,
    pub role: CallRole,
    /// How long it lasts if it does not communicate, or has an [`OpFate::Unpaired`] op.
    pub recorded: Picos,
    /// The least time since the thread's last call, where other threads' calls say nothing of that.
    pub since_last: Picos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallRole {
    #[default]
    Other,
    Init,
    Finalize,
}

/// What becomes of an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OpFate {
    #[default]
    AsWritten,
    /// A receive with this source and tag instead.
    Accepts(Option<WorldRank>, Option<i32>),
    /// It will be cancelled, so it never begins.
    Void,
    /// Its partner is not in the replay.
    Unpaired,
}

/// How far a script has come.
#[derive(Default)]
pub struct ScriptProgress {
    pub is_truncated: bool,
    /// The calls that a truncated rank was left in.
    pub open_calls: Vec<OpenCall>,
    /// How long the original took to get here.
    pub original: Option<Nanos>,
    /// The file and the line.
    pub place: Option<String>,
    pub assumptions: Assumptions,
}

pub trait RankScript {
    fn next(&mut self) -> Result<ScriptStep, Error>;

    /// The call that the thread has entered last.
    fn call(&mut self, thread: usize) -> &mut ScriptCall;

    fn progress(&self) -> ScriptProgress;

    /// The share that has been read, if that is known.
    fn done(&self) -> Option<f64>;
}
