// Holds a known amount in malloc's main arena, in a thread's arena and in an mmapped chunk. Prints
// what malloc itself counts as live, and waits for stdin to close.
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { COUNT = 16384, BLOCK = 2048 - 8 };
static char *volatile blocks[COUNT];

// Leaves 16 MiB of chunks live.
static void *allocate(void *unused) {
    for (int i = 0; i < COUNT; i++) blocks[i] = memset(malloc(BLOCK), 1, BLOCK);
    for (int i = 0; i < COUNT; i += 2) free(blocks[i]);
    return unused;
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // for gcore
    pthread_t thread;
    pthread_create(&thread, 0, allocate, 0);
    pthread_join(thread, 0);
    allocate(0);
    blocks[0] = memset(malloc(8 << 20), 1, 8 << 20);

    struct mallinfo2 info = mallinfo2();
    char line[32];
    int length = snprintf(line, sizeof line, "%zu\n", info.uordblks + info.hblkhd);
    return write(1, line, (size_t)length) < 0 || read(0, line, 1) < 0;
}
