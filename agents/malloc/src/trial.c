/*
 * The library is also a program. A recorder that has seccomp filters runs it, to learn whether
 * they allow all that the shim does. No loader has prepared it, so it can use no import, no
 * thread-local variable and no pointer in initialized data.
 */
#include "allowance.h"
#include "lifecycle.h"
#include "linked.h"
#include "nap.h"
#include "readable.h"
#include "session.h"
#include "spare_stack.h"
#include "tables.h"

#include <linux/prctl.h>
#include <sys/socket.h>

INTERNAL void trial(uintptr_t *initial_stack);

static void do_nothing(void *unused __attribute__((unused)))
{
}

/* These are what the Java and Node agents call beyond the shim's and their runtimes' own. They may fail, but not kill. */
static void rehearse_agents(void)
{
	long link = sys(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	sys(getsockopt, link, SOL_SOCKET, SO_PEERCRED);
	sys(getsockopt, link, SOL_SOCKET, SO_ERROR);
#ifdef SYS_poll
	sys(poll);
#else
	sys(ppoll, NULL, 0, &(struct timespec){ 0 });
#endif
	sys(close, link);
}

static bool rehearse(uintptr_t *initial_stack)
{
	char **arguments = (char **)initial_stack + 1;
	struct settings settings;

	if (!parse_settings(arguments[1], &settings))
		return false;
	session_open(&settings, &(struct process_status){ 0 }, initial_stack);
	if (!session.arena)
		return false;
	rehearse_agents();
	allowance_unlock();
	bool works = nap_in_kernel() && readable_page((uintptr_t)initial_stack).size && on_spare_stack(do_nothing, NULL);
	sys(munmap, tables.span.start, tables.span.size);
	return works && (!arguments[2] || linked_rehearse());
}

/*
 * The argument is the value of SETTINGS_VARIABLE, and the environment is empty.
 * A second argument adds the calls that change code.
 */
void trial(uintptr_t *initial_stack)
{
	arch_start_without_libc((const Elf64_auxv_t *)(initial_stack + initial_stack[0] + 3));
	/* Being killed is an answer, and should leave no core file. */
	sys(prctl, PR_SET_DUMPABLE, 0);
	sys(exit_group, !rehearse(initial_stack));
}
