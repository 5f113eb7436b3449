#include "attach.h"

#include "arch.h"
#include "marks.h"
#include "modules.h"
#include "real.h"
#include "session.h"
#include "thread.h"

#include <errno.h>
#include <linux/mman.h>

struct attach_request attachment;

/*
 * A thread may have been preempted while it held a pointer into the last session's
 * arena. Blank memory takes the arena's place until the session after this one.
 */
static void retire(struct span arena)
{
	static struct span blank;
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

	if (blank.size)
		sys(munmap, blank.start, blank.size);
	sys(mmap, arena.start, arena.size, PROT_READ | PROT_WRITE, flags, -1, 0);
	blank = arena;
}

static long open_arena(const struct settings *settings, uintptr_t start_stack)
{
	struct span old = { (uintptr_t)session.arena, arena_bytes(session.slot_count) };
	size_t size = arena_bytes(settings->slot_count);
	long file = create_arena_file(size);

	if (file < 0)
		return -EMFILE;
	struct arena *arena = (struct arena *)sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (sys_failed((long)arena) || !session_prepare(settings, start_stack)) {
		sys(munmap, arena, size);
		sys(close, file);
		return -ENOMEM;
	}
	sys(madvise, arena, size, MADV_DONTDUMP);
	/* The collector opens it. If that dies first, nobody is left waiting for it. */
	arena->closed = true;
	store(&all_are_marked, false);
	modules_forget();
	self.countdown = self.beyond = 0;
	store(&session.arena, arena);
	if (old.start)
		retire(old);
	return file;
}

/* Called through ptrace. Returns the arena's descriptor, which the caller closes, or a negated error number. */
EXPORT long memcensus_attach(struct attach_request *request)
{
	struct settings settings;

	if (request->version != WIRE_VERSION || !parse_settings(request->settings, &settings))
		return -EPROTO;
	if (!load(&session.is_loaded))
		return -EAGAIN;
	/* Joining is all that a silent child of the caller's own session needs. */
	if (session_join()) {
		request->open_arena = (uintptr_t)session.arena;
		return -EBUSY;
	}
	session.pid = sys(getpid);
	copy_bytes(&attachment, request, sizeof(attachment));
	request->flags = real_allocator.flags;
	request->tables = session_tables();
	return open_arena(&settings, request->start_stack);
}
