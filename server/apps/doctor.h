#pragma once

#include "server/feature.h"

extern const struct check app_checks[];
