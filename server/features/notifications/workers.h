/* The stages between a job and its message. Each keeps its progress in the database. */
#pragma once

#include "base/worker.h"

/* Turns the mirror's changes into events, and notices and digests that are due into messages. */
extern struct worker announcer;
/* Fetches usage and logs. It is apart so that a slow cluster delays no message. */
extern struct worker detail_fetcher;
/* Looks for jobs near their time limit, and forgets what is old. */
extern struct worker timekeeper;

/* At start-up: a mirror that was made afresh counts its changes from the beginning. */
MUST_USE bool follow_prepare(struct ctx *c);
/* Each does a bounded piece of the announcer's round, and wakes it if more is left. */
MUST_USE bool follow_mirror(struct ctx *c);
MUST_USE bool compose_notices(struct ctx *c);
MUST_USE bool compose_digests(struct ctx *c);
/* The timekeeper's round. */
MUST_USE bool warn_of_limits(struct ctx *c);
MUST_USE bool forget_old(struct ctx *c);
