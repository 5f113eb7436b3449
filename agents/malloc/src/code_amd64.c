#include "code.h"

enum { MAX_LENGTH = 15, CALL_NEAR = 0xe8, JUMP_NEAR = 0xe9, JUMP_SHORT = 0xeb, ESCAPE = 0x0f, BRANCH_NEAR = 0x80 };

/*
 * What follows each opcode:
 *   .  nothing         m  a ModRM operand     j J  a target of 8 or 32 bits
 *   b  8 bits          B  ModRM and 8 bits    g G  ModRM, and for "test" also b or z
 *   w  16 bits         z  16 or 32 bits       Z    ModRM and z
 *   e  24 bits         v  16, 32 or 64 bits   o    an address
 * The rest are p for a prefix, r for REX, V for VEX or EVEX, 2 and 3 for escapes, and x for none.
 */
static const char one_byte[256] = "mmmmbzxxmmmmbzx2" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
				  "rrrrrrrrrrrrrrrr" "................" "xxVmppppzZbB...." "jjjjjjjjjjjjjjjj"
				  "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
				  "BBw.VVBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "p.pp..gG......mm";
static const char two_bytes[256] = "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.3x3xxxxx"
				   "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
				   "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
				   "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";

/* Past its limit a decoder gives zeros, and goes on counting. */
struct decoder {
	const uint8_t *bytes;
	size_t used, limit;
	bool is_narrow, is_wide, has_short_address;
	uint8_t map, opcode, modrm, relative_at;
};

static uint8_t next_byte(struct decoder *decoder)
{
	return decoder->used++ < decoder->limit ? decoder->bytes[decoder->used - 1] : 0;
}

static char read_vector_opcode(struct decoder *decoder)
{
	const uint8_t short_vex = 0xc5, evex = 0x62, kind = decoder->opcode, first = next_byte(decoder);

	decoder->map = kind == short_vex ? 1 : first & (kind == evex ? 7 : 0x1f);
	decoder->used += kind == short_vex ? 0 : kind == evex ? 2 : 1;
	decoder->opcode = next_byte(decoder);
	switch (decoder->map) {
	case 1: return decoder->opcode == 0x77 ? '.' : two_bytes[decoder->opcode] == 'B' ? 'B' : 'm';
	case 3: return 'B';
	case 2:
	case 5:
	case 6: return 'm';
	default: return 'x';
	}
}

/* Returns the opcode's letter. */
static char read_opcode(struct decoder *decoder)
{
	char form;

	do {
		form = one_byte[decoder->opcode = next_byte(decoder)];
		decoder->is_narrow |= decoder->opcode == 0x66;
		decoder->has_short_address |= decoder->opcode == 0x67;
		decoder->is_wide |= form == 'r' && decoder->opcode & 8;
	} while (form == 'p' || form == 'r');
	if (form == 'V')
		return read_vector_opcode(decoder);
	if (form != '2')
		return form;
	decoder->map = 1;
	form = two_bytes[decoder->opcode = next_byte(decoder)];
	if (form != '3')
		return form;
	decoder->map = decoder->opcode == 0x38 ? 2 : 3;
	decoder->opcode = next_byte(decoder);
	return decoder->map == 2 ? 'm' : 'B';
}

static void read_modrm(struct decoder *decoder)
{
	const uint8_t has_index = 4, has_no_base = 5;
	const uint8_t modrm = decoder->modrm = next_byte(decoder), mode = modrm >> 6;

	if (mode == 3)
		return;
	uint8_t base = (modrm & 7) == has_index ? next_byte(decoder) & 7 : modrm & 7;
	if (mode == 0 && (modrm & 7) == has_no_base)
		decoder->relative_at = decoder->used;
	decoder->used += mode == 1 ? 1 : mode == 2 || base == has_no_base ? 4 : 0;
}

static uint8_t opcode_extension(const struct decoder *decoder)
{
	return decoder->modrm >> 3 & 7;
}

static size_t immediate_bytes(const struct decoder *decoder, char form)
{
	const size_t full = decoder->is_narrow && !decoder->is_wide ? 2 : 4;
	const bool is_test = opcode_extension(decoder) < 2;

	switch (form) {
	case 'b':
	case 'B':
	case 'j': return 1;
	case 'w': return 2;
	case 'e': return 3;
	case 'J': return 4;
	case 'z':
	case 'Z': return full;
	case 'v': return decoder->is_wide ? 8 : full;
	case 'o': return decoder->has_short_address ? 4 : 8;
	case 'g': return is_test;
	case 'G': return is_test ? full : 0;
	default: return 0;
	}
}

static enum flow flow_of(const struct decoder *decoder, char form)
{
	const uint8_t extension = opcode_extension(decoder);

	if (decoder->map)
		return form == 'J' ? FLOW_BRANCH : FLOW_PLAIN;
	switch (decoder->opcode) {
	case CALL_NEAR: return FLOW_CALL;
	case JUMP_NEAR:
	case JUMP_SHORT: return FLOW_JUMP;
	case 0x8f: return extension ? FLOW_INVALID : FLOW_PLAIN;		      /* AMD's XOP */
	case 0xc7: return extension ? FLOW_FIXED : FLOW_PLAIN;			      /* xbegin */
	case 0xcc: return FLOW_FIXED;						      /* a debugger's breakpoint */
	case 0xff: return extension == 2 || extension == 3 ? FLOW_FIXED : FLOW_PLAIN; /* an indirect call */
	default: return form == 'j' ? FLOW_BRANCH : FLOW_PLAIN;
	}
}

struct instruction code_decode(uintptr_t address, uintptr_t end)
{
	struct decoder decoder = { .bytes = (const uint8_t *)address, .limit = least(end - address, MAX_LENGTH) };
	const char form = read_opcode(&decoder);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g' || form == 'G')
		read_modrm(&decoder);
	decoder.used += immediate_bytes(&decoder, form);
	if (form == 'x' || decoder.used > decoder.limit)
		return (struct instruction){ .flow = FLOW_INVALID };

	const uintptr_t next = address + decoder.used;
	const bool is_long_nop = decoder.map == 1 && decoder.opcode == 0x1f;
	return (struct instruction){
		.flow = flow_of(&decoder, form),
		.length = decoder.used,
		.relative_at = decoder.relative_at,
		.is_padding = is_long_nop || (!decoder.map && (decoder.opcode == 0x90 || decoder.opcode == 0xcc)),
		.is_indirect = !decoder.map && decoder.opcode == 0xff && opcode_extension(&decoder) - 2u < 4,
		.target = form == 'j' ? next + ((const int8_t *)next)[-1] :
			  form == 'J' ? next + ((const int32_t *)next)[-1] :
					0,
	};
}

uintptr_t code_patch_site(struct span function)
{
	const uint32_t endbr64 = 0xfa1e0ff3;
	const bool has_pad = function.size > sizeof(endbr64) && *(const uint32_t *)function.start == endbr64;

	return function.start + (has_pad ? sizeof(endbr64) : 0);
}

static uint8_t *put(uint8_t *out, const void *bytes, size_t size)
{
	copy_bytes(out, bytes, size);
	return out + size;
}

/* Ends an instruction with its distance to target. */
static uint8_t *put_distance(uint8_t *out, uintptr_t target)
{
	const int32_t distance = target - (uintptr_t)out - sizeof(distance);

	return put(out, &distance, sizeof(distance));
}

uint8_t *code_jump(uint8_t *out, uintptr_t target)
{
	*out++ = JUMP_NEAR;
	return put_distance(out, target);
}

uint8_t *code_enter_hook(uint8_t *out, const void *hook)
{
	static const uint8_t entry[] = {
		0x4c, 0x8d, 0x0d, 14, 0, 0, 0, /* lea 14(%rip), %r9 */
		0xff, 0x25, 0, 0, 0, 0,	       /* jmp *0(%rip) */
	};
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

	return put(put(put(out, entry, sizeof(entry)), &hook, sizeof(hook)), endbr64, sizeof(endbr64));
}

/* Without a shadow stack, rdsspq does nothing. */
static bool has_shadow_stack(void)
{
	uintptr_t pointer = 0;

	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer;
}

/* The callee returns to the function itself, where unwinders have tables. A shadow stack would refuse that. */
static uint8_t *move_call(uint8_t *out, uintptr_t next, uintptr_t target)
{
	static const uint8_t push[] = { 0xff, 0x35, JUMP_BYTES, 0, 0, 0 }; /* push 5(%rip) */

	return has_shadow_stack() ? NULL : put(code_jump(put(out, push, sizeof(push)), target), &next, sizeof(next));
}

static uint8_t *move_branch(uint8_t *out, uintptr_t address, struct instruction instruction)
{
	const uint8_t *bytes = (const uint8_t *)address, branch_short = 0x70;

	/* That leaves out loop, jrcxz and branches with prefixes. */
	if (bytes[0] != ESCAPE && (bytes[0] & 0xf0) != branch_short)
		return NULL;
	*out++ = ESCAPE;
	*out++ = BRANCH_NEAR | (bytes[bytes[0] == ESCAPE] & 0x0f);
	return put_distance(out, instruction.target);
}

uint8_t *code_move(uint8_t *out, uintptr_t address, struct instruction instruction)
{
	switch (instruction.flow) {
	case FLOW_JUMP: return code_jump(out, instruction.target);
	case FLOW_BRANCH: return move_branch(out, address, instruction);
	case FLOW_CALL: return move_call(out, address + instruction.length, instruction.target);
	case FLOW_PLAIN: break;
	default: return NULL;
	}
	put(out, (const void *)address, instruction.length);
	if (instruction.relative_at) {
		int32_t *displacement = (int32_t *)(out + instruction.relative_at);
		const int64_t moved = *displacement + (int64_t)(address - (uintptr_t)out);

		if (moved != (int32_t)moved)
			return NULL;
		*displacement = moved;
	}
	return out + instruction.length;
}

void code_publish(struct span written __attribute__((unused)))
{
}
