/* With -fsanitize=address, LeakSanitizer traces this program's threads as it ends. */
#include <stdio.h>

int main(void)
{
	return puts("done") < 0;
}
