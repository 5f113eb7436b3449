#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCH_BYTES = 256 << 10,
	MAX_TEXT_BYTES = 4096,
	// How long the program waits, once, for a recorder that takes nothing though it is not suspended.
	BUSY_TIMEOUT_MS = 1000,
	// The same where a suspension cannot be seen.
	BLIND_TIMEOUT_MS = 100,
	SET_BITS = 15,
	SET_SLOTS = 1 << SET_BITS,
};

// A full set starts afresh, and its contexts are then sent again.
struct key_set {
	uint64_t slots[SET_SLOTS];
	size_t count;
};

// Nothing calls the JVM while it holds this, so a safepoint cannot keep it locked.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int connection = -1;
static char batch[BATCH_BYTES];
static size_t batch_size;
static bool is_stalled;
static uint64_t lost;
static struct key_set stacks, names;

uint64_t now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void clear(struct key_set *set) {
	if (set->count > 0)
		memset(set, 0, sizeof *set);
}

static uint64_t *slot_of(struct key_set *set, uint64_t key) {
	size_t i = key * 0x9e3779b97f4a7c15 >> (64 - SET_BITS);
	while (set->slots[i] != 0 && set->slots[i] != key)
		i = (i + 1) % SET_SLOTS;
	return &set->slots[i];
}

static struct key_set *set_for(enum record_kind kind) { return kind == RECORD_STACK ? &stacks : &names; }

bool channel_open(const char *path) {
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (strlen(path) >= sizeof address.sun_path)
		return false;
	strcpy(address.sun_path, path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return false;
	if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
		close(fd);
		return false;
	}
	pthread_mutex_lock(&mutex);
	clear(&stacks);
	clear(&names);
	batch_size = lost = 0;
	is_stalled = false;
	connection = fd;
	pthread_mutex_unlock(&mutex);
	return true;
}

void channel_close(void) {
	pthread_mutex_lock(&mutex);
	close(connection);
	connection = -1;
	pthread_mutex_unlock(&mutex);
}

bool channel_is_open(void) { return connection >= 0; }

enum reception channel_receive(struct command *command, int timeout_ms) {
	if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, timeout_ms) <= 0)
		return NOTHING_YET;
	ssize_t size = read(connection, command, sizeof *command);
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return NOTHING_YET;
	return size == sizeof *command ? RECEIVED : HUNG_UP;
}

// It returns the letter of the recorder's state in /proc, or 0.
static char recorder_state(void) {
	struct ucred peer = {0};
	char text[128];
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
	snprintf(text, sizeof text, "/proc/%d/stat", peer.pid);
	int file = open(text, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return 0;
	ssize_t size = read(file, text, sizeof text - 1);
	close(file);
	text[size < 0 ? 0 : size] = 0;
	const char *name_end = strrchr(text, ')');
	return name_end && name_end[1] ? name_end[2] : 0;
}

static bool is_stopped(char state) { return state == 'T' || state == 't'; }

bool channel_recorder_is_stopped(void) { return is_stopped(recorder_state()); }

// It waits a moment for room, and returns false if it is time to give up.
static bool await_room(uint64_t since) {
	if (poll(&(struct pollfd){.fd = connection, .events = POLLOUT}, 1, LOOK_MS) > 0)
		return true;
	char state = recorder_state();
	return !is_stopped(state) && now() - since < (state ? BUSY_TIMEOUT_MS : BLIND_TIMEOUT_MS) * UINT64_C(1000000);
}

static void flush_locked(void) {
	size_t sent = 0;
	uint64_t began = now();
	while (sent < batch_size) {
		struct msghdr rest = {.msg_iov = &(struct iovec){batch + sent, batch_size - sent}, .msg_iovlen = 1};
		ssize_t size = sendmsg(connection, &rest, MSG_NOSIGNAL);
		if (size > 0) {
			sent += size;
			continue;
		}
		if (is_stalled || (errno != EAGAIN && errno != EINTR) || !await_room(began))
			break;
	}
	batch_size -= sent;
	memmove(batch, batch + sent, batch_size);
	is_stalled = batch_size > 0;
}

static void put(const void *bytes, size_t size) {
	memcpy(batch + batch_size, bytes, size);
	batch_size += size;
}

static bool append(const struct record *record) {
	struct record_header header = {record->kind, 0, record->word_count, 8 * record->word_count};
	size_t lengths[COUNT(record->texts)];
	for (size_t i = 0; i < COUNT(lengths) && record->texts[i]; i++, header.text_count++) {
		lengths[i] = strnlen(record->texts[i], MAX_TEXT_BYTES);
		header.size += lengths[i] + 1;
	}
	size_t needed = sizeof header + header.size;
	// Once stalled, only channel_flush tries again.
	if (connection >= 0 && batch_size + needed > BATCH_BYTES && !is_stalled)
		flush_locked();
	if (connection < 0 || batch_size + needed > BATCH_BYTES)
		return false;
	put(&header, sizeof header);
	if (record->word_count > 0)
		put(record->words, 8 * record->word_count);
	for (size_t i = 0; i < header.text_count; i++) {
		put(record->texts[i], lengths[i]);
		put("", 1);
	}
	return true;
}

void channel_send(const struct record *record) {
	pthread_mutex_lock(&mutex);
	lost += !append(record);
	pthread_mutex_unlock(&mutex);
}

void channel_flush(void) {
	pthread_mutex_lock(&mutex);
	flush_locked();
	pthread_mutex_unlock(&mutex);
}

uint64_t channel_lost(void) {
	pthread_mutex_lock(&mutex);
	uint64_t count = lost;
	pthread_mutex_unlock(&mutex);
	return count;
}

bool channel_knows(enum record_kind kind, uint64_t key) {
	pthread_mutex_lock(&mutex);
	bool known = *slot_of(set_for(kind), key) != 0;
	pthread_mutex_unlock(&mutex);
	return known;
}

void channel_define(const struct record *context) {
	struct key_set *set = set_for(context->kind);
	uint64_t key = context->words[0];
	pthread_mutex_lock(&mutex);
	if (set->count > SET_SLOTS / 4 * 3)
		clear(set);
	uint64_t *slot = slot_of(set, key);
	if (*slot == 0 && append(context)) {
		*slot = key;
		set->count++;
	}
	pthread_mutex_unlock(&mutex);
}
