/* With -DLIBRARY, an MPI of nobody's ABI. Without, a program that uses it. */
#include <stdio.h>
#include <string.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Get_library_version(char *version, int *length);
int MPI_Send(const void *data, int count, long type, int target, int tag, long comm);
int MPI_Finalize(void);

#ifdef LIBRARY
#pragma weak MPI_Init = PMPI_Init
#pragma weak MPI_Get_library_version = PMPI_Get_library_version
#pragma weak MPI_Send = PMPI_Send
#pragma weak MPI_Finalize = PMPI_Finalize

int PMPI_Init(int *argc, char ***argv) { return argc || argv; }

int PMPI_Get_library_version(char *version, int *length) {
    *length = strlen(strcpy(version, "Homemade MPI 0.1"));
    return 0;
}

int PMPI_Send(const void *data, int count, long type, int target, int tag, long comm) {
    printf("send %s %d %lx %d %d %lx\n", (const char *)data, count, type, target, tag, comm);
    return 17;
}

int PMPI_Finalize(void) { return 0; }
#else
int main(void) {
    MPI_Init(NULL, NULL);
    printf("returned %d\n", MPI_Send("hello", 5, 0x1122334455, 1, 2, 0x66778899aa));
    return MPI_Finalize();
}
#endif
