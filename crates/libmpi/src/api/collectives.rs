//! Collectives, each in its blocking, non-blocking and persistent form.

use rankscope_link::CollectiveKind::*;
use rankscope_mpi_types::*;

use crate::collective::sides::Side::{Equal, Typed, Varied};
use crate::collective::{Operands, Plan};
use crate::hints::Hints;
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
            request::publish(Object::Comm($comm), $plan?.start())
        }

        pub fn $persistent($($param: $type,)* $comm: Comm, info: Info) -> Result<Request> {
            Hints::given(info)?;
            request::persistent($comm, $plan?.into_persistent())
        }
    )*};
}

collectives! {
    pub fn barrier(..);
    pub fn ibarrier(..);
    pub fn barrier_init(..);
    (; comm) =>
        Plan::empty(Barrier, comm);

    pub fn bcast(..);
    pub fn ibcast(..);
    pub fn bcast_init(..);
    (buffer: Buffer, count: i64, datatype: Datatype, root: i32; comm) =>
        Plan::broadcast(Equal(buffer, count, datatype), root, comm);

    pub fn gather(..);
    pub fn igather(..);
    pub fn gather_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        Plan::gather(Gather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn gatherv(..);
    pub fn igatherv(..);
    pub fn gatherv_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype, root: i32; comm) =>
        Plan::gather(Gatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), root, comm);

    pub fn scatter(..);
    pub fn iscatter(..);
    pub fn scatter_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        Plan::scatter(Scatter, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn scatterv(..);
    pub fn iscatterv(..);
    pub fn scatterv_init(..);
    (sendbuf: Buffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype, root: i32; comm) =>
        Plan::scatter(Scatterv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Equal(recvbuf, recvcount, recvtype), root, comm);

    pub fn allgather(..);
    pub fn iallgather(..);
    pub fn allgather_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype; comm) =>
        Plan::allgather(Allgather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn allgatherv(..);
    pub fn iallgatherv(..);
    pub fn allgatherv_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        Plan::allgather(Allgatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn alltoall(..);
    pub fn ialltoall(..);
    pub fn alltoall_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype; comm) =>
        Plan::alltoall(Alltoall, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn alltoallv(..);
    pub fn ialltoallv(..);
    pub fn alltoallv_init(..);
    (sendbuf: Buffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        Plan::alltoall(Alltoallv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn alltoallw(..);
    pub fn ialltoallw(..);
    pub fn alltoallw_init(..);
    (sendbuf: Buffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtypes: Array<Datatype>,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtypes: Array<Datatype>; comm) =>
        Plan::alltoall(Alltoallw, Typed(sendbuf, sendcounts, sdispls, sendtypes),
            Typed(recvbuf, recvcounts, rdispls, recvtypes), comm);

    pub fn neighbor_allgather(..);
    pub fn ineighbor_allgather(..);
    pub fn neighbor_allgather_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype; comm) =>
        Plan::neighborhood(NeighborAllgather, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn neighbor_allgatherv(..);
    pub fn ineighbor_allgatherv(..);
    pub fn neighbor_allgatherv_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        Plan::neighborhood(NeighborAllgatherv, Equal(sendbuf, sendcount, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn neighbor_alltoall(..);
    pub fn ineighbor_alltoall(..);
    pub fn neighbor_alltoall_init(..);
    (sendbuf: Buffer, sendcount: i64, sendtype: Datatype,
     recvbuf: Buffer, recvcount: i64, recvtype: Datatype; comm) =>
        Plan::neighborhood(NeighborAlltoall, Equal(sendbuf, sendcount, sendtype),
            Equal(recvbuf, recvcount, recvtype), comm);

    pub fn neighbor_alltoallv(..);
    pub fn ineighbor_alltoallv(..);
    pub fn neighbor_alltoallv_init(..);
    (sendbuf: Buffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtype: Datatype,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtype: Datatype; comm) =>
        Plan::neighborhood(NeighborAlltoallv, Varied(sendbuf, sendcounts, sdispls, sendtype),
            Varied(recvbuf, recvcounts, rdispls, recvtype), comm);

    pub fn neighbor_alltoallw(..);
    pub fn ineighbor_alltoallw(..);
    pub fn neighbor_alltoallw_init(..);
    (sendbuf: Buffer, sendcounts: Array<i64>, sdispls: Array<i64>, sendtypes: Array<Datatype>,
     recvbuf: Buffer, recvcounts: Array<i64>, rdispls: Array<i64>, recvtypes: Array<Datatype>; comm) =>
        Plan::neighborhood(NeighborAlltoallw, Typed(sendbuf, sendcounts, sdispls, sendtypes),
            Typed(recvbuf, recvcounts, rdispls, recvtypes), comm);

    pub fn reduce(..);
    pub fn ireduce(..);
    pub fn reduce_init(..);
    (send: Buffer, receive: Buffer, count: i64, datatype: Datatype, op: Op, root: i32; comm) =>
        Plan::reduce(Operands { send, receive, datatype, op }, count, root, comm);

    pub fn allreduce(..);
    pub fn iallreduce(..);
    pub fn allreduce_init(..);
    (send: Buffer, receive: Buffer, count: i64, datatype: Datatype, op: Op; comm) =>
        Plan::allreduce(Operands { send, receive, datatype, op }, count, comm);

    pub fn reduce_scatter_block(..);
    pub fn ireduce_scatter_block(..);
    pub fn reduce_scatter_block_init(..);
    (send: Buffer, receive: Buffer, count: i64, datatype: Datatype, op: Op; comm) =>
        Plan::reduce_scatter_block(Operands { send, receive, datatype, op }, count, comm);

    pub fn reduce_scatter(..);
    pub fn ireduce_scatter(..);
    pub fn reduce_scatter_init(..);
    (send: Buffer, receive: Buffer, counts: Array<i64>, datatype: Datatype, op: Op; comm) =>
        Plan::reduce_scatter(Operands { send, receive, datatype, op }, counts, comm);

    pub fn scan(..);
    pub fn iscan(..);
    pub fn scan_init(..);
    (send: Buffer, receive: Buffer, count: i64, datatype: Datatype, op: Op; comm) =>
        Plan::scan(Scan, Operands { send, receive, datatype, op }, count, comm);

    pub fn exscan(..);
    pub fn iexscan(..);
    pub fn exscan_init(..);
    (send: Buffer, receive: Buffer, count: i64, datatype: Datatype, op: Op; comm) =>
        Plan::scan(Exscan, Operands { send, receive, datatype, op }, count, comm);
}
