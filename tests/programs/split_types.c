/* MPI_Comm_split_type on six ranks. The argument says how many of them share a simulated host. */
#include "common.h"

/* The size of this rank's part, or 0. */
static int split(int type, const char *key, const char *value) {
    MPI_Info info;
    MPI_Comm part;
    int size = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
    MPI_Info_free(&info);
    if (part == MPI_COMM_NULL) return 0;
    MPI_Comm_size(part, &size);
    MPI_Comm_free(&part);
    return size;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const char *resource = "mpi_hw_resource_type";
    int rank = start(), host = atoi(argv[1]);
    CHECK(split(MPI_COMM_TYPE_SHARED, "unknown", "hint") == host);
    CHECK(split(rank % 3 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, "unknown", "hint") == (rank % 3 ? 0 : host / 3));
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, resource, "mpi_shared_memory") == host);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, resource, "hwloc://NUMANode") == host);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, resource, "core") == 1);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, resource, "teapot") == 0);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, "unknown", "core") == 0);
    CHECK(split(MPI_COMM_TYPE_HW_UNGUIDED, "unknown", "hint") == (host < 6 ? host : 1));
#ifdef OPEN_MPI
    CHECK(split(OMPI_COMM_TYPE_CORE, "unknown", "hint") == 1);
    CHECK(split(OMPI_COMM_TYPE_SOCKET, "unknown", "hint") == host);
    CHECK(split(OMPI_COMM_TYPE_CLUSTER, "unknown", "hint") == 6);
#else
    CHECK(split(MPIX_COMM_TYPE_NEIGHBORHOOD, "nbhd_common_dirname", ".") == 6);
    CHECK(split(MPIX_COMM_TYPE_NEIGHBORHOOD, "nbhd_common_dirname", rank ? "." : "..") == 0);
#endif
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
    CHECK(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD") == 6);
#endif
    MPI_Finalize();
    return 0;
}
