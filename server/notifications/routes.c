#include "server/feature.h"

extern struct worker announcer;

const struct feature notifications_feature = {.workers = WORKERS(&announcer)};
