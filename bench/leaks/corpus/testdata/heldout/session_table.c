// Healthy: sessions of varied size expire after six seconds.
#include "pace.h"

struct session { struct session *next; double expires; char *state; };
static struct session *oldest, **end = &oldest;

static void login(long n) {
  struct session *s = *end = calloc(1, sizeof *s);
  s->expires = now() + 6;
  s->state = filled(500 + (n * 7919) % 9000);
  end = &s->next;
  while (oldest->expires < now()) {
    struct session *next = oldest->next;
    free(oldest->state);
    free(oldest);
    oldest = next;
  }
}

int main(int argc, char **argv) { pace(atof(argv[argc - 1]), 200, login); }
