/* Whom the agent acts for. Every verb that names a user or a group goes through here. */
#pragma once

#include "agent/daemon/verb.h"

#include <sys/types.h>

struct managed_user {
    const char *name;
    uid_t uid;
    gid_t gid;
};

/* A user whom the agent made, who still has that uid and is still in the managed group, and who has no privilege
 * in Slurm. Anyone else is refused. */
MUST_USE bool managed_user(struct ctx *c, const char *name, struct managed_user *user);
/* A group that the agent made, and that still has that gid. */
MUST_USE bool managed_group(struct ctx *c, const char *name, gid_t *gid);

bool is_in_group(const char *username, const char *group);
