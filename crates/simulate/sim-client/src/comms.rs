//! Making and freeing communicators and windows.

use rankscope_format::Communicator;
use rankscope_format::wire::{Cursor, Wire};

use super::comm_table::{ClientComm, CommOrigin, KnownComm};
use super::process::this;
use super::turn::{ClientGuard, lock};
use super::{CollectiveCall, MemberContributions, SharedBuffer, WaitUntil, collective, take, wait};
use crate::{CollectiveKind, CommRank, Group, WorldRank};
use rankscope_sim_protocol::protocol::{OperationForm, RankCommand};

impl ClientGuard {
    /// Defines [`ClientComm::WORLD`] and [`ClientComm::ALONE`].
    pub(super) fn define_first(&mut self, rank: WorldRank, size: u32) {
        self.define(Communicator::WORLD_KEY, Group::world(size), None, false);
        let key = Communicator::derive_key(u64::MAX, &[rank.0.into()]);
        self.define(key, [rank].into_iter().collect(), None, false);
    }

    fn define(&mut self, key: u64, local: Group, remote: Option<Group>, is_window: bool) -> ClientComm {
        let (comm, me) = (self.comms.count, local.position(this().rank).expect("the rank is a member"));
        self.comms.count += 1;
        let known = KnownComm {
            key,
            me,
            local: local.clone(),
            remote: remote.clone(),
            children: 0,
            persistent_collectives: 0,
        };
        self.comms.known.insert(comm, known);
        self.note(RankCommand::Define { comm, key, me, local, remote, is_window });
        ClientComm(comm)
    }
}

/// Makes a communicator known, whose `local` group holds this rank. It costs as much as the groups have strides.
pub fn define_comm(origin: CommOrigin, local: &Group, remote: Option<&Group>) -> ClientComm {
    let mut link = lock();
    let key = link.comms.key(origin, local, remote, false);
    link.define(key, local.clone(), remote.cloned(), false)
}

/// Makes a window known, with the members of `parent`, on which this rank has just begun a `WinCreate`.
/// Call it before waiting for that: orders may come while this rank is still in it.
pub fn define_window(parent: ClientComm) -> ClientComm {
    let mut link = lock();
    let members = link.comms.known[&parent.0].local.clone();
    let key = link.comms.key(CommOrigin::Parent(parent), &members, None, true);
    let window = link.define(key, members, None, true);
    link.comms.windows.insert(key, window);
    window
}

/// This rank begins no more operations on `comm`. Those under way go on.
pub fn forget(comm: ClientComm) {
    let comms = &mut lock().comms;
    if let Some(known) = comms.known.remove(&comm.0) {
        comms.windows.remove(&known.key);
    }
}

/// A communicator that [`split`] has made.
pub struct SplitResult {
    pub comm: ClientComm,
    pub rank: CommRank,
    pub local: Group,
    pub remote: Option<Group>,
}

/// All of `MPI_Comm_split`, its `CommCreate` included, on either kind of communicator. It stops. `None`
/// stands for `MPI_UNDEFINED` and `MPI_COMM_NULL`.
pub fn split(parent: ClientComm, colour: Option<i64>, key: i32) -> Option<SplitResult> {
    let wish = colour.map_or_else(SharedBuffer::default, |colour| {
        SharedBuffer::copy_of([colour.to_le_bytes(), i64::from(key).to_le_bytes()].as_flattened())
    });
    let request =
        collective(&CollectiveCall::empty(parent, CollectiveKind::CommCreate), OperationForm::Blocking, wish);
    wait(&[request], WaitUntil::All);
    let mut wishes = take(request).contributions;
    colour?;
    let known = lock().comms.known[&parent.0].clone();
    let seat = (wishes.local + known.me.0) as usize;
    let digest = wishes.digest(|wishes| partition(wishes, &known));
    let group = |word: usize| {
        let offset = u32::from_le_bytes(digest.as_chunks().0[word]) as usize;
        (offset != 0).then(|| Group::take(&mut Cursor(&digest[offset..])).expect("a member wrote it"))
    };
    let (local, remote) = (group(2 * seat)?, group(2 * seat + 1));
    if known.remote.is_some() && remote.is_none() {
        return None;
    }
    let comm = define_comm(CommOrigin::Parent(parent), &local, remote.as_ref());
    Some(SplitResult { comm, rank: local.position(this().rank)?, local, remote })
}

/// Sorts the members once for all. The result has two 32-bit words for each seat, the offsets of its local
/// and its remote group or 0, and then the groups.
fn partition(wishes: &MemberContributions, parent: &KnownComm) -> SharedBuffer {
    let sides = [(wishes.local, Some(&parent.local)), (wishes.peers, parent.remote.as_ref())];
    let (mut members, mut seats) = (Vec::new(), 0);
    for (side, (first, group)) in sides.into_iter().enumerate() {
        for (seat, member) in (first..).zip(group.into_iter().flat_map(Group::members)) {
            seats += 1;
            if let ([colour, key], _) = wishes.at(seat).as_chunks() {
                members.push((i64::from_le_bytes(*colour), side, i64::from_le_bytes(*key), seat, member));
            }
        }
    }
    members.sort_unstable();
    let mut digest = vec![0; 8 * seats];
    for part in members.chunk_by(|a, b| a.0 == b.0) {
        let mut offsets = [0; 2];
        for group in part.chunk_by(|a, b| a.1 == b.1) {
            offsets[group[0].1] = digest.len() as u32;
            group.iter().map(|member| member.4).collect::<Group>().put(&mut digest);
        }
        for &(_, side, _, seat, _) in part {
            let words = [offsets[side], offsets[1 - side]].map(u32::to_le_bytes);
            digest[8 * seat as usize..][..8].copy_from_slice(words.as_flattened());
        }
    }
    SharedBuffer::copy_of(&digest)
}
