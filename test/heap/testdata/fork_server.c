/*
 * For each line of input, forks a child for each of 100 requests. It then prints what the
 * dearest one took: milliseconds of CPU time, and times that it slept. Waiting for the
 * recorder would show in one or the other, and a busy machine shows in neither.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile block;

static __attribute__((noinline)) void answer_request(void)
{
	for (int i = 0; i < 200; i++) {
		block = malloc(200000);
		free(block);
	}
	_exit(0);
}

static long milliseconds(struct timeval time)
{
	return time.tv_sec * 1000 + time.tv_usec / 1000;
}

int main(void)
{
	setlinebuf(stdout);
	puts("ready");
	while (getchar() != EOF) {
		long most_time = 0, most_sleeps = 0;

		for (int request = 0, status; request < 100; request++) {
			struct rusage used;

			if (!fork())
				answer_request();
			if (wait3(&status, 0, &used) < 0 || status)
				return 1;
			long time = milliseconds(used.ru_utime) + milliseconds(used.ru_stime);
			most_time = time > most_time ? time : most_time;
			most_sleeps = used.ru_nvcsw > most_sleeps ? used.ru_nvcsw : most_sleeps;
		}
		printf("%ld %ld\n", most_time, most_sleeps);
	}
}
