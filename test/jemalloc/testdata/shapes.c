// shapes: reads one step a line, takes it, and prints jemalloc's own statistics as JSON.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef LINKED_IN
#pragma weak mallctl
#endif
int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

enum { KIB = 1 << 10, MIB = 1 << 20, SMALL = 200000, LARGE = 300, THREADS = 8, SLOTS = 4096 };
static void *volatile small[SMALL], *volatile large[LARGE], *volatile kept;
static pthread_barrier_t filled;

static void *touched(size_t size) { return memset(malloc(size), 1, size); }

static size_t statistic(const char *name) {
  size_t value = 0, size = sizeof value;
  mallctl(name, &value, &size, NULL, 0);
  return value;
}

static size_t resident(void) {
  size_t kib = 0;
  char line[256];
  FILE *file = fopen("/proc/self/smaps_rollup", "r");
  while (fgets(line, sizeof line, file)) sscanf(line, "Anonymous: %zu", &kib);
  fclose(file);
  return kib * KIB;
}

// A slot always gets the same size, so the sum stays as it is while the extents split and merge.
static size_t size_of_slot(size_t slot) { return slot % 64 ? 16 + slot % 3000 : 20 * KIB + slot * 37; }

static void *work(void *churns) {
  void *volatile slots[SLOTS];
  for (size_t i = 0; i < SLOTS; i++) slots[i] = touched(size_of_slot(i));
  pthread_barrier_wait(&filled);
  for (unsigned seed = 1; churns;) {
    size_t i = rand_r(&seed) % SLOTS;
    if (rand_r(&seed) % 2) i -= i % 64;
    free(slots[i]);
    slots[i] = touched(size_of_slot(i));
  }
  for (;;) pause();
  return slots[0];
}

static void *storm(void *unused) {
  void *volatile slots[32] = {unused};
  for (unsigned seed = 1, n = 0;; n++) {
    if (n == 32) pthread_barrier_wait(&filled);
    size_t i = n < 32 ? n : (unsigned)rand_r(&seed) % 32;
    free(slots[i]);
    slots[i] = malloc(64 * KIB + i * 8 * KIB);
    *(char *)slots[i] = 1;
    if (n > 32) n = 33;
  }
  return NULL;
}

static void start_threads(void *(*body)(void *), void *argument) {
  pthread_t thread;
  pthread_barrier_init(&filled, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; i++) pthread_create(&thread, NULL, body, argument);
  pthread_barrier_wait(&filled);
}

static void take(const char *step) {
  if (!strcmp(step, "small")) {
    for (size_t i = 0; i < SMALL; i++) small[i] = touched(i % 2 ? 320 : 1 + i * 7 % 250);
  } else if (!strcmp(step, "holes")) {
    for (size_t i = 1; i < SMALL; i += 4) free(small[i]);
  } else if (!strcmp(step, "large")) {
    for (size_t i = 0; i < LARGE; i++) large[i] = touched(14 * KIB + i * 1001);
  } else if (!strcmp(step, "drop")) {
    for (size_t i = 0; i < LARGE; i++)
      if (i % 10) free(large[i]);
  } else if (!strcmp(step, "huge")) { // it spans several leaves of the tree, and 8 MiB are touched
    kept = malloc(2560L * MIB);
    madvise((void *)((uintptr_t)kept & -(uintptr_t)getpagesize()), 2560L * MIB, MADV_NOHUGEPAGE);
    memset(kept, 1, 8 * MIB);
  } else if (!strcmp(step, "threads") || !strcmp(step, "churn")) {
    start_threads(work, step[0] == 'c' ? &filled : NULL);
  } else if (!strcmp(step, "storm")) {
    start_threads(storm, NULL);
  } else if (!strcmp(step, "decay")) {
    for (int i = 0; i < 3; i++) {
      usleep(5000);
      mallctl("arena.4096.decay", NULL, NULL, NULL, 0);
    }
  } else if (!strcmp(step, "purge")) {
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
  } else if (!strcmp(step, "fork") && fork() == 0) {
    for (;;) pause();
  }
}

int main(void) {
  for (char step[32]; scanf("%31s", step) == 1;) {
    take(step);
    size_t anonymous = resident();
    uint64_t epoch = 1;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    size_t page = statistic("arenas.page");
    bool is_padded = true;
    mallctl("opt.cache_oblivious", &is_padded, &(size_t){sizeof is_padded}, NULL, 0);
    printf("{\"Allocated\":%zu,\"Active\":%zu,\"Dirty\":%zu,\"Muzzy\":%zu,\"Anonymous\":%zu,\"IsPadded\":%s}\n",
           statistic("stats.allocated"), statistic("stats.active"), statistic("stats.arenas.4096.pdirty") * page,
           statistic("stats.arenas.4096.pmuzzy") * page, anonymous, is_padded ? "true" : "false");
    fflush(stdout);
  }
}
