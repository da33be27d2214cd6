/* Turns a batch script into the description that slurmrestd wants. slurmrestd itself ignores #SBATCH lines. */
#pragma once

#include "base/json.h"

struct sbatch_job {
    json_t *description;
    json_t *warnings;    /* sentences */
    const char *account; /* what the script names, or NULL */
};

/* `home` is where the job starts, unless the script says otherwise. CRLF and a byte-order mark are mended.
 * An option that cannot be honoured is E_INVALID, with its name and line; none is dropped. */
MUST_USE bool sbatch_describe(struct ctx *c, const char *script, const char *home, struct sbatch_job *job);
void sbatch_set_account(struct sbatch_job *job, const char *account);
