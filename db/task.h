/* The durable queue of effects. A task says "make this subject match the database", so it is safe to repeat. */
#pragma once

#include "base/clock.h"
#include "base/ctx.h"
#include "base/json.h"

#define LONGEST_WAIT_SECONDS HOUR

/* Each lane has a thread, so that a slow or stuck kind of task delays only its own lane. A feature brings its own. */
struct task_lane {
    const char *name;
};

struct task_kind {
    const char *name;  /* stored in the database: never rename one */
    const char *title; /* for admins */
    const struct task_lane *lane;
    /* Called outside any transaction. After E_UNAVAILABLE, E_UNCERTAIN or E_INTERNAL it is tried again, with growing
     * delay, for a day. Any other error fails the task at once. */
    bool (*run)(struct ctx *c, int64_t subject_id);
    /* Optional. Each is called in the transaction that marks the task as failed, or as pending again. */
    bool (*failed)(struct ctx *c, int64_t subject_id, const char *cause);
    bool (*retried)(struct ctx *c, int64_t subject_id);
    const char *alert;  /* optional: the subject of a message to the admins when it fails */
    bool retry_forever; /* goes on trying after that day */
};

/* Queues a task; call it in the transaction that makes the change. There is one task per kind and subject: if it
 * is waiting or failed it becomes due now, and if it is running it will run again. */
MUST_USE bool task_add(struct ctx *c, const struct task_kind *kind, int64_t subject_id);
/* The same, but due at a time, at most LONGEST_WAIT_SECONDS from now. */
MUST_USE bool task_add_at(struct ctx *c, const struct task_kind *kind, int64_t subject_id, int64_t run_at);
/* The same for each of a list of ids. */
MUST_USE bool task_add_each(struct ctx *c, const struct task_kind *kind, const json_t *subject_ids);
/* Queues a task that the others in its lane overtake. After a few in a row, one such task gets a turn. One that is
 * queued already stays as it is. */
MUST_USE bool task_add_low_priority(struct ctx *c, const struct task_kind *kind, int64_t subject_id);
/* Makes a waiting or failed task due now. */
MUST_USE bool task_retry(struct ctx *c, int64_t task_id);

/* Forgets a task, whatever its state. */
MUST_USE bool task_remove(struct ctx *c, const struct task_kind *kind, int64_t subject_id);
/* Marks a waiting task as failed, without calling its hooks. */
MUST_USE bool task_stop(struct ctx *c, const struct task_kind *kind, int64_t subject_id, const char *cause);

struct task_status {
    int64_t id;        /* 0: there is none, so it is done or was never queued */
    const char *cause; /* why its last try failed, or NULL */
};
/* A query that needs this for many rows reads the view task_progress. */
MUST_USE bool task_status(struct ctx *c, const struct task_kind *kind, int64_t subject_id, struct task_status *status);
/* Whether the lane has a task that is due and has not been tried yet. */
MUST_USE bool task_lane_is_busy(struct ctx *c, const struct task_lane *lane, bool *is_busy);

/* Sends a kind's `alert`. Set it before tasks_start. */
extern bool (*task_alert)(struct ctx *c, const char *subject, const char *cause);

/* Call for every kind before tasks_start. */
void task_register(const struct task_kind *kind);
const struct task_kind *task_kind_named(const char *name);

/* Starts the lanes' threads. `connect` gives c->db a new connection, once for each. */
MUST_USE bool tasks_start(struct ctx *c, bool (*connect)(struct ctx *c));
void tasks_stop(void);
