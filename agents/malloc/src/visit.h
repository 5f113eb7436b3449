/* A visit is one thread's use of the tables and the ring. Neither is unmapped while a visit lasts. */
#pragma once

#include "session.h"
#include "tables.h"

/* Whether the recorder knows this process. A forked child starts unannounced. */
enum membership { UNANNOUNCED, JOINING, MEMBER };

/* Returns an id for a forked child. */
uint32_t new_process_id(void);

/* Introduces a forked child to the recorder. */
bool visit_as_new_child(void);

/* If this returns true, the tables may be used and events published until visit_end. */
INLINE bool visit_begin(int *seat)
{
	if (!session_is_open())
		return false;
	*seat = tables_enter();
	if (likely(load(&session.presence) == PRESENT) &&
	    (likely(load(&tables.wiped->membership) == MEMBER) || visit_as_new_child()))
		return true;
	tables_leave(*seat);
	return false;
}

INLINE void visit_end(int seat)
{
	tables_leave(seat);
}
