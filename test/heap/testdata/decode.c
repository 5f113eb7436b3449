/* Reads instructions as lines of hex bytes, and prints the length and the relative target that the shim's decoder finds. */
#include "../../../agents/malloc/src/code_amd64.c"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		uint8_t code[32] = { 0 };
		char *rest = line;

		for (int i = 0; i < MAX_LENGTH; i++)
			code[i] = strtol(rest, &rest, 16);
		struct instruction found = code_decode((uintptr_t)code, (uintptr_t)code + sizeof(code));
		long distance = found.relative_at ? found.length + *(int32_t *)(code + found.relative_at) :
			       found.target	  ? (long)(found.target - (uintptr_t)code) :
						    0;
		printf("%d %ld\n", found.length, distance);
	}
	return 0;
}
