/* How the site has set Slurm up. REST does not tell, so Slurm's own commands are asked, with the token. */
#pragma once

#include "slurm/rest.h"

enum slurm_daemon { SLURM_CONTROLLER, SLURM_DATABASE };

/* An object of texts, by the names in slurm.conf or slurmdbd.conf. */
MUST_USE bool slurm_read_config(struct ctx *c, const struct slurm *slurm, enum slurm_daemon daemon, json_t **values);
/* Whether a setting's list holds the word. */
bool slurm_config_has(struct ctx *c, const json_t *values, const char *name, const char *word);

/* The time on the controller's clock. */
MUST_USE bool slurm_read_clock(struct ctx *c, const struct slurm *slurm, int64_t *now);
