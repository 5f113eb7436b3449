// Has a fault for each checker. It leaks through every entry point, so that each has a stack in the report.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>
#include <pthread.h>

#define FRAME extern "C" __attribute__((noinline))

struct alignas(64) Wide {
	char bytes[192];
};

static void *volatile block;
static volatile int sum;

FRAME void known_leak()
{
	for (int i = 0; i < 50; i++)
		block = malloc(200000);
}

FRAME void new_leaks()
{
	void *aligned = nullptr;

	block = malloc(200001);
	block = calloc(1, 200002);
	block = realloc(malloc(1), 200003);
	block = reallocarray(nullptr, 1, 200004);
	block = memalign(64, 200005);
	block = aligned_alloc(64, 200064);
	block = valloc(200006);
	block = posix_memalign(&aligned, 64, 200007) ? nullptr : aligned;
	block = new char[200008];
	block = new (std::nothrow) char[200009];
	block = new Wide;
	delete[] static_cast<char *>(block = new char[200000]);
}

FRAME void *leak(void *all)
{
	known_leak();
	if (all)
		new_leaks();
	block = nullptr;
	return nullptr;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	switch (argv[1][0]) {
	case 'k': // known
	case 'l': // leaks; a thread that has ended leaves no stale pointer to them
		pthread_create(&thread, nullptr, leak, argv[1][0] == 'l' ? argv : nullptr);
		pthread_join(thread, nullptr);
		break;
	case 'f': // freed
		free(block = calloc(1, 2000));
		++*static_cast<volatile int *>(block);
		break;
	case 'u': // uninitialized
		block = malloc(200000);
		if (*static_cast<volatile int *>(block) == 7)
			puts("seven");
		break;
	default: // overflow
		sum = INT_MAX - 1 + argc;
	}
	return 0;
}

#ifdef OWN_DEFAULTS
extern "C" const char *__asan_default_options()
{
	return "symbolize=1";
}
#endif
