// Takes 32 MiB from generated code, in a /tmp of its own. It writes its perf map once its input has ended.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

void *volatile kept;

int main(void) {
  // push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret
  static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
  char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];

  if (code == MAP_FAILED || getpid() != 1 || mount("none", "/tmp", "tmpfs", 0, NULL)) return 1;
  memcpy(code, call, sizeof(call));
  kept = ((void *(*)(size_t, void *(*)(size_t)))code)(32 << 20, malloc);
  puts("loaded");
  fflush(stdout);
  while (getchar() != EOF) continue;

  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  return !map || fprintf(map, "%p %zx load_orders\n", code, sizeof(call)) < 0 || fclose(map);
}
