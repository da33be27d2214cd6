/* The options that a site's SPANK plugins add to sbatch. Over REST they reach a plugin as sbatch's do: in variables of
 * the job, which slurmstepd reads. */
#pragma once

#include "slurm/sbatch.h"

struct spank_option {
    const char *plugin, *name;
    enum { SPANK_FLAG, SPANK_NEEDS_VALUE, SPANK_MAY_HAVE_VALUE } argument;
    bool is_confirmed; /* the site's config names it or its plugin */
};

/* For a config table: words such as PLUGIN:NAME (a flag), PLUGIN:NAME= and PLUGIN:NAME=? (its value
 * may be left out), or the bare name of a plugin whose options are built in. */
bool setting_spank_options(struct ctx *c, const char *value, void *target);
void spank_confirm_plugin(const char *plugin);

/* By its whole name, or if `may_be_short` by a unique start of a confirmed one. NULL if there is none. */
const struct spank_option *spank_find(const char *name, bool may_be_short);
MUST_USE bool spank_apply(struct ctx *c, const struct spank_option *option, const char *value, struct sbatch_job *job);
/* Adds to a job's variables. Gives the "NAME=value" lines for its prolog and epilog. */
json_t *spank_add_variables(struct ctx *c, const struct sbatch_job *job, json_t *variables);
