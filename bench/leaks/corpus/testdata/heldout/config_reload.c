// Healthy: rebuilds its routing table now and then, and frees the old one afterwards.
#include "pace.h"

enum { ROUTES = 30000 };

static void route(long n) {
  static char **routes;
  if (n % 700 == 0) {
    char **fresh = malloc(ROUTES * sizeof *fresh);
    for (int i = 0; i < ROUTES; i++) fresh[i] = filled(100 + i % 200);
    for (int i = 0; routes && i < ROUTES; i++) free(routes[i]);
    free(routes);
    routes = fresh;
  }
  free(escaped = strndup(routes[lrand48() % ROUTES], 100));
}

int main(int argc, char **argv) { pace(atof(argv[argc - 1]), 100, route); }
