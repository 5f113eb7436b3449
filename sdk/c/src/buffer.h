/* ---- Buffers ---- */

/*
 * They stay out of the heap that is being measured. Where it is simple they also
 * bypass libc, whose mmap a heap profiler watches. ThreadSanitizer must see them.
 */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define MCS_THREAD_SANITIZER
#endif
#endif

#if !defined(MCS_ENABLED)
static void *mcs_map(size_t size) { (void)size; return NULL; }
static void mcs_unmap(void *memory, size_t size) { (void)memory, (void)size; }
#elif (defined(__x86_64__) || defined(__aarch64__)) && !defined(__SANITIZE_THREAD__) && !defined(MCS_THREAD_SANITIZER)
static void *mcs_map(size_t size)
{
	long address = syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE), (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
	return address == -1 ? NULL : (void *)address;
}
static void mcs_unmap(void *memory, size_t size) { syscall(SYS_munmap, memory, size); }
#else
static void *mcs_map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memory;
}
static void mcs_unmap(void *memory, size_t size) { munmap(memory, size); }
#endif

/* A buffer that could not grow is spoiled, and ignores all that follows. */
typedef struct {
	char *bytes;
	size_t length, capacity;
	bool spoiled;
} mcs_buffer;

static void mcs_release(mcs_buffer *buffer)
{
	if (buffer->bytes)
		mcs_unmap(buffer->bytes, buffer->capacity);
	memset(buffer, 0, sizeof *buffer);
}

static bool mcs_reserve(mcs_buffer *buffer, size_t more)
{
	if (buffer->spoiled || more <= buffer->capacity - buffer->length)
		return !buffer->spoiled;
	size_t length = buffer->length, capacity = MCS_MIN_BUFFER;
	while (capacity < length + more)
		capacity *= 2;
	char *bytes = capacity <= MCS_MAX_BUFFER ? (char *)mcs_map(capacity) : NULL;
	if (!bytes) {
		buffer->spoiled = true;
		return false;
	}
	if (length)
		memcpy(bytes, buffer->bytes, length);
	mcs_release(buffer);
	buffer->bytes = bytes;
	buffer->length = length;
	buffer->capacity = capacity;
	return true;
}

static void mcs_append(mcs_buffer *buffer, const void *bytes, size_t length)
{
	if (length && mcs_reserve(buffer, length)) {
		memcpy(buffer->bytes + buffer->length, bytes, length);
		buffer->length += length;
	}
}
