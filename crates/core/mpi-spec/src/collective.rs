//! Which way each collective's data flows, and so which of its arguments MPI ignores.

use crate::numbered_enum;

numbered_enum! {
    /// A collective operation, in any of its forms.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum CollectiveKind {
        Barrier = 0,
        Bcast = 1,
        Gather = 2,
        Gatherv = 3,
        Scatter = 4,
        Scatterv = 5,
        Allgather = 6,
        Allgatherv = 7,
        Alltoall = 8,
        Alltoallv = 9,
        Alltoallw = 10,
        Reduce = 11,
        Allreduce = 12,
        ReduceScatter = 13,
        ReduceScatterBlock = 14,
        Scan = 15,
        Exscan = 16,
        NeighborAllgather = 17,
        NeighborAllgatherv = 18,
        NeighborAlltoall = 19,
        NeighborAlltoallv = 20,
        NeighborAlltoallw = 21,
        /// Making a communicator: on the parent, or on the new one if its members share no parent.
        CommCreate = 22,
        /// On the communicator that the window is made from.
        WinCreate = 23,
        /// On the window.
        WinFence = 24,
        /// On the window.
        WinFree = 25,
    }
}

/// Who contributes data to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    None,
    FromRoot,
    ToRoot,
    AllToAll,
    /// Each member to those of higher rank.
    Prefix,
    Neighbors,
}

/// A rank's part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectivePlace {
    /// Not the root, or the collective has none.
    Member,
    /// The root of an intracommunicator, which also plays a member's part.
    Root,
    /// It passed `MPI_ROOT` on an intercommunicator.
    RemoteRoot,
    /// It passed `MPI_PROC_NULL` on an intercommunicator.
    Idle,
}

impl CollectiveKind {
    pub fn flow(self) -> Flow {
        use CollectiveKind::*;
        match self {
            Barrier | CommCreate | WinCreate | WinFence | WinFree => Flow::None,
            Bcast | Scatter | Scatterv => Flow::FromRoot,
            Gather | Gatherv | Reduce => Flow::ToRoot,
            Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw | Allreduce | ReduceScatter
            | ReduceScatterBlock => Flow::AllToAll,
            Scan | Exscan => Flow::Prefix,
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv
            | NeighborAlltoallw => Flow::Neighbors,
        }
    }

    /// Whether the size that a rank sends may differ from one peer to the next.
    pub fn sends_by_peer(self) -> bool {
        use CollectiveKind::*;
        matches!(self, Scatterv | Alltoallv | Alltoallw | ReduceScatter) || self.flow() == Flow::Neighbors
    }

    /// Whether the size that a rank receives may differ from one peer to the next.
    pub fn receives_by_peer(self) -> bool {
        use CollectiveKind::*;
        matches!(self, Gatherv | Allgatherv | Alltoallv | Alltoallw) || self.flow() == Flow::Neighbors
    }

    /// Whether the send buffer holds one block of a common size for each peer, rather than one for all.
    pub fn sends_equal_blocks(self) -> bool {
        matches!(self, Self::Scatter | Self::Alltoall | Self::ReduceScatterBlock)
    }

    /// Whether a rank in `place` sends. If not, MPI ignores its send arguments. In place they are
    /// ignored too, and the receive arguments describe the data.
    pub fn sends(self, place: CollectivePlace) -> bool {
        self.takes_part(place, Flow::FromRoot)
    }

    /// Whether a rank in `place` receives. If not, MPI ignores its receive arguments.
    pub fn receives(self, place: CollectivePlace) -> bool {
        self.takes_part(place, Flow::ToRoot)
    }

    /// `roots_side` is the flow in which the side in question belongs to the root alone.
    fn takes_part(self, place: CollectivePlace, roots_side: Flow) -> bool {
        match (self.flow(), place) {
            (Flow::None, _) | (_, CollectivePlace::Idle) => false,
            (flow, CollectivePlace::Member) => flow != roots_side,
            (flow, CollectivePlace::RemoteRoot) => flow == roots_side,
            (_, CollectivePlace::Root) => true,
        }
    }
}
