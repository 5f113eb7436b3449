#include "visit.h"

#include "arch.h"
#include "modules.h"
#include "ring.h"
#include "sandbox.h"

uint32_t new_process_id(void)
{
	uint32_t id;

	do
		id = add(&session.arena->last_process, 1) & ID_MASK;
	while (id <= FIRST_PROCESS);
	return id;
}

/* fork has told libc the child's pid. A bare clone has not, and then the kernel must be asked. */
static long child_pid(void)
{
	uint32_t known = self.child ? thread_cached_tid() : 0;

	return known && known != session.pid ? known : sys_if_allowed(CALL_GETPID, getpid);
}

bool visit_as_new_child(void)
{
	static uint32_t parent; /* nonzero until the recorder has been told */
	uint32_t *membership = &tables.wiped->membership, expected = UNANNOUNCED;

	if (!swap_if(membership, &expected, JOINING))
		return expected == MEMBER;
	long pid = child_pid();
	/* With no pid it stays JOINING, and records nothing. */
	if (sys_failed(pid))
		return false;
	if (!parent || pid != session.pid) {
		parent = session.process;
		/* After a bare clone the recorder has no copy of the parent's modules. */
		if (!self.child)
			modules_forget();
		session.process = self.child ? self.child : new_process_id();
		session.pid = pid;
		session.seed = hash_word(session.seed, session.process);
	}
	bool told = ring_publish(EVENT_BORN, parent, pid, 0);
	if (told)
		parent = 0;
	store(membership, told ? MEMBER : UNANNOUNCED);
	return told;
}
