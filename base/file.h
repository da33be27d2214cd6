/* Small files and descriptors. `folder` is a directory descriptor, or AT_FDCWD. */
#pragma once

#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closes the descriptor with the context. Passes -1 and errno through. */
int file_own(struct ctx *c, int fd);

/* Reads to the end. More than `max` bytes is E_TOO_LARGE. The bytes are followed by a NUL. */
MUST_USE bool file_read_fd(struct ctx *c, int fd, size_t max, struct bytes *content);
/* A missing file is E_NOT_FOUND. */
MUST_USE bool file_read(struct ctx *c, int folder, const char *path, size_t max, struct bytes *content);
MUST_USE bool file_write_fd(struct ctx *c, int fd, struct bytes content);
/* Replaces a file in a folder, durably: a reader sees the old content or the new, never a part.
 * Writers of one name must take turns, since they share its draft. */
MUST_USE bool file_write_whole(struct ctx *c, int folder, const char *name, struct bytes content, mode_t mode);
/* Writes a file that must not exist yet. */
MUST_USE bool file_create(struct ctx *c, const char *path, struct bytes content, mode_t mode);
/* Makes a folder, and any missing parents. */
MUST_USE bool file_make_folder(struct ctx *c, const char *path, mode_t mode);
char *file_parent(struct ctx *c, const char *path);
