/* Loads each library that its arguments name in turn, at the same address, and has it call MPI. */
#include <dlfcn.h>

#include "common.h"

#ifdef NAME
int NAME(void) { return MPI_Barrier(MPI_COMM_WORLD) + 1; }
int entry(void) { return NAME() + 1; }
#else
/* At -O2 the call becomes a jump, which leaves no return address in this function. */
__attribute__((noinline)) static int ends_in_a_jump(MPI_Comm comm) {
    return MPI_Barrier(comm); // site: jump
}

int main(int argc, char **argv) {
    start();
    ends_in_a_jump(MPI_COMM_WORLD); // site: caller
    for (int index = 1; index < argc; index++) {
        void *library = dlopen(argv[index], RTLD_NOW);
        CHECK(library);
        int (*entry)(void);
        *(void **)&entry = dlsym(library, "entry");
        printf("entry at %p\n", *(void **)&entry);
        CHECK(entry() == 2 && !dlclose(library));
    }
    return MPI_Finalize();
}
#endif
