/* What C cannot express on x86-64. arch.h describes both functions. */
	.text
	.globl arch_call_on_stack, arch_program_entry
	.hidden arch_call_on_stack, arch_program_entry

	.type arch_call_on_stack, @function
arch_call_on_stack:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size arch_call_on_stack, . - arch_call_on_stack

arch_program_entry:
	mov %rsp, %rdi
	call trial
