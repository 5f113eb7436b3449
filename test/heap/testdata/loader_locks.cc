// Allocates while other threads hold the loader's and the unwinder's locks. The arguments are libraries.
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <stdexcept>
#include <thread>
#include <vector>

extern "C" __attribute__((noipa)) void while_loader_is_locked()
{
	void *volatile block = std::malloc(999);
	(void)block;
}

// Holds the loader's lock until another thread has allocated from a new place.
static int wait_for_allocation(dl_phdr_info *, size_t, void *)
{
	std::thread(while_loader_is_locked).join();
	while_loader_is_locked();
	return 1;
}

static void load_and_run(char **paths)
{
	std::vector<void *> libraries;

	for (; *paths; paths++) {
		libraries.push_back(dlopen(*paths, RTLD_NOW));
		reinterpret_cast<int (*)()>(dlsym(libraries.back(), "run"))();
	}
	for (void *library : libraries)
		dlclose(library);
}

int main(int, char **argv)
{
	std::atomic<bool> done{false};
	std::thread thrower([&] {
		while (!done) {
			try {
				throw std::runtime_error("a message that is too long to be stored in place");
			} catch (const std::exception &) {
				std::this_thread::yield();
			}
		}
	});
	auto load_repeatedly = [&] {
		for (int i = 0; i < 5; i++)
			load_and_run(argv + 1);
	};
	std::thread loader(load_repeatedly);

	load_repeatedly();
	loader.join();
	dl_iterate_phdr(wait_for_allocation, nullptr);
	done = true;
	thrower.join();
}
