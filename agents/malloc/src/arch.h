/* All that depends on the processor. */
#pragma once

#include "base.h"

#include <elf.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

/* The registers that unwinding follows. */
struct registers {
	uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)
#include "arch_amd64.h"
#elif defined(__aarch64__)
#include "arch_arm64.h"
#else
#error "the shim has no port to this processor: add one beside arch_amd64.h"
#endif

/* These are in entry_*.S. The second is where the library starts when it is run as a program; it calls trial. */
INTERNAL void arch_call_on_stack(void *argument, void (*function)(void *), void *stack_top);
INTERNAL void arch_program_entry(void);

#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
	arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define sys(name, ...) SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

INLINE bool sys_failed(long result)
{
	return (unsigned long)result > -4096ul;
}

INLINE uintptr_t page_floor(uintptr_t address)
{
	return address & -(uintptr_t)PAGE_BYTES;
}

INLINE uintptr_t page_ceiling(uintptr_t address)
{
	return page_floor(address + PAGE_BYTES - 1);
}
