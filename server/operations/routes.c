#include "server/feature.h"

const struct feature operations_feature = {0};
