/* Sessions that the recorder opens in a process that is already running. */
#pragma once

#include "wire.h"

/* The last request that was granted. */
INTERNAL struct attach_request attachment;
