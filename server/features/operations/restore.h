/* A restore must give nobody access that they had lost, nor leave a temporary change without its end. So the backup is
 * held against the facts of just before, and where they differ the stricter holds. c->db is the backup's copy. */
#pragma once

#include "base/json.h"

/* Fills the temporary tables fact_*, which facts.sql describes. They come from the database that is being
 * replaced, which stays attached as `old`; or if that is lost, damaged or another site's, from the cluster. */
MUST_USE bool restore_gather_facts(struct ctx *c, bool *has_old_database);

/* Changes the copy, and adds a sentence for each change to `report`. Call it in a transaction.
 *
 * Each folder has the rules for its own tables: restore.sql, and then restore_with_old.sql or restore_without_old.sql.
 * They run in the order of their paths, so the core's come first. A row that a rule returns is a sentence. */
MUST_USE bool restore_reconcile(struct ctx *c, bool has_old_database, json_t *report);
