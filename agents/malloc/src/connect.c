#include "connect.h"

#include "arch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <linux/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { PATH_BYTES = 1024, DESCRIPTION_BYTES = 4096 };

static const char *parse_number(const char *text, uint64_t *number)
{
	return text_after(text_number(text, number), ",");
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
	long file = sys(memfd_create, "memcensus-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (file >= 0 && (sys(ftruncate, file, size) ||
			  sys(fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
		sys(close, file);
		return -ENOMEM;
	}
	return file;
}

bool send_hello(int link, const struct settings *settings, struct hello *hello, char **arguments, int file)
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
		.msg_control = file < 0 ? NULL : &rights,
		.msg_controllen = file < 0 ? 0 : sizeof(rights),
	};

	hello->version = WIRE_VERSION;
	copy_bytes(hello->token, settings->token, TOKEN_BYTES);
	sys(prctl, PR_GET_NAME, hello->name);
	copy_bytes(CMSG_DATA(&rights.header), &file, sizeof(file));
	return !sys_failed(sys(sendmsg, link, &message, MSG_NOSIGNAL));
}

long connect_to_collector(const struct settings *settings)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	long link = sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	copy_bytes(address.sun_path, settings->socket_path,
		   text_length(settings->socket_path, sizeof(address.sun_path) - 1));
	if (link >= 0 && sys(connect, link, &address, sizeof(address))) {
		sys(close, link);
		return -1;
	}
	return link;
}
