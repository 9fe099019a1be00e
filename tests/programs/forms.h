/* Runs a collective in the form that the program's argument names: blocking, nonblocking or persistent. */
#ifndef FORMS_H
#define FORMS_H

#include "large_count.h"

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define INIT(name) MPIX_##name##_init
#define BARRIER_INIT MPIX_Barrier_init
#else
#define INIT(name) SIZED(MPI_##name##_init)
#define BARRIER_INIT MPI_Barrier_init
#endif

/* How often a persistent collective is started. */
static int starts = 2;

#define IN_FORM(form, blocking, nonblocking, init, ...) \
    do {                                                \
        MPI_Request request;                            \
        if ((form) == 'b') {                            \
            blocking(__VA_ARGS__);                      \
        } else if ((form) == 'n') {                     \
            nonblocking(__VA_ARGS__, &request);         \
            MPI_Wait(&request, MPI_STATUS_IGNORE);      \
        } else {                                        \
            init(__VA_ARGS__, MPI_INFO_NULL, &request); \
            for (int run = 0; run < starts; run++) {    \
                MPI_Start(&request);                    \
                MPI_Wait(&request, MPI_STATUS_IGNORE);  \
            }                                           \
            MPI_Request_free(&request);                 \
        }                                               \
    } while (0)

#define COLLECTIVE(form, name, iname, ...) IN_FORM(form, SIZED(MPI_##name), SIZED(MPI_##iname), INIT(name), __VA_ARGS__)

#endif
