/* Says which stack memory can be read without a fault, and how much is left to write to. */
#pragma once

#include "base.h"

/* Returns the main stack or the thread's own if it holds sp. On a fiber or a signal stack the span is empty. */
struct span known_stack(uintptr_t sp);

/* Returns the page that holds address, or an empty span if it cannot be read or the sandbox forbids asking. */
struct span readable_page(uintptr_t address);
