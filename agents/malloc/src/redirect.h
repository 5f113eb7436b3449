/* Hooks functions by rewriting the libraries' tables of imports. */
#pragma once

#include "loader.h"

struct redirection {
	const char *name;
	void *hook;
	void **original; /* the entry is ignored while this holds NULL */
};

void redirect_imports(const struct library *library, const struct redirection *table, size_t count);
