/* Lets time pass, in a way that the process's sandbox cannot punish. */
#pragma once

#include "base.h"

/* Takes about a millisecond. */
void nap(void);

/* Sleeps for a millisecond. Returns false if the sandbox did not let it. */
bool nap_in_kernel(void);
