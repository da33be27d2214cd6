/* Whom the agent acts for. Every verb that names a user or a group goes through here. */
#pragma once

#include "agent/daemon/verb.h"

#include <sys/types.h>

struct managed_user {
    const char *name;
    uid_t uid;
    gid_t gid;
};

/* How fresh Slurm's word must be that a user has no privilege. So that jobs and logs outlast an outage of slurmdbd,
 * all but the first make do with an answer from the last hour when Slurm cannot be asked. */
enum privilege_check { ASK_NOW, ASK_IF_POSSIBLE, ASK_EACH_MINUTE };

/* A user whom the agent made, who still has that uid and is still in the managed group, and who has no privilege
 * in Slurm. Anyone else is refused. */
MUST_USE bool managed_user(struct ctx *c, const char *name, enum privilege_check check, struct managed_user *user);
/* A user whom the agent made, whatever became of them. Enough for taking something away. */
MUST_USE bool managed_ever(struct ctx *c, const char *name);
/* A group that the agent made, and that still has that gid. */
MUST_USE bool managed_group(struct ctx *c, const char *name, gid_t *gid);

bool is_in_group(const char *username, const char *group);
