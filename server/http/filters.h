/* The display filters of templates. Each turns a value, which may be NULL, into another. */
#pragma once

#include "base/json.h"

struct filter {
    const char *name;
    json_t *(*apply)(struct ctx *c, json_t *value, const char *argument);
};

const struct filter *filter_named(const char *name);
/* A string, number or boolean as text. Anything else is "". */
const char *filter_text(struct ctx *c, const json_t *value);
