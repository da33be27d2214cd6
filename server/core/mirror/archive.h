/* Keeps in gatehouse.db a copy of what the mirror holds and Slurm cannot give again: the sums of usage, Prometheus's
 * readings, and the history of load and of fair-share. So a backup has them, and the mirror can be lost. */
#pragma once

#include "base/worker.h"

/* Before anything writes the mirror: fills it from the copy, unless it is the mirror that was copied. */
MUST_USE bool archive_start(struct ctx *c);
/* Copies what has changed. It does nothing with a mirror that archive_start would fill. */
MUST_USE bool archive_save(struct ctx *c);

/* Saves once a minute. */
extern struct worker archive_saver;
