/* What C cannot express on arm64. arch.h describes both functions. */
	/* Without a name the linker would record that of a temporary file, and no two builds would be equal. */
	.file "entry_arm64.S"
	.text
	.globl arch_call_on_stack, arch_program_entry
	.hidden arch_call_on_stack, arch_program_entry

	.type arch_call_on_stack, %function
arch_call_on_stack:
	.cfi_startproc
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
	mov sp, x2
	blr x1
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size arch_call_on_stack, . - arch_call_on_stack

arch_program_entry:
	mov x0, sp
	bl trial
