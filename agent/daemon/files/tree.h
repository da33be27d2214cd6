/* Goes through a folder by descriptors and follows no link, so one that is swapped in meanwhile leads nowhere. */
#pragma once

#include "agent/daemon/files/place.h"

struct entry {
    int folder;
    const char *name, *path;
    struct stat status;
    int depth;
};

typedef bool entry_visitor(struct ctx *c, const struct entry *entry, void *state);

MUST_USE bool entry_at(struct ctx *c, const struct place *place, struct entry *entry);
/* Opens a file or a folder for reading. It fails if the entry has since become something else. */
MUST_USE bool entry_open(struct ctx *c, const struct entry *entry, int *fd);
/* It fails if the entry has since become something else. */
MUST_USE bool entry_read_link(struct ctx *c, const struct entry *entry, const char **target);
/* Calls `visit` for each thing in a folder, with a context of its own. */
MUST_USE bool entry_each(struct ctx *c, const struct entry *folder, entry_visitor *visit, void *state);
/* Deletes it, with all that it holds. With a `call`, it shows signs of life. */
MUST_USE bool entry_delete(struct ctx *c, const struct entry *entry, void *call);
