// blocks KEEP [fork|thread]: allocates 1 GiB in blocks of 1 KiB and keeps one in KEEP. With "thread",
// another thread frees the rest.
// Then it says "ready" and waits for standard input to close.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 1 << 20, BLOCK = 1008 }; // 1024 bytes with glibc's header
static void *volatile blocks[BLOCKS];

static void *thin_out(void *keep) {
  for (long i = 0; i < BLOCKS; i++)
    if ((i + 1) % atol(keep)) free(blocks[i]);
  return NULL;
}

int main(int argc, char **argv) {
  const char *mode = argc < 3 ? "" : argv[2];
  setvbuf(stdout, NULL, _IONBF, 0); // a later malloc would collect what the thread has freed
  for (long i = 0; i < BLOCKS; i++) blocks[i] = memset(malloc(BLOCK), 1, BLOCK);
  if (strcmp(mode, "thread") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, thin_out, argv[1]);
    pthread_join(thread, NULL);
  } else {
    thin_out(argv[1]);
  }
  if (strcmp(mode, "fork") != 0 || fork()) puts("ready");
  for (char byte; read(0, &byte, 1) > 0;) {}
}
