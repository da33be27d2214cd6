/* Deleting a directory that a former member of a shared folder kept private. */
#pragma once

#include "base/ctx.h"

#include <sys/stat.h>

/* `fd` is the directory, opened with O_PATH, and `status` is its own. No link is followed, and no mount entered. */
MUST_USE bool private_delete(struct ctx *c, int fd, const struct stat *status);
