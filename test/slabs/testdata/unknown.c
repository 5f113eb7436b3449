// Stands for an allocator that has a known name, and structures that are not known.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

char variables[1 << 20];

int main(void) {
  enum { SIZE = 32 << 20 };
  char *heap = mmap((void *)(2ul << 40), SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(heap, 1, SIZE);
  strcpy(variables, "0\n");
  while (getchar() == '\n') fputs(variables, stdout), fflush(stdout);
  fprintf(stderr, "%s%s", TEXT, variables);
}
