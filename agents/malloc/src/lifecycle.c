#include "lifecycle.h"

#include "allowance.h"
#include "hooks_allocators.h"
#include "launch_node.h"
#include "linked.h"
#include "marks.h"
#include "modules.h"
#include "python_allocator.h"
#include "real.h"
#include "record.h"
#include "sampler.h"
#include "sandbox.h"
#include "session.h"
#include "takeover.h"
#include "v8.h"
#include "visit.h"

#include <errno.h>
#include <linux/mman.h>

IMPORT char **environ;
IMPORT uintptr_t *__libc_stack_end;
IMPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);
IMPORT int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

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
	uint64_t size = least(allowance_limit(RLIMIT_STACK), at_most);

	return (struct span){ top - size, size };
}

static enum aside map_arena(size_t size, struct new_arena *arena)
{
	long file = create_arena_file(size);

	if (file < 0)
		return file == -EMFILE || file == -ENFILE ? ASIDE_DESCRIPTOR_LIMIT : ASIDE_NO_BUFFER;
	long start = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (sys_failed(start)) {
		sys(close, file);
		return ASIDE_NO_BUFFER;
	}
	sys(madvise, start, size, MADV_DONTDUMP);
	*arena = (struct new_arena){ file, { start, size } };
	return NOT_ASIDE;
}

static void discard_arena(struct new_arena *arena)
{
	sys(munmap, arena->span.start, arena->span.size);
	sys(close, arena->file);
	arena->file = -1;
}

enum aside session_prepare(const struct settings *settings, const struct process_status *status, uintptr_t start_stack,
			   struct new_arena *arena)
{
	struct sizes sizes = { .slot_count = settings->slot_count };
	enum aside reason = real_allocator.checker ? real_allocator.checker : allowance_fit(&sizes, status);

	arena->file = -1;
	if (!reason)
		reason = map_arena(arena_bytes(sizes.slot_count), arena);
	if (reason)
		return reason;
	if (!tables.span.size && !tables_map(sizes.shrink)) {
		discard_arena(arena);
		return ASIDE_NO_BUFFER;
	}
	tables.wiped->membership = MEMBER;
	session.process = FIRST_PROCESS;
	session.interval = settings->interval;
	session.slot_count = sizes.slot_count;
	session.main_stack = find_main_stack(start_stack);

	uint64_t now[2] = { 0 };
	sys(clock_gettime, 0, now);
	session.seed = hash_word(hash_word(session.pid, now[0]), now[1]);
	return NOT_ASIDE;
}

void session_begin(struct span arena, const struct recorder_state *recorder)
{
	session.arena_span = arena;
	store(&session.arena, (struct arena *)arena.start);
	store(&session.recorder, recorder ? recorder : &session.arena->recorder);
	marks_start();
	store(&session.presence, PRESENT);
}

void session_open(const struct settings *settings, const struct process_status *status, uintptr_t *initial_stack)
{
	long link = connect_to_collector(settings);
	struct new_arena arena;

	if (link < 0)
		return;
	session.pid = sys(getpid);
	enum aside reason = session_prepare(settings, status, (uintptr_t)initial_stack, &arena);
	/* The trial has no loader, and so finds nothing. */
	if (!reason && real_allocator.found)
		linked_hook_allocator(status);
	struct hello hello = {
		.flags = real_allocator.flags | reason << HELLO_ASIDE_SHIFT,
		.pid = session.pid,
		.ppid = sys(getppid),
		.start_stack = (uintptr_t)initial_stack,
		.tables = tables.span,
	};
	bool is_heard = send_hello(link, settings, &hello, (char **)initial_stack + 1, arena.file);

	sys(close, link);
	if (reason)
		return;
	if (!is_heard) {
		discard_arena(&arena);
		tables_unmap(true);
		return;
	}
	sys(close, arena.file);
	session_begin(arena.span, map_recorder_state(settings));
}

static NOINLINE void start_preloaded(void)
{
	uintptr_t *initial_stack = find_initial_stack();
	struct process_status status = { 0 };
	struct settings settings;

	session.main_thread = arch_thread_pointer();
	if (!initial_stack || !parse_settings(find_settings(initial_stack), &settings) ||
	    !startup_is_safe(&settings, &status))
		return;
	modules_note_initial();
	session_open(&settings, &status, initial_stack);
	if (session.arena && real_allocator.library)
		redirect_allocator_extensions(real_allocator.library);
}

void session_start(void)
{
	static uint8_t started;

	real_require();
	if (load(&started) || !take(&started))
		return;
	if (!late_shim) {
		start_preloaded();
		return;
	}
	session.pid = sys(getpid);
	if (sys(gettid) == session.pid)
		session.main_thread = arch_thread_pointer();
}

/* The child's heap is the parent's as of now, however late the child gets to run. */
static void before_fork(void)
{
	if (!session_is_open())
		return;
	thread_require();
	uint32_t child = new_process_id();
	if (record_notice(EVENT_FORKING, child))
		self.child = child;
}

static void after_fork_in_parent(void)
{
	self.child = 0;
}

static void after_fork_in_child(void)
{
	int seat;

	modules_after_fork();
	sandbox_after_fork();
	self.id = MAIN_THREAD;
	if (session.presence == WITHDRAWING)
		session.presence = ABSENT;
	if (!session_is_open())
		return;
	/* Kernels before 4.14 do not clear the wiped page. */
	tables.wiped->membership = UNANNOUNCED;
	if (visit_begin(&seat))
		visit_end(seat);
	self.child = 0;
	/* Siblings must not all pick the same allocations. */
	self.random = session.seed | 1;
	sampler_restart();
}

void session_leave(void)
{
	if (!session_is_open() || load(&tables.wiped->membership) != MEMBER)
		return;
	modules_await_collector();
	record_notice(EVENT_LEAVING, 0);
}

static void watch_forks(void)
{
	if (__register_atfork)
		__register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
	else if (pthread_atfork)
		pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((constructor)) static void on_load(void)
{
	session_start();
	if (late_shim) {
		modules_note_initial();
		take_over(late_shim);
	} else if (find_initial_stack()) {
		prepare_node((char **)find_initial_stack() + 1);
	}
	if (late_shim ? !is_checked() : session_is_open() && !sandbox_has_own_filter())
		v8_prepare();
	if (!late_shim && session_is_open())
		python_start();
	if (!is_checked())
		watch_forks();
	store(&session.is_loaded, true);
}

__attribute__((destructor)) static void on_unload(void)
{
	session_leave();
}
