/* The display filters of templates. Each turns a value, which may be absent, into another. */
#pragma once

#include "base/table.h"

struct filter {
    const char *name;
    struct cell (*apply)(struct ctx *c, struct cell value, const char *argument);
};

const struct filter *filter_named(const char *name);
