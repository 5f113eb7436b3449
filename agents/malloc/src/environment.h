/* Reads lists of "NAME=VALUE". */
#pragma once

#include "base.h"

IMPORT char **environ;

/* prefix is "NAME=". Returns NULL if there is no such entry, or no list. */
static inline char *environment_value(char *const *entries, const char *prefix)
{
	const char *value = NULL;

	for (; entries && *entries && !value; entries++)
		value = text_after(*entries, prefix);
	return (char *)value;
}

/* Returns how much of text comes before the first of the separators, or before its end. */
static inline size_t field_length(const char *text, const char *separators)
{
	size_t length = 0;

	for (; text[length]; length++)
		for (const char *separator = separators; *separator; separator++)
			if (text[length] == *separator)
				return length;
	return length;
}

INLINE size_t whole_length(const char *text)
{
	return text ? text_length(text, SIZE_MAX) : 0;
}

static inline const char *base_name(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return name;
}

/* Copies length bytes and a terminator, and returns the terminator's place. */
static inline char *put_text(char *to, const char *text, size_t length)
{
	copy_bytes(to, text, length);
	to[length] = 0;
	return to + length;
}

static inline char *put_whole(char *to, const char *text)
{
	return put_text(to, text, whole_length(text));
}
