// Keeps 10 blocks of 1 MiB from keep, and frees 5 from churn.
#include <stdlib.h>

void *volatile sink;

__attribute__((noinline)) void keep(void) {
  for (int i = 0; i < 10; i++) sink = malloc(1 << 20);
}

__attribute__((noinline)) void churn(void) {
  for (int i = 0; i < 5; i++) free(sink = malloc(1 << 20));
}

int main(void) {
  keep();
  churn();
  return 0;
}
