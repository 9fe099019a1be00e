/* Attributes and their keys, and error classes that the program adds. */
#include "common.h"

#include <string.h>

static int deleted[8], deletions, fails;

static int note(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    if (fails) return MPI_ERR_OTHER;
    deleted[deletions++] = *(int *)value;
    return MPI_SUCCESS;
}

static int refuse_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    (void)comm, (void)key, (void)state, (void)value, (void)copy, (void)flag;
    return MPI_ERR_OTHER;
}

static int predefined(int key) {
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &flag);
    CHECK(flag);
    return *value;
}

static void failing_callbacks(void) {
    static int value = 5;
    MPI_Comm comm, copy = MPI_COMM_SELF;
    int key, *found, flag;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(refuse_copy, note, &key, NULL);
    MPI_Comm_set_attr(comm, key, &value);
    CHECK(MPI_Comm_dup(comm, &copy) != MPI_SUCCESS);
#ifdef MPICH
    CHECK(copy == MPI_COMM_NULL);
#endif
    fails = 1;
    CHECK(MPI_Comm_delete_attr(comm, key) != MPI_SUCCESS);
    fails = 0;
    MPI_Comm_get_attr(comm, key, &found, &flag);
    CHECK(flag && found == &value);

    /* The key outlives its handle for as long as it has an attribute. */
    MPI_Comm_free_keyval(&key);
    CHECK(key == MPI_KEYVAL_INVALID && deletions == 0);
    MPI_Comm_free(&comm);
    CHECK(deletions == 1 && deleted[0] == 5);
    deletions = 0;
}

#ifdef MPICH
static int free_own_key(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)value, (void)state;
    return MPI_Comm_free_keyval(&key);
}

static void a_key_that_each_attribute_frees(void) {
    MPI_Comm comms[2];
    int key;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, free_own_key, &key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &comms[0]);
    MPI_Comm_set_attr(comms[0], key, NULL);
    MPI_Comm_dup(comms[0], &comms[1]);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
}
#endif

static void added_errors(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, found, length;
    CHECK(predefined(MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
    MPI_Add_error_class(&class);
    CHECK(predefined(MPI_LASTUSEDCODE) >= class);
    MPI_Add_error_code(class, &code);
    MPI_Error_class(code, &found);
    CHECK(found == class && code != class);
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "out of paper");
    MPI_Error_string(code, text, &length);
    CHECK(length == 12 && strcmp(text, "out of paper") == 0);
#if defined(MPICH) && MPI_SUBVERSION == 0 && MPI_VERSION == 4
    MPIX_Delete_error_string(code);
    MPIX_Delete_error_code(code);
    MPIX_Delete_error_class(class);
#endif
}

int main(void) {
    static int values[3] = {1, 2, 3};
    start();
    CHECK(predefined(MPI_TAG_UB) >= 32767 && predefined(MPI_HOST) == MPI_PROC_NULL);
    failing_callbacks();
#ifdef MPICH
    a_key_that_each_attribute_frees();
#endif
    added_errors();

    /* MPI_Finalize deletes those of MPI_COMM_SELF, the last one set first. */
    int keys[3];
    for (int i = 0; i < 3; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &keys[i], NULL);
    for (int i = 0; i < 3; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[(i + 1) % 3], &values[i]);
    for (int i = 0; i < 3; i++) MPI_Comm_free_keyval(&keys[i]);
    MPI_Finalize();
    CHECK(deletions == 3 && deleted[0] == 3 && deleted[1] == 2 && deleted[2] == 1);
    return 0;
}
