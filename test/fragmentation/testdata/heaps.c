// heaps STEP...: shapes its heap step by step, says "ready", and then takes further
// steps from standard input, one a line.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20, MOST_BLOCKS = 1 << 19 };
static char *volatile blocks[MOST_BLOCKS];

static char *touched(size_t size) { return memset(malloc(size), 1, size); }

static void fill_and_thin(long count, size_t size, long keep_one_in) {
  for (long i = 0; i < count; i++) blocks[i] = touched(size);
  for (long i = 0; i < count; i++) {
    long shuffled = i * 7919 % count;
    if ((shuffled + 1) % keep_one_in) free(blocks[shuffled]);
  }
}

// 32 MiB, of which a trim returns 28 or 30, depending on where the pages begin.
static void frag(void) { fill_and_thin(1 << 15, 1008, 64); }

// 32 MiB, nearly all in a fastbin.
static void fastbins(void) { fill_and_thin(MOST_BLOCKS, 56, 1024); }

static void *fill_three_heaps(void *unused) {
  fill_and_thin(150 << 10, 1008, 64);
  return unused;
}

static void long_arena(void) {
  pthread_t thread;
  pthread_create(&thread, 0, fill_three_heaps, 0);
  pthread_join(thread, 0);
}

static void foreign_mapping(void) {
  memset(mmap(0, 4 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 2, 4 * MIB);
}

// Mmapped chunks with 24 MiB touched and 120 not, in one mapping with 8 MiB that are
// not malloc's. Reading maps the page of zeros, which takes no memory.
static void mmapped(void) {
  foreign_mapping();
  for (int i = 0; i < 8; i++) {
    blocks[i] = memset(i % 2 ? malloc(18 * MIB) : memalign(1 << 16, 18 * MIB), 1, 3 * MIB);
    if (i == 3) foreign_mapping();
  }
  for (int at = 0; at < 18 * MIB; at += 4096) (void)((volatile char *)blocks[0])[at];
}

// 100 MiB in the arena, with one page in 25 touched.
static void untouched(void) {
  for (int i = 0; i < 1024; i++) blocks[i] = malloc(100 << 10);
}

// The child stays as it is until the parent ends.
static void fork_child(void) {
  int lifeline[2];
  char byte;
  if (pipe(lifeline)) abort();
  if (fork()) return;
  close(lifeline[1]);
  _exit(read(lifeline[0], &byte, 1));
}

static void *churn_for_ever(void *unused) {
  for (unsigned i = 1;; i = i * 1664525 + 1013904223) {
    free(blocks[i >> 18]);
    blocks[i >> 18] = touched(1100 + (i >> 8) % 4000);
  }
  return unused;
}

// About 48 MiB that never hold still.
static void churn(void) {
  for (int i = 0; i < 1 << 14; i++) blocks[i] = touched(3100);
  mallopt(M_ARENA_MAX, 1);
  pthread_create(&(pthread_t){0}, 0, churn_for_ever, 0);
}

// 1,000 blocks each of 40, 1,000 and 50,000 bytes, and 3 of 5 MiB.
static void sizes(void) {
  for (int i = 0; i < 3000; i++) blocks[i] = touched(i % 3 == 0 ? 40 : i % 3 == 1 ? 1000 : 50000);
  for (int i = 0; i < 3; i++) blocks[3000 + i] = touched(5 * MIB - 100);
}

static void overflow(void) { memset(blocks[63], 'A', 1008 + 32); }

// The chunk that was freed last now leads back to itself.
static void fastbin_loop(void) {
  char *last = blocks[(MOST_BLOCKS - 2L) * 7919 % MOST_BLOCKS];
  *(volatile size_t *)last = (size_t)(last - 16) ^ (size_t)last >> 12;
}

static void own_brk(void) {
  if (sbrk(4096) == (void *)-1) abort();
}

static void trim(void) { malloc_trim(0); }

static const struct {
  const char *name;
  void (*take)(void);
} steps[] = {
    {"frag", frag},           {"fastbins", fastbins},         {"long-arena", long_arena}, {"mmapped", mmapped},
    {"untouched", untouched}, {"fork", fork_child},           {"churn", churn},           {"overflow", overflow},
    {"own-brk", own_brk},     {"fastbin-loop", fastbin_loop}, {"trim", trim},           {"sizes", sizes},
};

static void take(const char *name) {
  for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
    if (!strcmp(name, steps[i].name)) return steps[i].take();
  abort();
}

int main(int argc, char **argv) {
  // Without buffers, whose allocation would empty the fastbins.
  setvbuf(stdin, 0, _IONBF, 0);
  setvbuf(stdout, 0, _IONBF, 0);
  blocks[0] = touched(1);
  for (int i = 1; i < argc; i++) take(argv[i]);
  for (char name[32]; puts("ready"), scanf("%31s", name) == 1;) take(name);
}
