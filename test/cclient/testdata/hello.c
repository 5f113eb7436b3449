/* Uses the declarations alone; the implementation is in another file, perhaps in another language. */
#include "memcensus.h"

#include <stdio.h>
#include <string.h>

static void report_nothing(memcensus_report *report, void *context)
{
	(void)context;
	memcensus_declare_heap(report, "nothing", NULL, 0, MEMCENSUS_USAGE_DEFAULT);
	memcensus_declare_part(report, "free", MEMCENSUS_ROLE_FREE, MEMCENSUS_USAGE_DEFAULT);
	memcensus_report_heap(report, "nothing", 0);
}

int main(void)
{
	char whole[16], cut[8], none[2];
	int error = memcensus_start(NULL);
	memcensus_registration *registration = memcensus_register("nothing", report_nothing, NULL);
	memcensus_end(memcensus_begin("greet"));
	memcensus_collection("sweep", 1, 1);
	memcensus_private(whole, sizeof whole, "ab/c");
	memcensus_private(cut, sizeof cut, "ab/c");
	memcensus_private(none, sizeof none, "ab/c");
	printf("error %d, registered %d, lengths %d %d %d\n", error, registration != NULL, (int)strlen(whole), (int)strlen(cut), (int)strlen(none));
	memcensus_unregister(registration);
	memcensus_stop();
	return 0;
}
