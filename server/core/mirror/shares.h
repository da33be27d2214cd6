/* Writes a reading of Slurm's shares into the mirror, with what follows from it. */
#pragma once

#include "slurm/shares.h"

/* Replaces the mirror's shares, and rolls them into today's sample. c->db is a connection to the mirror itself. */
MUST_USE bool shares_store(struct ctx *c, const json_t *settings, const struct share *shares, size_t count);
