/* Sessions that the collector opens in a process that is already running. */
#pragma once

#include "redirect.h"
#include "wire.h"

/* The last request that was granted. */
INTERNAL struct attach_request attachment;

/* The hooks that pass the session on to new programs. The last has no name. */
INTERNAL const struct redirection exec_hooks[];
