/* A target gives one parser any bytes. The sanitizers judge it, and so does `require`. */
#pragma once

#include "base/json.h"

#include <stdlib.h>

/* `input` is followed by a NUL, so a parser of text reads up to its first. */
void fuzz(struct ctx *c, struct bytes input);

#define require(condition) ((condition) ? (void)0 : abort())
