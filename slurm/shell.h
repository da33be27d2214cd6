/* For writing batch scripts. */
#pragma once

#include "base/text.h"

/* One word that a POSIX shell reads as exactly this text. */
const char *shell_quote(struct ctx *c, const char *text);
