#include "code.h"

enum { WORD_BYTES = 4, REGISTER_MASK = 0x1f, FIELD_SHIFT = 5 };
static const uint32_t jump = 0x14000000, load_literal = 0x58000000, nop = 0xd503201f;

static int64_t signed_field(uint32_t word, int shift, int bits)
{
	return (int32_t)(word << (32 - shift - bits)) >> (32 - bits);
}

/* Returns the width of a conditional jump's distance, or 0 for another instruction. */
static int branch_bits(uint32_t word)
{
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		return 19;
	return (word & 0x7e000000) == 0x36000000 ? 14 : 0; /* tbz, tbnz */
}

struct instruction code_decode(uintptr_t address, uintptr_t end)
{
	if (end - address < WORD_BYTES)
		return (struct instruction){ .flow = FLOW_INVALID };
	const uint32_t word = *(const uint32_t *)address;
	const bool loads_literal = (word & 0x3b000000) == 0x18000000, is_trap = (word & 0xff000000) == 0xd4000000;
	const bool calls_register = (word & 0xfee00000) == 0xd6200000;
	struct instruction instruction = { .flow = FLOW_PLAIN, .length = WORD_BYTES, .is_padding = word == nop };

	instruction.is_indirect = (word & 0xfec00000) == 0xd6000000;
	instruction.target = code_guess_target((const uint8_t *)address, address);
	if (instruction.target) {
		instruction.flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
	} else if (branch_bits(word)) {
		instruction.flow = FLOW_BRANCH;
		instruction.target = address + WORD_BYTES * signed_field(word, FIELD_SHIFT, branch_bits(word));
	} else if (loads_literal || is_trap || calls_register) {
		instruction.flow = FLOW_FIXED;
	}
	return instruction;
}

/* No landing pad has to stay, since a page that is made writable loses its branch target checks. */
uintptr_t code_patch_site(struct span function)
{
	return function.start;
}

static uint8_t *put(uint8_t *out, uint32_t word)
{
	*(uint32_t *)out = word;
	return out + WORD_BYTES;
}

static uint8_t *put_address(uint8_t *out, uintptr_t address)
{
	return put(put(out, address), address >> 32);
}

uint8_t *code_jump(uint8_t *out, uintptr_t target)
{
	return put(out, jump | ((target - (uintptr_t)out) / WORD_BYTES & 0x3ffffff));
}

uint8_t *code_enter_hook(uint8_t *out, const void *hook)
{
	out = put(out, 0x100000a5); /* adr x5, . + 20 */
	out = put(out, 0x58000050); /* ldr x16, . + 8 */
	out = put(out, 0xd61f0200); /* br x16 */
	return put_address(out, (uintptr_t)hook);
}

/* adr and adrp become a load of their result. */
static uint8_t *move_address(uint8_t *out, uintptr_t address, uint32_t word)
{
	const int64_t page = 4096, distance = signed_field(word, FIELD_SHIFT, 19) * 4 + (word >> 29 & 3);

	out = put(out, load_literal | 2 << FIELD_SHIFT | (word & REGISTER_MASK));
	out = code_jump(out, (uintptr_t)out + WORD_BYTES + sizeof(address));
	return put_address(out, word >> 31 ? (address & -page) + distance * page : address + distance);
}

/* A conditional jump does not reach far, so it leads to a plain one. */
static uint8_t *move_branch(uint8_t *out, uint32_t word, uintptr_t target)
{
	out = put(out, (word & ~(((1u << branch_bits(word)) - 1) << FIELD_SHIFT)) | 2 << FIELD_SHIFT);
	return code_jump(code_jump(out, (uintptr_t)out + 2 * WORD_BYTES), target);
}

uint8_t *code_move(uint8_t *out, uintptr_t address, struct instruction instruction)
{
	const uint32_t word = *(const uint32_t *)address;

	switch (instruction.flow) {
	case FLOW_JUMP: return code_jump(out, instruction.target);
	case FLOW_BRANCH: return move_branch(out, word, instruction.target);
	case FLOW_PLAIN: return (word & 0x1f000000) == 0x10000000 ? move_address(out, address, word) : put(out, word);
	default: return NULL;
	}
}

void code_publish(struct span written)
{
	for (uintptr_t at = written.start; span_holds(written, at); at += WORD_BYTES)
		__asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0" : : "r"(at) : "memory");
	__asm__ volatile("dsb ish; isb" : : : "memory");
}
