/* How a shared folder admits its members. That is settled when the folder is made or adopted, and then kept. */
#pragma once

#include "agent/daemon/storage/volume.h"

/* Each member is named in an ACL. */
#define BY_ACL "acl"
/* The folder has a Unix group of its own, which the agent keeps. */
#define BY_OWN_GROUP "own_group"
/* The agent cannot write to the directory, so the folder belongs to the Unix group of its Slurm account. */
#define BY_TEAM_GROUP "team_group"

struct sharing {
    const char *way;
    const char *account, *unix_group; /* NULL until they are known */
    gid_t gid;
};

/* What a new folder gets. */
const char *sharing_of_new_folders(void);
MUST_USE bool sharing_read(struct ctx *c, const char *folder, struct sharing *sharing);
/* Settles it for a folder that is new to the agent. */
MUST_USE bool sharing_begin(struct ctx *c, const char *folder);
/* For a call that names the folder's members: sets up its Unix group, if it goes by one. */
MUST_USE bool sharing_prepare(struct ctx *c, const struct call *call, const struct space *folder);
/* Once the folder is gone. */
MUST_USE bool sharing_end(struct ctx *c, const char *folder);
