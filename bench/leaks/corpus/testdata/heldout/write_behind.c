// Healthy: a buffer that doubles as it fills, and is freed at each flush.
#include "pace.h"

static void append(long n) {
  static char *buffer;
  static size_t used, room;
  size_t size = 1000 + n % 5000;
  while (used + size > room) buffer = realloc(buffer, room = room ? 2 * room : 4096);
  escaped = memset(buffer + used, 1, size);
  if ((used += size) > 3 << 20) {
    free(buffer);
    buffer = NULL, used = room = 0;
  }
}

int main(int argc, char **argv) { pace(atof(argv[argc - 1]), 300, append); }
