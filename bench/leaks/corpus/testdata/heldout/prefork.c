// Healthy: three forked workers share a table, and each has buffers that grow to the largest request.
#include "pace.h"
#include <sys/wait.h>

static char *table;

static void serve(long n) {
  static char *buffers[16];
  static size_t sizes[16];
  size_t size = 1000 + lrand48() % 120000, slot = n % 16;
  if (size > sizes[slot]) buffers[slot] = realloc(buffers[slot], sizes[slot] = size);
  escaped = memcpy(buffers[slot], table + lrand48() % 20000000, size);
}

int main(int argc, char **argv) {
  table = filled(24 << 20);
  for (int worker = 0; worker < 3; worker++) {
    if (fork() == 0) {
      srand48(worker);
      pace(atof(argv[argc - 1]), 80, serve);
      return 0;
    }
  }
  while (wait(NULL) > 0) continue;
}
