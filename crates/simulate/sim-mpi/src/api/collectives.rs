//! Collectives, each in its blocking, non-blocking and persistent form.

use rankscope_mpi_types::*;
use rankscope_sim_client::CollectiveKind::*;

use crate::collective::sides::CollectiveSide::{Equal, Typed, Varied};
use crate::collective::{CollectivePlan, ReductionArguments};
use crate::hints::InfoObject;
use crate::request;

/// Each entry has the three names, the parameters before the communicator, and the plan.
macro_rules! collectives {
    ($(
        pub fn $blocking:ident(..);
        pub fn $nonblocking:ident(..);
        pub fn $persistent:ident(..);
        ($($param:ident: $type:ty),*; $comm:ident) => $plan:expr;
    )*) => {$(
        pub fn $blocking($($param: $type,)* $comm: Comm) -> Result<()> {
            $plan?.run()
        }

        pub fn $nonblocking($($param: $type,)* $comm: Comm) -> Result<Request> {
            request::publish(ObjectHandle::Comm($comm), $plan?.start())
        }

        pub fn $persistent($($param: $type,)* $comm: Comm, info: Info) -> Result<Request> {
            InfoObject::given(info)?;
            request::persistent($comm, $plan?.into_persistent())
        }
    )*};
}

collectives! {
    pub fn barrier(..);
    pub fn ibarrier(..);
    pub fn barrier_init(..);
    (; comm) =>
        CollectivePlan::empty(Barrier, comm);

    pub fn bcast(..);
    pub fn ibcast(..);
    pub fn bcast_init(..);
    (buffer: UserBuffer, count: i64, datatype: Datatype, root: i32; comm) =>
        CollectivePlan::broadcast(Equal(buffer, count, datatype), root, comm);

    pub fn gather(..);
    pub fn igather(..);
    pub fn gather_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        CollectivePlan::gather(Gather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn gatherv(..);
    pub fn igatherv(..);
    pub fn gatherv_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype, root: i32; comm) =>
        CollectivePlan::gather(Gatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), root, comm);

    pub fn scatter(..);
    pub fn iscatter(..);
    pub fn scatter_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        CollectivePlan::scatter(Scatter, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn scatterv(..);
    pub fn iscatterv(..);
    pub fn scatterv_init(..);
    (sendbuf: UserBuffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        CollectivePlan::scatter(Scatterv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn allgather(..);
    pub fn iallgather(..);
    pub fn allgather_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype; comm) =>
        CollectivePlan::allgather(Allgather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn allgatherv(..);
    pub fn iallgatherv(..);
    pub fn allgatherv_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        CollectivePlan::allgather(Allgatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn alltoall(..);
    pub fn ialltoall(..);
    pub fn alltoall_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype; comm) =>
        CollectivePlan::alltoall(Alltoall, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn alltoallv(..);
    pub fn ialltoallv(..);
    pub fn alltoallv_init(..);
    (sendbuf: UserBuffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        CollectivePlan::alltoall(Alltoallv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn alltoallw(..);
    pub fn ialltoallw(..);
    pub fn alltoallw_init(..);
    (sendbuf: UserBuffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtypes: Array<Datatype>,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtypes: Array<Datatype>; comm) =>
        CollectivePlan::alltoall(Alltoallw, Typed(sendbuf, sendcounts, sdispls, sendtypes),
            Typed(recvbuf, recvcounts, rdispls, recvtypes), comm);

    pub fn neighbor_allgather(..);
    pub fn ineighbor_allgather(..);
    pub fn neighbor_allgather_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype; comm) =>
        CollectivePlan::neighborhood(NeighborAllgather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn neighbor_allgatherv(..);
    pub fn ineighbor_allgatherv(..);
    pub fn neighbor_allgatherv_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        CollectivePlan::neighborhood(NeighborAllgatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn neighbor_alltoall(..);
    pub fn ineighbor_alltoall(..);
    pub fn neighbor_alltoall_init(..);
    (sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype,
     recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype; comm) =>
        CollectivePlan::neighborhood(NeighborAlltoall, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn neighbor_alltoallv(..);
    pub fn ineighbor_alltoallv(..);
    pub fn neighbor_alltoallv_init(..);
    (sendbuf: UserBuffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        CollectivePlan::neighborhood(NeighborAlltoallv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn neighbor_alltoallw(..);
    pub fn ineighbor_alltoallw(..);
    pub fn neighbor_alltoallw_init(..);
    (sendbuf: UserBuffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtypes: Array<Datatype>,
     recvbuf: UserBuffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtypes: Array<Datatype>; comm) =>
        CollectivePlan::neighborhood(NeighborAlltoallw, Typed(sendbuf, sendcounts, sdispls, sendtypes),
            Typed(recvbuf, recvcounts, rdispls, recvtypes), comm);

    pub fn reduce(..);
    pub fn ireduce(..);
    pub fn reduce_init(..);
    (send: UserBuffer, receive: UserBuffer, count: i64, datatype: Datatype, op: OpHandle, root: i32; comm) =>
        CollectivePlan::reduce(ReductionArguments { send, receive, datatype, op }, count, root, comm);

    pub fn allreduce(..);
    pub fn iallreduce(..);
    pub fn allreduce_init(..);
    (send: UserBuffer, receive: UserBuffer, count: i64, datatype: Datatype, op: OpHandle; comm) =>
        CollectivePlan::allreduce(ReductionArguments { send, receive, datatype, op }, count, comm);

    pub fn reduce_scatter_block(..);
    pub fn ireduce_scatter_block(..);
    pub fn reduce_scatter_block_init(..);
    (send: UserBuffer, receive: UserBuffer, count: i64, datatype: Datatype, op: OpHandle; comm) =>
        CollectivePlan::reduce_scatter_block(ReductionArguments { send, receive, datatype, op }, count, comm);

    pub fn reduce_scatter(..);
    pub fn ireduce_scatter(..);
    pub fn reduce_scatter_init(..);
    (send: UserBuffer, receive: UserBuffer, counts: Array<i64>, datatype: Datatype, op: OpHandle; comm) =>
        CollectivePlan::reduce_scatter(ReductionArguments { send, receive, datatype, op }, counts, comm);

    pub fn scan(..);
    pub fn iscan(..);
    pub fn scan_init(..);
    (send: UserBuffer, receive: UserBuffer, count: i64, datatype: Datatype, op: OpHandle; comm) =>
        CollectivePlan::scan(Scan, ReductionArguments { send, receive, datatype, op }, count, comm);

    pub fn exscan(..);
    pub fn iexscan(..);
    pub fn exscan_init(..);
    (send: UserBuffer, receive: UserBuffer, count: i64, datatype: Datatype, op: OpHandle; comm) =>
        CollectivePlan::scan(Exscan, ReductionArguments { send, receive, datatype, op }, count, comm);
}
