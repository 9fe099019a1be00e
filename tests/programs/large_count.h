/* With -DLARGE_COUNT, a program calls the _c form of each function that it names through SIZED. */
#ifndef LARGE_COUNT_H
#define LARGE_COUNT_H

#include <mpi.h>

#ifdef LARGE_COUNT
#define SIZED(function) function##_c
typedef MPI_Count count_type;
typedef MPI_Aint offset_type;
#else
#define SIZED(function) function
typedef int count_type;
typedef int offset_type;
#endif

#endif
