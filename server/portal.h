/* Puts the features together, and opens what they share. */
#pragma once

#include "base/ctx.h"

extern struct portal {
    const char *config_path;
    const char *data_folder, *database_path, *mirror_path;
} portal;

/* Registers every feature's routes and tasks, and parses the templates. */
MUST_USE bool portal_assemble(struct ctx *c);
MUST_USE bool portal_read_config(struct ctx *c);
/* Brings both databases up to date and connects. Root first becomes the owner of the data folder, so that an
 * admin's command never leaves a file that the portal cannot write. */
MUST_USE bool portal_open(struct ctx *c, bool create);
/* Gives c->db a new connection, with Slurm's mirror attached as `mirror`. */
MUST_USE bool portal_connect(struct ctx *c);
