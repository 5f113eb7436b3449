#include "connect.h"

#include "arch.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { PATH_BYTES = 1024, DESCRIPTION_BYTES = 4096, MIN_SLOTS = 1024 };

static const char *parse_number(const char *text, uint64_t *number)
{
	for (*number = 0; *text >= '0' && *text <= '9'; text++)
		*number = *number * 10 + (*text - '0');
	return text_after(text, ",");
}

bool parse_settings(const char *text, struct settings *settings)
{
	if (!text || !(text = parse_number(text, &settings->interval)) ||
	    !(text = parse_number(text, &settings->slot_count)) || text_length(text, TOKEN_BYTES) < TOKEN_BYTES)
		return false;
	settings->token = text;
	settings->socket_path = text_after(text + TOKEN_BYTES, ",");
	return settings->socket_path && settings->slot_count >= MIN_SLOTS &&
	       !(settings->slot_count & (settings->slot_count - 1));
}

/* Writes the strings that follow the hello, and returns their length. */
static size_t describe_process(char *text, char **arguments)
{
	long length = sys(readlinkat, AT_FDCWD, "/proc/self/exe", text, PATH_BYTES);
	size_t used = sys_failed(length) ? 0 : length;

	text[used++] = 0;
	if (sys_failed(sys(getcwd, text + used, PATH_BYTES)))
		text[used] = 0;
	used += text_length(text + used, PATH_BYTES) + 1;
	for (; *arguments && used < DESCRIPTION_BYTES; arguments++) {
		length = text_length(*arguments, DESCRIPTION_BYTES - used - 1);
		copy_bytes(text + used, *arguments, length);
		used += length;
		text[used++] = 0;
	}
	return used;
}

/* Sealing the size means that no member can make another's access fault. */
long create_arena_file(size_t size)
{
	struct rlimit64 limit = { 0 };

	/* Growing a file past this limit raises a fatal signal. */
	sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (limit.rlim_cur < size)
		return -1;
	long file = sys(memfd_create, "memcensus-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file >= 0 && (sys(ftruncate, file, size) ||
			  sys(fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
		sys(close, file);
		return -1;
	}
	return file;
}

static bool send_hello(int link, struct hello *hello, char **arguments, int file)
{
	char description[DESCRIPTION_BYTES];
	struct iovec parts[] = {
		{ hello, sizeof(*hello) },
		{ description, describe_process(description, arguments) },
	};
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(file))];
	} rights = { .header = { .cmsg_len = CMSG_LEN(sizeof(file)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = parts,
		.msg_iovlen = COUNT(parts),
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};

	copy_bytes(CMSG_DATA(&rights.header), &file, sizeof(file));
	return !sys_failed(sys(sendmsg, link, &message, MSG_NOSIGNAL));
}

static struct arena *share_arena(int link, size_t size, struct hello *hello, char **arguments)
{
	long file = create_arena_file(size);

	if (file < 0)
		return NULL;
	long arena = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (sys_failed(arena)) {
		arena = 0;
	} else if (send_hello(link, hello, arguments, file)) {
		sys(madvise, arena, size, MADV_DONTDUMP);
	} else {
		sys(munmap, arena, size);
		arena = 0;
	}
	sys(close, file);
	return (struct arena *)arena;
}

struct arena *connect_to_collector(const struct settings *settings, struct hello *hello, char **arguments)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct arena *arena = NULL;
	long link = sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (link < 0)
		return NULL;
	hello->version = WIRE_VERSION;
	copy_bytes(hello->token, settings->token, TOKEN_BYTES);
	sys(prctl, PR_GET_NAME, hello->name);
	copy_bytes(address.sun_path, settings->socket_path,
		   text_length(settings->socket_path, sizeof(address.sun_path) - 1));
	if (sys(connect, link, &address, sizeof(address)) == 0)
		arena = share_arena(link, arena_bytes(settings->slot_count), hello, arguments);
	sys(close, link);
	return arena;
}
