#include "unwind.h"

#include "cfi.h"
#include "modules.h"
#include "readable.h"
#include "session.h"

enum { CACHE_BITS = 14, SAMPLED_CACHE_BITS = 12 };

/* check is key ^ rule, so an entry that two threads wrote at once matches neither. */
static struct cached_rule {
	uint64_t check, rule;
} rules[1 << CACHE_BITS];

INTERNAL const char __ehdr_start[], __etext[];

static NOINLINE union rule learn_rule(uintptr_t pc, uint64_t epoch, struct cached_rule *entry, uint64_t key)
{
	/* A call may be a function's last instruction, so pc itself may lie in the next one. */
	uintptr_t call = pc - 1;
	struct layout layout;
	enum module_search result = modules_find(call, epoch, &layout);
	union rule rule = GUESSED_RULE;

	if (result == MODULE_FOUND && layout.unwind_index)
		rule = cfi_rule(layout.unwind_index, call);
	if (result != MODULE_TRY_LATER) {
		store(&entry->rule, rule.word);
		store(&entry->check, key ^ rule.word);
	}
	return rule;
}

INLINE union rule find_rule(uintptr_t pc, uint64_t epoch, size_t mask)
{
	struct cached_rule *entry = &rules[(pc ^ pc >> 12) & mask];
	uint64_t key = pc ^ epoch << ADDRESS_BITS;
	union rule rule = { .word = load(&entry->rule) };

	return likely((load(&entry->check) ^ rule.word) == key) ? rule : learn_rule(pc, epoch, entry, key);
}

/* The one place that reads the stack. */
INLINE bool read_word(struct span *readable, uintptr_t address, uintptr_t *word)
{
	if (unlikely(!span_holds(*readable, address)) && !(*readable = readable_page(address)).size)
		return false;
	/* Rounding keeps a misaligned address from reaching into the next page. */
	*word = *(const uintptr_t *)(address & -sizeof(uintptr_t));
	return true;
}

INLINE bool step_to_cfa(struct registers *at, struct span *readable, uintptr_t cfa, union rule rule)
{
	if (unlikely(cfa <= at->sp) || !read_word(readable, cfa + rule.pc_offset, &at->pc))
		return false;
	/* Whether a function saves fp is too erratic to branch on. */
	uintptr_t saved_fp;
	if (!read_word(readable, cfa + (rule.fp_offset ? rule.fp_offset : rule.pc_offset), &saved_fp))
		return false;
	at->fp = rule.fp_offset ? saved_fp : at->fp;
	at->sp = cfa;
	return true;
}

/* Code that keeps no frame pointer leaves anything in that register, so doubt it. */
static bool step_by_frame_pointer(struct registers *at, struct span *readable)
{
	const uintptr_t largest_frame = 1 << 20;
	uintptr_t record[2], frame = at->fp;

	if (frame - at->sp > largest_frame || frame % sizeof(uintptr_t) || !read_word(readable, frame, &record[0]) ||
	    !read_word(readable, frame + sizeof(uintptr_t), &record[1]))
		return false;
	*at = (struct registers){ .fp = record[0], .pc = record[1], .sp = frame + sizeof(record) };
	return !span_holds(*readable, at->pc);
}

static bool step_through_signal(struct registers *at, struct span *readable)
{
	struct registers slots = arch_signal_slots(at->sp);

	if (!read_word(readable, slots.pc, &at->pc) || !read_word(readable, slots.sp, &at->sp) ||
	    !read_word(readable, slots.fp, &at->fp))
		return false;
	at->pc++; /* makes the interrupted instruction look like a call that pc returns from */
	return true;
}

static bool step_through_realigned(struct registers *at, struct span *readable, union rule rule)
{
	uintptr_t cfa, frame = at->fp;

	return read_word(readable, frame + rule.cfa_offset, &cfa) && step_to_cfa(at, readable, cfa, rule) &&
	       read_word(readable, frame, &at->fp);
}

/* Takes and returns values, so that the usual steps can keep theirs in registers. pc is 0 on failure. */
static NOINLINE struct registers step_unusually(struct registers at, struct span readable, union rule rule)
{
	bool stepped = rule.kind == RULE_GUESS	? step_by_frame_pointer(&at, &readable) :
		       rule.kind == RULE_SIGNAL ? step_through_signal(&at, &readable) :
						  step_through_realigned(&at, &readable, rule);

	return stepped ? at : (struct registers){ 0 };
}

void unwind(struct registers at, struct stack *stack)
{
	/* Sampling sees few addresses, and a smaller cache touches fewer pages. */
	const size_t mask = (1 << (session.interval ? SAMPLED_CACHE_BITS : CACHE_BITS)) - 1;
	const struct span shim = { (uintptr_t)__ehdr_start, __etext - __ehdr_start };
	const struct span code = { PAGE_BYTES, (1ul << ADDRESS_BITS) - PAGE_BYTES };
	uint64_t epoch = modules_current_epoch(), hash = 0;
	struct span readable = readable_stack(at.sp);
	size_t depth = 0;

	stack->cut = true;
	for (int steps = 0; steps < MAX_FRAMES && span_holds(code, at.pc); steps++) {
		union rule rule = find_rule(at.pc, epoch, mask);

		stack->frames[depth] = at.pc;
		depth += !span_holds(shim, at.pc);
		hash = hash_word(hash, at.pc);
		if (likely(rule.kind <= RULE_FROM_FP)) {
			uintptr_t base = rule.kind == RULE_FROM_FP ? at.fp : at.sp;
			if (!step_to_cfa(&at, &readable, base + rule.cfa_offset, rule))
				break;
		} else if (rule.kind == RULE_OUTERMOST) {
			stack->cut = false;
			break;
		} else {
			at = step_unusually(at, readable, rule);
		}
	}
	stack->depth = depth;
	/* The same addresses may mean other code after an unload, or in another process. */
	stack->hash = hash_word(hash_word(hash, epoch), session.seed);
}
