/* What the C test programs share. */
#ifndef COMMON_H
#define COMMON_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Fails the job without an MPI call, which would blur what went wrong. */
#define CHECK(condition)                                                                 \
    do {                                                                                 \
        if (!(condition)) {                                                              \
            fprintf(stderr, "%s:%d: check failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

/* Calls MPI_Init and MPI_Comm_rank once each, and returns the rank. */
static inline int start(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

/* The world of `size` ranks in reverse order, so that a rank taken for a world rank is wrong. */
static inline MPI_Comm reversed_world(int rank, int size) {
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, size - rank, &reversed);
    return reversed;
}

#endif
