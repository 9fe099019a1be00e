! Chooses a Fortran binding: -DMPIF_H, -DUSE_MPI, or else mpi_f08. A program unit starts with USE_BINDING,
! `implicit none` and INCLUDE_BINDING.
#if defined(MPIF_H) || defined(USE_MPI)
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define TAG_OF(status) status(MPI_TAG)
#else
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define TAG_OF(status) status%MPI_TAG
#endif

#if defined(MPIF_H)
#define USE_BINDING
#define INCLUDE_BINDING include 'mpif.h'
#elif defined(USE_MPI)
#define USE_BINDING use mpi
#define INCLUDE_BINDING
#else
#define USE_BINDING use mpi_f08
#define INCLUDE_BINDING
#endif
