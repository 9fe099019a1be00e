/* Lets slurmd run for a tester who is not root: a user namespace has one group, and refuses setgroups. */
#include <grp.h>

int setgroups(size_t count, const gid_t *groups) {
    return 0;
}
