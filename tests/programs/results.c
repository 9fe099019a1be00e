/* Prints what comes of calls whose results are tedious to predict, for comparing one MPI with another. */
#include "common.h"

#include <stdint.h>

enum { RANKS = 5, ROOM = 1 << 16 };
static int rank;

static void show(const char *what, const void *data, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = (hash + ((const unsigned char *)data)[i] + 1) * 0x100000001b3;
    printf("%d %s %016llx\n", rank, what, (unsigned long long)hash);
}

/* The same numbers in every rank. */
static int draw(int bound) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (int)(state >> 16) % bound;
}

/* Of ints that never overlap and always ascend, so that it can describe any side of a transfer, and a file. */
static MPI_Datatype random_type(int depth) {
    if (depth == 0) return MPI_INT;
    MPI_Datatype old = random_type(depth - 1), made;
    MPI_Aint lb, extent;
    MPI_Type_get_extent(old, &lb, &extent);
    int a = 1 + draw(2), b = 1 + draw(2), gap = draw(2), order = draw(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    switch (draw(6)) {
    case 0: MPI_Type_vector(a, b, b + gap, old, &made); break;
    case 1: MPI_Type_indexed(2, (int[]){a, b}, (int[]){0, a + gap}, old, &made); break;
    case 2: MPI_Type_create_resized(old, 0, extent + 4 * a, &made); break;
    case 3: MPI_Type_create_subarray(2, (int[]){3, 2}, (int[]){a, b}, (int[]){gap, 0}, order, old, &made); break;
    case 4:
        MPI_Type_create_struct(2, (int[]){a, b}, (MPI_Aint[]){0, 4 * (a + gap)}, (MPI_Datatype[]){MPI_INT, old}, &made);
        break;
    default:
        MPI_Type_create_darray(4, draw(4), 2, (int[]){5, 3}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK},
                               (int[]){a, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 2}, order, old, &made);
    }
    MPI_Type_commit(&made);
    return made;
}

static void datatypes(void) {
    static int source[ROOM], target[ROOM];
    for (int i = 0; i < ROOM; i++) source[i] = rank * ROOM + i;
    MPI_Win window;
    MPI_Win_create(target, sizeof target, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int round = 0; round < 12; round++) {
        MPI_Datatype type = random_type(1 + round % 2);
        MPI_Aint bounds[4];
        int size;
        MPI_Type_size(type, &size);
        MPI_Type_get_extent(type, &bounds[0], &bounds[1]);
        MPI_Type_get_true_extent(type, &bounds[2], &bounds[3]);
        show("bounds", bounds, sizeof bounds);
        MPI_Alltoall(source, 2, type, target, size / 2, MPI_INT, MPI_COMM_WORLD);
        MPI_Win_fence(0, window);
        MPI_Accumulate(source, size / 2, MPI_INT, (rank + 1) % RANKS, 3, 2, type, MPI_SUM, window);
        MPI_Win_fence(0, window);
        show("transfers", target, sizeof target);
    }
    MPI_Win_free(&window);
}

/* Composes maps of the form ax + b, which does not commute. They lie in the first and last of three ints. */
static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    const int *f = in;
    for (int *g = inout, i = 0; i < *count; i++, f += 3, g += 3) {
        g[2] += g[0] * f[2];
        g[0] *= f[0];
    }
}

static void reductions(void) {
    MPI_Datatype map;
    MPI_Op op;
    MPI_Type_vector(2, 1, 2, MPI_INT, &map);
    MPI_Type_commit(&map);
    MPI_Op_create(compose, 0, &op);
    int own[3 * RANKS], result[3][6] = {{0}};
    for (int i = 0; i < 3 * RANKS; i++) own[i] = rank + i + 2;
    MPI_Allreduce(own, result[0], 2, map, op, MPI_COMM_WORLD);
    MPI_Scan(own, result[1], 2, map, op, MPI_COMM_WORLD);
    MPI_Reduce_scatter(own, result[2], (int[]){2, 0, 1, 0, 2}, map, op, MPI_COMM_WORLD);
    show("composed", result, sizeof result);

    long double third = (rank + 1) / 3.0L, greatest = 0;
    MPI_Allreduce(&third, &greatest, 1, MPI_LONG_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    show("long double", &greatest, 10);
}

static void communicators(void) {
    MPI_Comm half, inter, merged, graph;
    int facts[4], sum = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 4 : 3, 1, &inter);
    MPI_Intercomm_merge(inter, rank % 2 == 0, &merged);
    MPI_Comm_rank(merged, &facts[0]);
    MPI_Allreduce(&rank, &facts[1], 1, MPI_INT, MPI_SUM, inter);

    /* Each rank names an edge between two others. */
    int from = (rank + 1) % RANKS, to = rank * rank % RANKS, weighted, ends[2][RANKS], weights[2][RANKS];
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &from, (int[]){1}, &to, &rank, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &facts[2], &facts[3], &weighted);
    MPI_Dist_graph_neighbors(graph, facts[2], ends[0], weights[0], facts[3], ends[1], weights[1]);
    for (int i = 0; i < facts[2]; i++) sum += (ends[0][i] + 1) * (weights[0][i] + 7);
    show("communicators", facts, sizeof facts);
    show("edges", &sum, sizeof sum);
}

static void freed_receive(void) {
    int found = -1, later;
    MPI_Request request;
    MPI_Irecv(&found, 1, MPI_INT, (rank + 1) % RANKS, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    MPI_Ssend(&rank, 1, MPI_INT, (rank + RANKS - 1) % RANKS, 0, MPI_COMM_WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + RANKS - 1) % RANKS, 0, &later, 1, MPI_INT, (rank + 1) % RANKS, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(found == later);
}

static void file(void) {
    MPI_File handle;
    MPI_Datatype column, strided;
    int own[4] = {rank, rank + 10, rank + 20, rank + 30}, all[64] = {0}, count;
    MPI_Offset places[2];
    MPI_Status status;
    MPI_Type_vector(2, 1, RANKS, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, 2 * RANKS * sizeof(int), &strided);
    MPI_Type_commit(&strided);
    MPI_File_open(MPI_COMM_WORLD, "matrix", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &handle);
    MPI_File_set_view(handle, rank * sizeof(int), MPI_INT, strided, "native", MPI_INFO_NULL);
    MPI_File_write_all(handle, own, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_get_position(handle, &places[0]);
    MPI_File_get_byte_offset(handle, 3, &places[1]);
    MPI_File_set_view(handle, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_seek_shared(handle, 4 * RANKS, MPI_SEEK_SET);
    MPI_File_write_ordered(handle, own, rank % 3 + 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(handle);
    MPI_File_read_at(handle, 0, all, 64, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_File_close(&handle);
    show("places", places, sizeof places);
    show("file", all, count * sizeof(int));
}

int main(void) {
    rank = start();
    setvbuf(stdout, NULL, _IOLBF, 0);
    datatypes();
    reductions();
    communicators();
    freed_receive();
    file();
    MPI_Finalize();
    return 0;
}
