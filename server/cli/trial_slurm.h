/* How a trial reads Slurm: with its user's own token, in the agent's place. */
#pragma once

#include "slurm/rest.h"

/* Takes the token from the environment, and checks that Slurm accepts it. From then on the agent's calls are answered
 * here, and only those that read. `*slurm` lasts as long as `c`. */
MUST_USE bool trial_connect(struct ctx *c, const char *url, const struct slurm **slurm);
/* The accounts that have users, as far as the token sees them: an object of true for the user's own, else false. */
MUST_USE bool trial_accounts(struct ctx *c, json_t **accounts);
/* False too when that cannot be told. */
bool trial_sees_every_job(struct ctx *c);
