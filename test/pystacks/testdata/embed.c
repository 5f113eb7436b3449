/* Runs two interpreters in turn, from the library that is its argument. Each waits for a line once it holds memory. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *volatile kept;

static int run(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	char source[512];

	if (!library)
		return 1;
	snprintf(source, sizeof(source),
		 "def %1$s_small(): return [bytes(400) for _ in range(20000)]\n"
		 "def %1$s_large(): return bytearray(8 << 20)\n"
		 "kept = %1$s_small(), %1$s_large()\n",
		 name);
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	if (((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(source))
		return 1;
	puts(name);
	fflush(stdout);
	getchar();
	if (((int (*)(void))dlsym(library, "Py_FinalizeEx"))() || dlclose(library))
		return 1;
	kept = malloc(1 << 20);
	return 0;
}

int main(int count, char **arguments)
{
	return count != 2 || run(arguments[1], "first") || run(arguments[1], "second");
}
