/* Slurm's key and the Operator's token. Neither leaves the agent, and root never talks to slurmrestd. */
#pragma once

#include "agent/daemon/verb.h"
#include "slurm/accounts.h"

/* Call once, before any call is served. */
MUST_USE bool operator_start(struct ctx *c);

/* Where Slurm is. It has no token yet. */
struct slurm slurm_for(const char *username);
MUST_USE bool sign_token(struct ctx *c, const char *username, const char **token);

/* Runs `work` as the Operator's own user, whom nothing else runs as, with its token and the negotiated version. */
MUST_USE bool as_operator(struct ctx *c, struct call *call,
                          bool (*work)(struct ctx *c, struct call *call, const struct slurm *slurm));

/* The same with SlurmUser's token, for the one thing that Slurm denies an Operator: a node's state. */
MUST_USE bool as_slurm_user(struct ctx *c, struct call *call,
                            bool (*work)(struct ctx *c, struct call *call, const struct slurm *slurm));
MUST_USE bool operator_find_user(struct ctx *c, const char *name, struct slurm_user *user);
