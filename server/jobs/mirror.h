/* Writes Slurm's jobs into the mirror. Only the poller calls this, with c->db set to the mirror itself. */
#pragma once

#include "slurm/job.h"

/* `round` numbers the read that saw the job. */
MUST_USE bool mirror_store(struct ctx *c, const struct slurm_job *job, int64_t round);

/* After a read of one job or array (or with `base_id` 0, of all), marks as lost the unfinished runs that it lacked. */
MUST_USE bool mirror_mark_lost(struct ctx *c, int64_t base_id, int64_t round);
/* The Slurm ids of some lost runs. */
MUST_USE bool mirror_list_lost(struct ctx *c, json_t **job_ids);
/* Ends this id's runs that are still lost: as REQUEUED if a later run exists, else as UNKNOWN. */
MUST_USE bool mirror_close_lost(struct ctx *c, int64_t job_id);

/* NULL: Slurm answered. */
MUST_USE bool mirror_note_contact(struct ctx *c, const char *error);
