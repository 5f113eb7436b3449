// A service that handles 200 requests a second, with the traits that its arguments
// name: service SECONDS TRAIT...
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define KEEP __attribute__((noinline, noclone))

enum { PER_SECOND = 200, CACHE_SLOTS = 2000, BATCH_SLOTS = 400 };

static char **traits;
static void *volatile escaped;

static bool has(const char *name) {
  for (char **trait = traits; *trait != NULL; trait++) {
    if (strcmp(*trait, name) == 0) return true;
  }
  return false;
}

static inline __attribute__((always_inline)) void *filled(void *block, size_t size) {
  if (block == NULL || block == MAP_FAILED) abort();
  return escaped = memset(block, 1, size);
}

static size_t up_to(size_t most) { return 1 + (size_t)random() % most; }

static KEEP void parse_request(void) {
  size_t size = up_to(32 * KIB);
  free(filled(malloc(size), size));
}

// Leaks.
static KEEP void report_error(size_t size) { filled(malloc(size), size); }

static KEEP void map_attachment(void) {
  filled(mmap(NULL, 64 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 64 * KIB);
}

static KEEP void share_frame(void) {
  int fd = memfd_create("frame", 0);
  if (fd < 0 || ftruncate(fd, 128 * KIB) != 0) abort();
  filled(mmap(NULL, 128 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 128 * KIB);
  close(fd);
}

// Healthy traits.
static KEEP void cache_reply(long request) {
  static void *slots[CACHE_SLOTS];
  size_t size = 8 * KIB + up_to(8 * KIB);
  free(slots[request % CACHE_SLOTS]);
  slots[request % CACHE_SLOTS] = filled(malloc(size), size);
}

static KEEP void cache_by_key(void) {
  static void *slots[CACHE_SLOTS / 2];
  void **slot = &slots[up_to(CACHE_SLOTS / 2) - 1];
  if (*slot == NULL) *slot = filled(malloc(24 * KIB), 24 * KIB);
}

static KEEP void add_to_batch(void) {
  static void *slots[BATCH_SLOTS];
  static int count;
  slots[count++] = filled(malloc(16 * KIB), 16 * KIB);
  if (count < BATCH_SLOTS) return;
  while (count > 0) free(slots[--count]);
}

static KEEP void load_index(void) { filled(malloc(40 * KIB * KIB), 40 * KIB * KIB); }

static void serve(long requests, bool leaks) {
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (long request = 0; request < requests; request++) {
    parse_request();
    if (has("lru")) cache_reply(request);
    if (has("memo")) cache_by_key();
    if (has("batches")) add_to_batch();
    if (has("step") && request == requests * 3 / 5) load_index();
    if (leaks && has("errors") && up_to(4) == 1) report_error(up_to(32 * KIB));
    if (leaks && has("rare-errors") && up_to(5) == 1) report_error(4 * KIB);
    if (has("mappings") && request % 20 == 0) map_attachment();
    if (has("frames") && request % 40 == 0) share_frame();
    if ((due.tv_nsec += 1000000000 / PER_SECOND) >= 1000000000) {
      due.tv_nsec -= 1000000000;
      due.tv_sec++;
    }
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: service SECONDS TRAIT...\n");
    return 2;
  }
  traits = argv + 2;
  long requests = (long)(atof(argv[1]) * PER_SECOND);
  // Of several workers, only one leaks.
  for (int worker = 0; has("workers") && worker < 3; worker++) {
    if (fork() == 0) {
      serve(requests, worker == 1);
      return 0;
    }
  }
  serve(requests, !has("workers"));
  while (wait(NULL) > 0) continue;
  return 0;
}
