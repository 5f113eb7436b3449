// Preloaded into a program at rest, this gives glibc's own answers. On signal 40 it
// calls mallinfo2 and then malloc_trim, and writes both results to $ORACLE_DIR/PID.
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char dir[256];

// The rollup, because the counters in status lag. No stdio, because that allocates.
static long anonymous_bytes(void) {
  char text[4096] = "";
  int fd = open("/proc/self/smaps_rollup", O_RDONLY);
  if (fd < 0 || read(fd, text, sizeof text - 1) < 0) abort();
  close(fd);
  return 1024 * atol(strstr(text, "Anonymous:") + strlen("Anonymous:"));
}

static void answer(int signal) {
  (void)signal;
  char path[300], text[200];
#if __GLIBC_PREREQ(2, 33)
  struct mallinfo2 info = mallinfo2();
#else
  struct mallinfo info = mallinfo();
#endif
  snprintf(path, sizeof path, "%s/%d", dir, getpid());
  anonymous_bytes(); // so that the stack has grown by now
  long before = anonymous_bytes();
  malloc_trim(0);
  long trimmed = before - anonymous_bytes();
  int length = snprintf(text, sizeof text, "{\"live\":%zu,\"mmapped\":%zu,\"free\":%zu,\"fast\":%zu,\"trimmed\":%ld}\n",
                        (size_t)info.uordblks + info.hblkhd, (size_t)info.hblkhd, (size_t)info.fordblks,
                        (size_t)info.fsmblks, trimmed);
  int fd = open(path, O_WRONLY | O_CREAT, 0644);
  if (fd < 0 || write(fd, text, length) != length) abort();
  close(fd);
}

__attribute__((constructor)) static void install(void) {
  if (!getenv("ORACLE_DIR")) return;
  snprintf(dir, sizeof dir, "%s", getenv("ORACLE_DIR"));
  sigaction(40, &(struct sigaction){.sa_handler = answer, .sa_flags = SA_RESTART}, 0);
}
