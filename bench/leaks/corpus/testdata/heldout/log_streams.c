// Leaks: formats each audit record in a memory stream, and forgets its buffer. Worker threads do it.
#include "pace.h"
#include <pthread.h>

static void audit(long n) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  for (int field = 0; field < 60; field++) fprintf(stream, "field%d=%ld ", field, n * field);
  fclose(stream);
  escaped = text;
}

static void *work(void *seconds) {
  pace(*(double *)seconds, 40, audit);
  return NULL;
}

int main(int argc, char **argv) {
  double seconds = atof(argv[argc - 1]);
  pthread_t workers[3];
  for (int i = 0; i < 3; i++) pthread_create(&workers[i], NULL, work, &seconds);
  for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
}
