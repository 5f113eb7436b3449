// Maps 3072 pages and forks. In the child, the first third is shared with the parent, the second is
// its own, and the last is untouched. The child prints its pid and the address. Then, for a letter
// on stdin, it calls exec (e) or ends its main thread (t); at the end of stdin both processes end.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// Large enough that no fault on a neighbouring page maps its middle.
const char constants[8 << 20] = {[4 << 20] = 42};

static void *await_end(void *unused) {
    char letter;
    while (read(0, &letter, 1) > 0) continue;
    _exit(0);
    return unused;
}

int main(void) {
    size_t third = 1024 * (size_t)getpagesize();
    char *pages = mmap(0, 3 * third, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 3 * third, MADV_NOHUGEPAGE);
    memset(pages, 's', third);
    if (fork() != 0) return wait(0) < 0;
    memset(pages + third, 'p', third);
    printf("%d %lu\n", getpid(), (unsigned long)pages);
    fflush(stdout);

    char letter;
    pthread_t thread;
    if (read(0, &letter, 1) <= 0) return 0;
    if (letter == 'e') execlp("cat", "cat", (char *)0);
    pthread_create(&thread, 0, await_end, 0);
    pthread_exit(0);
}
