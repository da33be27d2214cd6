/* The ends of grants and folders, and the reminders before them. */
#pragma once

#include "base/worker.h"

/* Ends a grant now; call it in a transaction. The lower limit reaches the file system through a task, and no file is
 * deleted. Fails with E_NOT_FOUND unless the grant is running. */
MUST_USE bool grant_end(struct ctx *c, int64_t grant_id, int64_t *space_id);

extern struct worker storage_timekeeper;

/* "31 Dec 2030, 23:59 UTC" */
char *end_in_words(struct ctx *c, int64_t time);
