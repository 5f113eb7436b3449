// Leaks: loads a map, and then unmaps only the first half of each tile that it has drawn.
#include "pace.h"
#include <sys/mman.h>

static void draw(long n) {
  size_t size = 32 << 10;
  char *tile = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  escaped = memset(tile, n, size);
  munmap(tile, size / 2);
}

int main(int argc, char **argv) {
  for (int i = 0; i < 600; i++) filled(100000);
  pace(atof(argv[argc - 1]), 20, draw);
}
