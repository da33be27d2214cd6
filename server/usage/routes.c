#include "server/feature.h"

const struct feature usage_feature = {0};
