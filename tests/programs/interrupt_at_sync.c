/* Preloaded into rankscope, this presses Ctrl-C at the last moment: when the output is written and not yet in place. */
#include <signal.h>
#include <unistd.h>

int fdatasync(int file) {
    (void)file;
    kill(getpid(), SIGINT);
    for (;;) pause();
}
