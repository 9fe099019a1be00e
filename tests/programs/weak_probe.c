/* Asks which functions its MPI has, through weak symbols and dlsym. A tool must not make missing ones appear. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

/* Declared here because no one mpi.h has them all. Only their addresses are used. */
#define OPTIONAL(X) X(MPI_Send_c) X(MPI_Session_init) X(MPIX_Allreduce_init) X(MPI_Abi_get_version) X(MPI_Barrier)
#define DECLARE(name) extern int name(void) __attribute__((weak));
#define PRINT(name) printf(#name ": weak %d, dlsym %d\n", name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL);
OPTIONAL(DECLARE)

int MPI_Init(int *, char ***);
int MPI_Finalize(void);

int main(void) {
    MPI_Init(NULL, NULL);
    OPTIONAL(PRINT)
    return MPI_Finalize();
}
