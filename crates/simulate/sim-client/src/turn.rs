//! A rank's exchange with the simulator: it queues commands, and stops when it needs an answer.
//!
//! One process of a simulation runs at a time, and is said to have the *turn*. A rank gives the turn back when it stops,
//! for example in `MPI_Wait`, and gets it again with the answer.
//!
//! The threads of a rank share its turn. One waiting thread, the listener, sleeps on the rank's futex and reads the
//! simulator's notices. The others sleep on futexes of their own, so that an answer wakes only the thread that it is
//! for. A thread that calls MPI while the rank lacks the turn sets a flag in the shared memory to ask for it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::buffer::SharedBuffer;
use crate::comm_table::{ClientComm, ClientCommTable};
use crate::process::{self, fail, this};
use crate::request_table::ClientRequestTable;
use crate::threads::{self, pacing};
use crate::wake_signal::ThreadWakeSignal;
use crate::{burst_state, local_clock, timers};
use rankscope_event_writer::SiteTable;
use rankscope_format::stored::Definition;
use rankscope_sim_protocol::protocol::{
    HostDescription, ProbeResult, RankAlarm, RankCommand, SimulatorNotice, StopReason, WordCodec,
};
use rankscope_stacks::CallPathNode;

/// A rank that has queued this many words, or bytes of data, stops at the end of its call.
const QUEUE_WORDS: usize = 4096;
const QUEUE_BYTES: usize = 1 << 20;

/// Carries out, in the target, the `order` that an origin gave to [`access`](crate::access), and returns the reply.
/// It runs while the target is stopped, in whatever call that is, so it must not need what such a call holds.
/// Of this crate it may use [`SharedBuffer`] alone.
pub type RmaHandler = fn(window: ClientComm, order: &[u8]) -> SharedBuffer;

pub(super) struct ClientState {
    pub sites: SiteTable,
    pub comms: ClientCommTable,
    pub requests: ClientRequestTable,
    pub server: Option<RmaHandler>,
    /// Known from `MPI_Init` on.
    pub host: Option<HostDescription>,
    pub queued_bytes: usize,
    /// Commands that are not in the mailbox yet.
    unposted: Vec<u64>,
    inbox: Vec<u64>,
    has_turn: bool,
    /// The stopped thread that keeps the turn for an alarm. It hands it over when the others have caught up.
    pacer: Option<u32>,
    has_listener: bool,
    /// The threads that wait for the listener, and those of them that wait for the turn.
    sleepers: BTreeMap<u32, ThreadWakeSignal>,
    turn_requesters: BTreeMap<u32, ThreadWakeSignal>,
    /// The rank has been given the turn with no answer. Unless a thread wants it, it is for an alarm.
    has_alarm_turn: bool,
    /// How many threads are in a stop that has not been answered.
    stopped: u32,
    answers: BTreeMap<u32, StopAnswer>,
    /// The thread of the last command, and how many there have been.
    current_thread: u32,
    threads: u32,
}

#[derive(Clone, Copy)]
pub(super) struct StopAnswer {
    now: u64,
    pub found: bool,
    pub probed: Option<ProbeResult>,
}

static STATE: Mutex<ClientState> = Mutex::new(ClientState {
    sites: SiteTable::new(),
    comms: ClientCommTable::new(),
    requests: ClientRequestTable::new(),
    server: None,
    host: None,
    queued_bytes: 0,
    unposted: Vec::new(),
    inbox: Vec::new(),
    has_turn: false,
    pacer: None,
    has_listener: false,
    sleepers: BTreeMap::new(),
    turn_requesters: BTreeMap::new(),
    has_alarm_turn: false,
    stopped: 0,
    answers: BTreeMap::new(),
    current_thread: 0,
    threads: 0,
});

pub(super) struct ClientThread {
    /// Given at its first command.
    pub number: Cell<Option<u32>>,
    /// How many MPI calls it is in.
    pub depth: Cell<u32>,
    /// It is in this crate, so a signal handler that reads the clock must not take the lock.
    pub is_inside: Cell<bool>,
}

thread_local! {
    pub(super) static THREAD: ClientThread =
        const { ClientThread { number: Cell::new(None), depth: Cell::new(0), is_inside: Cell::new(false) } };
}

/// The state, locked. A stop lets go of it for a while.
pub(super) struct ClientGuard {
    guard: Option<MutexGuard<'static, ClientState>>,
    thread: u32,
}

fn guard() -> MutexGuard<'static, ClientState> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub(super) fn lock() -> ClientGuard {
    THREAD.with(|thread| {
        thread.is_inside.set(true);
        let mut state = guard();
        let number = thread.number.get().unwrap_or_else(|| {
            thread.number.set(Some(state.threads));
            state.threads += 1;
            watch_thread_end();
            state.threads - 1
        });
        ClientGuard { guard: Some(state), thread: number }
    })
}

/// Has the simulator told, along with the rank's next command, when this thread ends.
#[cold]
fn watch_thread_end() {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    extern "C" fn on_end(_: *mut c_void) {
        if let Some(number) = THREAD.with(|thread| thread.number.get()).filter(|_| process::is_rank()) {
            RankCommand::EndThread { number }.put(&mut lock().unposted);
        }
    }
    process::call_at_thread_end(&KEY, on_end);
}

impl Drop for ClientGuard {
    #[inline]
    fn drop(&mut self) {
        self.guard = None;
        THREAD.with(|thread| thread.is_inside.set(false));
    }
}

impl Deref for ClientGuard {
    type Target = ClientState;
    #[inline]
    fn deref(&self) -> &ClientState {
        self.guard.as_ref().expect("it is locked")
    }
}

impl DerefMut for ClientGuard {
    #[inline]
    fn deref_mut(&mut self) -> &mut ClientState {
        self.guard.as_mut().expect("it is locked")
    }
}

impl ClientGuard {
    /// Queues a command that takes no simulated time.
    #[inline(always)]
    pub fn note(&mut self, command: RankCommand) {
        let thread = self.thread;
        let state = &mut **self;
        if state.current_thread != thread {
            state.change_current_thread(thread);
        }
        local_clock::pay(&mut state.unposted);
        command.put(&mut state.unposted);
        if state.has_turn && process::is_rank() {
            this().memory.post(&state.unposted);
            state.unposted.clear();
        }
    }

    /// Queues a command after which only the simulator knows the time.
    #[inline(always)]
    pub fn queue(&mut self, command: RankCommand) {
        self.note(command);
        local_clock::lose_track();
    }

    #[inline]
    pub fn site(&mut self, function: &'static str, path: &'static CallPathNode) -> u32 {
        let mut definitions = Vec::new();
        let site = self.sites.find(function, path, |definition| definitions.push(definition));
        definitions.into_iter().for_each(|definition| self.describe(definition));
        site.0
    }

    #[cold]
    pub fn describe(&mut self, definition: Definition) {
        self.note(RankCommand::Describe { definition });
    }

    /// The process that joins has had the turn since it was started.
    pub fn assume_turn(&mut self) {
        self.has_turn = true;
    }

    pub fn stop(&mut self, stop: StopReason) -> StopAnswer {
        self.hand_over(RankCommand::Stop { stop }, 1);
        let thread = self.thread;
        loop {
            if let Some(answer) = self.answers.remove(&thread) {
                local_clock::set(answer.now);
                if !answer.found {
                    burst_state::note_failed_poll();
                }
                threads::set_stopped(false);
                self.appoint_listener();
                return answer;
            }
            if self.has_turn && self.turn_requesters.is_empty() && std::mem::take(&mut self.has_alarm_turn) {
                self.await_laggards();
            } else {
                self.listen();
            }
        }
    }

    /// Keeps the turn until the threads outside MPI have caught up with simulated time, or one has used the turn.
    #[cold]
    fn await_laggards(&mut self) {
        self.pacer = Some(self.thread);
        while self.pacer == Some(self.thread) {
            if !pacing::has_laggards() && self.answers.is_empty() && self.turn_requesters.is_empty() {
                return self.hand_over(RankCommand::Pause, 0);
            }
            self.doze(Some(pacing::SHORTEST_NAP));
        }
    }

    /// Posts the last command of the rank's life.
    pub fn last_words(&mut self, command: RankCommand) -> ! {
        self.hand_over(command, 1);
        loop {
            self.listen();
        }
    }

    /// At the end of a call. The thread may now wait for another of the rank, out of our sight, so it must
    /// not keep the turn from one that is stopped.
    #[inline]
    pub fn make_way(&mut self) {
        if self.host.is_none() {
            return;
        }
        if self.has_turn && (self.queued_bytes > QUEUE_BYTES || this().memory.mail_len() > QUEUE_WORDS) {
            self.stop(StopReason::Flush);
        }
        if self.has_turn || !self.unposted.is_empty() {
            self.await_turn();
            if self.stopped > 0 && self.pacer.is_none() {
                self.hand_over(RankCommand::Pause, 0);
            }
        }
    }

    fn hand_over(&mut self, command: RankCommand, stopping: u32) {
        if !process::is_rank() {
            fail("a process that a rank has forked cannot use MPI");
        }
        self.await_turn();
        if stopping > 0 {
            threads::set_stopped(true);
        }
        if !self.turn_requesters.is_empty() {
            this().request_turn();
        }
        // A thread that has its answer may not have been run yet.
        let at_once =
            (!self.answers.is_empty()).then(|| RankAlarm { time: local_clock::settled(), is_busy: true });
        if let Some(alarm) = at_once.or_else(pacing::next_alarm) {
            self.note(RankCommand::SetAlarm { alarm });
        }
        self.note(command);
        (self.has_turn, self.has_alarm_turn, self.queued_bytes) = (false, false, 0);
        self.stopped += stopping;
        self.pacer = None;
        this().memory.hand_back();
        if stopping == 0 {
            self.appoint_listener();
        }
    }

    /// For a thread that goes back to its own work.
    #[inline]
    fn appoint_listener(&self) {
        if !self.has_turn && !self.has_listener {
            self.sleepers.values().take(1).for_each(|wake_signal| wake_signal.notify());
        }
    }

    #[inline]
    fn await_turn(&mut self) {
        let thread = self.thread;
        while !self.has_turn {
            if this().slot().joined.load(Relaxed) == 0 {
                fail("MPI was used before MPI_Init");
            }
            this().request_turn();
            self.turn_requesters.insert(thread, ThreadWakeSignal::own());
            self.listen();
            self.turn_requesters.remove(&thread);
            if self.has_turn {
                self.turn_requesters.values().take(1).for_each(|wake_signal| wake_signal.notify());
            }
        }
    }

    /// Sleeps until another thread has news for this one.
    fn doze(&mut self, patience: Option<Duration>) {
        let thread = self.thread;
        self.sleepers.insert(thread, ThreadWakeSignal::own());
        self.guard = None;
        ThreadWakeSignal::wait(patience);
        self.guard = Some(guard());
        self.sleepers.remove(&thread);
    }

    /// Waits for one notice, or for the thread that does.
    fn listen(&mut self) {
        if self.has_listener {
            return self.doze(None);
        }
        self.has_listener = true;
        self.guard = None;
        timers::suspend();
        pacing::while_away(|| process::await_wake_signal(this().memory, this().rank));
        self.guard = Some(guard());
        self.read_mail();
        self.has_listener = false;
        if self.has_turn {
            timers::resume(local_clock::settled());
        }
    }

    fn read_mail(&mut self) {
        let mut inbox = std::mem::take(&mut self.inbox);
        inbox.clear();
        this().memory.collect(0, &mut inbox);
        this().memory.header().is_mail_read.store(1, Release);
        let (mut words, mut replies) = (inbox.as_slice(), Vec::new());
        while !words.is_empty() {
            match SimulatorNotice::take(&mut words)
                .unwrap_or_else(|| fail("the simulation's memory was overwritten"))
            {
                SimulatorNotice::Answer { thread, now, found, probed, done } => {
                    done.into_iter().for_each(|done| self.requests.end(done));
                    self.answers.insert(thread, StopAnswer { now, found, probed });
                    self.sleepers.get(&thread).into_iter().for_each(|wake_signal| wake_signal.notify());
                    self.stopped -= 1;
                    self.take_turn(now);
                }
                SimulatorNotice::Turn { now } => {
                    self.has_alarm_turn = true;
                    self.take_turn(now);
                }
                SimulatorNotice::Welcome { host } => self.host = Some(host),
                SimulatorNotice::Order { key, order } => {
                    RankCommand::Reply { data: self.obey(key, &SharedBuffer::own(order)).into_block() }
                        .put(&mut replies);
                }
            }
        }
        self.inbox = inbox;
        if !replies.is_empty() {
            this().memory.post(&replies);
            this().memory.hand_back();
        }
    }

    fn take_turn(&mut self, now: u64) {
        self.has_turn = true;
        this().slot().wants_turn.store(0, Relaxed);
        local_clock::settle(now);
        threads::settle(now);
        self.turn_requesters.values().take(1).for_each(|wake_signal| wake_signal.notify());
    }

    fn obey(&mut self, key: u64, order: &[u8]) -> SharedBuffer {
        match (self.server, self.comms.window(key)) {
            (Some(server), Some(window)) => server(window, order),
            _ => SharedBuffer::default(),
        }
    }
}

impl ClientState {
    #[inline(never)]
    fn change_current_thread(&mut self, thread: u32) {
        self.current_thread = thread;
        RankCommand::Thread { number: thread }.put(&mut self.unposted);
    }
}
