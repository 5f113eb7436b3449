/* The port to arm64. Include arch.h instead. arch_amd64.h says what each function is for. */
#pragma once

enum {
	ADDRESS_BITS = 48,
	DWARF_FP = 29,
	DWARF_SP = 31,
	ARCH_LARGE_FILE = 0400000,
};

#define ARCH_AUDIT AUDIT_ARCH_AARCH64

/* A call leaves its return address in x30, and a function saves that anywhere in its frame, or not at all. */
#define HAS_LINK_REGISTER 1

/* Pages have 4, 16 or 64 KiB, as the kernel was built. */
#define PAGE_BYTES arch_page_bytes()

IMPORT unsigned long getauxval(unsigned long type);

/* Being weak makes it one variable, although every file defines it. */
__attribute__((weak)) uintptr_t arch_known_page_bytes;

INLINE uintptr_t arch_page_bytes(void)
{
	uintptr_t bytes = __atomic_load_n(&arch_known_page_bytes, __ATOMIC_RELAXED);

	if (unlikely(!bytes))
		__atomic_store_n(&arch_known_page_bytes, bytes = getauxval(AT_PAGESZ), __ATOMIC_RELAXED);
	return bytes;
}

INLINE void arch_start_without_libc(const Elf64_auxv_t *entry)
{
	for (; entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_PAGESZ)
			arch_known_page_bytes = entry->a_un.a_val;
}

/* gcc saves fp and the return address at the far end of a frame, but always close together. */
union rule {
	struct {
		int64_t cfa_offset : 25;
		int64_t pc_offset : 25; /* from the CFA */
		int64_t fp_offset : 11; /* from the return address; 0 if the function leaves fp alone */
		uint64_t kind : 3;
	};
	uint64_t word;
};

INLINE int arch_pc_offset(int from_rule)
{
	return from_rule;
}

INLINE int arch_fp_offset(union rule rule)
{
	return rule.pc_offset + rule.fp_offset;
}

INLINE void arch_set_fp_offset(union rule *rule, int32_t offset)
{
	rule->fp_offset = offset - rule->pc_offset;
	if (arch_fp_offset(*rule) != offset)
		rule->fp_offset = 0;
}

INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e, x5 __asm__("x5") = f, x8 __asm__("x8") = number;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
	return x0;
}

/* The thread's variables lie above this address, and its control block and then its stack below. */
INLINE uintptr_t arch_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* Removes the signature of pointer authentication. Where there is none, this hint (xpaclri) does nothing. */
INLINE uintptr_t arch_code_address(uintptr_t saved)
{
	register uintptr_t x30 __asm__("x30") = saved;

	__asm__("hint #7" : "+r"(x30));
	return x30;
}

/*
 * A frame address does not tell where its frame ends, so these are the registers of the
 * caller of the function that this is inlined into. That is one more frame of the shim's own.
 */
INLINE struct registers arch_caller(const uintptr_t *frame __attribute__((unused)))
{
	return (struct registers){
		.pc = (uintptr_t)__builtin_return_address(0),
		.sp = (uintptr_t)__builtin_dwarf_cfa(),
		.fp = *(const uintptr_t *)__builtin_frame_address(0),
	};
}

INLINE void *arch_resolve(void *resolver)
{
	return ((void *(*)(uint64_t, void *))resolver)(getauxval(AT_HWCAP), NULL);
}

INLINE const void *arch_choose(int condition, const void *yes, const void *no)
{
	return condition ? yes : no;
}

/* The kernel's signal frame is a siginfo and then a ucontext. */
INLINE mcontext_t *arch_signal_context(uintptr_t sp)
{
	const uintptr_t siginfo_bytes = 128;

	return &((ucontext_t *)(sp + siginfo_bytes))->uc_mcontext;
}

INLINE struct registers arch_signal_slots(uintptr_t sp)
{
	mcontext_t *saved = arch_signal_context(sp);

	return (struct registers){
		.pc = (uintptr_t)&saved->pc,
		.sp = (uintptr_t)&saved->sp,
		.fp = (uintptr_t)&saved->regs[DWARF_FP],
	};
}

INLINE uintptr_t arch_signal_link_slot(uintptr_t sp)
{
	return (uintptr_t)&arch_signal_context(sp)->regs[30];
}

/* The trampolines of the kernel and of musl have no unwind table, so they are known by their two instructions. */
INLINE bool arch_is_sigreturn(const uint32_t *code)
{
	const uint32_t move_to_x8 = 0xd2800008, system_call = 0xd4000001;

	return code[0] == (move_to_x8 | SYS_rt_sigreturn << 5) && code[1] == system_call;
}

INLINE bool arch_binds_import(uint32_t relocation)
{
	return relocation == R_AARCH64_JUMP_SLOT || relocation == R_AARCH64_GLOB_DAT;
}

INLINE bool arch_stores_address(uint32_t relocation)
{
	return arch_binds_import(relocation) || relocation == R_AARCH64_ABS64;
}
