#include "server/feature.h"

const struct feature models_feature = {0};
