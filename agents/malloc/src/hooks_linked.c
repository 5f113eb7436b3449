/*
 * Such an allocator's entry points call each other directly, and so come here again. The sampler is
 * suspended during each call, which gives the bytes one chance.
 */
#include "hooks_linked.h"

#include "record.h"
#include "sampler.h"

#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, original_function *original
#define ORIGINAL() original(a, b, c, d, e)

/* The unwinder calls this for a hook that an exception passes. The sampler must not stay suspended. */
__attribute__((used)) static int resume_on_exception(int version __attribute__((unused)), int actions)
{
	const int cleanup_phase = 2, continue_unwinding = 8;

	if (actions & cleanup_phase)
		self.countdown = self.beyond = 0;
	return continue_unwinding;
}

/* Calls the allocator, and leaves the sampler with this countdown. */
#define SUSPENDED(then)                                                \
	({                                                             \
		const uint64_t then_ = (then);                         \
		__asm__(".cfi_personality 0x1b, resume_on_exception"); \
		sampler_suspend();                                     \
		void *result_ = ORIGINAL();                            \
		sampler_resume(then_);                                 \
		result_;                                               \
	})

INLINE bool picks(size_t size)
{
	return !sampler_is_suspended() && sampler_picks(size);
}

/* An allocator that is present may be unused, so the recorder hears of its first block. */
static void *record(void *block, size_t size)
{
	static bool is_told;

	if (unlikely(!load(&is_told)) && block)
		store(&is_told, record_notice(EVENT_LINKED_IN_USE, 0));
	return record_allocation(block, size);
}

#define ALLOCATING_HOOK(name, size)                                       \
	static NOINLINE void *name##_slowly(PARAMETERS)                   \
	{                                                                 \
		bool picked = picks(size);                                \
		void *block = SUSPENDED(self.countdown);                  \
		return picked ? record(block, size) : block;              \
	}                                                                 \
	static void *name(PARAMETERS)                                     \
	{                                                                 \
		if (unlikely(self.countdown <= (size)))                   \
			return name##_slowly(a, b, c, d, e, original);    \
		return SUSPENDED(self.countdown - (size));                \
	}

ALLOCATING_HOOK(allocate_a, a)
ALLOCATING_HOOK(allocate_b, b)
ALLOCATING_HOOK(allocate_a_times_b, array_bytes(a, b))

static void *allocate_c_into_a(PARAMETERS)
{
	bool picked = picks(c);
	void *error = SUSPENDED(self.countdown);

	if (picked && !(int)(uintptr_t)error)
		record(*(void **)a, c);
	return error;
}

static void *allocate_text(PARAMETERS)
{
	char *text = SUSPENDED(self.countdown);
	size_t size = text ? text_length(text, SIZE_MAX) + 1 : 0;

	return text && picks(size) ? record(text, size) : text;
}

/* Only with size 0 does NULL mean that the block is gone. */
#define REALLOCATING_HOOK(name, size, keeps_on_failure)                                    \
	static void *name(PARAMETERS)                                                      \
	{                                                                                  \
		if (sampler_is_suspended())                                                \
			return record_free((void *)a), ORIGINAL();                         \
		bool recorded = record_reallocating((void *)a), picked = picks(size);      \
		void *block = SUSPENDED(self.countdown);                                   \
		if (keeps_on_failure && recorded && !block && (size))                      \
			record_restore((void *)a);                                         \
		return picked ? record(block, size) : block;                               \
	}

REALLOCATING_HOOK(reallocate_b, b, true)
REALLOCATING_HOOK(reallocate_b_times_c, array_bytes(b, c), true)
REALLOCATING_HOOK(reallocate_b_or_free, b, false)

/* It resizes in place and returns the size that it reached. */
static void *resize_b(PARAMETERS)
{
	void *reached = SUSPENDED(self.countdown);

	if ((size_t)reached >= b && !sampler_is_suspended()) {
		record_free((void *)a);
		if (sampler_picks(b))
			record((void *)a, b);
	}
	return reached;
}

static NOINLINE void *release_slowly(PARAMETERS)
{
	record_release(EVENT_FREE, (void *)a);
	return ORIGINAL();
}

static void *release(PARAMETERS)
{
	return may_be_marked((void *)a) ? release_slowly(a, b, c, d, e, original) : ORIGINAL();
}

detour_hook *linked_hook(enum shape shape)
{
	static detour_hook *const hooks[SHAPE_COUNT] = {
		[ALLOCATES_A] = allocate_a,
		[ALLOCATES_B] = allocate_b,
		[ALLOCATES_A_TIMES_B] = allocate_a_times_b,
		[ALLOCATES_C_INTO_A] = allocate_c_into_a,
		[ALLOCATES_TEXT] = allocate_text,
		[REALLOCATES_B] = reallocate_b,
		[REALLOCATES_B_TIMES_C] = reallocate_b_times_c,
		[REALLOCATES_B_OR_FREES] = reallocate_b_or_free,
		[RESIZES_B] = resize_b,
		[FREES] = release,
	};

	return hooks[shape];
}
