#include "server/feature.h"

const struct feature fairshare_feature = {0};
