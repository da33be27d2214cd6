#include "server/feature.h"

const struct feature sso_feature = {0};
