/* Loads each library in turn, calls its run, prints that address, unloads it and deletes its file. */
#include "common.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (volatile int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		CHECK(library);
		int (*run)(void) = dlsym(library, "run");
		CHECK(run() == 0);
		printf("%p\n", run);
		CHECK(dlclose(library) == 0 && unlink(argv[i]) == 0);
	}
	return 0;
}
