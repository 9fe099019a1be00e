! usage: mpirun -n 2 null_send ITERATIONS
! The null case of callcost.c, through the `mpi` module.
program null_send
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use mpi, only: MPI_Barrier, MPI_COMM_WORLD, MPI_Comm_rank, MPI_DOUBLE_PRECISION, MPI_Finalize, MPI_Init, &
                   MPI_PROC_NULL, MPI_Send
    implicit none (type, external)
    character(len=20) :: argument
    integer :: iterations, rank, error
    integer(int64) :: start, finish, rate

    call get_command_argument(1, argument)
    read (argument, *) iterations
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)

    call send(iterations/100)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call system_clock(start, rate)
    call send(iterations)
    call system_clock(finish)
    call MPI_Finalize(error)
    if (rank == 0) print "(a, i0, a, f0.2)", "calls=", iterations, " ns=", 1e9_real64*(finish - start)/rate/iterations

contains

    subroutine send(times)
        integer, intent(in) :: times
        real(real64), parameter :: payload = 1
        integer :: i

        do i = 1, times
            call MPI_Send(payload, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, error)
        end do
    end subroutine send

end program null_send
