! mpi_f08 without error arguments, with and without buffers, and with an array section that is not contiguous.
program modern_fortran
    use mpi_f08
    implicit none
    integer :: rank, i
    integer, asynchronous :: data(10)
    type(MPI_Comm) :: reversed
    type(MPI_Request) :: request

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed)
    data = [(i * (1 - rank), i = 1, 10)]
    if (rank == 0) then
        call MPI_Send(data(1:10:2), 5, MPI_INTEGER, 0, 3, reversed)
    else
        call MPI_Irecv(data, 10, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        if (any(data(1:5) /= [1, 3, 5, 7, 9])) error stop 'wrong data'
    end if
    call MPI_Barrier(reversed)
    call MPI_Comm_free(reversed)
    call MPI_Finalize()
end program modern_fortran
