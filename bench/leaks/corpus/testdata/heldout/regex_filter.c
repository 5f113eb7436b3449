// Leaks: compiles the user's filter for each query, and never calls regfree.
#include "pace.h"
#include <regex.h>

static void query(long n) {
  char pattern[64];
  regex_t filter;
  snprintf(pattern, sizeof pattern, "^(GET|POST) /api/v[0-9]+/item%ld", n % 97);
  if (regcomp(&filter, pattern, REG_EXTENDED) == 0) regexec(&filter, "GET /api/v2/item5", 0, NULL, 0);
}

int main(int argc, char **argv) { pace(atof(argv[argc - 1]), 25, query); }
