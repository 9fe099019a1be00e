//! Collectives. Each member contributes one buffer, and then takes what is meant for it from the others'.

mod movement;
mod reduction;
pub mod sides;
mod sparse_blocks;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rankscope_mpi_types::*;
use rankscope_sim_client::{
    self as client, Bytes, CollectiveKind, CollectiveRoot, CommRank, MemberContributions, OperationForm,
    PeerSizes, PersistentStart,
};

pub use self::reduction::ReductionArguments;
use crate::communicator::{self, CommObject};
use crate::datatype::region::TypedBuffer;
use crate::operation::BoundOperation;
use crate::request::active::{ActiveOperation, CompletionWork, DeliverResult};
use crate::request::progress;

/// A rank's part in a collective. It does not refer to the call's arguments, so it can be started again and again.
pub struct CollectivePlan {
    comm: Arc<CommObject>,
    kind: CollectiveKind,
    root: CollectiveRoot,
    sent: Bytes,
    received: Bytes,
    shares: Vec<PeerSizes>,
    giving: SendPlan,
    taking: ReceivePlan,
}

enum SendPlan {
    Nothing,
    Whole(TypedBuffer),
    Parcel(Vec<(i64, TypedBuffer)>),
}

enum ReceivePlan {
    Nothing,
    /// From every peer, into equal blocks.
    FromAll(ContributionSlice, TypedBuffer),
    FromSome(Vec<(CommRank, ContributionSlice, TypedBuffer)>),
    /// The reduction over the first `peers`, from a byte on.
    Reduced {
        combiner: BoundOperation,
        peers: u32,
        start: usize,
        room: TypedBuffer,
    },
}

/// The part of a contribution that is meant for this rank.
#[derive(Clone, Copy)]
enum ContributionSlice {
    Whole,
    /// Of one equal block for each member of this rank's group.
    OwnBlock,
    /// Of a list of `sparse_blocks`.
    Slot(u32),
}

fn size(region: &TypedBuffer) -> Bytes {
    Bytes(region.len() as u64)
}

impl DeliverResult for CollectivePlan {
    fn deliver_result(&self, completion: client::RequestCompletion) -> Result<()> {
        self.finish(completion.contributions)
    }
}

impl CollectivePlan {
    pub fn empty(kind: CollectiveKind, comm: Comm) -> Result<Self> {
        Ok(Self {
            comm: communicator::get(comm)?,
            kind,
            root: CollectiveRoot::None,
            sent: Bytes::ZERO,
            received: Bytes::ZERO,
            shares: Vec::new(),
            giving: SendPlan::Nothing,
            taking: ReceivePlan::Nothing,
        })
    }

    fn rooted(kind: CollectiveKind, root: i32, comm: Comm) -> Result<Self> {
        let plan = Self::empty(kind, comm)?;
        let (is_inter, peers) = (plan.comm.remote.is_some(), plan.comm.peers().len());
        let root = match root {
            ROOT if is_inter => CollectiveRoot::Me,
            PROC_NULL if is_inter => CollectiveRoot::None,
            _ if (root as u32) < peers => CollectiveRoot::Peer(CommRank(root as u32)),
            _ => return refuse!(ERR_ROOT, "there is no rank {root} among {peers}"),
        };
        Ok(Self { root, ..plan })
    }

    fn is_root(&self) -> bool {
        self.root == CollectiveRoot::Me
            || (self.comm.remote.is_none() && self.root == CollectiveRoot::Peer(self.comm.rank))
    }

    /// `MPI_IN_PLACE` is for collectives within one group, and for the root alone if there is one.
    fn allows_in_place(&self) -> bool {
        self.comm.remote.is_none() && (self.root == CollectiveRoot::None || self.is_root())
    }

    fn give(&mut self, data: TypedBuffer) {
        self.sent = size(&data);
        self.giving = SendPlan::Whole(data);
    }

    fn begin(&self, form: OperationForm, persistent: Option<PersistentStart>) -> client::ClientRequest {
        let contribution = match &self.giving {
            SendPlan::Nothing => client::SharedBuffer::default(),
            SendPlan::Whole(data) => data.pack(),
            SendPlan::Parcel(blocks) => sparse_blocks::pack(blocks),
        };
        let &Self { kind, root, sent, received, ref shares, .. } = self;
        client::collective(
            &client::CollectiveCall { comm: self.comm.link, kind, root, sent, received, shares, persistent },
            form,
            contribution,
        )
    }

    pub fn run(&self) -> Result<()> {
        self.finish(progress::complete(self.begin(OperationForm::Blocking, None)).contributions)
    }

    pub fn start(self) -> ActiveOperation {
        Arc::new(self).start_as(None)
    }

    /// Gives what starts it again and again. Persistent collectives meet in the order of their making.
    pub fn into_persistent(self) -> impl Fn() -> Result<ActiveOperation> + Send + Sync {
        let (number, starts) = (client::reserve_persistent(self.comm.link), AtomicU64::new(0));
        let plan = Arc::new(self);
        move || {
            Ok(plan
                .start_as(Some(PersistentStart { number, earlier: starts.fetch_add(1, Ordering::Relaxed) })))
        }
    }

    fn start_as(self: &Arc<Self>, persistent: Option<PersistentStart>) -> ActiveOperation {
        ActiveOperation::new(
            self.begin(OperationForm::Nonblocking, persistent),
            CompletionWork::Collective(Some(self.clone())),
        )
    }

    pub fn finish(&self, mut contributions: MemberContributions) -> Result<()> {
        match &self.taking {
            ReceivePlan::Nothing => Ok(()),
            ReceivePlan::FromAll(cut, room) => {
                let peers = self.comm.peers().len();
                if self.kind == CollectiveKind::Alltoall
                    && self.comm.remote.is_none()
                    && let Some(blocks) = contributions.transposed(peers, self.comm.rank)
                {
                    return room.unpack(blocks);
                }
                let count = room.count / i64::from(peers);
                (0..peers).try_for_each(|peer| {
                    let block = self.cut(*cut, contributions.of_peer(CommRank(peer)));
                    room.unpack_items(i64::from(peer) * count, count, block)
                })
            }
            ReceivePlan::FromSome(picks) => picks.iter().try_for_each(|(peer, cut, room)| {
                let data = self.cut(*cut, contributions.of_peer(*peer));
                room.unpack(data)?;
                let must_fill = self.kind == CollectiveKind::Bcast && RealMpi::Mpich.is_current();
                ensure!(
                    !must_fill || data.len() == room.len(),
                    ERR_OTHER,
                    "the root has sent only {} bytes",
                    data.len()
                );
                Ok(())
            }),
            ReceivePlan::Reduced { combiner, peers, start, room } => {
                let mut lengths = (0..*peers).map(|peer| contributions.of_peer(CommRank(peer)).len());
                // Looking at all of them in every rank would take quadratic time.
                let (first, last) = (lengths.next(), lengths.next_back());
                ensure!(
                    last.is_none() || first == last,
                    ERR_TRUNCATE,
                    "the ranks reduce data of different sizes"
                );
                let reduced = contributions.reduce(*peers, |earlier, later| combiner.combine(earlier, later));
                match reduced.get(*start..start + room.len()) {
                    Some(own) => room.unpack(own),
                    None => refuse!(ERR_TRUNCATE, "the ranks reduce data of different sizes"),
                }
            }
        }
    }

    #[inline]
    fn cut<'a>(&self, cut: ContributionSlice, contribution: &'a [u8]) -> &'a [u8] {
        match cut {
            ContributionSlice::Whole => contribution,
            ContributionSlice::OwnBlock => {
                let len = contribution.len() / self.comm.local.len() as usize;
                &contribution[self.comm.rank.index() * len..][..len]
            }
            ContributionSlice::Slot(slot) => {
                sparse_blocks::find(contribution, sparse_blocks::key(self.comm.rank, slot))
                    .unwrap_or_default()
            }
        }
    }
}
