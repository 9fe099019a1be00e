/* Prints values that each ABI spells in its own way, so that a simulation can be compared with the real library. */
#include <string.h>

#include "common.h"

static void handles(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
#ifndef MPI_ABI_VERSION
    printf("in Fortran: %d %d %d %d\n", MPI_Comm_c2f(MPI_COMM_SELF), MPI_Type_c2f(MPI_DOUBLE), MPI_Op_c2f(MPI_MAXLOC),
           MPI_Request_c2f(MPI_REQUEST_NULL));
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm && MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
#endif
    int result, length;
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &result);
    printf("compared: %d\n", result);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);

    MPI_Datatype types[] = {MPI_CHAR,        MPI_UNSIGNED_LONG, MPI_LONG_DOUBLE, MPI_DOUBLE_INT, MPI_C_BOOL,
                            MPI_INT64_T,     MPI_AINT,          MPI_2INT,        MPI_WCHAR,      MPI_C_DOUBLE_COMPLEX};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        char name[MPI_MAX_OBJECT_NAME];
        MPI_Aint lower, extent;
        MPI_Type_get_name(types[i], name, &length);
        MPI_Type_size(types[i], &result);
        MPI_Type_get_extent(types[i], &lower, &extent);
        printf("%s (%d): %d bytes in %ld\n", name, length, result, (long)extent);
    }
}

static void distributed_array(void) {
    int sizes[] = {8, 6}, ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, grid[] = {2, 2};
    int blocks[] = {3, MPI_DISTRIBUTE_DFLT_DARG}, integers[12], count, none, one, combiner;
    MPI_Aint no_addresses[1];
    MPI_Datatype array, element;
    MPI_Type_create_darray(4, 1, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_FLOAT, &array);
    MPI_Type_get_envelope(array, &count, &none, &one, &combiner);
    MPI_Type_get_contents(array, 12, 0, 1, integers, no_addresses, &element);
    CHECK(count == 12 && element == MPI_FLOAT);
    for (int i = 0; i < count; i++) printf("combiner %d, integer %d: %d\n", combiner, i, integers[i]);
    MPI_Type_free(&array);
}

static void statuses(void) {
    MPI_Status status;
    MPI_Count elements;
    int is_cancelled;
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
    printf("from nobody: source %d, tag %d\n", status.MPI_SOURCE, status.MPI_TAG);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5000000000);
    MPI_Status_set_cancelled(&status, 1);
#ifndef MPI_ABI_VERSION
    MPI_Fint in_fortran[16];
    MPI_Status_c2f(&status, in_fortran);
    memset(&status, 0, sizeof status);
    MPI_Status_f2c(in_fortran, &status);
#endif
    MPI_Get_elements_x(&status, MPI_BYTE, &elements);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(elements == 5000000000 && is_cancelled);
}

static void attributes(void) {
    int key, is_set, *value, mine = 7;
    MPI_Comm copy;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &is_set);
    CHECK(is_set && *value >= 32767);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &mine);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, key, &value, &is_set);
    CHECK(is_set && value == &mine);
    MPI_Comm_free(&copy);
    MPI_Comm_free_keyval(&key);
    CHECK(key == MPI_KEYVAL_INVALID);

    void *memory;
    MPI_Win window;
    MPI_Win_allocate(8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &value, &is_set);
    CHECK(is_set && *value == MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_free(&window);
}

static void errors(void) {
    int added, code, found, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_File file;
    MPI_Add_error_class(&added);
    MPI_Add_error_code(added, &code);
    MPI_Add_error_string(code, "out of ideas");
    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &length);
    CHECK(found == added && !strcmp(text, "out of ideas"));
    MPI_Error_class(MPI_File_open(MPI_COMM_SELF, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), &found);
    printf("no such file: %d\n", found);
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    start();
    handles();
    distributed_array();
    statuses();
    attributes();
    errors();
    return MPI_Finalize();
}
