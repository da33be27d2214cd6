#include "server/feature.h"

const struct feature help_feature = {0};
