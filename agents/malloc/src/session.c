#include "session.h"

#include "arch.h"
#include "connect.h"
#include "modules.h"
#include "real.h"
#include "redirect.h"
#include "ring.h"
#include "sampler.h"
#include "takeover.h"

#include <linux/mman.h>
#include <sys/resource.h>

IMPORT char **environ;
IMPORT uintptr_t *__libc_stack_end;
IMPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);
IMPORT int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

struct session session;

/* Returns the address of argc, which argv and the first environment follow; or NULL. */
static uintptr_t *find_initial_stack(void)
{
	/* glibc may call malloc before it has set environ. */
	if (&__libc_stack_end)
		return __libc_stack_end;
	if (!&environ || (void *)environ < __builtin_frame_address(0))
		return NULL;
	uintptr_t *word = (uintptr_t *)environ - 2;
	for (uintptr_t arguments = 0; *word != arguments; arguments++)
		word--;
	return word;
}

static const char *find_settings(const uintptr_t *initial_stack)
{
	const char *value = NULL;

	for (char **entry = (char **)initial_stack + initial_stack[0] + 2; *entry && !value; entry++)
		value = text_after(*entry, SETTINGS_VARIABLE "=");
	return value;
}

/* The kernel places no other mapping within the stack's limit. */
static struct span find_main_stack(uintptr_t top)
{
	const uint64_t at_most = 128 << 20;
	struct rlimit64 limit = { 0 };

	sys(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	uint64_t size = limit.rlim_cur < at_most ? limit.rlim_cur : at_most;
	return (struct span){ top - size, size };
}

/* Flags of their own make the shim's tables a mapping of their own, whose cost the collector can read. */
struct span session_tables(void)
{
	INTERNAL char __bss_start[], _end[];
	uintptr_t start = page_ceiling((uintptr_t)__bss_start);
	struct span tables = { start, page_ceiling((uintptr_t)_end) - start };

	sys(madvise, tables.start, tables.size, MADV_DONTDUMP);
	sys(madvise, tables.start, tables.size, MADV_NOHUGEPAGE);
	return tables;
}

bool session_prepare(const struct settings *settings, uintptr_t start_stack)
{
	long page = (long)session.membership;

	if (!page)
		page = sys(mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (sys_failed(page))
		return false;
	sys(madvise, page, PAGE_BYTES, MADV_WIPEONFORK);
	session.membership = (uint32_t *)page;
	*session.membership = MEMBER;
	session.process = FIRST_PROCESS;
	session.interval = settings->interval;
	session.slot_count = settings->slot_count;
	session.main_stack = find_main_stack(start_stack);

	uint64_t now[2] = { 0 };
	sys(clock_gettime, 0, now);
	session.seed = hash_word(hash_word(session.pid, now[0]), now[1]);
	return true;
}

static void open_session(const struct settings *settings, uintptr_t *initial_stack)
{
	if (!session_prepare(settings, (uintptr_t)initial_stack))
		return;
	modules_note_initial();

	struct hello hello = {
		.flags = real_allocator.flags,
		.pid = session.pid,
		.ppid = sys(getppid),
		.start_stack = (uintptr_t)initial_stack,
		.tables = session_tables(),
	};
	store(&session.arena, connect_to_collector(settings, &hello, (char **)initial_stack + 1));
	if (real_allocator.library)
		redirect_allocator_extensions(real_allocator.library);
}

void session_start(void)
{
	static bool started;
	struct settings settings;

	real_require();
	if (load(&started) || __atomic_exchange_n(&started, true, __ATOMIC_SEQ_CST))
		return;
	session.pid = sys(getpid);
	if (sys(gettid) == session.pid)
		session.main_thread = arch_thread_pointer();
	/* By now the program may have put its title where the environment was. */
	uintptr_t *initial_stack = late_shim ? NULL : find_initial_stack();
	if (initial_stack && parse_settings(find_settings(initial_stack), &settings))
		open_session(&settings, initial_stack);
}

static uint32_t new_process_id(void)
{
	uint32_t id;

	do
		id = add(&session.arena->last_process, 1) & ID_MASK;
	while (id <= FIRST_PROCESS);
	return id;
}

bool session_join_as_child(void)
{
	static uint32_t parent; /* nonzero until the collector has been told */
	uint32_t expected = STRANGER;

	if (!swap_if(session.membership, &expected, JOINING))
		return expected == MEMBER;
	uint32_t pid = sys(getpid);
	if (!parent || pid != session.pid) {
		parent = session.process;
		/* After a bare clone the collector has no copy of the parent's modules. */
		if (!self.child)
			modules_forget();
		session.process = self.child ? self.child : new_process_id();
		session.pid = pid;
		session.seed = hash_word(session.seed, session.process);
	}
	bool told = ring_publish(EVENT_BORN, parent, pid, sys(getppid));
	if (told)
		parent = 0;
	store(session.membership, told ? MEMBER : STRANGER);
	return told;
}

/* The child's heap is the parent's as of now, however late the child gets to run. */
static void before_fork(void)
{
	if (!session_join())
		return;
	thread_require();
	uint32_t child = new_process_id();
	if (ring_publish(EVENT_FORKING, child, 0, 0))
		self.child = child;
}

static void after_fork_in_parent(void)
{
	self.child = 0;
}

static void after_fork_in_child(void)
{
	modules_after_fork();
	self.id = MAIN_THREAD;
	if (!session_is_open())
		return;
	*session.membership = STRANGER; /* kernels before 4.14 do not clear it */
	session_join_as_child();
	self.child = 0;
	/* Siblings must not all pick the same allocations. */
	self.random = session.seed | 1;
	sampler_restart();
}

void session_leave(void)
{
	if (!session_is_open() || load(session.membership) != MEMBER)
		return;
	modules_await_collector();
	ring_publish(EVENT_LEAVING, 0, 0, 0);
}

__attribute__((constructor)) static void on_load(void)
{
	session_start();
	if (late_shim) {
		modules_note_initial();
		take_over(late_shim);
	}
	if (__register_atfork)
		__register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
	else if (pthread_atfork)
		pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	store(&session.is_loaded, true);
}

__attribute__((destructor)) static void on_unload(void)
{
	session_leave();
}
