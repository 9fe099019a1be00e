/* Each wrong call gives an error of the standard's class, and the job goes on. Real MPIs crash or hang on some. */
#include "common.h"

#include <limits.h>
#include <string.h>

#define REFUSED(class, call)              \
    do {                                  \
        int found;                        \
        MPI_Error_class(call, &found);    \
        CHECK(found == MPI_ERR_##class);  \
    } while (0)

static const MPI_Comm world = MPI_COMM_WORLD;
static int data[8];

static void messages(int rank) {
    MPI_Datatype loose;
    MPI_Type_contiguous(2, MPI_INT, &loose);
    REFUSED(RANK, MPI_Send(data, 1, MPI_INT, 2, 0, world));
    REFUSED(RANK, MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, world));
    REFUSED(TAG, MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, world));
    REFUSED(COUNT, MPI_Send(data, -1, MPI_INT, 0, 0, world));
    REFUSED(TYPE, MPI_Send(data, 1, loose, 0, 0, world));
    REFUSED(TYPE, MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, world));
    REFUSED(BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, world));
    REFUSED(BUFFER, MPI_Bsend(data, 1, MPI_INT, 0, 0, world));
    REFUSED(COMM, MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    REFUSED(ARG, MPI_Comm_rank(world, NULL));

    int room[2] = {0, -1}, sent[2] = {7, 8}, count, indices[2];
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    REFUSED(REQUEST, MPI_Request_free(&requests[0]));
    MPI_Irecv(room, 1, MPI_INT, 1 - rank, 5, world, &requests[1]);
    REFUSED(REQUEST, MPI_Start(&requests[1]));
    MPI_Send(sent, 2, MPI_INT, 1 - rank, 5, world);
    REFUSED(IN_STATUS, MPI_Waitsome(2, requests, &count, indices, statuses));
    CHECK(count == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 5 && requests[1] == MPI_REQUEST_NULL);
    REFUSED(TRUNCATE, statuses[0].MPI_ERROR);
    CHECK(room[0] == 7 && room[1] == -1);
    MPI_Wait(&requests[1], &statuses[0]);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[0].MPI_TAG == MPI_ANY_TAG);
}

static void collectives(void) {
    double real = 0;
    REFUSED(ROOT, MPI_Bcast(data, 1, MPI_INT, 2, world));
    REFUSED(OP, MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_REPLACE, world));
    REFUSED(OP, MPI_Reduce(&real, data, 1, MPI_DOUBLE, MPI_BAND, 0, world));
    REFUSED(BUFFER, MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world));
    REFUSED(TRUNCATE, MPI_Allgather(data, 2, MPI_INT, data + 4, 1, MPI_INT, world));
    REFUSED(TOPOLOGY, MPI_Neighbor_alltoall(data, 1, MPI_INT, data + 4, 1, MPI_INT, world));
}

static void objects(void) {
    MPI_Comm comm = world;
    MPI_Group group, part;
    MPI_Datatype type = MPI_INT, large;
    MPI_Comm_group(world, &group);
    REFUSED(COMM, MPI_Comm_free(&comm));
    REFUSED(COMM, MPI_Comm_remote_size(world, data));
    REFUSED(ARG, MPI_Comm_split(world, -5, 0, &comm));
    REFUSED(RANK, MPI_Group_incl(group, 2, (int[]){1, 1}, &part));
    REFUSED(ARG, MPI_Group_range_incl(group, 1, (int[][3]){{0, 1, 0}}, &part));
    REFUSED(DIMS, MPI_Dims_create(7, 2, (int[]){2, 0}));
    REFUSED(ARG, MPI_Cart_create(world, 2, (int[]){INT_MAX, INT_MAX}, (int[]){0, 0}, 0, &comm));
    REFUSED(KEYVAL, MPI_Comm_set_attr(world, MPI_TAG_UB, data));
    REFUSED(TYPE, MPI_Type_free(&type));
    REFUSED(ARG, MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type));
    MPI_Type_contiguous(INT_MAX, MPI_DOUBLE, &large);
    REFUSED(ARG, MPI_Type_contiguous(INT_MAX, large, &type));
    REFUSED(TRUNCATE, MPI_Pack(data, 2, MPI_INT, data + 4, 7, (int[]){0}, world));
}

static void windows(int rank) {
    MPI_Win window;
    REFUSED(SIZE, MPI_Win_create(data, -1, 1, MPI_INFO_NULL, world, &window));
    MPI_Win_create(data, sizeof data, sizeof(int), MPI_INFO_NULL, world, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    REFUSED(RMA_SYNC, MPI_Put(data, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window));
    REFUSED(RMA_SYNC, MPI_Win_unlock(0, window));
    REFUSED(RMA_FLAVOR, MPI_Win_attach(window, data, 4));
    MPI_Win_lock_all(0, window);
    REFUSED(RMA_RANGE, MPI_Put(data, 2, MPI_INT, 1 - rank, 7, 2, MPI_INT, window));
    REFUSED(RMA_SYNC, MPI_Win_free(&window));
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window);
    MPI_Put(data, 1, MPI_INT, 1 - rank, 4096, 1, MPI_INT, window);
    REFUSED(RMA_RANGE, MPI_Win_unlock_all(window));
    MPI_Win_free(&window);
}

static void files(void) {
    MPI_File file;
    REFUSED(NO_SUCH_FILE, MPI_File_open(world, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    REFUSED(AMODE, MPI_File_open(world, "made", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file));
    int mode = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL;
    CHECK(MPI_File_open(world, "made", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    REFUSED(ACCESS, MPI_File_read(file, data, 1, MPI_INT, MPI_STATUS_IGNORE));
    REFUSED(ARG, MPI_File_seek(file, -1, MPI_SEEK_SET));
    REFUSED(UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ebcdic", MPI_INFO_NULL));
    MPI_File_close(&file);
    REFUSED(FILE_EXISTS, MPI_File_open(world, "made", mode, MPI_INFO_NULL, &file));
}

int main(int argc, char **argv) {
    int rank = start();
    if (argc > 1 && strcmp(argv[1], "fatal") == 0) MPI_Send(data, 1, MPI_INT, 9, 0, world);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    messages(rank);
    collectives();
    objects();
    windows(rank);
    files();
    MPI_Finalize();
    return 0;
}
