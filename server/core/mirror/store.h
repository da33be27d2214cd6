/* Reads Slurm through the agent and writes its jobs into the mirror. Here c->db is a connection to the mirror itself.
 *
 * Several threads read at once. Each read takes a round number as it begins, and may not overwrite a row that a later
 * round wrote. Rows are written in short transactions, none of which waits on Slurm. */
#pragma once

#include "server/core/mirror/cluster.h"
#include "slurm/job.h"

/* Call once, first, with the portal's connection. */
MUST_USE bool mirror_start(struct ctx *c, struct cluster *cluster);
/* A connection for one thread, which closes with the context. */
MUST_USE bool mirror_connect(struct ctx *c, struct db **mirror);

/* One of the agent's reads. `each` gets every item of the reply's list `key`. */
struct slurm_read {
    json_t *arguments;
    const char *key;
    bool (*each)(struct ctx *c, json_t *item, void *state);
    void *state;
    bool is_unsupported; /* set if this Slurm has no such read */
    const char *verb;    /* NULL: slurm.read */
};
MUST_USE bool mirror_read(struct ctx *c, struct slurm_read *read);
/* A read whose reply is small. */
MUST_USE bool mirror_read_whole(struct ctx *c, json_t *arguments, json_t **value);

/* Round 0 is accounting, which writes only a run that is new here or whose end the controller never told. */
MUST_USE bool mirror_store(struct ctx *c, const struct slurm_job *job, int64_t round, bool is_backfill);
/* The same for a run that accounting gave when asked for one job. */
MUST_USE bool mirror_store_looked_up(struct ctx *c, const struct slurm_job *job);
/* Reads one job or array from the controller, or with 0 all of them. Unfinished runs that it lacks become lost. */
MUST_USE bool mirror_refresh(struct ctx *c, struct cluster *cluster, int64_t base_id);
/* Stores the finished runs in a read of accounting. */
MUST_USE bool mirror_import(struct ctx *c, json_t *arguments, bool is_backfill);
/* Has `replace` store the text, in a transaction, unless it is what was last stored under this name. */
MUST_USE bool mirror_replace(struct ctx *c, const char *name, const char *text,
                             bool (*replace)(struct ctx *c, const char *text));
/* Works out each pending job's place in its line. */
MUST_USE bool mirror_rank(struct ctx *c);

/* Takes the outcome of a read of the controller. A failure is recorded for the pages, and is then no error. */
MUST_USE bool mirror_note_contact(struct ctx *c, struct cluster *cluster, bool is_answered);
