/* Where the cluster's users and groups are kept. A back end only writes: the agent reads them as sshd and Slurm do,
 * through this machine's name service. */
#pragma once

#include "agent/daemon/verb.h"

/* Each change is safe to repeat, and fails with E_UNAVAILABLE if it may work later. */
struct account_backend {
    const char *name;
    /* Optional: checks its settings. */
    bool (*start)(struct ctx *c);
    /* Optional: fails, with the cause, unless the place that holds the accounts answers. */
    bool (*reach)(struct ctx *c);
    /* Optional: whether a user or a group there has this name or this id, which the name service may not show. */
    bool (*holds)(struct ctx *c, const char *name, int64_t id, bool *does);

    /* NULL: accounts are made elsewhere, and only linked. */
    bool (*add_group)(struct ctx *c, const char *name, int64_t gid);
    /* Their own group exists, with the same id. A new user is put in the managed group; one who exists is not. */
    bool (*add_user)(struct ctx *c, const char *name, int64_t uid);
    bool (*add_member)(struct ctx *c, const char *user, const char *group);
    bool (*remove_member)(struct ctx *c, const char *user, const char *group);
    /* Optional: keeps a copy of a user's key file. Without `may_add` it only drops what is not among the lines. */
    bool (*copy_keys)(struct ctx *c, const char *user, const json_t *lines, bool may_add);
};

extern const struct account_backend local_accounts, ldap_accounts, command_accounts, existing_accounts;
/* The one that the config names. */
extern const struct account_backend *account_backend;

bool setting_account_backend(struct ctx *c, const char *value, void *target);
MUST_USE bool backend_reach(struct ctx *c);
/* For a user or group that should exist and that the name service does not show. Fails with E_UNAVAILABLE, and with
 * the back end's own cause if it has one. `kind` is "user" or "group". */
bool backend_fail_unresolved(struct ctx *c, const char *kind, const char *name);
