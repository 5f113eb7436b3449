/*
 * The functions that a linked-in allocator reaches by direct calls. No symbol tells where its code ends
 * and the program's begins, but an allocator calls the program only through pointers.
 */
#pragma once

#include "loader.h"

/* Starts with no function. */
bool reach_start(const struct layout *program);

/* Adds the function at an address. */
void reach_add(uintptr_t address);

/* Adds all that those call. */
void reach_complete(void);

void reach_remove(uintptr_t address);

void reach_discard(void);

/* This is safe at any time. */
bool reach_holds(uintptr_t address);
