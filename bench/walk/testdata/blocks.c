// blocks KEEP [fork]: allocates 1 GiB in blocks of 1 KiB and keeps one in KEEP.
// Then it says "ready" and waits for standard input to close.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 1 << 20, BLOCK = 1008 }; // 1024 bytes with glibc's header
static void *volatile blocks[BLOCKS];

int main(int argc, char **argv) {
  long keep = atol(argv[1]);
  for (long i = 0; i < BLOCKS; i++) blocks[i] = memset(malloc(BLOCK), 1, BLOCK);
  for (long i = 0; i < BLOCKS; i++)
    if ((i + 1) % keep) free(blocks[i]);
  if (argc < 3 || fork()) {
    puts("ready");
    fflush(stdout);
  }
  for (char byte; read(0, &byte, 1) > 0;) {}
}
