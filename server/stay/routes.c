#include "server/feature.h"

const struct feature stay_feature = {0};
