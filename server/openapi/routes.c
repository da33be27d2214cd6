#include "server/feature.h"

const struct feature openapi_feature = {0};
