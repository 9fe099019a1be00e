//! OTF2's numbers, under their names in its headers.

pub const UNDEFINED: u32 = u32::MAX;
pub const COLLECTIVE_ROOT_SELF: u32 = u32::MAX - 1;
pub const COLLECTIVE_ROOT_THIS_GROUP: u32 = u32::MAX - 2;

pub const MEASUREMENT_ON: u8 = 1;
pub const MEASUREMENT_OFF: u8 = 2;

pub const LOCK_EXCLUSIVE: u8 = 0;
pub const LOCK_SHARED: u8 = 1;
pub const RMA_SYNC_LEVEL_NONE: u32 = 0;
pub const RMA_SYNC_LEVEL_PROCESS_AND_MEMORY: u32 = 3;
pub const RMA_SYNC_TYPE_MEMORY: u8 = 0;
pub const RMA_ATOMIC_TYPE_ACCUMULATE: u8 = 0;
pub const RMA_ATOMIC_TYPE_COMPARE_AND_SWAP: u8 = 3;
pub const RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE: u8 = 7;

pub const TYPE_INT64: u8 = 8;
pub const LOCATION_GROUP_TYPE_PROCESS: u8 = 1;
pub const LOCATION_TYPE_CPU_THREAD: u8 = 1;
pub const GROUP_TYPE_COMM_LOCATIONS: u8 = 4;
pub const GROUP_TYPE_COMM_GROUP: u8 = 5;
pub const GROUP_TYPE_COMM_SELF: u8 = 6;

pub const PARADIGM_USER: u8 = 1;
pub const PARADIGM_MPI: u8 = 4;
pub const PARADIGM_MEASUREMENT_SYSTEM: u8 = 6;

pub const REGION_ROLE_FUNCTION: u8 = 1;
pub const REGION_ROLE_CODE: u8 = 4;
pub const REGION_ROLE_BARRIER: u8 = 15;
pub const REGION_ROLE_COLL_ONE2ALL: u8 = 23;
pub const REGION_ROLE_COLL_ALL2ONE: u8 = 24;
pub const REGION_ROLE_COLL_ALL2ALL: u8 = 25;
pub const REGION_ROLE_COLL_OTHER: u8 = 26;
pub const REGION_ROLE_FILE_IO: u8 = 27;
pub const REGION_ROLE_POINT2POINT: u8 = 28;
pub const REGION_ROLE_RMA: u8 = 29;
pub const REGION_ROLE_ARTIFICIAL: u8 = 31;

/// `OTF2_COLLECTIVE_OP_*`. It has none for neighbourhood collectives.
pub fn collective_op(kind: rankscope_mpi_spec::CollectiveKind) -> Option<u8> {
    use rankscope_mpi_spec::CollectiveKind::*;
    Some(match kind {
        Barrier | WinFence => 0,
        Bcast => 1,
        Gather => 2,
        Gatherv => 3,
        Scatter => 4,
        Scatterv => 5,
        Allgather => 6,
        Allgatherv => 7,
        Alltoall => 8,
        Alltoallv => 9,
        Alltoallw => 10,
        Allreduce => 11,
        Reduce => 12,
        ReduceScatter => 13,
        Scan => 14,
        Exscan => 15,
        ReduceScatterBlock => 16,
        CommCreate | WinCreate => 17,
        WinFree => 18,
        NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => {
            return None;
        }
    })
}

/// The whole numbers that rankscope attaches to an `Enter`. Each has its place in [`ATTRIBUTES`] as its id.
#[derive(Clone, Copy)]
pub enum Otf2Attribute {
    FailedPolls,
    NeverReturned,
    Value,
    PolledRegion,
    TimeInPolls,
    IdleInLongGaps,
    WorkInLongGaps,
}

/// Names and descriptions.
pub const ATTRIBUTES: [(&str, &str); 7] = [
    ("failed_polls", "How many polls in a row found nothing"),
    ("never_returned", "The rank was still in this call when it was last heard of"),
    ("value", "The number that the program logged with its event"),
    ("polled_region", "The region of the first poll"),
    ("time_in_polls", "Nanoseconds inside the polls"),
    ("idle_in_long_gaps", "Nanoseconds without work in long gaps between the polls"),
    ("work_in_long_gaps", "Nanoseconds of work in long gaps between the polls"),
];
