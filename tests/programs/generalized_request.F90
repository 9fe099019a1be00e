! The callbacks of a generalized request get the program's own variable as their state.
module counting
  use mpi
  implicit none
contains
  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    status(MPI_TAG) = int(state)
    call MPI_Status_set_cancelled(status, .false., ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    state = state + 100
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, is_complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: is_complete
    integer :: ierror
    if (.not. is_complete) state = state + 10
    ierror = MPI_SUCCESS
  end subroutine
end module

program generalized_request
  use counting
  implicit none
  integer(MPI_ADDRESS_KIND), volatile :: state
  integer(MPI_ADDRESS_KIND) :: last
  integer :: request, status(MPI_STATUS_SIZE), ierror
  logical :: flag

  call MPI_Init(ierror)
  state = 0
  call MPI_Grequest_start(query, release, cancel, state, request, ierror)
  state = 1
  call MPI_Cancel(request, ierror)
  call MPI_Grequest_complete(request, ierror)
  call MPI_Wait(request, status, ierror)
  if (status(MPI_TAG) /= 11 .or. state /= 111) error stop 'the state is a copy'

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, last, flag, ierror)
  if (.not. flag .or. last < MPI_ERR_LASTCODE) error stop 'MPI_LASTUSEDCODE is too small'
  call MPI_Finalize(ierror)
end program
