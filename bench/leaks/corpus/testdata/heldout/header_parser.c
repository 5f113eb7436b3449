// Leaks: the path for malformed requests returns without freeing the headers. It idles at the end.
#include "pace.h"

static void parse(long n) {
  char *headers[24];
  int count = 8 + n % 16;
  for (int i = 0; i < count; i++) headers[i] = filled(40 + lrand48() % 600);
  char *body = filled(1 + lrand48() % 200000);
  free(body);
  if (lrand48() % 10 == 0) return;
  while (count > 0) free(headers[--count]);
}

int main(int argc, char **argv) {
  double seconds = atof(argv[argc - 1]);
  pace(seconds * 0.7, 400, parse);
  sleep(seconds * 0.3);
}
