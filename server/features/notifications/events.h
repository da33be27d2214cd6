/* Events of jobs. The mirror and gatehouse-mail both tell of them, in either order, and each is kept once. */
#pragma once

#include "base/clock.h"
#include "server/core/messages/recipient.h"
#include "slurm/mail_call.h"

/* A shorter job says nothing about what it needs. */
#define HINT_AFTER_SECONDS MINUTE
/* How far Slurm's clock and ours may differ. */
#define CLOCK_SLACK_SECONDS (10 * MINUTE)

struct event {
    struct slurm_event slurm;
    bool is_mirrored;     /* it comes from the mirror */
    int64_t submitted_at; /* known only then */

    int64_t id, array_id; /* set by event_record; array_id is 0 outside an array */
};

/* Finds the event's row, or adds it. Call it in a transaction. */
MUST_USE bool event_record(struct ctx *c, const struct recipient *owner, struct event *event);
/* Whether a job that ended in this state failed. */
bool state_is_failure(const char *state);
