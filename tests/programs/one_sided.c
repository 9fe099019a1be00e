/* Every one-sided operation and kind of epoch. Each rank's target is the other, over a reversed communicator. */
#include "common.h"
#include "large_count.h"

static int out[16], in[16];

static void fences(MPI_Comm comm, int target) {
    static int memory[64];
    MPI_Win window;
    SIZED(MPI_Win_create)(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    SIZED(MPI_Put)(out, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    SIZED(MPI_Get)(in, 2, MPI_INT, target, 8, 2, MPI_INT, window);
    SIZED(MPI_Accumulate)(out, 3, MPI_INT, target, 16, 3, MPI_INT, MPI_SUM, window);
    SIZED(MPI_Put)(out, 4, MPI_INT, 1 - target, 32, 4, MPI_INT, window);
    SIZED(MPI_Put)(out, 16, MPI_INT, MPI_PROC_NULL, 0, 16, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(memory[0] == 7 && memory[18] == 7 && memory[35] == 7);
    MPI_Win_free(&window);
}

static void post_and_start(MPI_Comm comm, int target) {
    MPI_Win window;
    MPI_Group all, other;
    int *memory;
    SIZED(MPI_Win_allocate)(256, sizeof(int), MPI_INFO_NULL, comm, &memory, &window);
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &target, &other);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    SIZED(MPI_Put)(out, 5, MPI_INT, target, 0, 5, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    CHECK(memory[4] == 7);
    MPI_Win_free(&window);
}

/* The window is shared, since Open MPI 4.1 can crash in MPI_Compare_and_swap on any other. */
static void locks(MPI_Comm comm, int target) {
    static int fetched[16];
    MPI_Win window;
    MPI_Request requests[4];
    int *memory;
    SIZED(MPI_Win_allocate_shared)(256, sizeof(int), MPI_INFO_NULL, comm, &memory, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    SIZED(MPI_Get_accumulate)(out, 6, MPI_INT, in, 6, MPI_INT, target, 0, 6, MPI_INT, MPI_REPLACE, window);
    MPI_Win_flush(target, window);
    MPI_Fetch_and_op(out, in, MPI_INT, target, 0, MPI_SUM, window);
    MPI_Win_flush_local(target, window);
    MPI_Compare_and_swap(&out[0], &out[1], &in[1], MPI_INT, target, 1, window);
    MPI_Win_unlock(target, window);
    CHECK(in[0] == 7 && in[1] == 7);

    MPI_Win_lock_all(0, window);
    SIZED(MPI_Rput)(out, 7, MPI_INT, target, 0, 7, MPI_INT, window, &requests[0]);
    SIZED(MPI_Rget)(in, 8, MPI_INT, target, 16, 8, MPI_INT, window, &requests[1]);
    SIZED(MPI_Raccumulate)(out, 9, MPI_INT, target, 32, 9, MPI_INT, MPI_SUM, window, &requests[2]);
    SIZED(MPI_Rget_accumulate)(out, 10, MPI_INT, fetched, 10, MPI_INT, target, 48, 10, MPI_INT, MPI_SUM, window, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush_local_all(window);
    MPI_Win_flush_all(window);
    MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void dynamic(MPI_Comm comm, int target) {
    static int memory[16];
    MPI_Win window;
    MPI_Aint mine, addresses[2];
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
    MPI_Win_attach(window, memory, sizeof memory);
    MPI_Get_address(memory, &mine);
    MPI_Allgather(&mine, 1, MPI_AINT, addresses, 1, MPI_AINT, comm);
    MPI_Win_fence(0, window);
    SIZED(MPI_Put)(out, 11, MPI_INT, target, addresses[target], 11, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(memory[10] == 7);
    MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
}

int main(void) {
    int rank = start(), target = rank;
    MPI_Comm comm = reversed_world(rank, 2);
    for (int i = 0; i < 16; i++) out[i] = 7;
    fences(comm, target);
    post_and_start(comm, target);
    locks(comm, target);
    dynamic(comm, target);
    return MPI_Finalize();
}
