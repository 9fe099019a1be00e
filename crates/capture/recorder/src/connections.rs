//! Communicators with processes of another `MPI_COMM_WORLD`: spawned ones, their parents, or those behind a port.
//!
//! A rank numbers them by itself, after its own world's ranks. Readers work out who they are.

use rankscope_format::stored::{Connection, Definition};
use rankscope_format::{CommRank, Group, WorldRank};

use crate::comms::{CommOrWindow, CommShape};
use crate::library::{CommSide, MpiLibrary, RawHandle, WorldModel};
use crate::recorder::{LockedRecorder, Recorder};

/// A new communicator's shape, and whether it reaches processes that this rank has not met. It was made from `parent`,
/// in the time `during` on the wall clock.
pub fn shape_of(
    recorder: &mut LockedRecorder,
    (mpi, world): (&MpiLibrary, WorldModel),
    (comm, parent): (RawHandle, Option<RawHandle>),
    during: impl FnOnce() -> (u64, u64),
) -> Option<(CommShape, bool)> {
    let (local, remote) = recorder.unlocked(|| mpi.comm_members(comm, world))?;
    let mut identify = |group, side| match parent {
        Some(parent) if has_strangers(&group) => identify(recorder, mpi, group, (comm, side), parent),
        _ => group,
    };
    let (local, mut remote) =
        (identify(local, CommSide::Local), remote.map(|it| identify(it, CommSide::Remote)));
    let Recorder { comms, journal, .. } = &mut **recorder;
    let strangers = remote.as_mut().filter(|remote| has_strangers(remote));
    let is_connection = strangers.is_some();
    if let Some(remote) = strangers {
        let number = |rank| if rank == WorldRank::OUTSIDE { comms.next_foreigner() } else { rank };
        *remote = remote.members().map(number).collect();
        let (from_ns, to_ns) = during();
        journal.define(&Definition::Connection(Connection {
            local: local.clone(),
            remote: remote.clone(),
            from_ns,
            to_ns,
        }));
    }
    Some((comms.shape(local, remote, journal), is_connection))
}

fn has_strangers(group: &Group) -> bool {
    group.position(WorldRank::OUTSIDE).is_some()
}

/// Gives the processes of other worlds the numbers that they have in `parent`.
fn identify(
    recorder: &mut LockedRecorder,
    mpi: &MpiLibrary,
    group: Group,
    of: (RawHandle, CommSide),
    parent: RawHandle,
) -> Group {
    let Some(shape) = recorder.comms.get(CommOrWindow::Comm, parent).map(|parent| parent.shape) else {
        return group;
    };
    let mut members: Vec<_> = group.members().collect();
    for (side, known) in [(CommSide::Local, Some(shape.local)), (CommSide::Remote, shape.remote)] {
        let Some(known) = known else { continue };
        let positions = recorder.unlocked(|| mpi.positions(of, (parent, side))).unwrap_or_default();
        for (member, position) in members.iter_mut().zip(positions) {
            let found =
                u32::try_from(position).ok().and_then(|it| recorder.comms.group(known).member(CommRank(it)));
            *member = found.unwrap_or(*member);
        }
    }
    members.into_iter().collect()
}
