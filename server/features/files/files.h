#pragma once

#include "server/core/http/route.h"

extern const struct scope files_scope;
