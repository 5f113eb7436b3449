/* What every file needs in place of libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
/* Whatever the shim takes from libc is weak: null where this libc lacks it. */
#define IMPORT extern __attribute__((weak, visibility("default")))
#define INTERNAL extern __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define load(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define add(place, amount) __atomic_add_fetch(place, amount, __ATOMIC_SEQ_CST)
#define swap_if(place, expected, value) \
	__atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

/* Sets a flag, and returns true if it was clear. */
INLINE bool take(uint8_t *flag)
{
	return !__atomic_exchange_n(flag, true, __ATOMIC_SEQ_CST);
}

/* Stops at 0, where a child that was forked in the middle of the counted work has started afresh. */
INLINE void count_down(uint32_t *counter)
{
	uint32_t count = load(counter);

	while (count && !swap_if(counter, &count, count - 1))
		;
}

INLINE uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* An overflowing product becomes a size that no allocator grants. */
INLINE size_t array_bytes(size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

struct span {
	uintptr_t start, size;
};

INLINE bool span_holds(struct span span, uintptr_t address)
{
	return address - span.start < span.size;
}

INLINE uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
	return hash ^ hash >> 29;
}

static inline size_t text_length(const char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit && text[length])
		length++;
	return length;
}

/* Returns what follows prefix in text, or NULL if text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

static inline bool text_holds(const char *text, const char *part)
{
	while (*text && !text_after(text, part))
		text++;
	return *text;
}

static inline bool text_equal(const char *a, const char *b)
{
	const char *rest = text_after(a, b);

	return rest && !*rest;
}

/* Reads decimal digits, and returns what follows them. */
static inline const char *text_number(const char *text, uint64_t *number)
{
	for (*number = 0; *text >= '0' && *text <= '9'; text++)
		*number = *number * 10 + (*text - '0');
	return text;
}

static inline void copy_bytes(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
}
