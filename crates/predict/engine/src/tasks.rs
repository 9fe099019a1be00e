//! Operations that take several steps. Each is a list of them, followed by an actor that the driver never sees.

use rankscope_format::{Bytes, Purpose, SendMode, WorldRank};

use crate::actors::RequestSubject;
use crate::one_sided::WindowLock;
use crate::{
    Actor, ContextId, Engine, EngineRequest, MatchSpace, ReceivePattern, RequestOutcome, SendOperation,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskStep {
    Send {
        peer: WorldRank,
        bytes: Bytes,
        is_blocking: bool,
    },
    Receive(WorldRank),
    /// Moves data between two ranks, neither of which takes part.
    Move {
        from: WorldRank,
        to: WorldRank,
        bytes: Bytes,
        purpose: Purpose,
    },
    /// Begins to wait for this rank's accesses to one target of the window, or to all.
    Drain(Option<WorldRank>),
    /// One of those accesses has ended.
    Accessed(WorldRank),
    Acquire(WindowLock),
    Release(WindowLock),
    /// Until all that has begun has ended.
    Wait,
    /// Until one has ended, by its number among those that have begun since the last [`Self::Wait`].
    WaitFor(u32),
}

/// What all messages of a task have in common.
#[derive(Clone, Copy)]
pub(crate) struct TaskLabel {
    pub context: ContextId,
    pub space: MatchSpace,
    pub tag: i32,
    pub purpose: Purpose,
}

#[derive(Default)]
pub(crate) struct EngineTask {
    /// `None` while it is idle.
    job: Option<(TaskLabel, EngineRequest)>,
    steps: Vec<TaskStep>,
    next: usize,
    pending: Vec<EngineRequest>,
}

impl Engine {
    /// Begins, at the actor's clock, the steps that `plan` writes. They end with a wait of their own accord.
    pub(crate) fn start_task(
        &mut self,
        actor: Actor,
        plan: impl FnOnce(&mut Self, &mut Vec<TaskStep>) -> TaskLabel,
    ) -> EngineRequest {
        if self.contexts.needs_clearing() {
            self.contexts
                .forget_settled(&self.tasks.iter().filter_map(|task| Some(task.job?.0.context)).collect());
        }
        let (rank, clock) = (self.actors[actor.index()].rank, self.clock(actor));
        let worker = self.idle_tasks.pop().unwrap_or_else(|| self.actor(rank));
        let state = &mut self.actors[worker.index()];
        (state.rank, state.clock) = (rank, clock);

        let mut steps = std::mem::take(&mut self.tasks[worker.index()].steps);
        steps.clear();
        let label = plan(self, &mut steps);
        if steps.last() != Some(&TaskStep::Wait) {
            steps.push(TaskStep::Wait);
        }
        let request = self.request(RequestSubject::None);
        let task = &mut self.tasks[worker.index()];
        (task.job, task.steps, task.next) = (Some((label, request)), steps, 0);
        self.run_task(worker);
        request
    }

    #[inline]
    pub(crate) fn is_task(&self, actor: Actor) -> bool {
        self.tasks[actor.index()].job.is_some()
    }

    pub(crate) fn run_task(&mut self, worker: Actor) {
        let task = &mut self.tasks[worker.index()];
        let (label, request) = task.job.expect("only tasks are run");
        let mut pending = std::mem::take(&mut task.pending);
        if !matches!(task.steps[..task.next], [.., TaskStep::WaitFor(_)]) {
            pending.drain(..).for_each(|request| self.release(request));
        }
        let has_ended = loop {
            let task = &mut self.tasks[worker.index()];
            let Some(&step) = task.steps.get(task.next) else { break self.catch_up(worker) };
            // Shared state changes at the engine's time.
            let needs_now =
                matches!(step, TaskStep::Acquire(_) | TaskStep::Release(_) | TaskStep::Accessed(_));
            if needs_now && !self.catch_up(worker) {
                break false;
            }
            self.tasks[worker.index()].next += 1;
            if let TaskStep::WaitFor(index) = step {
                if !self.wait_all(worker, &[pending[index as usize]]) {
                    break false;
                }
            } else if step != TaskStep::Wait {
                pending.extend(self.take_step(worker, label, step));
            } else if self.wait_all(worker, &pending) {
                pending.drain(..).for_each(|request| self.release(request));
            } else {
                break false;
            }
        };
        self.tasks[worker.index()].pending = pending;
        if has_ended {
            self.tasks[worker.index()].job = None;
            self.idle_tasks.push(worker);
            self.complete(request, RequestOutcome::Done);
        }
    }

    #[inline]
    fn take_step(&mut self, worker: Actor, label: TaskLabel, step: TaskStep) -> Option<EngineRequest> {
        let TaskLabel { context, space, tag, purpose } = label;
        let me = self.actors[worker.index()].rank;
        match step {
            TaskStep::Send { peer, bytes, is_blocking } => {
                let send = SendOperation {
                    context,
                    space,
                    peer,
                    tag,
                    bytes,
                    mode: SendMode::Standard,
                    is_blocking,
                    token: 0,
                };
                return Some(self.send_for(purpose, worker, send));
            }
            TaskStep::Receive(peer) => {
                return Some(
                    self.receive(worker, ReceivePattern { context, space, peer: Some(peer), tag: Some(tag) }),
                );
            }
            TaskStep::Move { from, to, bytes, purpose } => {
                return Some(self.move_data(worker, context, (from, to), bytes, purpose));
            }
            TaskStep::Drain(target) => return self.drain(context, me, target),
            TaskStep::Acquire(lock) => return self.acquire(context, lock),
            TaskStep::Accessed(target) => self.accessed(context, me, target),
            TaskStep::Release(lock) => self.unlock(context, lock),
            TaskStep::Wait | TaskStep::WaitFor(_) => {}
        }
        None
    }
}
