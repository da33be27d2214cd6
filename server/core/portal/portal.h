/* Puts the features together, and opens what they share. */
#pragma once

#include "base/config.h"
#include "base/embedded.h"

extern struct portal {
    const char *config_path;
    const char *data_folder, *database_path, *mirror_path;
} portal;

/* Registers every feature's routes and tasks, and parses the templates. */
MUST_USE bool portal_assemble(struct ctx *c);
/* The tables of every setting in gatehouse.conf, then NULL. */
const struct setting *const *portal_setting_tables(struct ctx *c);
MUST_USE bool portal_read_config(struct ctx *c);
/* Root becomes the owner of the data folder for good, so that an admin's command never leaves a file that the portal
 * cannot write. */
MUST_USE bool portal_become_data_owner(struct ctx *c);
/* Fails while a portal is serving from the data folder, and keeps one from starting until the context closes. */
MUST_USE bool portal_lock_data(struct ctx *c);
/* Becomes the data's owner, brings both databases up to date and connects. A mirror that is missing or cannot be opened
 * is made anew. None of that is done under a running portal. */
MUST_USE bool portal_open(struct ctx *c, bool create);
/* Gives c->db a new connection, with Slurm's mirror attached as `mirror`. */
MUST_USE bool portal_connect(struct ctx *c);

/* Part of that: makes the temporary views in each folder's views.sql. Unlike a migration's, they can join the two
 * databases and depend on the actor. */
MUST_USE bool portal_add_views(struct ctx *c);
/* Every .sql file under server/, named by its path from there. */
extern const struct embedded_file server_sql[];
/* Runs one of them. */
MUST_USE bool portal_run_script(struct ctx *c, const char *path);

/* Renames a damaged mirror, so that the next portal_open makes another. It needs the lock. */
MUST_USE bool portal_set_mirror_aside(struct ctx *c, const char *damage);
const char *portal_damaged_mirror_path(struct ctx *c);
