/* Calls to slurmrestd. */
#pragma once

#include "base/fetch.h"
#include "base/json.h"

/* The API versions, v0.0.N, that this code reads: 38 (Slurm 22.05 and 23.02), which has a shape of its own, and 40
 * to 45. A newer one is read as the newest. */
enum { SLURM_LEGACY_VERSION = 38, SLURM_OLDEST_VERSION = 40, SLURM_24_11_VERSION = 42, SLURM_NEWEST_VERSION = 45 };

struct slurm {
    const char *url; /* or "unix:" and the path of a socket */
    const char *token;
    int version;
    const char *user;                 /* whose token it is */
    const char *cluster;              /* slurmdbd may serve several, so every call to it names this one */
    bool is_early;                    /* Slurm 23.11.0 to 23.11.4, whose v0.0.40 is not yet whole */
    const char *programs, *conf_file; /* the folder of Slurm's commands, and its slurm.conf; each may be left empty */
};

/* A token that lets its holder act as `user`. */
char *slurm_sign_token(struct ctx *c, struct bytes key, const char *user, int64_t lifetime_seconds);

/* Sets slurm->version to the newest that both sides speak, or failing that to a later one, with a warning in the log.
 */
MUST_USE bool slurm_negotiate(struct ctx *c, struct slurm *slurm);

/* Sets slurm->cluster to the name of the cluster that slurmrestd serves, and slurm->is_early. */
MUST_USE bool slurm_find_cluster(struct ctx *c, struct slurm *slurm);

/* `path` leaves out the version: "slurm/job/5", "slurmdb/accounts". `body` and `reply` are optional.
 * Slurm's refusals become E_NOT_FOUND, E_FORBIDDEN or E_INVALID, in its own words, and `reply` is set even then.
 * A version that the server does not speak is E_MALFORMED. */
MUST_USE bool slurm_call(struct ctx *c, const struct slurm *slurm, const char *method, const char *path,
                         const json_t *body, json_t **reply);
/* A GET whose reply goes to the sink as it arrives. Fails like slurm_call, possibly after the sink got a part. */
MUST_USE bool slurm_stream(struct ctx *c, const struct slurm *slurm, const char *path, int timeout_seconds,
                           struct sink sink);

/* Turns one of Slurm's error numbers into an error. */
bool slurm_fail(struct ctx *c, int64_t number, const char *words);
/* Reads a number, plain or as {"set", "infinite", "number"}. Unset and infinite are 0. */
int64_t slurm_number(const json_t *object, const char *path);

/* For a config table: such a `url`. */
bool setting_slurm_url(struct ctx *c, const char *value, void *target);
