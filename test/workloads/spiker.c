// Makes spikes of a known size. Each command, from the arguments or else from a line of
// standard input, is WHAT MIB MILLISECONDS; after a line's it prints "done".
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, WORKERS = 3 };

static char *map(size_t size, int flags, int file) {
  char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (memory == MAP_FAILED) {
    perror("mmap");
    exit(1);
  }
  return memory;
}

static void touch(volatile char *memory, size_t size, int milliseconds) {
  for (size_t i = 0; i < size; i += PAGE) memory[i] = 1;
  usleep(milliseconds * 1000);
}

static void spike(size_t size, int flags, int file, int advice, int milliseconds) {
  char *memory = map(size, flags, file);
  madvise(memory, size, advice);
  touch(memory, size, milliseconds);
  munmap(memory, size);
}

// The file is on a disk, since /tmp may be a tmpfs.
static int temporary_file(size_t size) {
  char name[] = "/var/tmp/spiker-XXXXXX";
  int file = mkstemp(name);
  if (file < 0 || unlink(name) || ftruncate(file, size)) exit(1);
  return file;
}

static void read_mapped(size_t size) {
  static char page[PAGE];
  int file = temporary_file(size);
  while (read(file, page, PAGE) > 0) {
  }
  volatile char *memory = map(size, MAP_PRIVATE, file);
  for (size_t i = 0; i < size; i += PAGE) (void)memory[i];
  munmap((void *)memory, size);
  close(file);
}

// The workers all hold their memory at one time.
static void run_workers(size_t size, int milliseconds) {
  int ready[2], release[2];
  char byte;
  if (pipe(ready) || pipe(release)) exit(1);
  for (int i = 0; i < WORKERS; i++) {
    if (fork() == 0) {
      prctl(PR_SET_NAME, "worker");
      close(release[1]);
      touch(map(size, MAP_PRIVATE, -1), size, 0);
      _exit(write(ready[1], "", 1) != 1 || read(release[0], &byte, 1));
    }
  }
  for (int i = 0; i < WORKERS; i++) {
    if (read(ready[0], &byte, 1) != 1) exit(1);
  }
  usleep(milliseconds * 1000);
  close(release[1]);
  while (wait(NULL) > 0) {
  }
}

static void perform(const char *what, long count, int milliseconds) {
  size_t size = (size_t)count << 20;
  if (!strcmp(what, "anon")) {
    spike(size, MAP_PRIVATE, -1, MADV_NOHUGEPAGE, milliseconds);
  } else if (!strcmp(what, "huge")) {
    spike(size, MAP_PRIVATE, -1, MADV_HUGEPAGE, milliseconds);
  } else if (!strcmp(what, "shared")) {
    spike(size, MAP_SHARED, -1, MADV_NOHUGEPAGE, milliseconds);
  } else if (!strcmp(what, "write-file")) {
    int file = temporary_file(size);
    spike(size, MAP_SHARED, file, MADV_RANDOM, milliseconds);
    close(file);
  } else if (!strcmp(what, "read-file")) {
    read_mapped(size);
  } else if (!strcmp(what, "hold")) {
    touch(map(size, MAP_PRIVATE, -1), size, milliseconds);
  } else if (!strcmp(what, "malloc") || !strcmp(what, "reserve")) {
    char *volatile block = malloc(size);
    touch(block, what[0] == 'm' ? size : PAGE, milliseconds);
    free(block);
  } else if (!strcmp(what, "workers")) {
    run_workers(size, milliseconds);
  } else if (!strcmp(what, "child")) {
    char text[24];
    snprintf(text, sizeof text, "%ld", count);
    if (fork() == 0) _exit(execl("/proc/self/exe", "worker", "name", "0", "0", "anon", text, "0", NULL));
    wait(NULL);
  } else if (!strcmp(what, "name")) {
    prctl(PR_SET_NAME, "worker");
  } else if (!strcmp(what, "mappings")) {
    char *memory = map(count * PAGE, MAP_PRIVATE, -1);
    for (long i = 1; i < count; i += 2) mprotect(memory + i * PAGE, PAGE, PROT_READ);
  } else if (!strcmp(what, "objects")) {
    while (count-- > 0) *map(PAGE, MAP_SHARED, -1) = 1;
  } else if (!strcmp(what, "processes")) {
    while (count-- > 0) {
      if (fork() == 0) _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || pause());
    }
  } else if (!strcmp(what, "sleep")) {
    usleep(milliseconds * 1000);
  } else {
    fprintf(stderr, "no command is called %s\n", what);
    exit(2);
  }
}

int main(int argc, char **argv) {
  for (int i = 1; i + 2 < argc; i += 3) perform(argv[i], atol(argv[i + 1]), atoi(argv[i + 2]));
  char line[80], what[20];
  while (argc == 1 && fgets(line, sizeof line, stdin)) {
    long count = 0;
    int milliseconds = 0;
    sscanf(line, "%19s %ld %d", what, &count, &milliseconds);
    perform(what, count, milliseconds);
    puts("done");
    fflush(stdout);
  }
}
