// Requests that arrive at random, as those of many clients do.
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *volatile escaped;

static inline double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static inline char *filled(size_t size) { return escaped = memset(malloc(size), 'x', size); }

static inline void pace(double seconds, double per_second, void (*handle)(long)) {
  double start = now(), due = 0;
  for (long n = 0; now() - start < seconds; n++) {
    handle(n);
    due -= log(1 - drand48()) / per_second;
    double early = start + due - now();
    if (early > 0) usleep(early * 1e6);
  }
}
