//! Collectives in all their forms. Only the arguments that MPI has read are read.

use std::sync::Arc;

use rankscope_format::{Awaited, AwaitedKind, Bytes, CollectiveKind, CommRank, Flow, Op, WorldRank};
use rankscope_mpi_spec::{CollectivePlace, Form};

use crate::call::InterceptedCall;
use crate::comms::{CommOrWindow, CommScope, CommShape};
use crate::library::RawHandle;
use crate::outcome::ReturnedCall;
use crate::recorder::Recorder;
use crate::spec::ArgumentSide;

/// A collective that has begun on a known communicator or window.
#[derive(Clone, Copy)]
pub struct BegunCollective {
    pub scope: CommScope,
    pub shape: CommShape,
    /// How many came before it.
    pub instance: u32,
}

/// Numbers a collective on the object, and notes that the call waits for it, if it does.
#[inline(always)]
pub fn begin(
    recorder: &mut Recorder,
    call: &InterceptedCall,
    object: CommOrWindow,
    handle: RawHandle,
    kind: CollectiveKind,
) -> Option<BegunCollective> {
    let comm = recorder.comms.get(object, handle)?;
    let begun = BegunCollective { scope: comm.scope, shape: comm.shape, instance: comm.collectives };
    if call.spec().form != Form::Persistent {
        comm.collectives = comm.collectives.wrapping_add(1);
    }
    if let Some(slot) = call.slot().filter(|_| call.spec().form == Form::Blocking) {
        let awaited =
            begun.scope.awaited(AwaitedKind::Collective, place(recorder, call, &begun, kind).1, None);
        slot.add_awaited(Awaited { collective: Some((kind, begun.instance)), ..awaited });
    }
    Some(begun)
}

/// What [`begin`] found, or else what it would have found had the object been known.
#[inline(always)]
pub fn begun(
    outcome: &mut ReturnedCall,
    known: Option<BegunCollective>,
    object: CommOrWindow,
    handle: RawHandle,
) -> Option<BegunCollective> {
    known.or_else(|| {
        let counts = outcome.call.spec().form != Form::Persistent;
        let comm = outcome.discover(object, handle)?;
        let instance = comm.collectives;
        comm.collectives = instance.wrapping_add(counts.into());
        Some(BegunCollective { scope: comm.scope, shape: comm.shape, instance })
    })
}

/// Performs a collective that carries none of the program's data.
pub fn perform_empty(outcome: &mut ReturnedCall, begun: BegunCollective, kind: CollectiveKind) {
    let (comm, sent, received) = (begun.scope.id, Bytes::ZERO, Bytes::ZERO);
    outcome.perform(
        Op::Collective { comm, kind, root: None, sent, received, request: None },
        &[],
        begun.scope,
        begun.instance,
    );
}

/// This rank's part, and the root.
#[inline(always)]
fn place(
    recorder: &Recorder,
    call: &InterceptedCall,
    begun: &BegunCollective,
    kind: CollectiveKind,
) -> (CollectivePlace, Option<WorldRank>) {
    let root = call.int(call.spec().root);
    match begun.shape.remote {
        _ if !matches!(kind.flow(), Flow::FromRoot | Flow::ToRoot) => (CollectivePlace::Member, None),
        None if root == begun.shape.me.0 as i32 => (CollectivePlace::Root, Some(recorder.journal.me)),
        Some(_) if root == call.mpi().constants.root => {
            (CollectivePlace::RemoteRoot, Some(recorder.journal.me))
        }
        Some(_) if root == call.mpi().constants.proc_null => (CollectivePlace::Idle, None),
        _ => (CollectivePlace::Member, recorder.comms.world_rank(&begun.scope, root)),
    }
}

pub fn collect(call: &mut InterceptedCall, kind: CollectiveKind) {
    let handle = call.handle(call.spec().comm);
    let known = call.before(
        #[inline(always)]
        |recorder, call| begin(recorder, call, CommOrWindow::Comm, handle, kind),
    );
    call.forward();
    call.after_success(
        #[inline(always)]
        |outcome| {
            let mut begun = begun(outcome, known, CommOrWindow::Comm, handle)?;
            if outcome.call.spec().form == Form::Persistent {
                let Recorder { comms, journal, .. } = &mut **outcome;
                begun.scope = comms.add_persistent(handle, journal)?;
            }
            let (place, root) = place(outcome, outcome.call, &begun, kind);
            let mut shares = std::mem::take(&mut outcome.shares);
            shares.clear();
            let (sent, received) = match kind {
                _ if kind.flow() == Flow::Neighbors => neighbor_sizes(outcome, &begun, kind, &mut shares),
                CollectiveKind::ReduceScatter | CollectiveKind::ReduceScatterBlock => {
                    reduce_scatter_sizes(outcome, &begun, &mut shares)
                }
                _ => sizes(outcome, &begun, kind, place, &mut shares),
            };
            let op = Op::Collective { comm: begun.scope.id, kind, root, sent, received, request: None };
            outcome.perform(op, &shares, begun.scope, begun.instance);
            outcome.shares = shares;
            Some(())
        },
    );
}

/// The size of a side's block for the peer with this index.
#[inline(always)]
fn block(outcome: &mut ReturnedCall, side: &ArgumentSide, index: usize) -> Bytes {
    let call = outcome.call;
    let count = if side.counts.exists() { call.count_in(side.counts, index) } else { call.count(side.count) };
    match count {
        0 => Bytes::ZERO,
        _ => outcome.size(count, call.handle_in(side.datatypes, index).unwrap_or(call.handle(side.datatype))),
    }
}

fn share(shares: &mut Vec<Op>, peer: Option<WorldRank>, sent: Bytes, received: Bytes) {
    shares.extend(peer.filter(|_| sent + received != Bytes::ZERO).map(|peer| Op::Share {
        peer,
        sent,
        received,
    }));
}

#[inline(always)]
fn sizes(
    outcome: &mut ReturnedCall,
    begun: &BegunCollective,
    kind: CollectiveKind,
    place: CollectivePlace,
    shares: &mut Vec<Op>,
) -> (Bytes, Bytes) {
    let (call, spec, me) = (outcome.call, outcome.call.spec(), begun.shape.me.index());
    // In place, the other side's arguments describe the data.
    let in_place =
        |side: &ArgumentSide| side.buffer.exists() && call.word(side.buffer) == call.mpi().constants.in_place;
    let send = kind.sends(place).then(|| if in_place(&spec.send) { &spec.recv } else { &spec.send });
    let recv = kind.receives(place).then(|| if in_place(&spec.recv) { &spec.send } else { &spec.recv });
    let (send_by_peer, recv_by_peer) =
        (send.filter(|_| kind.sends_by_peer()), recv.filter(|_| kind.receives_by_peer()));
    let mut sent =
        send.filter(|_| !kind.sends_by_peer()).map_or(Bytes::ZERO, |side| block(outcome, side, me));
    let mut received =
        recv.filter(|_| !kind.receives_by_peer()).map_or(Bytes::ZERO, |side| block(outcome, side, me));
    if send_by_peer.or(recv_by_peer).is_some() {
        for index in 0..outcome.comms.group(begun.scope.peers).len() {
            let [to, from] = [send_by_peer, recv_by_peer]
                .map(|side| side.map_or(Bytes::ZERO, |side| block(outcome, side, index as usize)));
            share(shares, outcome.comms.group(begun.scope.peers).member(CommRank(index)), to, from);
            (sent, received) = (sent + to, received + from);
        }
    }
    (sent, received)
}

/// The counts describe the local group. Across an intercommunicator the remote group's own counts decide
/// who gets what, and only their equal form can be known here.
fn reduce_scatter_sizes(
    outcome: &mut ReturnedCall,
    begun: &BegunCollective,
    shares: &mut Vec<Op>,
) -> (Bytes, Bytes) {
    let (side, CommShape { local, remote, me }) = (&outcome.call.spec().recv, begun.shape);
    let (own, members) = (block(outcome, side, me.index()), outcome.comms.group(local).len());
    if !side.counts.exists() {
        let peers = outcome.comms.group(begun.scope.peers).len().max(1);
        return (Bytes(own.0 * u64::from(members) / u64::from(peers)), own);
    }
    let mut sent = Bytes::ZERO;
    for index in 0..members {
        let to = block(outcome, side, index as usize);
        share(
            shares,
            outcome.comms.group(local).member(CommRank(index)).filter(|_| remote.is_none()),
            to,
            Bytes::ZERO,
        );
        sent += to;
    }
    (sent, own)
}

fn neighbor_sizes(
    outcome: &mut ReturnedCall,
    begun: &BegunCollective,
    kind: CollectiveKind,
    shares: &mut Vec<Op>,
) -> (Bytes, Bytes) {
    let (spec, handle) = (outcome.call.spec(), outcome.call.handle(outcome.call.spec().comm));
    let neighbors =
        outcome.comms.get(CommOrWindow::Comm, handle).and_then(|comm| comm.neighbors.clone()).unwrap_or_else(
            || {
                let neighbors =
                    Arc::new(outcome.ask(|mpi, _| mpi.neighbors(handle, begun.shape.me)).unwrap_or_default());
                outcome
                    .comms
                    .get(CommOrWindow::Comm, handle)
                    .into_iter()
                    .for_each(|comm| comm.neighbors = Some(neighbors.clone()));
                neighbors
            },
        );
    let (mut sent, mut received) = (Bytes::ZERO, Bytes::ZERO);
    let one_block = matches!(kind, CollectiveKind::NeighborAllgather | CollectiveKind::NeighborAllgatherv);
    for (index, &rank) in neighbors.destinations.iter().enumerate() {
        let Some(peer) = outcome.comms.world_rank(&begun.scope, rank) else { continue };
        let to = block(outcome, &spec.send, index);
        share(shares, Some(peer), to, Bytes::ZERO);
        sent = if one_block { to } else { sent + to };
    }
    for (index, &rank) in neighbors.sources.iter().enumerate() {
        let Some(peer) = outcome.comms.world_rank(&begun.scope, rank) else { continue };
        let from = block(outcome, &spec.recv, index);
        share(shares, Some(peer), Bytes::ZERO, from);
        received += from;
    }
    (sent, received)
}
