//! Playing a time-independent trace from within a rank.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rankscope_libmpi::api;
use rankscope_link::clock::{self, Work};
use rankscope_link::{
    self as link, Buffer, Bytes, Comm, CommRank, Form, Request, Root, SendMode, Share, Until,
};
use rankscope_ti::{Action, Collective, Cursor, Error, Pending};

use super::bytes;

fn init() {
    if !api::environment::initialized().is_ok_and(|it| it) {
        let _call = link::enter("MPI_Init", 0);
        let _ = api::environment::init();
    }
}

/// Finalizes, unless the rank has done so or has never initialized.
pub fn finalize() {
    if api::environment::initialized().is_ok_and(|it| it) && !api::environment::finalized().is_ok_and(|it| it)
    {
        let _call = link::enter("MPI_Finalize", 0);
        let _ = api::environment::finalize();
    }
}

#[unsafe(no_mangle)]
extern "C" fn smpi_replay_init(_argc: *mut c_int, _argv: *mut *mut *mut c_char) {
    init();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_action_trace_run(path: *const c_char) {
    // SAFETY: the path is a C string or null.
    let given = Some(unsafe { bytes(path) }).filter(|path| !path.is_empty()).map(OsStr::from_bytes);
    let Some(path) = given.map(PathBuf::from).or_else(|| std::env::args_os().nth(1).map(PathBuf::from))
    else {
        link::abort(
            1,
            "no trace to replay: give its path to the function, or as the program's first argument",
        );
    };
    init();
    let me = link::init();
    let play = || {
        Player { world: me.world, pending: Pending::default() }.play(Cursor::open(&path, me.rank.0, me.size)?)
    };
    clock::unmeasured(play).unwrap_or_else(|error| link::abort(2, &error.to_string()));
}

#[unsafe(no_mangle)]
extern "C" fn smpi_replay_finalize() -> c_int {
    finalize();
    0
}

#[unsafe(no_mangle)]
extern "C" fn smpi_replay_init_rank(_instance: *const c_char, _rank: c_int, delay_flops: f64) {
    init();
    clock::execute(Work::Flops(delay_flops));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_replay_main(_rank: c_int, path: *const c_char) {
    // SAFETY: the path is the caller's.
    unsafe { smpi_action_trace_run(path) };
    finalize();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_replay_run(
    instance: *const c_char,
    rank: c_int,
    delay_flops: f64,
    path: *const c_char,
) {
    smpi_replay_init_rank(instance, rank, delay_flops);
    // SAFETY: the path is the caller's.
    unsafe { smpi_replay_main(rank, path) }
}

struct Player {
    world: Comm,
    /// `None` for a request that needs no waiting.
    pending: Pending<Option<Request>>,
}

impl Player {
    fn play(mut self, mut cursor: Cursor) -> Result<(), Error> {
        while let Some(action) = cursor.next_action()? {
            let function = action.function().filter(|_| !matches!(action, Action::Init | Action::Finalize));
            let call = function.map(|function| link::enter(function, 0));
            self.act(&action).map_err(|cause| cursor.error(cause))?;
            drop(call);
            match action {
                Action::Compute { flops } => compute(flops),
                Action::Collective(collective) => compute(collective.flops),
                _ => {}
            }
        }
        let left: Vec<_> = self.pending.drain().flatten().collect();
        if !left.is_empty() {
            let _call = link::enter("MPI_Waitall", 0);
            finish(&left);
        }
        Ok(())
    }

    fn act(&mut self, action: &Action) -> Result<(), &'static str> {
        let form = |is_blocking| if is_blocking { Form::Blocking } else { Form::Nonblocking };
        // The buffers are never touched, so they take no memory.
        let send = |target, tag, bytes: u64, mode, form| {
            link::send(self.world, CommRank(target), tag, mode, form, Buffer::new(bytes as usize))
        };
        let (begun, key) = match *action {
            Action::Init | Action::Finalize | Action::Compute { .. } => (None, None),
            Action::Sleep { seconds } => {
                clock::sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
                (None, None)
            }
            Action::Send { target, tag, bytes, mode, request } => {
                (target.map(|target| send(target, tag, bytes, mode, form(request.is_none()))), request)
            }
            Action::Recv { source, tag, request } => {
                (Some(link::receive(self.world, source.map(CommRank), tag, form(request.is_none()))), request)
            }
            Action::SendRecv { target, bytes, source } => {
                let received = link::receive(self.world, source.map(CommRank), Some(0), Form::Blocking);
                finish(&[send(target, 0, bytes, SendMode::Standard, Form::Blocking), received]);
                (None, None)
            }
            Action::Wait(key) => {
                (self.pending.take(key).ok_or("no pending request has these ranks and this tag")?, None)
            }
            Action::Test(key) => {
                let Some(request) = self.pending.take(key) else { return Ok(()) };
                let has_ended = request.is_some_and(|request| link::test(&[request], Until::All));
                self.pending.add(key, request.filter(|_| !has_ended));
                (request.filter(|_| has_ended), None)
            }
            Action::WaitAll => {
                finish(&self.pending.drain().flatten().collect::<Vec<_>>());
                (None, None)
            }
            Action::Collective(ref collective) => (Some(self.collective(collective)), None),
        };
        match key {
            Some(key) => self.pending.add(key, begun),
            None => finish(begun.as_slice()),
        }
        Ok(())
    }

    fn collective(
        &self,
        Collective { kind, root, sent, received, sent_to, received_from, .. }: &Collective,
    ) -> Request {
        let size = |sizes: &[u64], peer: usize| Bytes(sizes.get(peer).copied().unwrap_or(0));
        let share = |peer| Share {
            peer: CommRank(peer as u32),
            sent: size(sent_to, peer),
            received: size(received_from, peer),
        };
        let shares: Vec<_> = (0..sent_to.len().max(received_from.len())).map(share).collect();
        let root = root.map_or(Root::None, |root| Root::Peer(CommRank(root)));
        let (comm, sent, received) = (self.world, Bytes(*sent), Bytes(*received));
        let part =
            link::Collective { comm, kind: *kind, root, sent, received, shares: &shares, persistent: None };
        link::collective(&part, Form::Blocking, Buffer::default())
    }
}

fn finish(requests: &[Request]) {
    link::wait(requests, Until::All);
    requests.iter().for_each(|&request| drop(link::take(request)));
}

fn compute(flops: f64) {
    if link::process::settings().is_some_and(|settings| settings.measures_computation) {
        clock::execute(Work::Flops(flops));
    }
}
