/* The portal's side of the agent. docs/agent.md lists the verbs. Never call it inside a transaction. */
#pragma once

#include "base/config.h"
#include "slurm/rest.h"

extern const struct setting agent_client_settings[];

/* The agent's refusal is E_FORBIDDEN, and an agent that is not running is E_UNAVAILABLE. `result` is optional. */
MUST_USE bool agent_call(struct ctx *c, const char *verb, json_t *arguments, json_t **result);
/* For a verb that also sends data. */
MUST_USE bool agent_stream(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t **result);

/* The same for a verb that touches users' files. Few of these run at once, and while they hang the others fail at
 * once, so that a hung file system cannot take every thread. */
MUST_USE bool agent_stream_files(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t **result);

/* Makes the call, and leaves the frames that follow to the caller. The socket closes with the context. */
MUST_USE bool agent_open(struct ctx *c, const char *verb, json_t *arguments, int *fd);
/* Connects to the socket that the verb terminal.open has named. */
MUST_USE bool agent_connect(struct ctx *c, const char *path, int *fd);

/* The means to call Slurm as this user, for about a minute. */
MUST_USE bool agent_slurm_as(struct ctx *c, const char *username, struct slurm *slurm);

/* Where there is no agent, this answers its calls in the portal's own process. Set it before any thread starts. */
extern bool (*agent_stand_in)(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t *result);
