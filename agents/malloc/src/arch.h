/* All that depends on the processor. */
#pragma once

#include "base.h"

#include <elf.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

/* The registers that unwinding follows. */
struct registers {
	uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)

enum {
	PAGE_BYTES = 4096,
	ADDRESS_BITS = 47,
	DWARF_FP = 6,
	DWARF_SP = 7,
};

/* Returns a negated error number on failure, and leaves errno alone. */
INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* glibc and musl both keep a new thread's control block just above its stack. */
INLINE uintptr_t arch_thread_pointer(void)
{
	uintptr_t pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* Returns the registers of whoever called the function with this frame address. */
INLINE struct registers arch_caller(const uintptr_t *frame)
{
	return (struct registers){ .pc = frame[1], .sp = (uintptr_t)(frame + 2), .fp = frame[0] };
}

/* Returns a return address's offset from the CFA, given the rule's. A constant makes each step quicker. */
INLINE int arch_pc_offset(int from_rule __attribute__((unused)))
{
	return -8;
}

/* condition ? yes : no, without the branch that the compiler would choose. */
INLINE const void *arch_choose(int condition, const void *yes, const void *no)
{
	__asm__("test %1, %1; cmovnz %2, %0" : "+r"(no) : "r"(condition), "r"(yes) : "cc");
	return no;
}

/* Returns where the kernel saved the interrupted registers, given the signal trampoline's sp. */
INLINE struct registers arch_signal_slots(uintptr_t sp)
{
	greg_t *saved = ((ucontext_t *)sp)->uc_mcontext.gregs;

	return (struct registers){
		.pc = (uintptr_t)&saved[REG_RIP],
		.sp = (uintptr_t)&saved[REG_RSP],
		.fp = (uintptr_t)&saved[REG_RBP],
	};
}

/* True for the relocations that put a function's address in a table of imports. */
INLINE bool arch_binds_import(uint32_t relocation)
{
	return relocation == R_X86_64_JUMP_SLOT || relocation == R_X86_64_GLOB_DAT;
}

/* The same, and for those that put it in the program's own data. */
INLINE bool arch_stores_address(uint32_t relocation)
{
	return arch_binds_import(relocation) || relocation == R_X86_64_64;
}

#else
#error "the shim has no port to this processor: add one to arch.h"
#endif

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
