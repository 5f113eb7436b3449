// Does one step for each line of its input, on whichever allocator it is given. It answers with the
// usable bytes of its blocks, or for "stats" with the live bytes that the allocator reports.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, MAX_BLOCKS = 1 << 18, PLANTED_SIZE = 5120, PLANTED_COUNT = 1000 };
static void *volatile blocks[MAX_BLOCKS];
static size_t count, usable;
static pthread_barrier_t done;

// Some builds of mimalloc do not take the place of malloc.
static void *(*allocate)(size_t) = malloc, *(*allocate_aligned)(size_t, size_t) = aligned_alloc;
static void (*release)(void *) = free;
static size_t (*size_of)(void *) = malloc_usable_size;

static void keep(void *block) {
  blocks[count++] = block;
  usable += size_of(block);
}

static void add(size_t size) { keep(memset(allocate(size), 1, size)); }

static void drop(size_t i) {
  usable -= blocks[i] ? size_of(blocks[i]) : 0;
  release(blocks[i]);
  blocks[i] = NULL;
}

static void *fill(void *unused) {
  for (size_t end = usable + 48 * MIB; usable < end;) add(16 + rand() % (count % 64 ? 2000 : 3000));
  return unused;
}

static void *halve(void *unused) {
  for (size_t i = 0, seen = 0; i < count; i++)
    if (blocks[i] && seen++ % 2) drop(i);
  return unused;
}

// Frees all but the first and last of the blocks, in whole slabs.
static void *hollow(void *unused) {
  for (size_t i = count / 16; i < count - count / 16; i++) drop(i);
  return unused;
}

// Leaves its thread's cache full.
static void *halve_and_stay(void *unused) {
  halve(NULL);
  pthread_barrier_wait(&done);
  for (;;) pause();
  return unused;
}

static void *churn(void *unused) {
  void *volatile own[256] = {0};
  pthread_barrier_wait(&done);
  for (unsigned seed = 1;;) {
    size_t i = rand_r(&seed) % 256;
    release(own[i]);
    own[i] = allocate(1 + rand_r(&seed) % (i == 0 ? 300000 : 500));
  }
  return unused;
}

static void in_thread(void *(*work)(void *), bool ends) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  ends ? pthread_join(thread, NULL) : pthread_barrier_wait(&done);
}

struct area { void *blocks; size_t reserved, committed, used, block_size; };

static bool add_area(void *heap, const struct area *area, void *block, size_t size, void *sum) {
  (void)heap, (void)block, (void)size;
  *(size_t *)sum += area->used * area->block_size;
  return true;
}

#define CALL(type, name, ...) ((type(*)())dlsym(RTLD_DEFAULT, name))(__VA_ARGS__)
static bool has(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static size_t stats(void) {
  size_t sum = 0;
  if (!has("mi_version")) {
    CALL(int, "MallocExtension_GetNumericProperty", "generic.current_allocated_bytes", &sum);
  } else if (has("mi_heap_main")) {
    CALL(bool, "mi_heap_visit_blocks", CALL(void *, "mi_heap_main"), false, add_area, &sum);
  } else {
    CALL(bool, "mi_heap_visit_blocks", CALL(void *, "mi_heap_get_default"), false, add_area, &sum);
  }
  return sum;
}

int main(void) {
  if (has("mi_version")) {
    allocate = dlsym(RTLD_DEFAULT, "mi_malloc"), allocate_aligned = dlsym(RTLD_DEFAULT, "mi_aligned_alloc");
    release = dlsym(RTLD_DEFAULT, "mi_free"), size_of = dlsym(RTLD_DEFAULT, "mi_usable_size");
  }
  pthread_barrier_init(&done, NULL, 2);
  for (char step[32]; scanf("%31s", step) == 1; fflush(stdout)) {
#define IS(name) (strcmp(step, name) == 0)
    if (IS("fill")) fill(NULL);
    if (IS("halve")) halve(NULL);
    if (IS("hollow")) hollow(NULL);
    if (IS("fill-in-ended-thread")) in_thread(fill, true);
    if (IS("halve-in-other-thread")) in_thread(halve_and_stay, false);
    if (IS("hollow-in-other-thread")) in_thread(hollow, true);
    if (IS("churn")) in_thread(churn, false);
    if (IS("plant"))
      for (int i = 0; i < PLANTED_COUNT; i++) add(PLANTED_SIZE);
    if (IS("large")) {
      for (size_t size = 20000; size < 4 * MIB; size += size / 2) add(size), add(size);
      add(40 * MIB), add(20 * MIB);
      keep(memset(allocate_aligned(MIB / 16, MIB), 1, MIB));
    }
    if (IS("untouched")) keep(allocate(100 * MIB)), keep(allocate(2100ul * MIB));
    if (IS("release")) has("mi_version") ? CALL(void, "mi_collect", true) : CALL(void, "MallocExtension_ReleaseFreeMemory");
    if (IS("fork")) { // the child takes over, and gives its pid
      if (fork()) return wait(NULL), 0;
      printf("%d\n", getpid());
    } else {
      printf("%zu\n", IS("stats") ? stats() : usable);
    }
  }
}
