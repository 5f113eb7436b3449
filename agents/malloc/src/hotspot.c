#include "hotspot.h"

#include "hotspot_names.h"
#include "hotspot_structs.h"
#include "managed.h"

enum { MAX_CODE_HEAPS = 8, MAX_ATTEMPTS = 64, FREE_SEGMENT = 0xff, MAX_SEGMENT_SHIFT = 16, WORD = sizeof(uintptr_t) };

/* In words from the frame pointer of an interpreted frame. The first two hold for any frame that has one. */
enum { SLOT_CALLER_FP = 0, SLOT_RETURN = 1, SLOT_CALLER_SP = -1, SLOT_METHOD = -3, SLOT_BYTECODE_IN_JDK_8 = -7 };
enum { SLOT_BYTECODE = HAS_LINK_REGISTER ? -9 : -8 };

/* A part of the code cache. The JVM never frees it, and only adds to what is committed. */
struct code_heap {
	uintptr_t low;
	const uintptr_t *high, *segments_high;
	const uint8_t *segments; /* for each, how far to go back towards the start of its block */
	uint32_t segment_shift;
};

static struct {
	bool is_ready;
	struct span interpreter;
	uintptr_t call_stub_return; /* where Java code returns to the native code that called it */
	struct code_heap heaps[MAX_CODE_HEAPS];
	uint32_t heap_count;
	uintptr_t nmethod_names[2]; /* the addresses of the JVM's own texts, once they have been seen */
} jvm;

static void read_heap(struct reader *reader, uintptr_t from, struct code_heap *heap)
{
	const uintptr_t memory = from + hotspot_fields[HEAP_MEMORY];
	const uintptr_t segments = from + hotspot_fields[HEAP_SEGMENTS];

	heap->low = PEEK(reader, uintptr_t, memory, SPACE_LOW);
	heap->high = (const uintptr_t *)(memory + hotspot_fields[SPACE_HIGH]);
	heap->segments = (const uint8_t *)PEEK(reader, uintptr_t, segments, SPACE_LOW);
	heap->segments_high = (const uintptr_t *)(segments + hotspot_fields[SPACE_HIGH]);
	heap->segment_shift = PEEK(reader, uint32_t, from, HEAP_SEGMENT_SHIFT);
	if (PEEK(reader, uintptr_t, memory, SPACE_HIGH) <= heap->low || !PEEK(reader, uintptr_t, segments, SPACE_HIGH) ||
	    heap->segment_shift > MAX_SEGMENT_SHIFT)
		reader->has_failed = true;
}

static bool read_jvm(void)
{
	struct reader reader = { 0 };
	const uintptr_t queue = PEEK(&reader, uintptr_t, 0, INTERPRETER);
	uintptr_t heaps = hotspot_fields[ONLY_CODE_HEAP];

	jvm.interpreter.start = PEEK(&reader, uintptr_t, queue, QUEUE_BUFFER);
	jvm.interpreter.size = PEEK(&reader, uint32_t, queue, QUEUE_LIMIT);
	jvm.call_stub_return = PEEK(&reader, uintptr_t, 0, CALL_STUB_RETURN);
	jvm.heap_count = 1;
	if (!is_jdk_8()) {
		const uintptr_t list = PEEK(&reader, uintptr_t, 0, CODE_HEAPS);

		heaps = PEEK(&reader, uintptr_t, list, ARRAY_DATA);
		jvm.heap_count = least(PEEK(&reader, uint32_t, list, ARRAY_LENGTH), MAX_CODE_HEAPS);
	}
	for (uint32_t i = 0; i < jvm.heap_count; i++)
		read_heap(&reader, peek(&reader, heaps + i * WORD, WORD), &jvm.heaps[i]);
	return !reader.has_failed && jvm.call_stub_return;
}

/* An attempt fails if the generated code is another runtime's, and the JVM is still starting. */
void hotspot_prepare(void)
{
	static uint8_t is_busy;
	static uint32_t attempts;

	if (!hotspot_is_noticed() || !take(&is_busy))
		return;
	if (hotspot_read_fields() && read_jvm())
		store(&jvm.is_ready, true);
	else if (++attempts < MAX_ATTEMPTS)
		store(&is_busy, false);
}

/* Returns the CodeBlob that holds pc, or 0. All from there to pc is committed. */
static uintptr_t find_blob(uintptr_t pc)
{
	for (const struct code_heap *heap = jvm.heaps; heap < jvm.heaps + jvm.heap_count; heap++) {
		size_t segment = (pc - heap->low) >> heap->segment_shift;

		if (pc < heap->low || pc >= load(heap->high) ||
		    (uintptr_t)&heap->segments[segment] >= load(heap->segments_high))
			continue;
		for (uint8_t back; (back = load(&heap->segments[segment])); segment -= back)
			if (back == FREE_SEGMENT || back > segment)
				return 0;
		uintptr_t blob = heap->low + (segment << heap->segment_shift) + hotspot_fields[BLOCK_SIZE];
		return blob < pc ? blob : 0;
	}
	return 0;
}

static bool is_nmethod(uintptr_t name)
{
	static const char names[COUNT(jvm.nmethod_names)][16] = { "nmethod", "native nmethod" };
	struct reader reader = { 0 };

	for (size_t i = 0; i < COUNT(names); i++) {
		if (!load(&jvm.nmethod_names[i]) && peek_is_text(&reader, name, names[i]))
			store(&jvm.nmethod_names[i], name);
		if (name && load(&jvm.nmethod_names[i]) == name)
			return true;
	}
	return false;
}

static uintptr_t slot(struct reader *stack, uintptr_t base, intptr_t index)
{
	return peek(stack, base + index * WORD, WORD);
}

/* record is where the caller's frame pointer and the return address are saved. */
static bool leave(struct reader *stack, struct registers *at, uintptr_t record, uintptr_t caller_sp)
{
	struct registers caller = {
		.pc = arch_code_address(slot(stack, record, SLOT_RETURN)),
		.sp = caller_sp,
		.fp = slot(stack, record, SLOT_CALLER_FP),
	};

	if (stack->has_failed || caller.sp <= at->sp)
		return false;
	*at = caller;
	return true;
}

static bool step_interpreted(struct reader *stack, struct registers *at, uintptr_t *frame)
{
	const uintptr_t pc = at->pc, method = slot(stack, at->fp, SLOT_METHOD);
	const uintptr_t bytecode = slot(stack, at->fp, is_jdk_8() ? SLOT_BYTECODE_IN_JDK_8 : SLOT_BYTECODE);
	const uint64_t key = managed_key(hash_word(hash_word(0, method), bytecode));

	if (!leave(stack, at, at->fp, slot(stack, at->fp, SLOT_CALLER_SP)))
		return false;
	*frame = key;
	if (managed_is_sent(key))
		return true;
	if (hotspot_send_interpreted(key, method, bytecode))
		managed_note_sent(key);
	else
		*frame = pc;
	return true;
}

/* A method that is on the stack is neither freed nor moved, but another may have had its address before. */
static uintptr_t name_compiled(struct reader *stack, struct reader *code, uintptr_t nmethod, const struct registers *at)
{
	const int32_t original_at = PEEK(code, int32_t, nmethod, NMETHOD_ORIGINAL_PC);
	uintptr_t pc = at->pc;

	/* The frame of a deoptimized method returns to a stub at its end, and keeps the true address. */
	if (pc >= nmethod + PEEK(code, int32_t, nmethod, NMETHOD_STUBS) && original_at > 0)
		pc = peek(stack, at->sp + original_at, WORD);
	const uint64_t key = managed_key(hash_word(hash_word(1, pc), PEEK(code, uint32_t, nmethod, NMETHOD_ID)));
	if (managed_is_sent(key))
		return key;
	if (code->has_failed || !hotspot_send_compiled(key, nmethod, pc))
		return at->pc;
	managed_note_sent(key);
	return key;
}

/* Compiled code uses the frame pointer as it likes, and its frames have a fixed size. */
static bool step_compiled(struct reader *stack, struct registers *at, uintptr_t *frame)
{
	const uintptr_t blob = find_blob(at->pc);

	if (!blob)
		return false;
	struct reader code = { .trusted = { blob, at->pc - blob } };
	const intptr_t words = PEEK(&code, int32_t, blob, BLOB_FRAME_WORDS);
	if (words <= 0)
		return false;
	if (is_nmethod(PEEK(&code, uintptr_t, blob, BLOB_NAME)))
		*frame = name_compiled(stack, &code, blob, at);
	return leave(stack, at, at->sp + (words - 2) * WORD, at->sp + words * WORD);
}

bool hotspot_step(struct registers *at, struct span stack, uintptr_t *frame)
{
	if (likely(!load(&jvm.is_ready)))
		return false;
	struct reader reader = { .trusted = stack };

	*frame = 0;
	if (at->pc == jvm.call_stub_return)
		return leave(&reader, at, at->fp, at->fp + 2 * WORD);
	if (span_holds(jvm.interpreter, at->pc))
		return step_interpreted(&reader, at, frame);
	return step_compiled(&reader, at, frame);
}
