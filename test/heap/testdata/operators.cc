// Each via_ function makes 1,000 blocks of 4,096 bytes through one operator, and frees 400.
#include <cstdint>
#include <cstdlib>
#include <new>

constexpr std::size_t size = 4096;
constexpr std::align_val_t aligned{64};

#define VIA(name, allocation, release)                          \
	extern "C" __attribute__((noipa)) void via_##name()     \
	{                                                       \
		for (int i = 0; i < 1000; i++) {                \
			void *volatile block = allocation;      \
			if (i % 5 < 2)                          \
				release;                        \
		}                                               \
	}

VIA(new, operator new(size), operator delete(block))
VIA(new_array, operator new[](size), operator delete[](block, size))
VIA(new_nothrow, operator new(size, std::nothrow), operator delete(block, std::nothrow))
VIA(new_aligned, operator new(size, aligned), operator delete(block, size, aligned))
VIA(new_array_aligned_nothrow, operator new[](size, aligned, std::nothrow), operator delete[](block, aligned))

// An exception passes through the shim, which must go on recording afterwards.
static bool failure_throws()
{
	volatile std::size_t too_much = SIZE_MAX / 2;
	try {
		void *volatile block = operator new(too_much);
		return !block;
	} catch (const std::bad_alloc &) {
		return true;
	}
}

extern "C" int run()
{
	if (!std::getenv("ABORTS_ON_FAILURE") && !failure_throws())
		return 1;
	via_new();
	via_new_array();
	via_new_nothrow();
	via_new_aligned();
	via_new_array_aligned_nothrow();
	return 0;
}

int main()
{
	return run();
}
