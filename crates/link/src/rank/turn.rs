//! The rank's state, its queue of commands, and its stops.
//!
//! The turn belongs to the whole process. Of the threads that wait, one listens for the bell and deals with
//! what comes. A thread that needs the turn while another is stopped knocks for it.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::clock::Clock;
use super::comms::Comms;
use super::process::{self, fail, this};
use super::requests::Requests;
use super::sites::Sites;
use super::{Buffer, Server};
use crate::protocol::{Command, Host, Notice, Probed, Stop, Words};

/// A rank that has queued this many words, or bytes of data, stops at the end of its call.
const QUEUE_WORDS: usize = 4096;
const QUEUE_BYTES: usize = 1 << 20;

pub(super) struct State {
    pub sites: Sites,
    pub clock: Clock,
    pub comms: Comms,
    pub requests: Requests,
    pub server: Option<Server>,
    /// Known from `MPI_Init` on.
    pub host: Option<Host>,
    pub queued_bytes: usize,
    /// Commands that are not in the mailbox yet.
    unposted: Vec<u64>,
    inbox: Vec<u64>,
    has_turn: bool,
    has_listener: bool,
    /// How many threads wait for the listener.
    sleepers: u32,
    /// How many threads are in a stop that has not been answered.
    stopped: u32,
    answers: Vec<(u32, Answer)>,
    /// The thread of the last command, and how many there have been.
    speaker: u32,
    threads: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub found: bool,
    pub probed: Option<Probed>,
}

static STATE: Mutex<State> = Mutex::new(State {
    sites: Sites::new(),
    clock: Clock::new(),
    comms: Comms::new(),
    requests: Requests::new(),
    server: None,
    host: None,
    queued_bytes: 0,
    unposted: Vec::new(),
    inbox: Vec::new(),
    has_turn: false,
    has_listener: false,
    sleepers: 0,
    stopped: 0,
    answers: Vec::new(),
    speaker: 0,
    threads: 0,
});
static NEWS: Condvar = Condvar::new();

pub(super) struct Thread {
    /// Given at its first command.
    pub number: Cell<Option<u32>>,
    /// How many MPI calls it is in.
    pub depth: Cell<u32>,
    /// It is in this crate, so a signal handler that reads the clock must not take the lock.
    pub is_inside: Cell<bool>,
}

thread_local! {
    pub(super) static THREAD: Thread =
        const { Thread { number: Cell::new(None), depth: Cell::new(0), is_inside: Cell::new(false) } };
}

/// The state, locked. A stop lets go of it for a while.
pub(super) struct Link {
    guard: Option<MutexGuard<'static, State>>,
    thread: u32,
}

fn guard() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub(super) fn lock() -> Link {
    THREAD.with(|thread| {
        thread.is_inside.set(true);
        let mut state = guard();
        let number = thread.number.get().unwrap_or_else(|| {
            thread.number.set(Some(state.threads));
            state.threads += 1;
            state.threads - 1
        });
        Link { guard: Some(state), thread: number }
    })
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        self.guard = None;
        THREAD.with(|thread| thread.is_inside.set(false));
    }
}

impl Deref for Link {
    type Target = State;
    #[inline]
    fn deref(&self) -> &State {
        self.guard.as_ref().expect("it is locked")
    }
}

impl DerefMut for Link {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("it is locked")
    }
}

impl Link {
    /// Queues a command that takes no simulated time.
    #[inline(always)]
    pub fn note(&mut self, command: Command) {
        let thread = self.thread;
        let state = &mut **self;
        if state.speaker != thread || state.clock.owes() {
            state.catch_up(thread);
        }
        command.put(&mut state.unposted);
        if state.has_turn && process::is_rank() {
            this().memory.post(&state.unposted);
            state.unposted.clear();
        }
    }

    /// Queues a command after which only the simulator knows the time.
    #[inline(always)]
    pub fn queue(&mut self, command: Command) {
        self.note(command);
        self.clock.lose_track();
    }

    /// The process that joins has had the turn since it was started.
    pub fn assume_turn(&mut self) {
        self.has_turn = true;
    }

    pub fn stop(&mut self, stop: Stop) -> Answer {
        self.hand_over(Command::Stop { stop }, 1);
        let thread = self.thread;
        loop {
            if let Some(index) = self.answers.iter().position(|answer| answer.0 == thread) {
                return self.answers.swap_remove(index).1;
            }
            self.listen();
        }
    }

    /// Posts the last command of the rank's life.
    pub fn last_words(&mut self, command: Command) -> ! {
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
            self.stop(Stop::Flush);
        }
        if self.stopped > 0 || !self.has_turn {
            self.await_turn();
            if self.stopped > 0 {
                self.hand_over(Command::Pause, 0);
            }
        }
    }

    fn hand_over(&mut self, command: Command, stopping: u32) {
        if !process::is_rank() {
            fail("a process that a rank has forked cannot use MPI");
        }
        self.await_turn();
        self.note(command);
        (self.has_turn, self.queued_bytes) = (false, 0);
        self.stopped += stopping;
        this().memory.hand_back();
    }

    fn await_turn(&mut self) {
        while !self.has_turn {
            let (process, header) = (this(), this().memory.header());
            if process.slot().joined.load(Relaxed) == 0 {
                fail("MPI was used before MPI_Init");
            }
            process.slot().knocks.store(1, Release);
            header.has_knock.store(1, Release);
            header.bell.ring();
            self.listen();
        }
    }

    /// Waits for one notice, or for the thread that does.
    fn listen(&mut self) {
        if self.has_listener {
            self.sleepers += 1;
            let state = self.guard.take().expect("it is locked");
            self.guard = Some(NEWS.wait(state).unwrap_or_else(PoisonError::into_inner));
            self.sleepers -= 1;
            return;
        }
        self.has_listener = true;
        self.guard = None;
        this().await_bell();
        self.guard = Some(guard());
        self.read_mail();
        self.has_listener = false;
        if self.sleepers > 0 {
            NEWS.notify_all();
        }
    }

    fn read_mail(&mut self) {
        let mut inbox = std::mem::take(&mut self.inbox);
        inbox.clear();
        this().memory.collect(&mut inbox);
        let mut words = inbox.as_slice();
        while !words.is_empty() {
            match Notice::take(&mut words).unwrap_or_else(|| fail("the simulation's memory was overwritten"))
            {
                Notice::Answer { thread, now, found, probed, done } => {
                    done.into_iter().for_each(|done| self.requests.end(done));
                    self.answers.push((thread, Answer { found, probed }));
                    self.stopped -= 1;
                    self.take_turn(now);
                }
                Notice::Turn { now } => self.take_turn(now),
                Notice::Welcome { host } => self.host = Some(host),
                Notice::Order { key, order } => self.obey(key, Buffer::own(order)),
            }
        }
        self.inbox = inbox;
    }

    fn take_turn(&mut self, now: u64) {
        self.has_turn = true;
        this().slot().knocks.store(0, Relaxed);
        self.clock.set(now);
    }

    fn obey(&mut self, key: u64, order: Buffer) {
        let reply = match (self.server, self.comms.window(key)) {
            (Some(server), Some(window)) => server(window, &order),
            _ => Buffer::default(),
        };
        let mut words = Vec::new();
        Command::Reply { data: reply.into_block() }.put(&mut words);
        drop(order);
        this().memory.post(&words);
        this().memory.hand_back();
    }
}

impl State {
    #[inline(never)]
    fn catch_up(&mut self, thread: u32) {
        if std::mem::replace(&mut self.speaker, thread) != thread {
            Command::Thread { number: thread }.put(&mut self.unposted);
        }
        self.clock.pay(&mut self.unposted);
    }
}
