! Callbacks written in Fortran, and predefined ones, which the bindings know by their addresses.
#include "binding.h"
module callbacks
    USE_BINDING
    implicit none
    INCLUDE_BINDING
contains
    subroutine on_delete(comm, key, value, state, ierror)
        HANDLE(MPI_Comm) :: comm
        integer :: key, ierror, ranks
        integer(MPI_ADDRESS_KIND) :: value, state

        ! Open MPI passes a stray word of its stack as `comm`, so only its size can be checked.
        if (storage_size(comm) /= 32) error stop 'wrong handle'
        call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
        if (key == MPI_KEYVAL_INVALID .or. value /= 42 .or. state /= 7 .or. ranks /= 2) error stop 'wrong arguments'
    end subroutine on_delete

    subroutine on_error(comm, code)
        HANDLE(MPI_Comm) :: comm
        integer :: code, ierror

        if (code /= MPI_ERR_OTHER) error stop 'wrong code'
        call MPI_Barrier(comm, ierror)
    end subroutine on_error
end module callbacks

program fortran_callbacks
    use callbacks
    implicit none
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value = 42, state = 7
    logical :: found
    HANDLE(MPI_Comm) :: first, second
    HANDLE(MPI_Errhandler) :: handler

    call MPI_Init(ierror)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, key, state, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, first, ierror)
    call MPI_Comm_set_attr(first, key, value, ierror)
    call MPI_Comm_dup(first, second, ierror)
    call MPI_Comm_get_attr(second, key, value, found, ierror)
    if (.not. found .or. value /= 42) error stop 'the attribute was not copied'
    call MPI_Comm_free(first, ierror)
    call MPI_Comm_free(second, ierror)

    call MPI_Comm_create_errhandler(on_error, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, ierror)
    call MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER, ierror)
    call MPI_Finalize(ierror)
end program fortran_callbacks
