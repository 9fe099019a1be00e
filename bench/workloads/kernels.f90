! Five kernels of different weights, for comparing profiles. Build it with -fno-inline, as perf reports by symbol.
module kernels
  implicit none
  integer, parameter :: n = 200
  real(8) :: a(n, n) = 1, b(n, n) = 2, c(n, n) = 0
contains
  subroutine smooth()
    integer :: sweep
    do sweep = 1, 150
      c(2:n - 1, 2:n - 1) = 0.25d0*(a(:n - 2, 2:n - 1) + a(3:, 2:n - 1) + b(2:n - 1, :n - 2) + c(2:n - 1, 3:))
    end do
  end subroutine

  subroutine multiply()
    integer :: j, k
    do j = 1, n
      do k = 1, n
        c(:, j) = c(:, j) + 1d-3*a(:, k)*b(k, j)
      end do
    end do
  end subroutine

  subroutine normalise()
    integer :: sweep
    do sweep = 1, 20
      a = 1 + a/sqrt(1 + c*c)/2
    end do
  end subroutine

  subroutine recur()
    integer :: i, j, sweep
    do sweep = 1, 15
      do j = 1, n
        do i = 2, n
          b(i, j) = 1 + 0.5d0*b(i - 1, j)
        end do
      end do
    end do
  end subroutine

  subroutine radiate()
    c = exp(-c/100) + log(1 + b)
  end subroutine
end module

program profile
  use mpi_f08
  use kernels
  implicit none
  integer :: step

  call MPI_Init()
  do step = 1, 900
    call smooth()
    call multiply()
    call normalise()
    call recur()
    call radiate()
    call MPI_Allreduce(MPI_IN_PLACE, c, n, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD)
  end do
  call MPI_Finalize()
end program
