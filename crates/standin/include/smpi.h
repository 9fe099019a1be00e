/* The source interface of SimGrid's SMPI. Like SMPI's own header, it declares MPI too. */
#ifndef RANKSCOPE_SMPI_H
#define RANKSCOPE_SMPI_H

#include <mpi.h>

#endif
