/* As a preloaded library, it says whether dlsym still searches from the caller on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int only_here;

__attribute__((constructor)) static void report(void)
{
	dprintf(1, "next %d, JVM %d\n", !!dlsym(RTLD_NEXT, "only_here"), !!dlsym(RTLD_DEFAULT, "JNI_CreateJavaVM"));
}
