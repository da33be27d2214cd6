/* Unix groups that stand for the members of a folder or the readers of a model, where the file system has no ACLs. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

struct access_group {
    const char *name;
    const char *subject; /* what it is for. A name is short, so another subject may come to the same one, and is then
                            refused. */
    gid_t gid;           /* 0 until the group exists */
    bool has_stranger;   /* someone may be in it who should not be */
};

/* Its name is such as "folder.weights". The dot keeps that apart from every name that the portal makes. */
struct access_group access_group_for(struct ctx *c, const char *kind, const char *subject);

/* Makes the group hold those of these users whom the agent manages, and nobody else. Where the agent cannot write to
 * the directory it fails with E_UNAVAILABLE, saying what to do there, until that is so. It fills `group` even then. */
MUST_USE bool access_group_ensure(struct ctx *c, struct access_group *group, const json_t *users);
