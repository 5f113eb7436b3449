#include "unwind.h"

#include "cfi.h"
#include "hotspot.h"
#include "modules.h"
#include "python.h"
#include "python_frames.h"
#include "readable.h"
#include "session.h"
#include "tables.h"

enum { SAMPLED_RULES = 1 << 12 };

struct walk {
	struct registers at;
	struct span readable;
	uintptr_t *next_frame, *last_frame;
	uint64_t hash, epoch;
	bool may_probe;
	uintptr_t stop;	      /* plain steps stop at the frame that holds this address */
	uintptr_t cache_mask; /* the bits of a pc that pick its entry */
#if HAS_LINK_REGISTER
	uintptr_t link; /* the link register, if a signal interrupted this frame; otherwise 0 */
	bool sp_is_low; /* the last step was by frame pointer, which gives only a lower bound */
#endif
};

INLINE struct cached_rule *cache_entry(struct cached_rule *rules, uintptr_t pc, uintptr_t mask)
{
	/* Leaving out bit 0 lets one instruction do the rest of the arithmetic. */
	return (struct cached_rule *)((char *)rules + (pc & mask) * (sizeof(*rules) / 2));
}

INLINE uint64_t cache_key(uintptr_t pc, uint64_t epoch)
{
	return pc ^ epoch << ADDRESS_BITS;
}

INLINE bool cache_get(const struct cached_rule *entry, uint64_t key, union rule *rule)
{
	rule->word = load(&entry->rule);
	return (load(&entry->check) ^ rule->word) == key;
}

INLINE void cache_put(struct cached_rule *entry, uint64_t check, uint64_t rule)
{
	store(&entry->rule, rule);
	store(&entry->check, check);
}

#if HAS_LINK_REGISTER
/* The trampoline is in libc or the vDSO. Only an emulator that has no vDSO puts it outside any library. */
static bool is_signal_trampoline(uintptr_t pc, struct span library_code)
{
	const uint32_t *code = (const uint32_t *)pc;
	const uintptr_t last = (uintptr_t)&code[1];

	if (pc % sizeof(*code))
		return false;
	if (span_holds(library_code, pc) && span_holds(library_code, last))
		return arch_is_sigreturn(code);
	return !library_code.size && !getauxval(AT_SYSINFO_EHDR) && readable_page(pc).size && readable_page(last).size &&
	       arch_is_sigreturn(code);
}
#else
/*
 * CPython's -X perf calls each function through a trampoline that keeps no frame pointer. The code that a call
 * returns to shows the frame, though: add $8, %rsp; ret.
 */
static bool is_bare_trampoline(uintptr_t pc)
{
	const uint32_t pop_word = 0x08c48348;
	const uint8_t ret = 0xc3;
	const uintptr_t last = pc + sizeof(pop_word);
	uint32_t first;

	if (!readable_page(pc).size || (page_floor(last) != page_floor(pc) && !readable_page(last).size))
		return false;
	__builtin_memcpy(&first, (const void *)pc, sizeof(first));
	return first == pop_word && *(const uint8_t *)last == ret;
}
#endif

static union rule find_rule(const struct walk *walk)
{
	struct cached_rule *entry = cache_entry(tables.rules, walk->at.pc, walk->cache_mask);
	struct cached_rule *spare = cache_entry(tables.rules, walk->at.pc ^ 2, walk->cache_mask);
	uint64_t key = cache_key(walk->at.pc, walk->epoch);
	union rule rule;

	if (cache_get(entry, key, &rule) || cache_get(spare, key, &rule))
		return rule;

	/* A call may be a function's last instruction, so pc itself may lie in the next one. */
	uintptr_t call = walk->at.pc - 1;
	struct layout layout;
	enum module_search result = modules_find(call, walk->epoch, &layout);
	rule = result == MODULE_FOUND && layout.unwind_index ? cfi_rule(layout.unwind_index, call) : GUESSED_RULE;
#if HAS_LINK_REGISTER
	if (rule.kind == RULE_GUESS &&
	    is_signal_trampoline(walk->at.pc, result == MODULE_FOUND ? layout.code : (struct span){ 0 }))
		rule.kind = RULE_SIGNAL;
#else
	if (result == MODULE_NONE && is_bare_trampoline(walk->at.pc))
		rule = (union rule){ .kind = RULE_FROM_SP, .cfa_offset = 2 * sizeof(uintptr_t), .pc_offset = arch_pc_offset(0) };
#endif
	if (result == MODULE_NONE)
		hotspot_prepare();
	if (result != MODULE_TRY_LATER) {
		if (load(&entry->check))
			cache_put(spare, load(&entry->check), load(&entry->rule));
		cache_put(entry, key ^ rule.word, rule.word);
	}
	return rule;
}

/*
 * Takes the steps whose rule is cached and plain, and which stay within known
 * memory. This is where exact mode spends its time: a step is two dependent
 * loads, and nothing here calls out or branches on what a function saves.
 */
static NOINLINE void take_plain_steps(struct walk *walk)
{
	uintptr_t pc = walk->at.pc, sp = walk->at.sp, *frame = walk->next_frame;
	const uintptr_t *fp = &walk->at.fp;
	const uintptr_t stop = walk->stop >= sp ? walk->stop : UINTPTR_MAX;
	const uintptr_t end = least(walk->readable.start + walk->readable.size, stop), mask = walk->cache_mask;
	const uint64_t epoch = walk->epoch;
	struct cached_rule *const rules = tables.rules;
	uint64_t hash = walk->hash;
	union rule rule;

	if (!span_holds(walk->readable, sp))
		return;
#if HAS_LINK_REGISTER
	if (walk->link || walk->sp_is_low)
		return;
#endif
	while (frame < walk->last_frame && cache_get(cache_entry(rules, pc, mask), cache_key(pc, epoch), &rule)) {
		uintptr_t cfa;

		/* cfi_rule has checked that these frames hold their own saved registers. */
		if (likely(rule.kind == RULE_FROM_SP))
			cfa = sp + (uint32_t)rule.cfa_offset;
		else if (rule.kind == RULE_FROM_FP && *fp - sp < end - sp)
			cfa = *fp + (uint32_t)rule.cfa_offset;
		else
			break;
		if (unlikely(cfa > end))
			break;
		*frame++ = pc;
		hash = hash_word(hash, pc);
		pc = arch_code_address(*(const uintptr_t *)(cfa + arch_pc_offset(rule.pc_offset)));
		fp = arch_choose(rule.fp_offset, (const uintptr_t *)(cfa + arch_fp_offset(rule)), fp);
		sp = cfa;
	}
	walk->at = (struct registers){ .pc = pc, .sp = sp, .fp = *fp };
	walk->next_frame = frame;
	walk->hash = hash;
}

static bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word)
{
	if (address % sizeof(*word))
		return false;
	if (!span_holds(walk->readable, address)) {
		walk->readable = walk->may_probe ? readable_page(address) : (struct span){ 0 };
		if (!walk->readable.size)
			return false;
	}
	*word = *(const uintptr_t *)address;
	return true;
}

static bool step_to_cfa(struct walk *walk, uintptr_t cfa, union rule rule)
{
	if (cfa <= walk->at.sp || !read_word(walk, cfa + rule.pc_offset, &walk->at.pc))
		return false;
	walk->at.pc = arch_code_address(walk->at.pc);
	walk->at.sp = cfa;
	return !rule.fp_offset || read_word(walk, cfa + arch_fp_offset(rule), &walk->at.fp);
}

static bool step_through_realigned(struct walk *walk, union rule rule)
{
	uintptr_t cfa, frame = walk->at.fp;

	return read_word(walk, frame + rule.cfa_offset, &cfa) && step_to_cfa(walk, cfa, rule) &&
	       read_word(walk, frame, &walk->at.fp);
}

/* Code that keeps no frame pointer leaves anything in that register, so doubt it. */
static bool step_by_frame_pointer(struct walk *walk)
{
	const uintptr_t largest_frame = 1 << 20;
	uintptr_t record[2], frame = walk->at.fp;

	if (frame - walk->at.sp > largest_frame || !read_word(walk, frame, &record[0]) ||
	    !read_word(walk, frame + sizeof(uintptr_t), &record[1]))
		return false;
	walk->at = (struct registers){ .fp = record[0], .pc = arch_code_address(record[1]), .sp = frame + sizeof(record) };
	return !span_holds(walk->readable, walk->at.pc);
}

static bool step_through_signal(struct walk *walk)
{
	struct registers slots = arch_signal_slots(walk->at.sp), *at = &walk->at;

	if (!read_word(walk, slots.pc, &at->pc) || !read_word(walk, slots.sp, &at->sp) ||
	    !read_word(walk, slots.fp, &at->fp))
		return false;
	at->pc++; /* makes the interrupted instruction look like a call that pc returns from */
	return true;
}

static bool step_by_rule(struct walk *walk, union rule rule)
{
	switch (rule.kind) {
	case RULE_FROM_SP: return step_to_cfa(walk, walk->at.sp + rule.cfa_offset, rule);
	case RULE_FROM_FP: return step_to_cfa(walk, walk->at.fp + rule.cfa_offset, rule);
	case RULE_SAVED_NEAR_FP: return step_through_realigned(walk, rule);
	case RULE_SIGNAL: return step_through_signal(walk);
	case RULE_GUESS: return step_by_frame_pointer(walk);
	default: return false;
	}
}

#if HAS_LINK_REGISTER
/* With no exact sp, a frame can be left only through its own frame record, which fp points at. */
static bool step_without_sp(struct walk *walk, union rule rule)
{
	const bool has_record = rule.fp_offset == -(int)sizeof(uintptr_t);

	switch (rule.kind) {
	case RULE_FROM_SP: return has_record && step_to_cfa(walk, walk->at.fp - arch_fp_offset(rule), rule);
	case RULE_SIGNAL: /* the kernel's record leaves out the interrupted function if that is a leaf */
		walk->sp_is_low = true;
		return step_by_frame_pointer(walk);
	default: return step_by_rule(walk, rule);
	}
}

static bool step(struct walk *walk, union rule rule)
{
	const uintptr_t link = walk->link;
	const bool sp_is_low = walk->sp_is_low;

	walk->link = 0;
	walk->sp_is_low = rule.kind == RULE_GUESS;
	if (sp_is_low)
		return step_without_sp(walk, rule);
	if (rule.kind == RULE_IN_LINK_REGISTER) {
		walk->at.pc = arch_code_address(link);
		walk->at.sp += rule.cfa_offset;
		return link;
	}
	if (rule.kind == RULE_SIGNAL && !read_word(walk, arch_signal_link_slot(walk->at.sp), &walk->link))
		return false;
	return step_by_rule(walk, rule);
}
#else
#define step step_by_rule
#endif

INLINE void add_frame(struct walk *walk, uintptr_t frame)
{
	*walk->next_frame++ = frame;
	walk->hash = hash_word(walk->hash, frame);
}

/* Returns whether it took any. */
static bool take_java_steps(struct walk *walk)
{
	const uintptr_t sp = walk->at.sp;
	uintptr_t frame;

#if HAS_LINK_REGISTER
	if (walk->link || walk->sp_is_low)
		return false;
#endif
	while (walk->next_frame < walk->last_frame && hotspot_step(&walk->at, walk->readable, &frame))
		if (frame)
			add_frame(walk, frame);
	return walk->at.sp != sp;
}

/* Under -X perf the evaluator is called by a trampoline, which a perf map would name after the same function. */
static void drop_trampoline(struct walk *walk, uintptr_t *caller)
{
	struct layout layout;

	if (!caller || caller == walk->next_frame || *caller & MANAGED_KEY_BIT || span_holds(python.code, *caller) ||
	    modules_find(*caller - 1, walk->epoch, &layout) != MODULE_NONE)
		return;
	for (walk->next_frame--; caller < walk->next_frame; caller++)
		caller[0] = caller[1];
}

/*
 * Adds a group of Python frames. callees is where the native frames begin that have come since the last group.
 * Between two groups the interpreter's own only pass a call on, and would use up the stack's room.
 */
static void add_python_group(struct walk *walk, struct python_walk *python_walk, struct stack *stack,
			     uintptr_t **callees)
{
	drop_trampoline(walk, *callees);
	uintptr_t *next = *callees ? *callees : walk->next_frame;

	for (const uintptr_t *frame = next; frame < walk->next_frame; frame++)
		if (!span_holds(python.code, *frame))
			*next++ = *frame;
	walk->last_frame = stack->frames + MAX_FRAMES - 1;
	*callees = walk->next_frame = python_take_group(python_walk, next, walk->last_frame);
	walk->stop = python_walk->anchor;
}

static void set_frames(struct stack *stack, const uintptr_t *end, uint64_t epoch, bool cut)
{
	uint64_t hash = hash_word(session.seed, 2 * epoch + cut);

	for (const uintptr_t *frame = stack->frames; frame < end; frame++)
		hash = hash_word(hash, *frame);
	stack->hash = hash;
	stack->depth = end - stack->frames;
	stack->cut = cut;
}

bool unwind_python(struct stack *stack)
{
	struct python_walk walk;
	uintptr_t *next = stack->frames;

	python_walk_begin(&walk, true);
	for (int groups = 0; walk.frame && groups < MAX_FRAMES; groups++)
		next = python_take_group(&walk, next, stack->frames + MAX_FRAMES - 1);
	set_frames(stack, next, 0, walk.is_cut || walk.frame);
	return stack->depth;
}

void unwind(const struct registers *start, struct span within, struct script_callers script, struct stack *stack)
{
	const struct span code = { PAGE_BYTES, (1ul << ADDRESS_BITS) - PAGE_BYTES };
	struct walk walk;
	union rule rule = GUESSED_RULE;
	struct python_walk python_walk;
	uintptr_t *callees = NULL;

	python_walk.frame = python_walk.anchor = 0;
	const bool has_python = python_is_read() && python_walk_begin(&python_walk, false);
	walk.stop = python_walk.anchor;
	walk.at = *start;
#if HAS_LINK_REGISTER
	walk.link = walk.sp_is_low = 0;
#endif
	/* A fiber or a signal stack may end anywhere, so each further page has to be asked about. */
	walk.may_probe = !within.size;
	walk.readable.start = start->sp;
	walk.readable.size = (walk.may_probe ? page_ceiling(start->sp) : within.start + within.size) - start->sp;
	walk.next_frame = stack->frames;
	/* However deep native code goes, half of the room is left for the Python code that called it. */
	walk.last_frame = stack->frames + (has_python ? MAX_FRAMES / 2 : MAX_FRAMES) - 1;
	walk.epoch = modules_current_epoch();
	/* The same addresses may mean other code after an unload, or in another process. */
	walk.hash = hash_word(session.seed, walk.epoch);
	/* Sampling sees few addresses, and a smaller cache touches fewer pages. */
	walk.cache_mask = 2 * least(tables.rule_count, session.interval ? SAMPLED_RULES : UINT32_MAX) - 2;
	for (;;) {
		take_plain_steps(&walk);
		if (!span_holds(code, walk.at.pc))
			break;
		rule = find_rule(&walk);
		if (rule.kind == RULE_GUESS && script.key) {
			add_frame(&walk, script.key);
			rule.kind = script.cut ? RULE_GUESS : RULE_OUTERMOST;
			break;
		}
		if (rule.kind == RULE_GUESS && take_java_steps(&walk))
			continue;
		add_frame(&walk, walk.at.pc);
		const uintptr_t sp = walk.at.sp;
		if (walk.next_frame > walk.last_frame || !step(&walk, rule))
			break;
		if (walk.stop >= sp && walk.stop < walk.at.sp) {
			/* The evaluator's frame gives way to those that it runs. */
			walk.next_frame--;
			add_python_group(&walk, &python_walk, stack, &callees);
			if (python_walk.is_cut)
				break;
		}
	}
	if (has_python) {
		/* Python's frames are known even beyond code that cannot be unwound. */
		const bool is_cut = rule.kind != RULE_OUTERMOST && !python_walk.frame;
		for (int groups = 0; python_walk.frame && groups < MAX_FRAMES; groups++)
			add_python_group(&walk, &python_walk, stack, &callees);
		drop_trampoline(&walk, callees);
		set_frames(stack, walk.next_frame, walk.epoch, is_cut || python_walk.is_cut || python_walk.frame);
		return;
	}
	stack->cut = rule.kind != RULE_OUTERMOST;
	stack->depth = walk.next_frame - stack->frames;
	stack->hash = walk.hash;
}
