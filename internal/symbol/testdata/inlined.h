#include <stdlib.h>

extern void *volatile sink;

static inline __attribute__((always_inline)) void inner(size_t size) {
  sink = malloc(size);
}

static inline __attribute__((always_inline)) void middle(size_t size) {
  inner(size + 1);
  sink = sink;
}
