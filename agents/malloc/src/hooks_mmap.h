/* The calls that change the address space, for a program that makes them through libc's syscall. */
#pragma once

#include "arch.h"

INLINE bool changes_mappings(long number)
{
	return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap || number == SYS_mprotect ||
	       number == SYS_pkey_mprotect || number == SYS_madvise || number == SYS_brk;
}

/* Makes such a call. caller is the address to which syscall returns. */
long map_by_number(void *caller, long number, long a, long b, long c, long d, long e, long f);
