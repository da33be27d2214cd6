#include "server/feature.h"

const struct feature directory_feature = {0};
