//! Collectives. The simulator times them, and the members move the data themselves.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::process::this;
use super::request_table::ClientRequestRole;
use super::turn::lock;
use super::{ClientComm, ClientRequest, SharedBuffer};
use crate::{Bytes, CollectiveKind, CommRank};
use rankscope_sim_protocol::contribution_list::{ContributionList, ListField};
use rankscope_sim_protocol::heap::{self, HeapBlock};
use rankscope_sim_protocol::protocol::{OperationForm, PeerSizes, PersistentStart, RankCommand};

/// The root of a collective, as this rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveRoot {
    /// The kind has none, or this rank passed `MPI_PROC_NULL` on an intercommunicator.
    None,
    Peer(CommRank),
    /// `MPI_ROOT`.
    Me,
}

/// A rank's part in a collective, which decides its time and its record. The sizes are those of
/// [`rankscope_format::Op::Collective`] and [`rankscope_format::Op::Share`]; empty shares are dropped here.
#[derive(Clone, Copy, Debug)]
pub struct CollectiveCall<'a> {
    pub comm: ClientComm,
    pub kind: CollectiveKind,
    pub root: CollectiveRoot,
    pub sent: Bytes,
    pub received: Bytes,
    pub shares: &'a [PeerSizes],
    /// `None` if it meets the others' in the order in which they begin.
    pub persistent: Option<PersistentStart>,
}

impl CollectiveCall<'_> {
    /// One with no root that carries none of the program's data: a barrier, a fence, `CommCreate` and the like.
    pub fn empty(comm: ClientComm, kind: CollectiveKind) -> Self {
        let (sent, received) = (Bytes::ZERO, Bytes::ZERO);
        Self { comm, kind, root: CollectiveRoot::None, sent, received, shares: &[], persistent: None }
    }
}

/// The number of a new persistent collective on `comm`. The members make theirs in one order, but may start
/// them in any.
pub fn reserve_persistent(comm: ClientComm) -> u32 {
    lock().comms.count_persistent(comm)
}

/// Begins a collective. `contribution` is whatever the other members need from this one, in any layout and
/// of any size: an `Alltoallv` would put a table of offsets before its blocks.
pub fn collective(part: &CollectiveCall, form: OperationForm, contribution: SharedBuffer) -> ClientRequest {
    let mut link = lock();
    let request = link.requests.add(ClientRequestRole::Other);
    if part.persistent.is_none()
        && matches!(part.kind, CollectiveKind::CommCreate | CollectiveKind::WinCreate)
    {
        link.comms.count_child(part.comm);
    }
    link.queue(RankCommand::Collective {
        request,
        comm: part.comm.0,
        kind: part.kind,
        root: if let CollectiveRoot::Peer(root) = part.root { Some(root) } else { None },
        is_remote_root: part.root == CollectiveRoot::Me,
        sent: part.sent,
        received: part.received,
        shares: part.shares.iter().filter(|it| it.sent + it.received != Bytes::ZERO).copied().collect(),
        persistent: part.persistent,
        form,
        data: contribution.into_block(),
    });
    ClientRequest(request)
}

/// What the members gave to a collective. A member may count on those that its kind and shares make it
/// receive from, and on all in the kinds without data. Any other may still be empty.
///
/// "Peer" means the remote group of an intercommunicator, and otherwise the only group.
#[derive(Debug, Default)]
pub struct MemberContributions {
    pub(super) contribution_list: ContributionList,
    /// The seats at which the two groups begin.
    pub(super) local: u32,
    pub(super) peers: u32,
}

#[inline]
fn bytes(block: HeapBlock) -> *mut [u8] {
    let (memory, len) = (this().memory, block.len(this().memory));
    ptr::slice_from_raw_parts_mut(memory.at(block.0, len), len as usize)
}

impl MemberContributions {
    #[inline]
    pub fn of_peer(&self, peer: CommRank) -> &[u8] {
        self.at(self.peers + peer.0)
    }

    /// That of a member of this rank's own group.
    pub fn of_local(&self, member: CommRank) -> &[u8] {
        self.at(self.local + member.0)
    }

    #[inline]
    pub(super) fn at(&self, seat: u32) -> &[u8] {
        // SAFETY: the block stays until this member has released the contribution list, and only `reduce` writes to it.
        unsafe { &*bytes(self.contribution_list.get(this().memory, seat)) }
    }

    /// The reduction, in rank order, of the contributions of the first `count` peers (at least 1).
    /// `combine(earlier, later)` leaves its result in `later`, as an `MPI_User_function` does, and may make
    /// local MPI calls. The members share the work: each contribution is combined once, in place, by the
    /// first member that needs it. So [`Self::of_peer`] is of no use in the same collective.
    pub fn reduce(&mut self, count: u32, mut combine: impl FnMut(&[u8], &mut [u8])) -> &[u8] {
        let memory = this().memory;
        let side = if self.peers == 0 { ListField::ReducedFirst } else { ListField::ReducedSecond };
        let (reduced, lock) =
            (self.contribution_list.field(memory, side), ContributionListLock::of(self.contribution_list));
        for peer in reduced.load(Relaxed) as u32 + 1..count {
            let [earlier, later] =
                [peer - 1, peer].map(|it| bytes(self.contribution_list.get(memory, self.peers + it)));
            // SAFETY: they are two blocks, and no member has been given `later` yet.
            let (earlier, later) = unsafe { (&*earlier, &mut *later) };
            // Sizes differ only in a program that is in error.
            if earlier.len() == later.len() {
                combine(earlier, later);
            }
            reduced.store(peer.into(), Relaxed);
        }
        drop(lock);
        self.of_peer(CommRank(count - 1))
    }

    /// For an alltoall within one group of `members`, whose contributions each have an equal block for every
    /// member: the blocks meant for `me`, in order. `None` where [`Self::of_peer`] is the quicker way to them.
    ///
    /// The first member to ask swaps all blocks in place. Otherwise each would take a page fault for each peer.
    pub fn transposed(&mut self, members: u32, me: CommRank) -> Option<&[u8]> {
        const LEAST_MEMBERS: u32 = 16;
        /// About what one page fault maps.
        const LARGEST_BLOCK: usize = 64 << 10;
        let (memory, _lock) = (this().memory, ContributionListLock::of(self.contribution_list));
        let [is_decided, is_done] = [ListField::HasDigest, ListField::IsTransposed]
            .map(|it| self.contribution_list.field(memory, it));
        if members >= LEAST_MEMBERS && is_decided.swap(1, Relaxed) == 0 {
            let all: Vec<_> = (0..members).map(|seat| self.contribution_list.get(memory, seat)).collect();
            let len = bytes(all[0]).len();
            let each = len / members as usize;
            let fits = |&it: &HeapBlock| {
                bytes(it).len() == len && it.field(memory, heap::BlockField::IsHollow).load(Relaxed) == 0
            };
            if (1..LARGEST_BLOCK).contains(&each) && all.iter().all(fits) {
                let starts: Vec<*mut u8> = all.into_iter().map(|block| bytes(block).cast()).collect();
                for (row, column) in
                    (0..starts.len()).flat_map(|row| (0..row).map(move |column| (row, column)))
                {
                    // SAFETY: they lie in two contributions, which no member has been given yet.
                    unsafe {
                        ptr::swap_nonoverlapping(
                            starts[row].add(column * each),
                            starts[column].add(row * each),
                            each,
                        )
                    };
                }
                is_done.store(1, Relaxed);
            }
        }
        (is_done.load(Relaxed) != 0).then(|| self.of_local(me))
    }

    /// Something that follows from all contributions: the first member to ask makes it, and all get it.
    pub fn digest(&mut self, make: impl FnOnce(&Self) -> SharedBuffer) -> &[u8] {
        let [exists, digest] = [ListField::HasDigest, ListField::Digest]
            .map(|it| self.contribution_list.field(this().memory, it));
        let _lock = ContributionListLock::of(self.contribution_list);
        if exists.swap(1, Relaxed) == 0 {
            digest.store(make(self).into_block().0, Relaxed);
        }
        // SAFETY: the block stays until this member has released the contribution list, and is never written again.
        unsafe { &*bytes(HeapBlock(digest.load(Relaxed))) }
    }
}

impl Drop for MemberContributions {
    #[inline]
    fn drop(&mut self) {
        if self.contribution_list != ContributionList::default() {
            lock().note(RankCommand::Release { contribution_list: self.contribution_list });
        }
    }
}

/// The right to write to a contribution list. It is contended only if a rank has lost the turn while it held it,
/// through another of its threads or a user's operation that stops.
struct ContributionListLock(ContributionList);

impl ContributionListLock {
    fn of(contribution_list: ContributionList) -> Self {
        while contribution_list.field(this().memory, ListField::Lock).swap(1, Acquire) != 0 {
            super::give_way();
        }
        Self(contribution_list)
    }
}

impl Drop for ContributionListLock {
    fn drop(&mut self) {
        self.0.field(this().memory, ListField::Lock).store(0, Release);
    }
}
