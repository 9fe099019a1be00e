//! Playing a time-independent trace from within a rank.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rankscope_sim_client::clock::{self, ChargedWork};
use rankscope_sim_client::{
    self as client, Bytes, ClientComm, ClientRequest, CollectiveRoot, CommRank, OperationForm, PeerSizes,
    SendMode, SharedBuffer, WaitUntil,
};
use rankscope_sim_mpi::api;
use rankscope_simgrid_trace::{ActionReader, Error, PendingRequests, TraceAction, TraceCollective};

use super::bytes;

fn init() {
    if !api::environment::initialized().is_ok_and(|it| it) {
        let _call = client::enter("MPI_Init", 0);
        let _ = api::environment::init();
    }
}

/// Finalizes, unless the rank has done so or has never initialized.
pub fn finalize() {
    if api::environment::initialized().is_ok_and(|it| it) && !api::environment::finalized().is_ok_and(|it| it)
    {
        let _call = client::enter("MPI_Finalize", 0);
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
        client::abort(
            1,
            "no trace to replay: give its path to the function, or as the program's first argument",
        );
    };
    init();
    let me = client::init();
    let play = || {
        TracePlayer { world: me.world, pending: PendingRequests::default() }
            .play(ActionReader::open(&path, me.rank.0, me.size)?)
    };
    clock::unmeasured(play).unwrap_or_else(|error| client::abort(2, &error.to_string()));
}

#[unsafe(no_mangle)]
extern "C" fn smpi_replay_finalize() -> c_int {
    finalize();
    0
}

#[unsafe(no_mangle)]
extern "C" fn smpi_replay_init_rank(_instance: *const c_char, _rank: c_int, delay_flops: f64) {
    init();
    clock::execute(ChargedWork::Flops(delay_flops));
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

struct TracePlayer {
    world: ClientComm,
    /// `None` for a request that needs no waiting.
    pending: PendingRequests<Option<ClientRequest>>,
}

impl TracePlayer {
    fn play(mut self, mut cursor: ActionReader) -> Result<(), Error> {
        while let Some(action) = cursor.next_action()? {
            let function =
                action.function().filter(|_| !matches!(action, TraceAction::Init | TraceAction::Finalize));
            let call = function.map(|function| client::enter(function, 0));
            self.act(&action).map_err(|cause| cursor.error(cause))?;
            drop(call);
            match action {
                TraceAction::Compute { flops } => compute(flops),
                TraceAction::Collective(collective) => compute(collective.flops),
                _ => {}
            }
        }
        let left: Vec<_> = self.pending.drain().flatten().collect();
        if !left.is_empty() {
            let _call = client::enter("MPI_Waitall", 0);
            finish(&left);
        }
        Ok(())
    }

    fn act(&mut self, action: &TraceAction) -> Result<(), &'static str> {
        let form =
            |is_blocking| if is_blocking { OperationForm::Blocking } else { OperationForm::Nonblocking };
        // The buffers are never touched, so they take no memory.
        let send = |target, tag, bytes: u64, mode, form| {
            client::send(self.world, CommRank(target), tag, mode, form, SharedBuffer::new(bytes as usize))
        };
        let (begun, key) = match *action {
            TraceAction::Init | TraceAction::Finalize | TraceAction::Compute { .. } => (None, None),
            TraceAction::Sleep { seconds } => {
                clock::sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
                (None, None)
            }
            TraceAction::Send { target, tag, bytes, mode, request } => {
                (target.map(|target| send(target, tag, bytes, mode, form(request.is_none()))), request)
            }
            TraceAction::Recv { source, tag, request } => (
                Some(client::receive(self.world, source.map(CommRank), tag, form(request.is_none()))),
                request,
            ),
            TraceAction::SendRecv { target, bytes, source } => {
                let received =
                    client::receive(self.world, source.map(CommRank), Some(0), OperationForm::Blocking);
                finish(&[send(target, 0, bytes, SendMode::Standard, OperationForm::Blocking), received]);
                (None, None)
            }
            TraceAction::Wait(key) => {
                (self.pending.take(key).ok_or("no pending request has these ranks and this tag")?, None)
            }
            TraceAction::Test(key) => {
                let Some(request) = self.pending.take(key) else { return Ok(()) };
                let has_ended = request.is_some_and(|request| client::test(&[request], WaitUntil::All));
                self.pending.add(key, request.filter(|_| !has_ended));
                (request.filter(|_| has_ended), None)
            }
            TraceAction::WaitAll => {
                finish(&self.pending.drain().flatten().collect::<Vec<_>>());
                (None, None)
            }
            TraceAction::Collective(ref collective) => (Some(self.collective(collective)), None),
        };
        match key {
            Some(key) => self.pending.add(key, begun),
            None => finish(begun.as_slice()),
        }
        Ok(())
    }

    fn collective(
        &self,
        TraceCollective { kind, root, sent, received, sent_to, received_from, .. }: &TraceCollective,
    ) -> ClientRequest {
        let size = |sizes: &[u64], peer: usize| Bytes(sizes.get(peer).copied().unwrap_or(0));
        let share = |peer| PeerSizes {
            peer: CommRank(peer as u32),
            sent: size(sent_to, peer),
            received: size(received_from, peer),
        };
        let shares: Vec<_> = (0..sent_to.len().max(received_from.len())).map(share).collect();
        let root = root.map_or(CollectiveRoot::None, |root| CollectiveRoot::Peer(CommRank(root)));
        let (comm, sent, received) = (self.world, Bytes(*sent), Bytes(*received));
        let part = client::CollectiveCall {
            comm,
            kind: *kind,
            root,
            sent,
            received,
            shares: &shares,
            persistent: None,
        };
        client::collective(&part, OperationForm::Blocking, SharedBuffer::default())
    }
}

fn finish(requests: &[ClientRequest]) {
    client::wait(requests, WaitUntil::All);
    requests.iter().for_each(|&request| drop(client::take(request)));
}

fn compute(flops: f64) {
    if client::process::settings().is_some_and(|settings| settings.measures_computation) {
        clock::execute(ChargedWork::Flops(flops));
    }
}
