/* unsetter NAME PROGRAM...: starts a program without a variable. */
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
	return count < 3 || unsetenv(words[1]) || execv(words[2], words + 2);
}
