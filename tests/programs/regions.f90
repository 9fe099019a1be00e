! Marks one state and one event with MPE's calls, for 2 ranks. The last rank alone describes them.
module mpe
    implicit none
    include 'mpe_logf.h'
end module mpe

program regions
    use mpe
    use mpi
    implicit none
    integer :: error, rank, first, last, tick, round
    character(len=20), parameter :: padded = 'time step'

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    error = MPE_Init_log()
    error = MPE_Log_get_state_eventIDs(first, last)
    error = MPE_Log_get_solo_eventID(tick)
    if (rank == 1) then
        error = MPE_Describe_comm_state(MPI_COMM_WORLD, first, last, padded, 'orange  ', ' ')
        error = MPE_Describe_event(tick, 'tick', 'blue')
    end if
    do round = 1, 3
        error = MPE_Log_event(first, 0, '')
        call MPI_Barrier(MPI_COMM_WORLD, error)
        error = MPE_Log_comm_event(MPI_COMM_WORLD, last, '')
        if (MPE_Log_bare_event(tick) /= MPE_LOG_OK) error stop
    end do
    error = MPE_Finish_log('unused')
    call MPI_Finalize(error)
end program regions
