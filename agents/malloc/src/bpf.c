#include "bpf.h"

#include "arch.h"

#include <linux/seccomp.h>

/* Returns false if the word of struct seccomp_data at this offset is not known. Both ports are little-endian. */
static bool read_field(const struct system_call *call, uint32_t offset, uint32_t *word)
{
	uint32_t index = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);

	if (offset == offsetof(struct seccomp_data, nr))
		*word = call->number;
	else if (offset == offsetof(struct seccomp_data, arch))
		*word = ARCH_AUDIT;
	else if (index < CALL_ARGUMENTS && !(call->varying >> index & 1))
		*word = (int64_t)call->arguments[index] >> (offset % sizeof(uint64_t) * 8);
	else
		return false;
	return true;
}

/* Returns false where the kernel would end the filter, or the result would depend on the processor. */
static bool calculate(uint16_t operation, uint32_t *value, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD: *value += operand; return true;
	case BPF_SUB: *value -= operand; return true;
	case BPF_MUL: *value *= operand; return true;
	case BPF_DIV: *value /= operand ? operand : 1; return operand;
	case BPF_OR: *value |= operand; return true;
	case BPF_AND: *value &= operand; return true;
	case BPF_XOR: *value ^= operand; return true;
	case BPF_LSH: *value <<= operand % 32; return operand < 32;
	case BPF_RSH: *value >>= operand % 32; return operand < 32;
	case BPF_NEG: *value = -*value; return true;
	default: return false;
	}
}

static uint32_t jump_distance(const struct sock_filter *jump, uint32_t value, uint32_t operand)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JA: return jump->k;
	case BPF_JEQ: return value == operand ? jump->jt : jump->jf;
	case BPF_JGT: return value > operand ? jump->jt : jump->jf;
	case BPF_JGE: return value >= operand ? jump->jt : jump->jf;
	default: return value & operand ? jump->jt : jump->jf;
	}
}

static enum verdict verdict_of(uint32_t result)
{
	switch (result & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW: return VERDICT_ALLOWED;
	case SECCOMP_RET_LOG:
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_USER_NOTIF: return VERDICT_UNKNOWN;
	default: return VERDICT_REFUSED;
	}
}

enum verdict bpf_judge(const struct sock_fprog *filter, const struct system_call *call)
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = { 0 };

	for (size_t at = 0; at < filter->len; at++) {
		const struct sock_filter *step = &filter->filter[at];
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
		bool is_known = true;

		switch (step->code) {
		case BPF_RET | BPF_K: return verdict_of(step->k);
		case BPF_RET | BPF_A: return verdict_of(a);
		case BPF_LD | BPF_ABS: is_known = read_field(call, step->k, &a); break;
		case BPF_LD | BPF_IMM: a = step->k; break;
		case BPF_LDX | BPF_IMM: x = step->k; break;
		case BPF_LD | BPF_MEM: a = memory[step->k % BPF_MEMWORDS]; break;
		case BPF_LDX | BPF_MEM: x = memory[step->k % BPF_MEMWORDS]; break;
		case BPF_ST: memory[step->k % BPF_MEMWORDS] = a; break;
		case BPF_STX: memory[step->k % BPF_MEMWORDS] = x; break;
		case BPF_MISC | BPF_TAX: x = a; break;
		case BPF_MISC | BPF_TXA: a = x; break;
		default:
			if (BPF_CLASS(step->code) == BPF_JMP)
				at += jump_distance(step, a, operand);
			else
				is_known = BPF_CLASS(step->code) == BPF_ALU && calculate(BPF_OP(step->code), &a, operand);
		}
		if (!is_known)
			break;
	}
	return VERDICT_UNKNOWN;
}
