/* Callbacks that call MPI from inside an MPI call. Their calls are the program's own; each uses one function that
 * nothing else here does. */
#include "common.h"

static int reductions;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    int size;
    MPI_Type_size(*type, &size);
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
    reductions++;
}

static void on_error(MPI_Comm *comm, int *code, ...) {
    int error_class;
    (void)comm;
    MPI_Error_class(*code, &error_class);
}

static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    int size;
    (void)key, (void)state, (void)value, (void)copy;
    *keep = 0;
    return MPI_Comm_size(comm, &size);
}

/* Libraries clean up this way: it runs at the start of MPI_Finalize. */
static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    int peer = 1 - *(int *)value, data[3] = {0};
    (void)comm, (void)key, (void)state;
    return MPI_Sendrecv_replace(data, 3, MPI_INT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int on_query(void *state, MPI_Status *status) {
    (void)state;
    return MPI_Status_set_cancelled(status, 0);
}

static int on_free(void *state) {
    int version, subversion;
    (void)state;
    return MPI_Get_version(&version, &subversion);
}

static int on_cancel(void *state, int complete) {
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

int main(void) {
    int rank = start(), one = 1, sum, key;
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
    CHECK(sum == 2);
    printf("reductions on rank %d: %d\n", rank, reductions);

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);

    MPI_Comm copy;
    MPI_Comm_create_keyval(on_copy, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &rank);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);

    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    return MPI_Finalize();
}
