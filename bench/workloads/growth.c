/* Two ranks with many of one thing, for seeing how a simulation's cost grows. Usage: growth KIND COUNT */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, count, ok = 1;
static const char *kind;

static int is(const char *name) { return !strcmp(kind, name); }

/* Rank 1 sends one message at a time, the last first, so that each call of rank 0's ends one request. */
static void requests(void) {
    MPI_Request *all = malloc(count * sizeof *all);
    int *indices = malloc(count * sizeof *indices), left = count;
    for (int i = 0; rank == 0 && i < count; i++) MPI_Irecv(NULL, 0, MPI_INT, 1, i, MPI_COMM_WORLD, &all[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = count; rank == 1 && i > 0; i--) MPI_Ssend(NULL, 0, MPI_INT, 0, i - 1, MPI_COMM_WORLD);
    for (int ended = 1; rank == 0 && left > 0; left -= ended) {
        if (is("waitany")) MPI_Waitany(count, all, indices, MPI_STATUS_IGNORE);
        if (is("testany")) MPI_Testany(count, all, indices, &ended, MPI_STATUS_IGNORE);
        if (is("waitsome")) MPI_Waitsome(count, all, &ended, indices, MPI_STATUSES_IGNORE);
        if (is("testsome")) MPI_Testsome(count, all, &ended, indices, MPI_STATUSES_IGNORE);
        if (is("testall")) MPI_Testall(count, all, &ended, MPI_STATUSES_IGNORE), ended *= count;
    }
    for (int i = 0; rank == 0 && i < count; i++) ok &= all[i] == MPI_REQUEST_NULL;
    free(all);
    free(indices);
}

/* Both ranks begin all their operations, and then take them one at a time. */
static void exchange(void) {
    MPI_Request *all = malloc(2 * count * sizeof *all);
    for (int i = 0; i < count; i++) {
        MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &all[i]);
        MPI_Isend(NULL, 0, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &all[count + i]);
    }
    for (int i = 0, index; i < 2 * count; i++) {
        MPI_Waitany(count, i < count ? all : all + count, &index, MPI_STATUS_IGNORE);
        ok &= index != MPI_UNDEFINED;
    }
    free(all);
}

/* Rank 1's messages are all under way before rank 0 receives any. */
static void sends(void) {
    for (int i = 0; rank == 1 && i < count; i++) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = count, value; rank == 0 && i > 0; i--) {
        MPI_Recv(&value, 1, MPI_INT, i % 2 ? 1 : MPI_ANY_SOURCE, i - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ok &= value == i - 1;
    }
}

static void accesses(void) {
    int *cells, *copies = malloc(count * sizeof *copies), one = 1;
    MPI_Win window;
    MPI_Win_allocate(2 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
    cells[0] = 0, cells[1] = 7;
    MPI_Win_fence(0, window);
    for (int i = 0; i < count; i++) {
        MPI_Accumulate(&one, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Get(&copies[i], 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, window);
    }
    MPI_Win_fence(0, window);
    ok &= cells[0] == count && copies[count - 1] == 7;
    MPI_Win_free(&window);
    free(copies);
}

static void *meet(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD);
    return unused;
}

static void *answer(void *tag) {
    MPI_Recv(NULL, 0, MPI_INT, 1, (int)(size_t)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* One thread after another, or all at once. */
static void threads(void) {
    pthread_t *all = malloc(count * sizeof *all);
    for (size_t i = 0; i < (size_t)count; i++) {
        if (is("short-threads")) ok &= !pthread_create(&all[i], NULL, meet, NULL) && !pthread_join(all[i], NULL);
        if (is("threads") && rank == 0) ok &= !pthread_create(&all[i], NULL, answer, (void *)i);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; is("threads") && i < count; i++)
        rank == 0 ? pthread_join(all[i], NULL) : MPI_Ssend(NULL, 0, MPI_INT, 0, i, MPI_COMM_WORLD);
    free(all);
}

static void communicators(void) {
    MPI_Comm *all = malloc(count * sizeof *all);
    for (int i = 0; i < count; i++) MPI_Comm_dup(MPI_COMM_WORLD, &all[i]), MPI_Barrier(all[i]);
    for (int i = 0; i < count; i++) MPI_Comm_free(&all[i]);
    free(all);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int level;
    kind = argv[1], count = atoi(argv[2]);
    MPI_Init_thread(NULL, NULL, strstr(kind, "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strstr(kind, "wait") || strstr(kind, "test")) requests();
    if (strstr(kind, "threads")) threads();
    if (is("exchange")) exchange();
    if (is("sends")) sends();
    if (is("accesses")) accesses();
    if (is("communicators")) communicators();
    if (rank == 0) printf("ok=%d\n", ok);
    return MPI_Finalize();
}
