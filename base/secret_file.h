/* Files that hold a password, a token or a key. */
#pragma once

#include "base/config.h"

/* The path in a setting that names such a file, going by its key. NULL for any other setting, or if it is not set. */
const char *secret_file_of(const struct setting *setting);
/* Fails, saying how to mend it, unless this process can read the file, it is not empty and others cannot use it. */
MUST_USE bool secret_file_check(struct ctx *c, const struct setting *setting, const char *owner);
