#include <stdlib.h>
#include <string.h>

void *volatile kept;

__attribute__((noinline)) void *xmalloc(size_t size) { return memset(malloc(size), 1, size); }

__attribute__((noinline)) void load_orders(void) {
  for (int i = 0; i < 32; i++) kept = xmalloc(1 << 20);
}

int main(void) {
  load_orders();
  return 0;
}
