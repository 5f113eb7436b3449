/* Leaks 1,000 blocks of 16 KiB and then ends without warning. */
#include "common.h"

LEAK(leak, 1000, 16384)

int main(int argc, char **argv)
{
	if (MODE("close"))
		for (int fd = 3; fd < 1024; fd++)
			close(fd);
	if (MODE("descriptors"))
		CHECK(dup(0) == 3);
	leak();
	if (MODE("kill"))
		raise(SIGKILL);
	if (MODE("term"))
		raise(SIGTERM);
	if (MODE("wait"))
		checkpoint();
	_exit(0);
}
