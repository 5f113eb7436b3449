#include "attach.h"

#include "allowance.h"
#include "lifecycle.h"
#include "modules.h"
#include "python_allocator.h"
#include "real.h"
#include "visit.h"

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

static long open_arena(const struct settings *settings, struct attach_request *request)
{
	struct span old = session.arena_span;
	struct new_arena arena;
	enum aside reason = session_prepare(settings, &(struct process_status){ 0 }, request->start_stack, &arena);

	request->flags = real_allocator.flags | reason << HELLO_ASIDE_SHIFT;
	if (reason)
		return -ENOTSUP;
	request->tables = tables.span;
	/* The recorder opens it. If that dies first, nobody is left waiting for it. */
	((struct arena *)arena.span.start)->closed = true;
	modules_forget();
	self.countdown = self.beyond = 0;
	session_begin(arena.span, NULL);
	python_start();
	/* After mlockall with MCL_FUTURE, the new mappings are locked. */
	allowance_unlock();
	if (old.start)
		retire(old);
	return arena.file;
}

/* Called through ptrace. Returns the arena's descriptor, which the caller closes, or a negated error number. */
EXPORT long memcensus_attach(struct attach_request *request)
{
	struct settings settings;
	int seat;

	if (request->version != WIRE_VERSION || !parse_settings(request->settings, &settings))
		return -EPROTO;
	if (!load(&session.is_loaded))
		return -EAGAIN;
	/* Joining is all that a silent child of the caller's own session needs. */
	if (visit_begin(&seat)) {
		visit_end(seat);
		request->open_arena = (uintptr_t)session.arena;
		return -EBUSY;
	}
	session.pid = sys(getpid);
	copy_bytes(&attachment, request, sizeof(attachment));
	return open_arena(&settings, request);
}
