// Has operators of its own, with a pool on top of malloc. The compiler sees all that operator delete and vfree do,
// and so keeps values in registers that a call might otherwise change.
#include <cstdlib>

constexpr int blocks_per_slab = 16, block_size = 256, count = 1000 * blocks_per_slab;

static void *unused, *blocks[count];
static long releases;

static __attribute__((noinline)) void put(void *block)
{
	*static_cast<void **>(block) = unused;
	unused = block;
}

__attribute__((noinline)) void *operator new(std::size_t)
{
	if (!unused) {
		char *slab = static_cast<char *>(std::malloc(blocks_per_slab * block_size));
		for (int i = 0; i < blocks_per_slab; i++)
			put(slab + i * block_size);
	}
	void *block = unused;
	unused = *static_cast<void **>(block);
	return block;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
	put(block);
	releases++;
}

static __attribute__((noinline)) void clear(void *block)
{
	*static_cast<char *>(block) = 0;
}

// mimalloc has an entry point of this name.
extern "C" __attribute__((noinline)) void vfree(void *block)
{
	clear(block);
	releases++;
}

extern "C" __attribute__((noipa)) void via_pool()
{
	for (void *&block : blocks)
		block = operator new(block_size);
}

static void forget(void *) {}

template <void release(void *)> __attribute__((noipa)) long mix(long a, long b, long c, long d, long e, long f)
{
	for (void *block : blocks) {
		release(block);
		a += b, b ^= c, c += d, d ^= e, e += f, f++;
	}
	return a + b + c + d + e + f;
}

int main()
{
	const long alone = mix<forget>(1, 2, 3, 4, 5, 6);

	via_pool();
	if (mix<operator delete>(1, 2, 3, 4, 5, 6) != alone)
		return 1;
	via_pool();
	return mix<vfree>(1, 2, 3, 4, 5, 6) != alone || releases != 2 * count;
}
