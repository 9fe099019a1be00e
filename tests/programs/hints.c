/* The hints of communicators, windows and the environment. It expects the arguments `left right`. */
#include "common.h"

#include <string.h>

/* Frees the info. A null value stands for none. */
static int has(MPI_Info info, const char *key, const char *value) {
    char found[MPI_MAX_INFO_VAL + 1];
    int flag;
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, found, &flag);
    if (info != MPI_INFO_ENV) MPI_Info_free(&info);
    return value ? flag && strcmp(found, value) == 0 : !flag;
}

static MPI_Info of_comm(MPI_Comm comm) {
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    return info;
}

static MPI_Info of_window(MPI_Win window) {
    MPI_Info info;
    MPI_Win_get_info(window, &info);
    return info;
}

static MPI_Info launched_as(int count, char **words) {
    MPI_Info info;
    MPI_Info_create_env(count, words, &info);
    return info;
}

int main(int argc, char **argv) {
    char *other[] = {"solver", "-v", "input", NULL};
    CHECK(has(launched_as(3, other), "argv", "-v input"));
    MPI_Info before = launched_as(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Info after = launched_as(argc, argv);
    int keys_before, keys_after;
    MPI_Info_get_nkeys(before, &keys_before);
    MPI_Info_get_nkeys(after, &keys_after);
    CHECK(keys_before == keys_after && has(before, "command", argv[0]) && has(after, "argv", "left right"));
    CHECK(has(MPI_INFO_ENV, "argv", "left right"));

    MPI_Info given;
    MPI_Info_create(&given);
    MPI_Info_set(given, "mpi_assert_no_any_source", "true");
    MPI_Info_set(given, "accumulate_ops", "same_op");
    MPI_Info_set(given, "alloc_shared_noncontig", "true");
    MPI_Info_set(given, "colour", "green");

    MPI_Comm hinted, copy;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, given, &hinted);
    CHECK(has(of_comm(hinted), "mpi_assert_no_any_source", "true"));
    CHECK(has(of_comm(hinted), "mpi_assert_allow_overtaking", "false"));
    CHECK(has(of_comm(hinted), "colour", NULL));
    MPI_Comm_dup(hinted, &copy);
    CHECK(has(of_comm(copy), "mpi_assert_no_any_source", "false"));
    MPI_Comm_set_info(copy, given);
    CHECK(has(of_comm(copy), "mpi_assert_no_any_source", "true"));

    MPI_Win window;
    void *base;
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &window);
    CHECK(has(of_window(window), "accumulate_ordering", "rar,raw,war,waw"));
    CHECK(has(of_window(window), "accumulate_ops", "same_op_no_op"));
    MPI_Win_set_info(window, given);
    CHECK(has(of_window(window), "accumulate_ops", "same_op") && has(of_window(window), "no_locks", "false"));
    CHECK(has(of_window(window), "colour", NULL));
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
