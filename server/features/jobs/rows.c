/* Where a job becomes a row of a reply. */
#include "server/features/jobs/jobs.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "server/core/portal/events.h"
#include "server/features/jobs/explain.h"

enum column {
    /* What the template jobs/table shows. */
    CURSOR,
    ID,
    NAME,
    USER,
    GROUP,
    STATE,
    EXPLANATION,
    NODE_COUNT,
    CPUS,
    GPUS,
    SHARDS,
    LIMIT_SECONDS,
    SUBMITTED_AT,
    RUN_SECONDS,
    INDEXES,
    TASKS,
    CAN_CANCEL,
    APP,
    PARTITION,
    /* The rest of the API's fields. */
    REASON,
    IS_OVER,
    EXIT_CODE,
    SIGNAL,
    QOS,
    NODES,
    FAILED_NODE,
    MEMORY_BYTES,
    RESTARTS,
    ELIGIBLE_AT,
    STARTED_AT,
    ENDED_AT,
    EXPECTED_AT,
    ENDS_BY_AT,
    JOBS_AHEAD,
    CANCELLED_BY,
    ARRAY_ID,
    PARTS,
    COLUMN_COUNT
};

static const char *names[COLUMN_COUNT] = {
    [CURSOR] = "cursor",
    [ID] = "id",
    [NAME] = "name",
    [USER] = "user",
    [GROUP] = "group",
    [STATE] = "state",
    [EXPLANATION] = "explanation",
    [NODE_COUNT] = "node_count",
    [CPUS] = "cpus",
    [GPUS] = "gpus",
    [SHARDS] = "shards",
    [LIMIT_SECONDS] = "limit_seconds",
    [SUBMITTED_AT] = "submitted_at",
    [RUN_SECONDS] = "run_seconds",
    [INDEXES] = "indexes",
    [TASKS] = "tasks",
    [CAN_CANCEL] = "can_cancel",
    [APP] = "app",
    [REASON] = "reason",
    [IS_OVER] = "is_over",
    [EXIT_CODE] = "exit_code",
    [SIGNAL] = "signal",
    [PARTITION] = "partition",
    [QOS] = "qos",
    [NODES] = "nodes",
    [FAILED_NODE] = "failed_node",
    [MEMORY_BYTES] = "memory_bytes",
    [RESTARTS] = "restarts",
    [ELIGIBLE_AT] = "eligible_at",
    [STARTED_AT] = "started_at",
    [ENDED_AT] = "ended_at",
    [EXPECTED_AT] = "expected_at",
    [ENDS_BY_AT] = "ends_by_at",
    [JOBS_AHEAD] = "jobs_ahead",
    [CANCELLED_BY] = "cancelled_by",
    [ARRAY_ID] = "array_id",
    [PARTS] = "parts",
};

static const struct cell none = {CELL_NULL};

static struct cell unless_negative(int64_t value)
{
    return value < 0 ? none : cell_int(value);
}

static struct cell time_cell(struct ctx *c, int64_t time)
{
    return time ? cell_text(clock_rfc3339(c, time)) : none;
}

static struct cell tasks_cell(struct ctx *c, const struct job *job)
{
    json_t *states = j_array(c);
    int64_t total = 0;

    EACH (tasks, job->details->tasks) {
        j_push(states, OBJECT(c, {"state", J(tasks->state)}, {"count", J(tasks->count)}));
        total += tasks->count;
    }
    return cell_of_json(OBJECT(c, {"total", J(total)}, {"states", J(states)}));
}

static struct cell parts_cell(struct ctx *c, const struct job *job)
{
    json_t *parts = j_array(c);

    EACH (part, job->details->parts)
        j_push(parts,
               OBJECT(c, {"id", J(part->label)}, {"state", J(part->state)}, {"partition", J(part->partition)},
                      {"nodes", J(hostlist_expand(c, part->hostlist))}, {"node_count", J(part->node_count)},
                      {"cpus", J(part->cpus)}, {"gpus", J(part->gpus)}, {"memory_bytes", J(part->memory_bytes)}));
    return cell_of_json(parts);
}

static bool write_shown(struct ctx *c, struct job *job, struct cell *row)
{
    const char *explanation;
    json_t *app;

    if (!job_explain(c, job, &explanation) || !events_describe_app(c, job, &app))
        return false;
    row[APP] = app ? cell_of_json(app) : none;
    row[CURSOR] = cell_int(job->position);
    row[ID] = cell_text(job->label);
    row[NAME] = cell_text(job->name);
    row[USER] = cell_text(job->user);
    row[GROUP] = cell_text(job->account);
    row[PARTITION] = cell_text(job->partition);
    row[STATE] = cell_text(job->state);
    row[EXPLANATION] = cell_text(explanation);
    row[NODE_COUNT] = cell_int(job->node_count);
    row[CPUS] = cell_int(job->cpus);
    row[GPUS] = cell_int(job->gpus);
    row[SHARDS] = cell_int(job->shards);
    row[LIMIT_SECONDS] = job->limit_seconds ? cell_int(job->limit_seconds) : none;
    row[SUBMITTED_AT] = time_cell(c, job->submitted_at);
    row[RUN_SECONDS] = unless_negative(job->run_seconds);
    row[INDEXES] = job->details ? cell_text(job->details->indexes) : none;
    row[TASKS] = job->details && job->is_whole_array ? tasks_cell(c, job) : none;
    row[CAN_CANCEL] =
        cell_flag(job->details && job->details->may_cancel && !job->is_over && job->part <= 0 && !job->is_part);
    return true;
}

static bool write_rest(struct ctx *c, const struct job *job, struct cell *row)
{
    const struct job_details *details = job->details;
    const char *cancelled_by;

    if (!job_cancelled_by(c, job, &cancelled_by))
        return false;
    row[REASON] = cell_text(job->reason);
    row[IS_OVER] = cell_flag(job->is_over);
    row[EXIT_CODE] = unless_negative(job->exit_code);
    row[SIGNAL] = unless_negative(job->signal);
    row[QOS] = cell_text(details->qos);
    row[NODES] = cell_of_json(details->nodes);
    row[FAILED_NODE] = cell_text(details->failed_node);
    row[MEMORY_BYTES] = cell_int(details->memory_bytes);
    row[RESTARTS] = cell_int(details->restarts);
    row[ELIGIBLE_AT] = time_cell(c, details->eligible_at);
    row[STARTED_AT] = time_cell(c, details->started_at);
    row[ENDED_AT] = time_cell(c, details->ended_at);
    row[EXPECTED_AT] = time_cell(c, details->expected_at);
    row[ENDS_BY_AT] = time_cell(c, details->ends_by_at);
    row[JOBS_AHEAD] = unless_negative(details->jobs_ahead);
    row[CANCELLED_BY] = cell_text(cancelled_by);
    row[ARRAY_ID] = job->is_array && !job->is_whole_array ? cell_text(text_of_int(c, job->base_id)) : none;
    row[PARTS] = details->parts.count ? parts_cell(c, job) : none;
    return true;
}

/* What a list has of a job is all that its row on a page needs, unless it is unfinished or stands for others. */
static bool needs_details(const struct job *job)
{
    return !job->is_over || job->is_array || job->part == 0;
}

bool jobs_to_table(struct ctx *c, struct jobs jobs, bool in_full, struct table *rows)
{
    *rows = (struct table){in_full ? COLUMN_COUNT : REASON, .names = names};
    if (!jobs_load(c, jobs, in_full ? NULL : needs_details))
        return false;
    EACH (job, jobs) {
        struct cell *row = table_add_row(c, rows);
        if (!write_shown(c, job, row) || (in_full && !write_rest(c, job, row)))
            return false;
    }
    return true;
}

bool job_to_json(struct ctx *c, struct job *job, json_t **value)
{
    struct table rows;

    if (!jobs_to_table(c, (struct jobs){job, 1}, true, &rows))
        return false;
    for (size_t i = 0; i < rows.row_count; i++)
        rows.rows[i][CURSOR] = (struct cell){CELL_ABSENT};
    *value = json_array_get(table_to_json(c, &rows), 0);
    return true;
}
