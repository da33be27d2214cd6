#include "server/feature.h"

const struct feature cluster_feature = {0};
