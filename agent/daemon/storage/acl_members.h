/* A shared folder's members. Where the file system allows it they are named in ACLs, not put in a Unix group: a process
 * keeps its groups until it ends, but an ACL is consulted at each access. */
#pragma once

#include "agent/daemon/verb.h"

#include "agent/daemon/storage/sharing.h"

#include <sys/acl.h>

struct acl_members {
    struct sharing sharing;
    bool has_acls;
    gid_t group; /* of its files; 0 if its Slurm account has no Unix group */
    uid_t owner;
    json_t *writers, *readers, *former; /* of uids */
};

MUST_USE bool read_acl_members(struct ctx *c, const struct call *call, struct acl_members *members);
bool uids_include(const json_t *uids, uid_t uid);

/* The mode gives the owner's rights and the mask, so a file that its owner made private stays so. NULL rights leave
 * those members out. */
MUST_USE bool build_acl(struct ctx *c, const struct acl_members *members, mode_t mode, const char *writers_rights,
                        const char *readers_rights, acl_t *acl);
bool has_acl(const char *path, acl_type_t type, acl_t wanted);
/* Writes nothing if it is there already. Sets errno. */
MUST_USE bool put_acl(const char *path, acl_type_t type, acl_t wanted);

/* Leaves only the mode, and succeeds where there can be no ACL. Sets errno. */
bool drop_acls(const char *path);
