! usage: planted CASE [fixed]
! Each case has one reason to be slow, which `fixed` removes.
module physics
  implicit none
  real(8), allocatable :: grid(:, :)
contains
  subroutine advect(seconds)
    real(8), intent(in) :: seconds
    real(8) :: began, now
    call cpu_time(began)
    now = began
    do while (now < began + seconds)
      grid(2:, :) = 0.5d0*(grid(2:, :) + grid(:size(grid, 1) - 1, :))
      call cpu_time(now)
    end do
  end subroutine

  subroutine radiate(seconds)
    real(8), intent(in) :: seconds
    real(8) :: began, now
    call cpu_time(began)
    now = began
    do while (now < began + seconds)
      grid = sqrt(grid + 1)
      call cpu_time(now)
    end do
  end subroutine
end module

program planted
  use mpi_f08
  use physics
  implicit none
  character(32) :: name
  logical :: fixed
  integer :: rank, ranks, step, heavy
  real(8) :: total

  call get_command_argument(1, name)
  fixed = command_argument_count() > 1
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  allocate (grid(128, 128), source=1d0)
  do step = 1, 20
    heavy = merge(mod(step, ranks), ranks - 1, name == 'turns')
    call advect(0.03d0)
    if (name /= 'even') call radiate(merge(0.024d0/ranks, merge(0.024d0, 0d0, rank == heavy), fixed))
    total = grid(1, 1)
    if (name == 'two_sites') then
      if (rank == 1) call MPI_Recv(total, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      call MPI_Send(total, 1, MPI_REAL8, 1 - rank, 0, MPI_COMM_WORLD)
      if (rank == 0) call MPI_Recv(total, 1, MPI_REAL8, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    else
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
    end if
  end do
  call MPI_Finalize()
end program
