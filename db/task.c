#include "db/task.h"

#include "base/log.h"
#include "base/worker.h"
#include "db/audit.h"
#include "db/db.h"

#include <stdlib.h>
#include <sys/param.h>

#define PATIENCE_SECONDS DAY
#define MAX_DELAY_SECONDS (5 * MINUTE)
#define MAX_OVERTAKES 3

struct task {
    int64_t id, subject_id, version, attempts, queued_at;
    const struct task_kind *kind;
};

static const struct task_kind *kinds[64];
static struct lane {
    struct worker worker;
    const struct task_lane *identity;
    int overtakes; /* tasks of normal priority that have run in a row */
} lanes[32];
static int lane_count;
bool (*task_alert)(struct ctx *c, const char *subject, const char *cause);

/* Lanes are numbered as they are first met. A restart writes the numbers anew. */
static int lane_number(const struct task_lane *lane)
{
    int number = 0;

    while (number < lane_count && lanes[number].identity != lane)
        number++;
    if (number == COUNT(lanes))
        abort();
    if (number == lane_count)
        lanes[lane_count++].identity = lane;
    return number;
}
static bool is_started;

void task_register(const struct task_kind *kind)
{
    size_t count = 0;

    while (kinds[count])
        count++;
    if (count == COUNT(kinds) - 1)
        abort();
    kinds[count] = kind;
    lane_number(kind->lane);
}

const struct task_kind *task_kind_named(const char *name)
{
    for (const struct task_kind **kind = kinds; *kind; kind++)
        if (text_equal((*kind)->name, name))
            return *kind;
    return NULL;
}

static void wake_lanes(void)
{
    for (int lane = 0; is_started && lane < lane_count; lane++)
        worker_wake(&lanes[lane].worker);
}

bool task_add(struct ctx *c, const struct task_kind *kind, int64_t subject_id)
{
    return task_add_at(c, kind, subject_id, clock_now());
}

bool task_add_at(struct ctx *c, const struct task_kind *kind, int64_t subject_id, int64_t run_at)
{
    if (!db_run(c,
                "INSERT INTO task (kind, lane, subject_id, queued_at, run_at) VALUES (:name, :lane, :subject_id,"
                " :now, :run_at) ON CONFLICT DO UPDATE SET version = version + 1, state = 'pending',"
                " attempts = 0, error = NULL, queued_at = :now, run_at = :run_at, is_low_priority = 0",
                IN(kind->name, NAMED(lane, lane_number(kind->lane)), subject_id, run_at)))
        return false;
    tx_after_commit(c, wake_lanes);
    return true;
}

bool task_add_low_priority(struct ctx *c, const struct task_kind *kind, int64_t subject_id)
{
    return db_run(c,
                  "INSERT INTO task (kind, lane, subject_id, queued_at, run_at, is_low_priority)"
                  " VALUES (:name, :lane, :subject_id, :now, :now, 1) ON CONFLICT DO NOTHING",
                  IN(kind->name, NAMED(lane, lane_number(kind->lane)), subject_id));
}

bool task_add_each(struct ctx *c, const struct task_kind *kind, const json_t *subject_ids)
{
    json_t *id;
    size_t i;

    json_array_foreach (subject_ids, i, id)
        if (!task_add(c, kind, json_integer_value(id)))
            return false;
    return true;
}

static bool find_kind(struct ctx *c, const char *name, const struct task_kind **kind)
{
    return (*kind = task_kind_named(name)) || fail(c, E_INVALID, "No feature knows tasks of the kind %s.", name);
}

static bool requeue(struct ctx *c, int64_t task_id)
{
    const struct task_kind *kind;
    const char *name;
    int64_t subject_id;

    return (db_one(c, "SELECT kind, subject_id FROM task WHERE id = ?", IN(task_id), OUT(&name, &subject_id))
            || not_found(c, "There is no such task. It may have succeeded meanwhile."))
        && find_kind(c, name, &kind) && task_add(c, kind, subject_id)
        && audit(c, "task.retried", text_format(c, "%s %" PRId64, name, subject_id), NULL)
        && (!kind->retried || kind->retried(c, subject_id));
}

bool task_retry(struct ctx *c, int64_t task_id)
{
    return tx_begin(c) && tx_end(c, requeue(c, task_id));
}

bool task_remove(struct ctx *c, const struct task_kind *kind, int64_t subject_id)
{
    return db_run(c, "DELETE FROM task WHERE kind = :name AND subject_id = :subject_id", IN(kind->name, subject_id));
}

bool task_stop(struct ctx *c, const struct task_kind *kind, int64_t subject_id, const char *cause)
{
    return db_run(c,
                  "UPDATE task SET state = 'failed', error = :cause WHERE kind = :name"
                  " AND subject_id = :subject_id AND state = 'pending'",
                  IN(cause, kind->name, subject_id));
}

bool task_status(struct ctx *c, const struct task_kind *kind, int64_t subject_id, struct task_status *status)
{
    return db_one(c, "SELECT max(id), error FROM task WHERE kind = :name AND subject_id = :subject_id",
                  IN(kind->name, subject_id), OUT(&status->id, &status->cause));
}

bool task_lane_is_busy(struct ctx *c, const struct task_lane *lane, bool *is_busy)
{
    return db_one(c, "SELECT count(*) FROM task WHERE lane = ? AND attempts = 0 AND run_at <= :now",
                  IN(lane_number(lane)), OUT(is_busy));
}

static bool report_failure(struct ctx *c, const struct task *task, const char *cause)
{
    if (task->kind->alert && !task_alert(c, task->kind->alert, cause))
        return false;
    return !task->kind->failed || task->kind->failed(c, task->subject_id, cause);
}

/* Changes nothing if the task was queued anew while it ran. */
static bool record_failure(struct ctx *c, const struct task *task, struct error error)
{
    int64_t age = clock_now() - task->queued_at;
    int64_t delay = MAX(MIN(MAX(task->attempts + 1, age / 10), MAX_DELAY_SECONDS),
                        MIN(error.retry_after_seconds, LONGEST_WAIT_SECONDS));
    bool may_pass = error.code == E_UNAVAILABLE || error.code == E_UNCERTAIN || error.code == E_INTERNAL;
    bool gives_up = !may_pass || (age > PATIENCE_SECONDS && !(task->kind && task->kind->retry_forever));

    if (!db_one(c,
                "UPDATE task SET state = :state, error = :message, attempts = attempts + 1,"
                " run_at = :now + :delay, queued_at = min(queued_at, :now) WHERE id = :id AND version = :version"
                " RETURNING id",
                IN(NAMED(state, gives_up ? "failed" : "pending"), error.message, delay, task->id, task->version),
                OUT()))
        return recover_from(c, E_NOT_FOUND);
    if (!gives_up || !task->kind)
        return true;
    /* The task counts as failed even if its hook does, or it would be due at once and hold up its lane. */
    if (!(tx_begin(c) && tx_end(c, report_failure(c, task, error.message))))
        log_warning("task %s %" PRId64 ": recording its failure: %s", task->kind->name, task->subject_id,
                    recover(c).message);
    return true;
}

static bool run_and_record(struct ctx *c, struct task *task, const char *name)
{
    if (find_kind(c, name, &task->kind) && task->kind->run(c, task->subject_id))
        return db_run(c, "DELETE FROM task WHERE id = :id AND version = :version", IN(task->id, task->version));

    struct error error = recover(c);
    log_warning("task %s %" PRId64 ": %s", name, task->subject_id, error.message);
    return tx_begin(c) && tx_end(c, record_failure(c, task, error));
}

/* A task that was queued in the future, or put off for longer than any delay, has seen the clock set back. */
static bool run_most_overdue(struct ctx *c, void *state)
{
    struct lane *lane = state;
    struct task task = {0};
    const char *name;
    bool is_low_priority, is_turn_of_low = lane->overtakes == MAX_OVERTAKES;

    if (!db_one(
            c,
            "SELECT id, subject_id, version, attempts, queued_at, kind, is_low_priority FROM task"
            " WHERE lane = :lane AND state = 'pending' AND is_low_priority >= :is_turn_of_low"
            " AND (run_at <= :now OR queued_at > :now"
            " OR run_at > :now + :longest_wait_seconds) ORDER BY is_low_priority, run_at, id LIMIT 1",
            IN(NAMED(lane, lane_number(lane->identity)), is_turn_of_low,
               NAMED(longest_wait_seconds, LONGEST_WAIT_SECONDS)),
            OUT(&task.id, &task.subject_id, &task.version, &task.attempts, &task.queued_at, &name, &is_low_priority))) {
        lane->overtakes = 0;
        if (is_turn_of_low)
            worker_wake(&lane->worker);
        return recover_from(c, E_NOT_FOUND);
    }
    lane->overtakes = is_low_priority ? 0 : lane->overtakes + 1;
    if (!run_and_record(c, &task, name))
        return false;
    worker_wake(&lane->worker);
    return true;
}

bool tasks_start(struct ctx *c, bool (*connect)(struct ctx *c))
{
    /* A restart often follows a repair, and an upgrade may have moved a kind to another lane. */
    for (const struct task_kind **kind = kinds; *kind; kind++)
        if (!db_run(c, "UPDATE task SET lane = :lane, run_at = iif(attempts, :now, run_at) WHERE kind = :kind",
                    IN(NAMED(lane, lane_number((*kind)->lane)), NAMED(kind, (*kind)->name))))
            return false;
    for (int lane = 0; lane < lane_count; lane++)
        lanes[lane] = (struct lane){WORKER(.round = run_most_overdue, .state = &lanes[lane], .period_ms = 500),
                                    lanes[lane].identity, 0};
    is_started = true;
    for (int lane = 0; lane < lane_count; lane++) {
        if (!connect(c))
            return false;
        worker_start(&lanes[lane].worker, c->db);
    }
    return true;
}

void tasks_stop(void)
{
    for (int lane = 0; is_started && lane < lane_count; lane++)
        worker_stop(&lanes[lane].worker);
}
