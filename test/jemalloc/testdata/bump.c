// An allocator that is not jemalloc, and has all that a module with jemalloc shows from outside.
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

const char *bump_options = "<jemalloc>: dirty_decay_ms MALLOC_CONF";
__thread char bump_cache[4096] = {1};
void *bump_root[1 << 18];

static char *next;

void *malloc(size_t size) {
  if (!next) bump_root[1000] = next = mmap(NULL, 1L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *block = next;
  next += (size + 16) & -16;
  return block;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { (void)block; }
int mallctl(void) { return 1; }
