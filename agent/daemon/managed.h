/* Whom the agent acts for. Every verb that names a user or a group goes through here. */
#pragma once

#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/verb.h"

#include <sys/types.h>

/* Kinds of record. The first two are named by the id; the last is for a Slurm account that came without a Unix group.
 */
#define ADOPTED_UIDS "adopted-uids"
#define ADOPTED_GIDS "adopted-gids"
#define ADOPTED_ACCOUNTS "adopted-accounts"
/* Those whose directory password the agent checks, and for whom it does nothing else. */
#define SIGN_IN_ONLY "sign-in-only"
/* JSON, by account: the `name` of a Unix group that is called something else. */
#define UNIX_GROUPS "unix-groups"

/* Kinds of record that hold JSON: the limits that a block replaced, by "cluster|account|partition"; and a boosted
 * group's `base` shares, with those that were `written` in their place. */
#define BLOCKED_USERS "blocked-users"
#define BLOCKED_GROUPS "blocked-groups"
#define RAISED_SHARES "raised-shares"

struct managed_user {
    const char *name;
    uid_t uid;
    gid_t gid;
};

/* How fresh Slurm's word must be that a user has no privilege. So that jobs and logs outlast an outage of slurmdbd,
 * all but the first make do with an answer from the last hour when Slurm cannot be asked. */
enum privilege_check { ASK_NOW, ASK_IF_POSSIBLE, ASK_EACH_MINUTE };

/* A user whom the agent made or adopted, who still has that uid and is still in the managed group, and who has no
 * privilege in Slurm. Anyone else is refused. While a directory cannot be read it fails with E_UNAVAILABLE. */
MUST_USE bool managed_user(struct ctx *c, const char *name, enum privilege_check check, struct managed_user *user);
/* A user whom the agent made or adopted, whatever became of them. Enough for taking something away. */
MUST_USE bool managed_ever(struct ctx *c, const char *name);
/* Whether root has taken such a user out of the agent's reach: out of the managed group, or into a reserved one. */
bool is_exempt(struct ctx *c, const char *name);
/* The Unix group of a Slurm account. Without one, the name is NULL. */
struct unix_group {
    const char *name;
    gid_t gid;
};

/* For an account that the agent made or adopted, and whose Unix group, if it has one, still has the recorded gid. */
MUST_USE bool managed_group(struct ctx *c, const char *account, struct unix_group *group);
/* What the account's Unix group is called, or would be. */
MUST_USE bool unix_group_name(struct ctx *c, const char *account, const char **name);
/* A Slurm account that the agent made or adopted, whatever became of its Unix group. */
MUST_USE bool managed_account(struct ctx *c, const char *name);

bool is_adopted_uid(struct ctx *c, int64_t uid);
bool is_adopted_gid(struct ctx *c, int64_t gid);
/* In the configured range, or adopted. */
bool is_uid_of_a_user(struct ctx *c, int64_t uid);
