/* Exports the symbols by which an interpreter is known, and is none. */
#include <stdlib.h>

int SYMBOLS;
void *volatile kept;

int main(void)
{
	kept = malloc(8 << 20);
	return 0;
}
