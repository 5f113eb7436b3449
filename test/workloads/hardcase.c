// hardcase MODE [PATH]: memory that the plain ways of counting get wrong.
//
// Each mode builds SIZE bytes in its own way, prints the pid to measure, and waits
// for standard input to close.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (64L << 20)
#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)

static const char *path;

static void check(int ok, const char *what) {
  if (ok) return;
  perror(what);
  _exit(1);
}

static char *map(long size, int protection, int flags, int fd) {
  char *start = mmap(0, size, protection, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  check(start != MAP_FAILED, "mmap");
  madvise(start, size, MADV_NOHUGEPAGE);
  return start;
}

static char *store(char *start, long size) {
  for (long i = 0; i < size; i += PAGE) ((volatile char *)start)[i]++;
  return start;
}

static char *load(char *start, long size) {
  for (long i = 0; i < size; i += PAGE) (void)((volatile char *)start)[i];
  return start;
}

static char *anonymous(void) { return store(map(SIZE, RW, MAP_PRIVATE, -1), SIZE); }

static int memfd(int filled) {
  int fd = memfd_create("hard case", 0);
  check(fd >= 0 && (filled ? fallocate(fd, 0, 0, SIZE) : ftruncate(fd, SIZE)) == 0, "memfd");
  return fd;
}

static int existing_file(void) {
  int fd = open(path, O_RDWR);
  check(fd >= 0, path);
  return fd;
}

static void announce(void) { dprintf(1, "%d\n", getpid()); }

static int idle(void *unused) {
  (void)unused;
  for (char byte; read(0, &byte, 1) > 0;) {}
  _exit(0);
}

static void ready(void) {
  announce();
  idle(0);
}

// Forks a child that does its work and then idles, and waits until it has.
static void fork_idle(void (*work)(void)) {
  int done[2];
  check(pipe(done) == 0, "pipe");
  if (fork() == 0) {
    if (work) work();
    close(done[1]);
    idle(0);
  }
  close(done[1]);
  check(read(done[0], done, 1) == 0, "read");
}

static void *exit_at_end_of_input(void *unused) { return (void *)(long)idle(unused); }

// For the modes that never stand still.
static void ready_in_background(void) {
  pthread_t thread;
  pthread_create(&thread, 0, exit_at_end_of_input, 0);
  announce();
}

static int announce_parent_and_idle(void *unused) {
  dprintf(1, "%d\n", getppid());
  return idle(unused);
}

static char stacks[3][64 << 10];

static void vfork_child(void) {
  anonymous();
  clone(announce_parent_and_idle, stacks[1], CLONE_VM | CLONE_VFORK | SIGCHLD, 0);
  _exit(0);
}

static void clone_vm(void) {
  anonymous();
  for (int i = 0; i < 3; i++) check(clone(idle, stacks[i] + sizeof stacks[i], CLONE_VM | SIGCHLD, 0) > 0, "clone");
}

static void spawn_loop(void) {
  anonymous();
  ready_in_background();
  for (pid_t child;; wait(0)) posix_spawn(&child, "/bin/true", 0, 0, (char *[]){"true", 0}, 0);
}

// Children let go of the inherited pages one after another, in each possible way.
static void fork_loop(void) {
  char *inherited = anonymous();
  ready_in_background();
  for (int round = 0;; round++) {
    for (int i = 0; i < 7; i++) {
      if (fork() != 0) continue;
      usleep(15000 + 700 * i);
      if (round % 3 == 1) execl("/bin/sleep", "sleep", "0.01", (char *)0);
      if (round % 3 == 2 && munmap(inherited, SIZE) == 0) usleep(10000);
      _exit(0);
    }
    while (wait(0) > 0) {}
  }
}

static void mprotect_loop(void) {
  char *start = anonymous();
  ready_in_background();
  for (;;) {
    for (long i = 0; i < 2000 * PAGE; i += 2 * PAGE) mprotect(start + i, PAGE, PROT_READ);
    mprotect(start, SIZE, RW);
  }
}

static void lazy_free(void) {
  check(madvise(anonymous(), SIZE, MADV_FREE) == 0, "madvise");
  for (int i = 0; i < 3; i++) fork_idle(0);
}

static void private_memfd(void) { store(map(SIZE, RW, MAP_PRIVATE, memfd(1)), SIZE / 2); }
static void private_sparse_memfd(void) { store(map(SIZE, RW, MAP_PRIVATE, memfd(0)), SIZE); }
static void open_memfd(void) { memfd(1); }
static void private_dev_zero(void) { store(map(SIZE, RW, MAP_PRIVATE, open("/dev/zero", O_RDWR)), SIZE); }
static void read_private(void) { load(map(SIZE, RW, MAP_PRIVATE, -1), SIZE); }
static void read_shared(void) { load(map(SIZE, RW, MAP_SHARED, -1), SIZE); }
static void read_file(void) { load(map(SIZE, PROT_READ, MAP_SHARED, existing_file()), SIZE); }
static void write_file_quarter(void) { store(map(SIZE, RW, MAP_SHARED, existing_file()), SIZE / 4); }
static void lock_file(void) { check(mlock(map(SIZE, PROT_READ, MAP_SHARED, existing_file()), 4 << 20) == 0, "mlock"); }
static void nothing(void) {}

static void half_mapped_shared(void) {
  madvise(store(map(SIZE, RW, MAP_SHARED, -1), SIZE), SIZE / 2, MADV_DONTNEED);
}

static void outsider(void) {
  char *shared = store(map(SIZE, RW, MAP_SHARED, -1), SIZE);
  if (fork() != 0) idle(0);
  store(shared, SIZE / 16);
}

static void own_ipc_namespace(void) {
  check(unshare(CLONE_NEWIPC) == 0, "unshare");
  store(shmat(shmget(IPC_PRIVATE, SIZE, 0600), 0, 0), SIZE);
}

static void sysv_namespaces(void) {
  for (int i = 0; i < 2; i++) fork_idle(own_ipc_namespace);
}

static void sysv_half_mapped(void) {
  int id = shmget(IPC_PRIVATE, SIZE, 0600);
  char *start = shmat(id, 0, 0);
  shmctl(id, IPC_RMID, 0);
  madvise(store(start, SIZE), SIZE / 2, MADV_DONTNEED);
}

// The segment outlives this process, so run it in an IPC namespace of its own.
static void sysv_detached(void) { shmdt(store(shmat(shmget(IPC_PRIVATE, SIZE, 0600), 0, 0), SIZE)); }

static void huge_pages(void) {
  const long huge = 2 << 20;
  char *start = map(SIZE + huge, RW, MAP_PRIVATE, -1);
  start += -(long)start & (huge - 1);
  madvise(start, SIZE, MADV_HUGEPAGE);
  for (long i = 0; i < SIZE; i += huge) start[i] = 1;
}

// One page in each of many mappings, shared by seven: each mapping's Pss rounds to 0.
static void tiny_mappings(void) {
  char *start = map(2 * SIZE, RW, MAP_PRIVATE, -1);
  for (long i = 0; i < 2 * SIZE; i += 2 * PAGE) {
    start[i] = 1;
    check(mprotect(start + i + PAGE, PAGE, PROT_NONE) == 0, "mprotect");
  }
  for (int i = 0; i < 6; i++) fork_idle(0);
}

static void not_dumpable(void) {
  anonymous();
  prctl(PR_SET_DUMPABLE, 0);
}

static void not_dumpable_child(void) { fork_idle(not_dumpable); }

static void many_sockets(void) {
  for (int i = 0; i < 900; i++) check(socket(AF_UNIX, SOCK_DGRAM, 0) >= 0, "socket");
  memfd(1);
}

static void *outlive_main_thread(void *main_thread) {
  pthread_join((pthread_t)main_thread, 0);
  anonymous();
  ready();
  return 0;
}

static void main_thread_exits(void) {
  pthread_t thread;
  pthread_create(&thread, 0, outlive_main_thread, (void *)pthread_self());
  pthread_exit(0);
}

static void *use_stack_and_arena(void *barrier) {
  volatile char frame[4 << 20];
  store((char *)frame, sizeof frame);
  for (int i = 0; i < 8 << 10; i++) store(malloc(1000), 1);
  pthread_barrier_wait(barrier);
  return exit_at_end_of_input(0);
}

static void threads(void) {
  static pthread_barrier_t barrier;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  pthread_barrier_init(&barrier, 0, 5);
  for (int i = 0; i < 4; i++) pthread_create(&(pthread_t){0}, &attributes, use_stack_and_arena, &barrier);
  pthread_barrier_wait(&barrier);
}

static void odd_name(void) {
  prctl(PR_SET_NAME, "=a) S 1\n\033[2J\xff(");
  anonymous();
  read_file();
}

static void zombie_child(void) {
  anonymous();
  if (fork() == 0) _exit(0);
  waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT);
}

// Builds its memory at one line of input, and drops it at the next.
static void on_demand(void) {
  announce();
  for (char byte, *start = 0; read(0, &byte, 1) > 0; announce()) start = start ? (munmap(start, SIZE), (char *)0) : anonymous();
  _exit(0);
}

static void plain(void) { anonymous(); }

// Leaves the input to the parent, and waits to be killed with its group.
static void close_input(void) {
  int never[2];
  check(pipe(never) == 0 && dup2(never[0], 0) == 0, "pipe");
}

static void mapped_thrice(void) {
  int fd = memfd(1);
  for (int i = 0; i < 3; i++) store(map(SIZE, RW, MAP_SHARED, fd), SIZE);
}

// Touches one more of three mappings of a memfd at each line of input, as ZGC does in turn.
static void three_views(void) {
  int fd = memfd(1);
  char *views[3], byte;
  for (int i = 0; i < 3; i++) views[i] = map(SIZE, RW, MAP_SHARED, fd);
  for (int i = 0; i < 3; i++) {
    store(views[i], SIZE);
    announce();
    if (read(0, &byte, 1) <= 0) _exit(0);
  }
}

static void like_workers(void) {
  for (int i = 0; i < 3; i++) fork_idle(plain);
}

static void observers_name(void) { check(fallocate(memfd_create("memcensus-heap", 0), 0, 0, SIZE) == 0, "memfd"); }

static void parent_rewrites(void) {
  char *table = anonymous(), byte;
  fork_idle(close_input);
  announce();
  if (read(0, &byte, 1) > 0) store(table, SIZE);
}

// Trades a System V segment for as much anonymous memory, over and over.
static void segment_loop(void) {
  for (ready_in_background();; usleep(20000)) {
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    char *start = shmat(id, 0, 0);
    shmctl(id, IPC_RMID, 0);
    store(start, SIZE);
    usleep(100000);
    shmdt(start);
    munmap(anonymous(), SIZE);
  }
}

static void fill_memfd_loop(void) {
  for (ready_in_background();; usleep(20000)) {
    int fd = memfd(0);
    munmap(store(map(SIZE, RW, MAP_SHARED, fd), SIZE), SIZE);
    close(fd);
  }
}

// Fills a memfd that it never maps, at a line of input.
static void written_memfd(void) {
  int fd = memfd(0);
  char byte;
  announce();
  if (read(0, &byte, 1) > 0) check(fallocate(fd, 0, 0, SIZE) == 0, "fallocate");
}

#define MODE(name) {#name, name}
static const struct {
  const char *name;
  void (*build)(void);
} modes[] = {
    MODE(plain), MODE(nothing), MODE(on_demand), MODE(vfork_child), MODE(clone_vm), MODE(spawn_loop),
    MODE(fork_loop), MODE(mprotect_loop), MODE(lazy_free), MODE(private_memfd), MODE(private_sparse_memfd),
    MODE(open_memfd), MODE(private_dev_zero), MODE(read_private), MODE(read_shared), MODE(read_file),
    MODE(write_file_quarter), MODE(lock_file), MODE(half_mapped_shared), MODE(outsider), MODE(sysv_namespaces),
    MODE(sysv_half_mapped), MODE(sysv_detached), MODE(huge_pages), MODE(tiny_mappings), MODE(not_dumpable),
    MODE(not_dumpable_child), MODE(many_sockets), MODE(main_thread_exits), MODE(threads), MODE(odd_name),
    MODE(zombie_child), MODE(mapped_thrice), MODE(like_workers), MODE(observers_name), MODE(parent_rewrites),
    MODE(segment_loop), MODE(fill_memfd_loop), MODE(written_memfd), MODE(three_views),
};

int main(int argc, char **argv) {
  path = argc > 2 ? argv[2] : "";
  for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
    if (strcmp(argv[1], modes[i].name) != 0) continue;
    modes[i].build();
    ready();
  }
  fputs("usage: hardcase MODE [PATH]; the modes are listed in the source\n", stderr);
  return 2;
}
