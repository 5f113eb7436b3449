/* The port to x86-64. Include arch.h instead. */
#pragma once

enum {
	PAGE_BYTES = 4096,
	ADDRESS_BITS = 47,
	DWARF_FP = 6,
	DWARF_SP = 7,
	ARCH_LARGE_FILE = 0100000, /* the kernel's O_LARGEFILE */
};

#define ARCH_AUDIT AUDIT_ARCH_X86_64

/* Takes from the auxiliary vector what would otherwise be asked of libc. */
INLINE void arch_start_without_libc(const Elf64_auxv_t *entry __attribute__((unused)))
{
}

/* A call pushes its return address, so a frame record always ends its frame. */
#define HAS_LINK_REGISTER 0

/* How to step out of one function: see cfi.h. */
union rule {
	struct {
		int32_t cfa_offset;
		int16_t fp_offset; /* from the CFA; 0 if the function leaves fp alone */
		int8_t pc_offset;  /* from the CFA */
		uint8_t kind;
	};
	uint64_t word;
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

INLINE int arch_fp_offset(union rule rule)
{
	return rule.fp_offset;
}

INLINE void arch_set_fp_offset(union rule *rule, int32_t offset)
{
	if (offset >= INT16_MIN)
		rule->fp_offset = offset;
}

/* Returns the code address that a saved return address stands for. */
INLINE uintptr_t arch_code_address(uintptr_t saved)
{
	return saved;
}

/* Asks an indirect function's resolver for its choice. */
INLINE void *arch_resolve(void *resolver)
{
	return ((void *(*)(void))resolver)();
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
