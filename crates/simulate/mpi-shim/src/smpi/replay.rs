//! Playing a time-independent trace from within a rank.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rankscope_format::{Op, OpenRequests};
use rankscope_sim_client::clock::{self, ChargedWork};
use rankscope_sim_client::{
    self as client, ClientComm, ClientRequest, CollectiveRoot, CommRank, OperationForm, PeerSizes,
    SharedBuffer, WaitUntil, WorldRank,
};
use rankscope_sim_mpi::api;
use rankscope_simgrid_trace::{ActionReader, Error, TracePlayer, TraceStep};

use super::bytes;

fn init() {
    if !api::environment::initialized().is_ok_and(|it| it) {
        let _call = client::enter("MPI_Init");
        let _ = api::environment::init();
    }
}

/// Finalizes, unless the rank has done so or has never initialized.
pub fn finalize() {
    if api::environment::initialized().is_ok_and(|it| it) && !api::environment::finalized().is_ok_and(|it| it)
    {
        let _call = client::enter("MPI_Finalize");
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
        let player = TracePlayer::new(ActionReader::open(&path, me.rank.0, me.size)?);
        TraceExecutor { world: me.world, requests: OpenRequests::default() }.run(player)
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

/// Carries out a trace's steps through the simulator.
struct TraceExecutor {
    world: ClientComm,
    /// Those that have not ended. A send to `MPI_PROC_NULL` never is one.
    requests: OpenRequests<ClientRequest>,
}

impl TraceExecutor {
    fn run(mut self, mut player: TracePlayer) -> Result<(), Error> {
        let mut ops = Vec::new();
        while let Some(step) = player.next_step(&mut ops)? {
            match step {
                TraceStep::Compute { flops } => compute(flops),
                TraceStep::Sleep { seconds } => {
                    clock::sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
                }
                TraceStep::Call { function, wildcard } => {
                    let _call = client::enter(function);
                    let awaited: Vec<_> =
                        (0..ops.len()).filter_map(|at| self.begin(&ops[at..], wildcard)).collect();
                    finish(&awaited);
                }
                TraceStep::Test => {
                    let _call = client::enter("MPI_Test");
                    let request = self.requests.ended_by(&ops[0]);
                    if request.is_some_and(|&request| client::test(&[request], WaitUntil::All)) {
                        finish(self.requests.end(&ops[0]).as_slice());
                    }
                }
            }
        }
        Ok(())
    }

    /// Begins the first of `ops`, and returns what its call must wait for.
    fn begin(
        &mut self,
        ops: &[Op],
        wildcard: Option<(Option<WorldRank>, Option<i32>)>,
    ) -> Option<ClientRequest> {
        let (world, id, place) = (self.world, ops[0].begins(), |rank: WorldRank| CommRank(rank.0));
        let form = if id.is_some() { OperationForm::Nonblocking } else { OperationForm::Blocking };
        let begun = match ops[0] {
            // The buffers are never touched, so they take no memory.
            Op::Send { peer, tag, bytes, mode, .. } => {
                client::send(world, place(peer), tag, mode, form, SharedBuffer::new(bytes.0 as usize))
            }
            Op::Recv { peer, tag, .. } => {
                let (source, tag) = wildcard.unwrap_or((Some(peer), Some(tag)));
                client::receive(world, source.map(place), tag, form)
            }
            Op::PostRecv { peer, tag, .. } => client::receive(world, peer.map(place), tag, form),
            Op::Collective { kind, root, sent, received, .. } => {
                let share = |op: &Op| match *op {
                    Op::Share { peer, sent, received } => {
                        Some(PeerSizes { peer: place(peer), sent, received })
                    }
                    _ => None,
                };
                let shares: Vec<_> = ops.iter().filter_map(share).collect();
                let root = root.map_or(CollectiveRoot::None, |root| CollectiveRoot::Peer(place(root)));
                let part = client::CollectiveCall {
                    comm: world,
                    kind,
                    root,
                    sent,
                    received,
                    shares: &shares,
                    persistent: None,
                };
                client::collective(&part, form, SharedBuffer::default())
            }
            other => return self.requests.end(&other),
        };
        id.map_or(Some(begun), |id| self.requests.begin(id, begun))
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
