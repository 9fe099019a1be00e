! 100 exchanges from Fortran and 7 from C, with MPI_Init in C and MPI_Finalize in Fortran. Calls to pmpi_ stay hidden.
#include "binding.h"
program mixed_languages
    USE_BINDING
    implicit none
    INCLUDE_BINDING
    interface
        subroutine start_in_c() bind(c)
        end subroutine start_in_c
    end interface
    integer :: rank, i, ierror, out(2), in(2)
    HANDLE(MPI_Datatype) :: types(2)

    call start_in_c()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    out = rank
    do i = 1, 100
        call MPI_Sendrecv(out, 1, MPI_INTEGER, 1 - rank, 0, in, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, &
                          MPI_STATUS_IGNORE, ierror)
    end do

    ! The bindings ask for the communicator's size to convert these arrays.
    types = MPI_INTEGER
    call MPI_Alltoallw(out, [1, 1], [0, 4], types, in, [1, 1], [0, 4], types, MPI_COMM_WORLD, ierror)
    call MPI_Allgatherv(out, 1, MPI_INTEGER, in, [1, 1], [0, 1], MPI_INTEGER, MPI_COMM_WORLD, ierror)
    if (any(in /= [0, 1])) error stop 'wrong data'

    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    call PMPI_Barrier(MPI_COMM_WORLD, ierror)
    call PMPI_Bcast(out, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
    call MPI_Finalize(ierror)
end program mixed_languages
