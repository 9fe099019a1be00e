/* Prints the answers to questions at the edges of the standard, on which MPICH and Open MPI may differ. */
#include "common.h"

#include <unistd.h>

static int rank;

static void say(const char *what, long long answer) { printf("%d %s: %lld\n", rank, what, answer); }

static void datatypes(void) {
    MPI_Datatype named[] = {MPI_LONG_LONG, MPI_C_FLOAT_COMPLEX, MPI_2INT, MPI_UNSIGNED_LONG_LONG}, large;
    for (int i = 0; i < 4; i++) {
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        MPI_Type_get_name(named[i], name, &length);
        say(name, length);
    }

    MPI_Status status;
    MPI_Count elements;
    int count;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 0x7000000180000003);
    MPI_Get_elements_x(&status, MPI_BYTE, &elements);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(elements == 0x7000000180000003 && count == MPI_UNDEFINED);
    MPI_Type_contiguous(1 << 30, MPI_INT, &large);
    MPI_Type_size(large, &count);
    MPI_Type_size_x(large, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 1LL << 32);
    MPI_Type_free(&large);
}

static void grids(void) {
    for (int count = 1; count <= 4; count++) {
        unsigned hash = 0;
        for (int nodes = 1; nodes <= 8000; nodes++) {
            int dims[4] = {0};
            MPI_Dims_create(nodes, count, dims);
            for (int i = 0; i < count; i++) hash = hash * 31 + dims[i];
        }
        say("all factors", hash);
    }
    say("too few nodes in given dimensions", MPI_Dims_create(8, 2, (int[]){2, 2}) != MPI_SUCCESS);

    MPI_Comm line, point;
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
    MPI_Cart_sub(line, (int[]){0}, &point);
    say("no grid of no dimensions", point == MPI_COMM_NULL);
}

static void views(void) {
    MPI_Datatype overlapping;
    MPI_Type_indexed(2, (int[]){2, 2}, (int[]){0, 1}, MPI_INT, &overlapping);
    MPI_Type_commit(&overlapping);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "ufs:data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    say("a prefix names a file system", access("data", F_OK) == 0);
    MPI_File_write_at_all(file, 8 * rank, (int[]){2 * rank, 2 * rank + 1}, 2, MPI_INT, MPI_STATUS_IGNORE);
    int class;
    MPI_Error_class(MPI_File_set_view(file, 0, MPI_INT, overlapping, "native", MPI_INFO_NULL), &class);
    say("a view that overlaps", class);
    MPI_File_close(&file);
#ifdef MPICH
    /* The standard allows overlaps in a file that is only read. Open MPI does not. */
    MPI_File_open(MPI_COMM_WORLD, "ufs:data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(MPI_File_set_view(file, 4, MPI_INT, overlapping, "native", MPI_INFO_NULL) == MPI_SUCCESS);
    int read[4];
    MPI_File_read(file, read, 4, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(read[0] == 1 && read[1] == 2 && read[2] == 2 && read[3] == 3);
    MPI_File_close(&file);
#endif
}

static void wrong_calls(void) {
    int data[2] = {1, 2};
    say("one buffer for both", MPI_Reduce_local(data, data, 1, MPI_INT, MPI_MAX) != MPI_SUCCESS);
    say("a sum of bytes", MPI_Reduce_local(data, data + 1, 1, MPI_BYTE, MPI_SUM) != MPI_SUCCESS);
    say("a short broadcast", MPI_Bcast(data, 1 + rank, MPI_INT, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
#ifdef MPICH
    CHECK(MPI_Allreduce(data, data, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) != MPI_SUCCESS);
    CHECK(MPI_Allgather(data + rank, 1, MPI_INT, data, 1, MPI_INT, MPI_COMM_WORLD) != MPI_SUCCESS);
    CHECK(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_WORLD) == MPI_SUCCESS);

    long double wide[2] = {rank ? 0 : -2.5, rank ? 3 : 0.5}, either[2];
    MPI_Allreduce(wide, either, 2, MPI_LONG_DOUBLE, MPI_LXOR, MPI_COMM_WORLD);
    CHECK(either[0] == 1 && either[1] == 0);
#endif
}

int main(void) {
    rank = start();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    datatypes();
    grids();
    views();
    wrong_calls();
    MPI_Finalize();
    return 0;
}
