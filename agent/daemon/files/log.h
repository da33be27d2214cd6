#pragma once

#include "base/file.h"

/* For a process that has become the user. E_NOT_FOUND only inside the configured folders. */
MUST_USE bool open_log(struct ctx *c, const char *path, int *fd, struct stat *status);
