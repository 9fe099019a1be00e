! Fortran's MPI_IN_PLACE, MPI_BOTTOM and ignored statuses are variables, which only the binding can recognise.
#include "binding.h"
program sentinels
    USE_BINDING
    implicit none
    INCLUDE_BINDING
    integer :: rank, peer, ierror, sums(3), gathered(4), received(5)
    integer, volatile :: absolute(5)
    integer(MPI_ADDRESS_KIND) :: addresses(1)
    HANDLE(MPI_Datatype) :: at_address, types(1)
    HANDLE(MPI_Request) :: requests(2)

    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    peer = 1 - rank

    sums = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror) ! site: allreduce
    gathered = rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered, 2, MPI_INTEGER, MPI_COMM_WORLD, ierror)

    absolute = 10 + rank
    types(1) = MPI_INTEGER
    call MPI_Get_address(absolute, addresses(1), ierror)
    call MPI_Type_create_struct(1, [5], addresses, types, at_address, ierror)
    call MPI_Type_commit(at_address, ierror)
    call MPI_Irecv(received, 5, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(1), ierror)
    call MPI_Isend(MPI_BOTTOM, 1, at_address, peer, 1, MPI_COMM_WORLD, requests(2), ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
    call MPI_Sendrecv_replace(received, 4, MPI_INTEGER, peer, 2, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &
                              MPI_STATUS_IGNORE, ierror)

    print '(a, i0, a, *(1x, i0))', 'rank ', rank, ':', sums, gathered, received
    call MPI_Type_free(at_address, ierror)
    call MPI_Finalize(ierror)
end program sentinels
