#include "server/feature.h"

const struct feature node_checks_feature = {0};
