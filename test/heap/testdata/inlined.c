#include "common.h"

static inline __attribute__((always_inline)) void *inner(void)
{
	return malloc(12345); /* line 5 */
}

static inline __attribute__((always_inline)) void *middle(void)
{
	return inner(); /* line 10 */
}

static FRAME void outer(void)
{
	void *block = middle(); /* line 15 */

	keep(block);
}

int main(void)
{
	outer();
	return 0;
}
