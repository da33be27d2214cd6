/* The settings and the doctor's checks for the directory. */
#pragma once

#include "server/feature.h"

extern const struct setting directory_settings[];
extern const struct check directory_checks[];
