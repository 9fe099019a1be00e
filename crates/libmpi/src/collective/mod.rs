//! Collectives. Each member contributes one buffer, and then takes what is meant for it from the others'.

mod movement;
mod parcel;
mod reduction;
pub mod sides;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rankscope_link::{
    self as link, Bytes, CollectiveKind, CommRank, Contributions, Form, PersistentStart, Root, Share,
};
use rankscope_mpi_types::*;

pub use self::reduction::Operands;
use crate::communicator::{self, Communicator};
use crate::datatype::region::Region;
use crate::operation::Combiner;
use crate::request::progress;
use crate::request::underway::{Ending, Underway};

/// A rank's part in a collective. It does not refer to the call's arguments, so it can be started again and again.
pub struct Plan {
    comm: Arc<Communicator>,
    kind: CollectiveKind,
    root: Root,
    sent: Bytes,
    received: Bytes,
    shares: Vec<Share>,
    giving: Giving,
    taking: Taking,
}

enum Giving {
    Nothing,
    Whole(Region),
    Parcel(Vec<(i64, Region)>),
}

enum Taking {
    Nothing,
    /// From every peer, into equal blocks.
    FromAll(Cut, Region),
    FromSome(Vec<(CommRank, Cut, Region)>),
    /// The reduction over the first `peers`, from a byte on.
    Reduced {
        combiner: Combiner,
        peers: u32,
        start: usize,
        room: Region,
    },
}

/// The part of a contribution that is meant for this rank.
#[derive(Clone, Copy)]
enum Cut {
    Whole,
    /// Of one equal block for each member of this rank's group.
    OwnBlock,
    /// Of a parcel.
    Slot(u32),
}

fn size(region: &Region) -> Bytes {
    Bytes(region.len() as u64)
}

impl Plan {
    pub fn empty(kind: CollectiveKind, comm: Comm) -> Result<Self> {
        Ok(Self {
            comm: communicator::get(comm)?,
            kind,
            root: Root::None,
            sent: Bytes::ZERO,
            received: Bytes::ZERO,
            shares: Vec::new(),
            giving: Giving::Nothing,
            taking: Taking::Nothing,
        })
    }

    fn rooted(kind: CollectiveKind, root: i32, comm: Comm) -> Result<Self> {
        let plan = Self::empty(kind, comm)?;
        let (is_inter, peers) = (plan.comm.remote.is_some(), plan.comm.peers().len());
        let root = match root {
            ROOT if is_inter => Root::Me,
            PROC_NULL if is_inter => Root::None,
            _ if (root as u32) < peers => Root::Peer(CommRank(root as u32)),
            _ => return refuse!(ERR_ROOT, "there is no rank {root} among {peers}"),
        };
        Ok(Self { root, ..plan })
    }

    fn is_root(&self) -> bool {
        self.root == Root::Me || (self.comm.remote.is_none() && self.root == Root::Peer(self.comm.rank))
    }

    /// `MPI_IN_PLACE` is for collectives within one group, and for the root alone if there is one.
    fn allows_in_place(&self) -> bool {
        self.comm.remote.is_none() && (self.root == Root::None || self.is_root())
    }

    fn give(&mut self, data: Region) {
        self.sent = size(&data);
        self.giving = Giving::Whole(data);
    }

    fn begin(&self, form: Form, persistent: Option<PersistentStart>) -> link::Request {
        let contribution = match &self.giving {
            Giving::Nothing => link::Buffer::default(),
            Giving::Whole(data) => data.pack(),
            Giving::Parcel(blocks) => parcel::pack(blocks),
        };
        let &Self { kind, root, sent, received, ref shares, .. } = self;
        link::collective(
            &link::Collective { comm: self.comm.link, kind, root, sent, received, shares, persistent },
            form,
            contribution,
        )
    }

    pub fn run(&self) -> Result<()> {
        self.finish(progress::complete(self.begin(Form::Blocking, None)).contributions)
    }

    pub fn start(self) -> Underway {
        Arc::new(self).start_as(None)
    }

    /// Gives what starts it again and again. Persistent collectives meet in the order of their making.
    pub fn into_persistent(self) -> impl Fn() -> Result<Underway> + Send + Sync {
        let (number, starts) = (link::reserve_persistent(self.comm.link), AtomicU64::new(0));
        let plan = Arc::new(self);
        move || {
            Ok(plan
                .start_as(Some(PersistentStart { number, earlier: starts.fetch_add(1, Ordering::Relaxed) })))
        }
    }

    fn start_as(self: &Arc<Self>, persistent: Option<PersistentStart>) -> Underway {
        Underway::new(self.begin(Form::Nonblocking, persistent), Ending::Collective(Some(self.clone())))
    }

    pub fn finish(&self, mut contributions: Contributions) -> Result<()> {
        match &self.taking {
            Taking::Nothing => Ok(()),
            Taking::FromAll(cut, room) => {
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
            Taking::FromSome(picks) => picks.iter().try_for_each(|(peer, cut, room)| {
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
            Taking::Reduced { combiner, peers, start, room } => {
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
    fn cut<'a>(&self, cut: Cut, contribution: &'a [u8]) -> &'a [u8] {
        match cut {
            Cut::Whole => contribution,
            Cut::OwnBlock => {
                let len = contribution.len() / self.comm.local.len() as usize;
                &contribution[self.comm.rank.index() * len..][..len]
            }
            Cut::Slot(slot) => {
                parcel::find(contribution, parcel::key(self.comm.rank, slot)).unwrap_or_default()
            }
        }
    }
}
