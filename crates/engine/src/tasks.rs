//! Operations that take several steps. Each is a list of them, followed by an actor that the driver never sees.

use rankscope_format::{Bytes, Purpose, SendMode, WorldRank};

use crate::actors::Subject;
use crate::one_sided::Lock;
use crate::{Actor, Context, Engine, Outcome, Pattern, Request, Send, Space};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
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
    Acquire(Lock),
    Release(Lock),
    /// Until all that has begun has ended.
    Wait,
    /// Until one has ended, by its number among those that have begun since the last [`Self::Wait`].
    WaitFor(u32),
}

/// What all messages of a task have in common.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub context: Context,
    pub space: Space,
    pub tag: i32,
    pub purpose: Purpose,
}

#[derive(Default)]
pub(crate) struct Task {
    /// `None` while it is idle.
    job: Option<(Label, Request)>,
    steps: Vec<Step>,
    next: usize,
    pending: Vec<Request>,
}

impl Engine {
    /// Begins, at the actor's clock, the steps that `plan` writes. They end with a wait of their own accord.
    pub(crate) fn start_task(
        &mut self,
        actor: Actor,
        plan: impl FnOnce(&mut Self, &mut Vec<Step>) -> Label,
    ) -> Request {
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
        if steps.last() != Some(&Step::Wait) {
            steps.push(Step::Wait);
        }
        let request = self.request(Subject::None);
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
        if !matches!(task.steps[..task.next], [.., Step::WaitFor(_)]) {
            pending.drain(..).for_each(|request| self.release(request));
        }
        let has_ended = loop {
            let task = &mut self.tasks[worker.index()];
            let Some(&step) = task.steps.get(task.next) else { break self.catch_up(worker) };
            // Shared state changes at the engine's time.
            let needs_now = matches!(step, Step::Acquire(_) | Step::Release(_) | Step::Accessed(_));
            if needs_now && !self.catch_up(worker) {
                break false;
            }
            self.tasks[worker.index()].next += 1;
            if let Step::WaitFor(index) = step {
                if !self.wait_all(worker, &[pending[index as usize]]) {
                    break false;
                }
            } else if step != Step::Wait {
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
            self.complete(request, Outcome::Done);
        }
    }

    #[inline]
    fn take_step(&mut self, worker: Actor, label: Label, step: Step) -> Option<Request> {
        let Label { context, space, tag, purpose } = label;
        let me = self.actors[worker.index()].rank;
        match step {
            Step::Send { peer, bytes, is_blocking } => {
                let send = Send {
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
            Step::Receive(peer) => {
                return Some(
                    self.receive(worker, Pattern { context, space, peer: Some(peer), tag: Some(tag) }),
                );
            }
            Step::Move { from, to, bytes, purpose } => {
                return Some(self.move_data(worker, context, (from, to), bytes, purpose));
            }
            Step::Drain(target) => return self.drain(context, me, target),
            Step::Acquire(lock) => return self.acquire(context, lock),
            Step::Accessed(target) => self.accessed(context, me, target),
            Step::Release(lock) => self.unlock(context, lock),
            Step::Wait | Step::WaitFor(_) => {}
        }
        None
    }
}
