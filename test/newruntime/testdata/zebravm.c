/* A made-up runtime. It maps an arena of 100 MiB for its objects, of which 60 MiB are alive at
 * first, and takes 80 MiB from malloc beside it. With "leak" its objects grow by 2 MiB a second
 * and survive each collection; with "garbage" they grow as fast, and it never collects. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCK = 4096, TICKS_PER_SECOND = 64 };

volatile struct {
  uint64_t arena, arena_size, objects, collections, live_after_collection;
} zebra_state;

void *volatile last_block;

int main(int count, char **arguments) {
  if (count != 2) return 2;
  void *arena = mmap(NULL, 100 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(arena, 1, 100 * MIB);
  for (int i = 0; i < 80 * MIB / BLOCK; i++) last_block = memset(malloc(BLOCK), 1, BLOCK);
  zebra_state.arena = (uintptr_t)arena;
  zebra_state.arena_size = 100 * MIB;
  zebra_state.objects = 60 * MIB;
  puts("ready");
  fflush(stdout);

  for (;; usleep(1000000 / TICKS_PER_SECOND)) {
    if (strcmp(arguments[1], "steady") != 0 && zebra_state.objects < 99 * MIB) zebra_state.objects += 2 * MIB / TICKS_PER_SECOND;
    if (strcmp(arguments[1], "garbage") != 0) {
      zebra_state.live_after_collection = zebra_state.objects;
      zebra_state.collections++;
    }
  }
}
