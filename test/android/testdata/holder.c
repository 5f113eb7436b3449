// Holds 64 MiB from malloc and 4 MiB of stack, says so, and waits.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fill(void *block, size_t size) {
  memset(block, 1, size);
  __asm__ volatile("" : : "r"(block) : "memory");
}

int main(void) {
  char stack[4 << 20];
  fill(stack, sizeof stack);
  for (int i = 0; i < 1024; i++) fill(malloc(64 << 10), 64 << 10);
  if (write(1, "\n", 1) != 1) return 1;
  pause();
}
