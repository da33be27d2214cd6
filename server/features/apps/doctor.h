#pragma once

#include "server/core/portal/feature.h"

extern const struct check app_checks[];
