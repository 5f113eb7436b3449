// Holds 32 MiB. With an argument it takes them after a line of input, and stays until the input ends.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *volatile kept;

static inline __attribute__((always_inline)) void new_order(void) {
  kept = malloc(1 << 20);
  memset(kept, 1, 1 << 20);
}

static __attribute__((noinline)) void load_orders(void) {
  for (int i = 0; i < 32; i++) new_order();
}

int main(int argc, char **argv __attribute__((unused))) {
  if (argc > 1) getchar();
  load_orders();
  puts("loaded");
  fflush(stdout);
  while (argc > 1 && getchar() != EOF) continue;
  return 0;
}
