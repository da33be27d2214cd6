/* The keys with which a user logs in today. */
#pragma once

#include "base/json.h"

/* Reads, as that user, the files that sshd's AuthorizedKeysFile would name: paths with spaces between them, relative
 * to the home, in which %u and %h stand for the name and the home. Each file that exists gives its `path`, and its
 * `text` or the `cause` for which it is not used. */
MUST_USE bool present_keys_read(struct ctx *c, const char *name, const char *patterns, json_t **files);
