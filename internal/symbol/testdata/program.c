// Says that it is ready, and runs until its input ends.
#include <unistd.h>

#include "inlined.h"

#ifndef VARIANT
#define VARIANT 1
#endif

void *volatile sink;

#ifdef DISCARD
// With --gc-sections it ends up at address 0, long enough to cover real code.
void discarded(void) {
  middle(1);
  __asm__(".fill 20000, 1, 0");
}
#endif

static __attribute__((noinline)) void hidden(size_t size) {
  middle(size * VARIANT);
}

__attribute__((noinline)) void __a_private(size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (__builtin_expect(i > 1000, 0)) abort();
    middle(i);
  }
}
void public64(size_t) __attribute__((weak, alias("__a_private")));
void public(size_t) __attribute__((weak, alias("__a_private")));

int main(int argc, char **argv) {
  char byte = '\n';
  hidden(argc);
  __a_private(argv[0][0]);
  return write(1, &byte, 1) != 1 || read(0, &byte, 1) != 0;
}
