/* The durable queue of effects. A task says "make this subject match the database", so it is safe to repeat. */
#pragma once

#include "base/clock.h"
#include "base/ctx.h"

#define LONGEST_WAIT_SECONDS HOUR

/* Each lane has a thread, so that a slow or stuck kind of task delays only its own lane. */
enum task_lane {
    LANE_REVOKE,
    LANE_BLOCK,
    LANE_CLUSTER,
    LANE_MAIL,
    LANE_SLACK,
    LANE_HOMES,
    LANE_FOLDERS,
    LANE_GRANTS,
    LANE_BASE_QUOTA,
    LANE_MEMBERS,
    LANE_SCAN,
    LANE_DOWNLOAD,
    LANE_COUNT
};

struct task_kind {
    const char *name;  /* stored in the database: never rename one */
    const char *title; /* for admins */
    enum task_lane lane;
    /* Called outside any transaction. After E_UNAVAILABLE, E_UNCERTAIN or E_INTERNAL it is tried again, with growing
     * delay, for a day. Any other error fails the task at once. */
    bool (*run)(struct ctx *c, int64_t subject_id);
    /* Optional. Each is called in the transaction that marks the task as failed, or as pending again. */
    bool (*failed)(struct ctx *c, int64_t subject_id, const char *cause);
    bool (*retried)(struct ctx *c, int64_t subject_id);
    bool never_tires; /* goes on trying after that day */
};

/* Queues a task; call it in the transaction that makes the change. There is one task per kind and subject: if it
 * is waiting or failed it becomes due now, and if it is running it will run again. */
MUST_USE bool task_add(struct ctx *c, const struct task_kind *kind, int64_t subject_id);
/* The same, but due at a time, at most LONGEST_WAIT_SECONDS from now. */
MUST_USE bool task_add_at(struct ctx *c, const struct task_kind *kind, int64_t subject_id, int64_t run_at);
/* Makes a waiting or failed task due now. */
MUST_USE bool task_retry(struct ctx *c, int64_t task_id);

/* Call for every kind before tasks_start. */
void task_register(const struct task_kind *kind);
const struct task_kind *task_kind_named(const char *name);

/* Starts the lanes' threads. `connect` gives c->db a new connection, once for each. */
MUST_USE bool tasks_start(struct ctx *c, bool (*connect)(struct ctx *c));
void tasks_stop(void);
