#include "server/feature.h"

const struct feature apps_feature = {0};
