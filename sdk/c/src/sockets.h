/* ---- Sockets ---- */

/* O_PATH needs _GNU_SOURCE, which is the program's to choose. */
#if defined(O_PATH)
#define MCS_O_PATH O_PATH
#else
#define MCS_O_PATH __O_PATH
#endif

static void mcs_close_keeping_errno(int descriptor)
{
	int error = errno;
	close(descriptor);
	errno = error;
}

/* A daemon that has closed its standard streams may yet write to them, or replace them. */
static int mcs_above_streams(int descriptor)
{
	if (descriptor < 0 || descriptor > STDERR_FILENO)
		return descriptor;
	int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	mcs_close_keeping_errno(descriptor);
	return moved;
}

static bool mcs_in_user_namespace(void)
{
	char map[128] = "";
	int file = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	bool readable = file >= 0 && read(file, map, sizeof map - 1) > 0;
	if (file >= 0)
		close(file);
	return !readable || !strstr(map, " 4294967295\n");
}

static bool mcs_is_trusted(int socket, bool hidden)
{
	const uid_t nobody = 65534;
	struct { pid_t pid; uid_t uid; gid_t gid; } peer;
	socklen_t size = sizeof peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
		return false;
	/* All outsiders look like this. The kernel lets them reach the hidden socket only if they may inspect us. */
	if (peer.uid == nobody && mcs_in_user_namespace())
		return hidden;
	return peer.uid == 0 || peer.uid == geteuid();
}

/* Returns a socket that connect or bind has given a name, or -1. A leading "@" makes the name abstract. */
static int mcs_socket(const char *name, bool dial)
{
	struct sockaddr_un address;
	size_t length = strlen(name);
	if (length >= sizeof address.sun_path) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memset(&address, 0, sizeof address);
	address.sun_family = AF_UNIX;
	memcpy(address.sun_path, name, length);
	if (name[0] == '@')
		address.sun_path[0] = '\0';
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);

	int result = mcs_above_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (result < 0)
		return -1;
	/* A socket's file takes its mode from the socket. */
	if (dial ? connect(result, generic, size) == 0
	         : fchmod(result, 0600) == 0 && bind(result, generic, size) == 0 && listen(result, MCS_MAX_SESSIONS) == 0)
		return result;
	mcs_close_keeping_errno(result);
	return -1;
}

/* Failure is silent: the recorder that launched us may have gone long ago. */
static void mcs_dial_launchers(void)
{
	for (const char *names = getenv("MEMCENSUS_DIAL"); names && *names; names += *names == ':') {
		char name[128];
		int length = (int)strcspn(names, ":");
		snprintf(name, sizeof name, "@%.*s", length, names);
		names += length;
		int socket = length ? mcs_socket(name, true) : -1;
		if (socket >= 0 && mcs_is_trusted(socket, false))
			mcs_open_session(socket);
		else if (socket >= 0)
			close(socket);
	}
}

static int mcs_listen_by_name(void)
{
	char name[32];
	snprintf(name, sizeof name, "@memcensus/%ld", (long)mcs.pid);
	int listener = mcs_socket(name, false);
	if (listener < 0)
		return errno;
	mcs.descriptors[MCS_NAMED_LISTENER] = listener;
	return 0;
}

/* Recorders look at a few fixed descriptors. Unlike dup2, this cannot close one that is in use. */
static bool mcs_take_slot(int file)
{
	const int slots[] = { 57, 1017, 16377, 65529 };
	for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
		int copy = fcntl(file, F_DUPFD_CLOEXEC, slots[i]);
		if (copy == slots[i]) {
			mcs.descriptors[MCS_SLOT] = copy;
			return true;
		}
		if (copy >= 0)
			close(copy);
	}
	return false;
}

/* Recorders in other namespaces reach this socket through /proc/PID/fd. It leaves no file behind. */
static bool mcs_listen_hidden(const char *directory)
{
	char path[256];
	if (!directory || directory[0] != '/')
		return false;
	snprintf(path, sizeof path, "%.128s/%ld-%lld.memcensus", directory, (long)mcs.pid, (long long)mcs_now());
	int listener = mcs_socket(path, false);
	if (listener < 0)
		return false;
	int file = open(path, MCS_O_PATH | O_NOFOLLOW | O_CLOEXEC);
	unlink(path);
	bool reachable = file >= 0 && mcs_take_slot(file);
	if (file >= 0)
		close(file);
	if (reachable)
		mcs.descriptors[MCS_HIDDEN_LISTENER] = listener;
	else
		close(listener);
	return reachable;
}

static void mcs_accept(int which)
{
	int socket = mcs_above_streams((int)syscall(SYS_accept4, mcs.descriptors[which], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	if (socket >= 0 && mcs_is_trusted(socket, which == MCS_HIDDEN_LISTENER))
		mcs_open_session(socket);
	else if (socket >= 0)
		mcs_refuse(socket, "it belongs to another user; run memcensus as that user or as root");
	else if (errno != EAGAIN)
		mcs.accept_after = mcs_now() + MCS_SECOND; /* most likely out of descriptors */
}
