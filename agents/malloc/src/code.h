/* Reads and writes machine code, as far as it takes to put a hook in front of a function. See code_*.c. */
#pragma once

#include "base.h"

enum flow {
	FLOW_INVALID, /* not an instruction that is known */
	FLOW_PLAIN,
	FLOW_FIXED, /* it cannot run at another address */
	/* These three have a target. */
	FLOW_JUMP,
	FLOW_BRANCH, /* a conditional jump */
	FLOW_CALL,
};

struct instruction {
	enum flow flow;
	uint8_t length;
	uint8_t relative_at; /* on x86-64, where it has a displacement from its own end; or 0 */
	bool is_padding;
	bool is_indirect; /* a jump or call through a register or memory */
	uintptr_t target;
};

#ifdef __x86_64__
enum { JUMP_BYTES = 5, GUESS_BYTES = 6, JUMP_REACH = INT32_MAX, CODE_STEP = 1 };
#else
enum { JUMP_BYTES = 4, GUESS_BYTES = 4, JUMP_REACH = (1 << 27) - 4, CODE_STEP = 4 };
#endif

/* The most that code_enter_hook, code_move and code_jump write for one function. */
enum { MAX_DETOUR_BYTES = 96 };

/* Reads no byte at or past end. An invalid instruction has the length 0. */
struct instruction code_decode(uintptr_t address, uintptr_t end);

/* Goes through a function's instructions. An invalid one is the last. */
#define EACH_INSTRUCTION(instruction, at, function)                                                  \
	for (uintptr_t at = (function).start, end_ = at + (function).size; at < end_;)               \
		for (struct instruction instruction = code_decode(at, end_), *once_ = &instruction; once_; \
		     once_ = NULL, at = instruction.length ? at + instruction.length : end_)

/*
 * Returns the target of what looks like a long jump or a call, or 0. bytes is a copy of the code at
 * address, with GUESS_BYTES readable. It may be the middle of another instruction.
 */
INLINE uintptr_t code_guess_target(const uint8_t *bytes, uintptr_t address)
{
#ifdef __x86_64__
	if ((bytes[0] & 0xfe) == 0xe8)
		return address + 5 + *(const int32_t *)(bytes + 1);
	return (*(const uint16_t *)bytes & 0xf0ff) == 0x800f ? address + 6 + *(const int32_t *)(bytes + 2) : 0;
#else
	const uint32_t word = *(const uint32_t *)bytes;

	return (word & 0x7c000000) == 0x14000000 ? address + ((int32_t)(word << 6) >> 4) : 0;
#endif
}

/* Returns where a function's jump goes: past a landing pad that must stay. */
uintptr_t code_patch_site(struct span function);

/* The three that follow write at out, and return the end of what they wrote. */

/* Jumps to hook, with the address that follows this code as the sixth argument. */
uint8_t *code_enter_hook(uint8_t *out, const void *hook);

/* Does what the instruction at address does. Returns NULL if it cannot. */
uint8_t *code_move(uint8_t *out, uintptr_t address, struct instruction instruction);

/* target must be within JUMP_REACH. */
uint8_t *code_jump(uint8_t *out, uintptr_t target);

/* Has the processor fetch what was written. */
void code_publish(struct span written);
