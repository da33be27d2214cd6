/* Accounts and users in Slurm's database. These need an Operator's token, and names that name_is_valid accepts. */
#pragma once

#include "slurm/rest.h"

struct slurm_user {
    bool exists;
    bool is_privileged; /* an Operator or an Administrator */
};

MUST_USE bool slurm_find_user(struct ctx *c, const struct slurm *slurm, const char *name, struct slurm_user *user);
MUST_USE bool slurm_find_account(struct ctx *c, const struct slurm *slurm, const char *name, bool *exists);

/* The path that lists this cluster's associations. */
const char *slurm_associations_path(struct ctx *c, const struct slurm *slurm);
/* This cluster's associations of one "user" or one "account", as REST gives them. */
MUST_USE bool slurm_list_associations(struct ctx *c, const struct slurm *slurm, const char *kind, const char *name,
                                      json_t **associations);
/* The account that Slurm charges when a job of the user names none. NULL if they have no association here. */
MUST_USE bool slurm_default_account(struct ctx *c, const struct slurm *slurm, const char *user, const char **account);
/* The QOS of a job in that account that names none. */
MUST_USE bool slurm_default_qos(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                const char **qos);

/* Each does nothing if the association is there, and reads it back afterwards. */
MUST_USE bool slurm_ensure_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent,
                                   int64_t shares);
MUST_USE bool slurm_ensure_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account);
/* Does nothing if there is none. If it is the user's default, another of theirs becomes that first. While they have
 * jobs in the account it fails with E_UNAVAILABLE. */
MUST_USE bool slurm_remove_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account);

/* The controller looks a user's uid up once, as it first hears of them, and turns their jobs down if that failed. So
 * this asks it about a user who was just added. If it has no uid for them, the user is taken off this cluster, to be
 * added again later, and the error is E_UNAVAILABLE. */
MUST_USE bool slurm_keep_user_if_resolved(struct ctx *c, const struct slurm *slurm, const char *user);

/* The path that lists all users, with the accounts that they coordinate. */
const char *slurm_users_path(const struct slurm *slurm);
/* One item of that list: name, is_privileged and coordinates[]. */
json_t *slurm_read_user(struct ctx *c, const json_t *item);

/* The user of an association or of a job in accounting, as the name service spells them; or "". */
const char *slurm_user_in(struct ctx *c, const json_t *item);
