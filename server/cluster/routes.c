#include "server/cluster/surveyor.h"
#include "server/feature.h"

const struct feature cluster_feature = {.workers = WORKERS(&surveyor), .start = surveyor_open};
