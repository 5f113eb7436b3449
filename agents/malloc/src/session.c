#include "session.h"

struct session session;
