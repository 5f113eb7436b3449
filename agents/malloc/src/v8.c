#include "v8.h"

#include "arch.h"
#include "loader.h"
#include "tables.h"
#include "thread.h"

#include <linux/mman.h>

IMPORT int *__errno_location(void);

enum {
	/* A typed array up to this size starts in V8's heap. It may be moved out where no stack can be taken. */
	LARGEST_IN_HEAP_BYTES = 64,
	KEYED_FRAMES = 128,
	/* Code may move, and other code take its place. So all keys change after this many samples. */
	SAMPLES_PER_GENERATION = 1 << 12,
	/* StackTrace::kDetailed and kExposeFramesAcrossSecurityOrigins. */
	TRACE_OPTIONS = 0x17f,
	/* String::NO_NULL_TERMINATION and REPLACE_INVALID_UTF8, and WriteFlags::kReplaceInvalidUtf8. */
	OLD_WRITE_OPTIONS = 2 | 8,
	WRITE_FLAGS = 2,
	/* The vtable has two words of its own and two destructors before the two functions that allocate. */
	FIRST_ALLOCATING_SLOT = 4,
};

/* These are v8::RegisterState, SampleInfo with room to grow, SealHandleScope and Location. A Local is a pointer. */
struct register_state {
	uintptr_t pc, sp, fp, link, callee_saved;
};

struct sample_info {
	size_t frame_count, rest[15];
};

struct seal {
	void *isolate, *earlier_limit;
	int earlier_level;
};

struct location {
	int line, column;
};

#define V8_FUNCTIONS(X)                                                                                              \
	X(void *, current_isolate, "_ZN2v87Isolate13TryGetCurrentEv", void)                                          \
	X(void, sample_stack, "_ZN2v87Isolate14GetStackSampleERKNS_13RegisterStateEPPvmPNS_10SampleInfoE", void *,   \
	  const struct register_state *, uintptr_t *, size_t, struct sample_info *)                                  \
	X(void, seal, "_ZN2v815SealHandleScopeC1EPNS_7IsolateE", struct seal *, void *)                              \
	X(void, unseal, "_ZN2v815SealHandleScopeD1Ev", struct seal *)                                                \
	X(void *, trace, "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE", void *,     \
	  int, int)                                                                                                  \
	X(int, frame_count, "_ZNK2v810StackTrace13GetFrameCountEv", void *)                                          \
	X(void *, frame, "_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj", void *, void *, uint32_t)                    \
	X(void *, function_name, "_ZNK2v810StackFrame15GetFunctionNameEv", void *)                                   \
	X(void *, script_name, "_ZNK2v810StackFrame13GetScriptNameEv", void *)                                       \
	X(struct location, location, "_ZNK2v810StackFrame11GetLocationEv", void *)                                   \
	X(void *, allocate, "_ZN4node24NodeArrayBufferAllocator8AllocateEm", void *, size_t)                         \
	X(void *, allocate_uninitialized, "_ZN4node24NodeArrayBufferAllocator21AllocateUninitializedEm", void *, size_t)

static struct {
#define DECLARE(result, name, symbol, ...) result (*name)(__VA_ARGS__);
	V8_FUNCTIONS(DECLARE)
	/* Node has the first until 24, and the second from then on. */
	int (*write_old)(void *string, void *isolate, char *to, int room, int *letters, int options);
	size_t (*write)(void *string, void *isolate, char *to, size_t room, int flags, size_t *letters);
} v8;

INLINE void *allocate_marked(void *(*allocate)(void *, size_t), void *allocator, size_t size)
{
	self.buffer_bytes = size > LARGEST_IN_HEAP_BYTES ? size : 0;
	void *block = allocate(allocator, size);
	self.buffer_bytes = 0;
	return block;
}

static void *hook_allocate(void *allocator, size_t size)
{
	return allocate_marked(v8.allocate, allocator, size);
}

static void *hook_allocate_uninitialized(void *allocator, size_t size)
{
	return allocate_marked(v8.allocate_uninitialized, allocator, size);
}

static bool find_functions(const struct library *node)
{
#define FIND(result, name, symbol, ...) (v8.name = library_function(node, symbol)) &&
	v8.write_old = library_function(node, "_ZNK2v86String9WriteUtf8EPNS_7IsolateEPciPii");
	v8.write = library_function(node, "_ZNK2v86String11WriteUtf8V2EPNS_7IsolateEPcmiPm");
	return V8_FUNCTIONS(FIND) (v8.write || v8.write_old);
}

static void replace(const struct library *node, void **slot, void *original, void *hook)
{
	const uintptr_t page = page_floor((uintptr_t)slot);
	const int protection = library_protection(node, (uintptr_t)slot);

	if (*slot != original || !protection || sys(mprotect, page, PAGE_BYTES, protection | PROT_WRITE))
		return;
	store(slot, hook);
	sys(mprotect, page, PAGE_BYTES, protection);
}

/* The allocator of --debug-arraybuffer-allocations holds a lock. It has a vtable of its own, and so stays unhooked. */
void v8_prepare(void)
{
	for (const struct library *library = loader_first(); library; library = library->next) {
		void **vtable = library_function(library, "_ZTVN4node24NodeArrayBufferAllocatorE");

		if (!vtable || !find_functions(library))
			continue;
		replace(library, &vtable[FIRST_ALLOCATING_SLOT], v8.allocate, hook_allocate);
		replace(library, &vtable[FIRST_ALLOCATING_SLOT + 1], v8.allocate_uninitialized,
			hook_allocate_uninitialized);
		return;
	}
}

/*
 * The functions of HandleScope are not exported by every V8, so the caller's scope has to do. A seal
 * saves the level that was sealed before it and seals the present one, so two seals tell both.
 */
static bool has_handle_scope(void *isolate)
{
	struct seal outer, inner;

	v8.seal(&outer, isolate);
	v8.seal(&inner, isolate);
	bool is_open = inner.earlier_level != outer.earlier_level;
	v8.unseal(&inner);
	v8.unseal(&outer);
	return is_open;
}

/* A string that is cut gets a last element of its own, or a part of a folder's name would pass for a file's. */
static void append_string(void *isolate, void *string, struct managed_name *name)
{
	static const char cut_mark[] = "/...";
	const size_t room = MANAGED_NAME_BYTES - sizeof cut_mark, longest_letter = 4, start = name->length;
	char *end = name->text + name->length;

	if (string)
		name->length += v8.write ? v8.write(string, isolate, end, room, WRITE_FLAGS, NULL) :
					   (size_t)v8.write_old(string, isolate, end, room, NULL, OLD_WRITE_OPTIONS);
	if (name->length - start > room - longest_letter)
		for (const char *letter = cut_mark; *letter; letter++)
			name->text[name->length++] = *letter;
}

static bool send_trace(void *isolate, uint64_t key, int most_frames)
{
	void *trace = has_handle_scope(isolate) ? v8.trace(isolate, most_frames, TRACE_OPTIONS) : NULL;
	const int count = trace ? v8.frame_count(trace) : 0;

	for (int depth = 0; depth < count; depth++) {
		void *frame = v8.frame(trace, isolate, depth);
		struct managed_name name;

		name.length = 0;
		append_string(isolate, v8.function_name(frame), &name);
		name.text[name.length++] = 0;
		append_string(isolate, v8.script_name(frame), &name);
		if (!managed_send(key, depth, &name, v8.location(frame).line + 1))
			return false;
	}
	return count;
}

/* The sample that V8 takes for CPU profilers is quick and allocates nothing. It tells whether a stack is new. */
struct script_callers v8_callers(void)
{
	static uint64_t samples;
	const struct registers here = arch_caller(__builtin_frame_address(0));
	const struct register_state registers = { here.pc, here.sp, here.fp, 0, 0 };
	void *isolate = v8.current_isolate();
	uintptr_t frames[KEYED_FRAMES];
	struct sample_info sample;

	self.buffer_bytes = 0;
	sample.frame_count = 0;
	if (isolate)
		v8.sample_stack(isolate, &registers, frames, KEYED_FRAMES, &sample);
	if (!sample.frame_count)
		return (struct script_callers){ 0 };

	uint64_t identity = hash_word((uintptr_t)isolate, add(&samples, 1) / SAMPLES_PER_GENERATION);
	for (size_t i = 0; i < sample.frame_count; i++)
		identity = hash_word(identity, frames[i]);
	struct script_callers callers = { managed_key(identity), sample.frame_count == KEYED_FRAMES };
	if (managed_is_sent(callers.key))
		return callers;

	/* A trace leaves out built-in functions, and must not reach past the frames that the key covers. */
	const int error = *__errno_location();
	if (send_trace(isolate, callers.key, callers.cut ? KEYED_FRAMES / 2 : MAX_FRAMES))
		managed_note_sent(callers.key);
	else
		callers.key = 0;
	*__errno_location() = error;
	return callers;
}
