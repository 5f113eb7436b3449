// Four threads use 4 MiB of stack each. The stacks are made as newer glibc makes
// them: the guard is a marked page, so all lie in one mapping.
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 4, STACK = 8 << 20, GUARD_INSTALL = 102 };

static pthread_barrier_t barrier;

static void *use_stack(void *unused) {
  volatile char frame[4 << 20];
  for (size_t i = 0; i < sizeof frame; i += 1024) frame[i] = 1;
  pthread_barrier_wait(&barrier);
  pause();
  return unused;
}

int main(void) {
  long page = sysconf(_SC_PAGESIZE);
  char *all = mmap(0, THREADS * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_barrier_init(&barrier, 0, THREADS + 1);
  for (char *stack = all; stack < all + THREADS * STACK; stack += STACK) {
    if (madvise(stack, page, GUARD_INSTALL) != 0) return perror("madvise"), 1;
    pthread_attr_setstack(&attributes, stack + page, STACK - page);
    pthread_create(&(pthread_t){0}, &attributes, use_stack, 0);
  }
  pthread_barrier_wait(&barrier);
  dprintf(1, "ready\n");
  getchar();
  return 0;
}
