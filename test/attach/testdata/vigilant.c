/*
 * Makes the call that argv[1] names until SIGTERM comes. It prints "intact" if no call returned
 * early or short, and no other signal came. A wait is one call, so a lost signal hangs it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORDS = 1 << 17, BYTES = WORDS * 8 };

static const char *mode;
static volatile sig_atomic_t terminated;
static uint64_t block[WORDS];
static sigset_t term, none;

static bool is(const char *name) { return !strcmp(mode, name); }

static void require(bool holds, const char *complaint)
{
	if (!holds) {
		printf("%s: %s (%m)\n", mode, complaint);
		exit(1);
	}
}

static void on_signal(int number)
{
	require(number == SIGTERM, "a signal came that nobody sent");
	terminated = 1;
}

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

static void *bystander(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void wait_once(void)
{
	struct epoll_event event;
	int poller = epoll_create1(0), ends[2];
	pthread_t thread;
	char byte;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	if (is("threads"))
		pthread_create(&thread, NULL, bystander, NULL);
	if (is("ppoll") || is("sigsuspend") || is("epoll_pwait"))
		sigprocmask(SIG_BLOCK, &term, NULL);
	announce();
	errno = 0;
	if (is("pause"))
		pause();
	else if (is("epoll_wait") || is("threads"))
		epoll_wait(poller, &event, 1, -1);
	else if (is("epoll_pwait"))
		epoll_pwait(poller, &event, 1, 1000000, &none);
	else if (is("ppoll"))
		ppoll(NULL, 0, NULL, &none);
	else if (is("sigsuspend"))
		sigsuspend(&none);
	else if (is("poll"))
		poll(NULL, 0, 1000000);
	else if (is("select"))
		select(0, NULL, NULL, NULL, &(struct timeval){ .tv_sec = 1000 });
	else if (is("sleep"))
		nanosleep(&(struct timespec){ .tv_sec = 1000 }, NULL);
	else
		require(is("read") && read(ends[0], &byte, 1) < 0, "no such mode");
	require(errno == EINTR, "the wait failed");
	/* With threads, the kernel may wake the main one and let another run the handler. */
	for (int i = 0; is("threads") && !terminated && i < 1000; i++)
		usleep(1000);
	require(terminated, "the wait ended with no signal");
}

static ssize_t send_block(int to, uint64_t *next)
{
	struct iovec halves[] = { { block, 1000 }, { (char *)block + 1000, BYTES - 1000 } };

	for (int i = 0; i < WORDS; i++)
		block[i] = (*next)++;
	if (is("writev"))
		return writev(to, halves, 2);
	if (is("sendmsg"))
		return sendmsg(to, &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, 0);
	return is("send") ? send(to, block, BYTES, 0) : write(to, block, BYTES);
}

/* Returns false at the end of the stream. */
static bool receive_block(int from, uint64_t *next)
{
	ssize_t got = is("waitall") ? recv(from, block, BYTES, MSG_WAITALL) : 0;

	for (ssize_t part = 1; !is("waitall") && got < BYTES && part > 0; got += part)
		part = read(from, (char *)block + got, BYTES - got);
	require(got == 0 || got == BYTES, "a block came short");
	for (int i = 0; got && i < WORDS; i++)
		require(block[i] == (*next)++, "the stream is out of order");
	return got;
}

static bool is_terminated(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGTERM);
}

/* Moves a counted stream to or from a child, and is mostly in the middle of a call. */
static void stream(void)
{
	uint64_t next = 0;
	int ends[2], status;

	require(!(is("write") || is("writev") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)), "pipe");
	pid_t child = fork();
	bool sends = is("waitall") == !child;
	close(ends[!sends]);
	if (child)
		announce();
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!child || !is_terminated())
		if (sends)
			require(send_block(ends[1], &next) == BYTES, "a write returned short");
		else if (!receive_block(ends[0], &next))
			exit(!!child);
	if (!sends)
		kill(child, SIGKILL);
	close(ends[sends]);
	require(waitpid(child, &status, 0) == child && (!sends || status == 0), "the reader complained");
}

static void read_from_kernel(void)
{
	int zero = open("/dev/zero", O_RDONLY);

	announce();
	while (!is_terminated())
		require((is("zero") ? read(zero, block, BYTES) : getrandom(block, BYTES, 0)) == BYTES, "a read returned short");
}

/* Makes one call with a timeout of 3 s, or one write that nobody reads yet, and prints its result and time. */
static void time_one_call(void)
{
	struct timespec began, ended, three = { .tv_sec = 3 };
	struct epoll_event event;
	int ends[2];
	long result;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 3 }, sizeof(struct timeval));
	announce();
	clock_gettime(CLOCK_MONOTONIC, &began);
	if (is("timed epoll_wait"))
		result = epoll_wait(epoll_create1(0), &event, 1, 3000);
	else if (is("timed sigtimedwait"))
		result = sigtimedwait(&term, NULL, &three) < 0 ? -errno : 1;
	else if (is("timed nanosleep"))
		result = nanosleep(&three, NULL);
	else if (is("timed recv"))
		result = recv(ends[0], block, 1, 0) < 0 ? -errno : 1;
	else
		result = write(3, block, BYTES);
	clock_gettime(CLOCK_MONOTONIC, &ended);
	printf("%ld %ld\n", result, (ended.tv_sec - began.tv_sec) * 1000 + (ended.tv_nsec - began.tv_nsec) / 1000000);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_signal };

	mode = argv[1];
	sigemptyset(&none);
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigaction(SIGTERM, &action, NULL);
	if (argc > 2)
		sigaction(SIGURG, &action, NULL);
	if (!strncmp(mode, "timed ", 6)) {
		time_one_call();
		return 0;
	}
	bool streams = is("write") || is("writev") || is("send") || is("sendmsg") || is("waitall");
	if (streams || is("zero") || is("getrandom")) {
		sigprocmask(SIG_BLOCK, &term, NULL);
		streams ? stream() : read_from_kernel();
	} else {
		wait_once();
	}
	puts("intact");
	return 0;
}
