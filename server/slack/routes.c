#include "server/feature.h"

const struct feature slack_feature = {0};
