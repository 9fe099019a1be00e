! Where Fortran differs from C: MPI_Pcontrol has no error argument, indices start at 1, strings carry hidden lengths,
! clocks are functions, and attributes bypass the C functions.
#include "binding.h"
program irregular_signatures
    USE_BINDING
    implicit none
    INCLUDE_BINDING
    integer :: rank, ierror, tag, which, length, data(3, 3)
    integer(MPI_ADDRESS_KIND) :: upper_bound
    logical :: found
    character(MPI_MAX_OBJECT_NAME) :: name
    double precision :: before
    HANDLE(MPI_Request) :: requests(3)
    STATUS(status)

    call MPI_Init(ierror)
    before = MPI_Wtime()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    call MPI_Pcontrol(1)

    ! Only the second of three receives can complete before the barrier. The message with tag n has n integers.
    data = 0
    if (rank == 0) then
        do tag = 1, 3
            call MPI_Irecv(data(1, tag), 3, MPI_INTEGER, 1, tag, MPI_COMM_WORLD, requests(tag), ierror)
        end do
        call MPI_Waitany(3, requests, which, status, ierror)
        print '(a, i0)', 'tag ', TAG_OF(status)
        call MPI_Barrier(MPI_COMM_WORLD, ierror)
        call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, ierror)
    else
        call MPI_Send(data, 2, MPI_INTEGER, 0, 2, MPI_COMM_WORLD, ierror)
        call MPI_Barrier(MPI_COMM_WORLD, ierror)
        call MPI_Send(data, 1, MPI_INTEGER, 0, 1, MPI_COMM_WORLD, ierror)
        call MPI_Send(data, 3, MPI_INTEGER, 0, 3, MPI_COMM_WORLD, ierror)
    end if

    call MPI_Comm_set_name(MPI_COMM_WORLD, 'everyone', ierror)
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, ierror)
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, upper_bound, found, ierror)
    if (name /= 'everyone' .or. length /= 8) error stop 'wrong name'
    if (.not. found .or. upper_bound < 32767) error stop 'wrong attribute'
    if (MPI_Wtime() < before .or. MPI_Wtime() > before + 1000) error stop 'wrong clock'
    call MPI_Finalize(ierror)
end program irregular_signatures
