#include "server/feature.h"

const struct feature storage_feature = {0};
