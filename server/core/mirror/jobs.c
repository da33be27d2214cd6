#include "server/core/mirror/jobs.h"

#include "base/hostlist.h"
#include "server/core/http/site.h"
#include "server/core/mirror/job_fields.h"
#include "server/core/mirror/nodes.h"
#include "slurm/log_path.h"

enum { LEAST_TASKS_IN_RANGE = 10 };

#define NO_SUCH_JOB "There is no such job among those that you can see."

const struct db_field job_fields[] = {
    FIELD(struct job, row_id),
    FIELD(struct job, position),
    FIELD(struct job, label),
    FIELD(struct job, name),
    FIELD(struct job, user),
    FIELD(struct job, account),
    FIELD(struct job, state),
    FIELD(struct job, reason),
    FIELD(struct job, base_id),
    FIELD(struct job, part),
    FIELD(struct job, is_array),
    FIELD(struct job, array_row),
    FIELD(struct job, is_replaced),
    FIELD(struct job, is_over),
    FIELD(struct job, exit_code),
    FIELD(struct job, signal),
    FIELD(struct job, node_count),
    FIELD(struct job, cpus),
    FIELD(struct job, gpus),
    FIELD(struct job, shards),
    FIELD(struct job, limit_seconds),
    FIELD(struct job, submitted_at),
    FIELD(struct job, run_seconds),
    FIELD(struct job, partition),
    {0},
};

static const struct db_field detail_fields[] = {
    FIELD(struct job_details, qos),         FIELD(struct job_details, hostlist),
    FIELD(struct job_details, failed_node), FIELD(struct job_details, dependency),
    FIELD(struct job_details, indexes),     FIELD(struct job_details, run_label),
    FIELD(struct job_details, folder),      FIELD(struct job_details, memory_bytes),
    FIELD(struct job_details, restarts),    FIELD(struct job_details, eligible_at),
    FIELD(struct job_details, started_at),  FIELD(struct job_details, ended_at),
    FIELD(struct job_details, ends_by_at),  FIELD(struct job_details, expected_at),
    FIELD(struct job_details, jobs_ahead),  FIELD(struct job_details, is_mine),
    FIELD(struct job_details, may_cancel),  FIELD(struct job_details, is_batch),
    FIELD(struct job_details, run_id),      {0},
};

static const struct db_field part_fields[] = {
    FIELD(struct job_part, label),    FIELD(struct job_part, state),        FIELD(struct job_part, partition),
    FIELD(struct job_part, hostlist), FIELD(struct job_part, node_count),   FIELD(struct job_part, cpus),
    FIELD(struct job_part, gpus),     FIELD(struct job_part, memory_bytes), {0},
};

static const struct db_field count_fields[] = {FIELD(struct state_count, state), FIELD(struct state_count, count), {0}};

static bool read_summary(struct ctx *c, int64_t row_id, struct job *job)
{
    struct jobs found;

    if (!db_structs(c, "SELECT * FROM job_summary WHERE row_id = ?", IN(row_id), job_fields, &found))
        return false;
    if (!found.count)
        return fail(c, E_NOT_FOUND, NO_SUCH_JOB);
    *job = found.items[0];
    return true;
}

/* All of a page's in one statement, since most of its cost is in finding out what the actor may see. */
static bool read_details(struct ctx *c, struct job **jobs, size_t count)
{
    struct buffer ids = buffer_new(c);
    struct {
        ITEMS(struct job_details);
    } found;

    for (size_t i = 0; i < count; i++) {
        buffer_add_char(&ids, i ? ',' : '[');
        buffer_add_int(&ids, jobs[i]->row_id);
    }
    if (!db_structs(c,
                    "SELECT qos, nodes AS hostlist, nullif(failed_node, '') AS failed_node, dependency,"
                    " nullif(tasks, '') AS indexes, label AS run_label, folder, memory_bytes, restarts, eligible_at,"
                    " started_at, ended_at, ends_by_at, iif(expected_at > :now, expected_at, 0) AS expected_at,"
                    " iif(state = 'PENDING' AND reason IN ('Priority', 'Resources'), coalesce(ahead, -1),"
                    " -1) AS jobs_ahead, is_mine, may_cancel, is_batch, job_id AS run_id"
                    " FROM json_each(? || ']') AS listed CROSS JOIN visible_job ON visible_job.id = listed.value",
                    IN(ids.data), detail_fields, &found))
        return false;
    if (found.count != count)
        return fail(c, E_NOT_FOUND, NO_SUCH_JOB);
    for (size_t i = 0; i < count; i++) {
        struct job_details *details = jobs[i]->details = &found.items[i];
        details->may_cancel = details->may_cancel && !site.trial_pages;
        details->nodes = hostlist_expand(c, details->hostlist);
    }
    return true;
}

static void add_part(struct ctx *c, struct job *job, const struct job_part *part)
{
    json_t *nodes = hostlist_expand(c, part->hostlist), *node;
    size_t i;

    job->node_count += part->node_count;
    job->cpus += part->cpus;
    job->gpus += part->gpus;
    job->details->memory_bytes += part->memory_bytes;
    json_array_foreach (nodes, i, node)
        if (!j_includes(job->details->nodes, json_string_value(node)))
            j_push(job->details->nodes, node);
}

static bool add_parts(struct ctx *c, struct job *job)
{
    if (!db_structs(c,
                    "SELECT job.base_id || '+' || job.part AS label, job.state, job.partition,"
                    " job.nodes AS hostlist, job.node_count, job.cpus, job.gpus, job.memory_bytes"
                    " FROM mirror.job first JOIN mirror.job USING (base_id, cluster, username) WHERE first.id = ?"
                    " AND job.part >= 0 AND NOT job.is_replaced AND abs(job.submitted_at - first.submitted_at) < 30"
                    " * 86400 ORDER BY job.part",
                    IN(job->row_id), part_fields, &job->details->parts))
        return false;
    for (size_t i = 1; i < job->details->parts.count; i++)
        add_part(c, job, &job->details->parts.items[i]);
    return true;
}

/* Takes the values of a task in the most telling state. */
static bool load_array(struct ctx *c, struct job *job)
{
    struct job_details counted;
    int64_t position = job->position, row_id;

    if (!db_structs(c,
                    "SELECT state, sum(task_count) AS count FROM mirror.job WHERE array_row = ? AND NOT is_replaced"
                    " GROUP BY state ORDER BY CASE WHEN state = 'RUNNING' THEN 0 WHEN state = 'PENDING' THEN 1"
                    " WHEN state IN failure_state THEN 3 WHEN state IN ('CANCELLED', 'UNKNOWN', 'REQUEUED') THEN 4"
                    " WHEN state = 'COMPLETED' THEN 5 ELSE 2 END, state",
                    IN(job->array_row), count_fields, &counted.tasks))
        return false;
    if (!counted.tasks.count)
        return fail(c, E_NOT_FOUND, NO_SUCH_JOB);
    /* A task can have been moved to another account. One that the actor sees stands for the array. */
    row_id = job->row_id;
    if (!db_one(c,
                "SELECT id FROM visible_job WHERE array_row = :array_row AND NOT is_replaced AND state = :state"
                " LIMIT 1",
                IN(job->array_row, NAMED(state, counted.tasks.items[0].state)), OUT(&row_id))
        && !recover_from(c, E_NOT_FOUND))
        return false;
    if (!read_summary(c, row_id, job) || !read_details(c, &job, 1))
        return false;
    job->position = position;
    job->label = text_of_int(c, job->base_id);
    job->is_whole_array = true;
    job->details->indexes = NULL;
    job->details->tasks = counted.tasks;
    return true;
}

bool jobs_load(struct ctx *c, struct jobs jobs, bool (*is_wanted)(const struct job *job))
{
    struct job **plain = NEW(c, struct job *, jobs.count + 1);
    size_t count = 0;

    EACH (job, jobs) {
        if (job->details || (is_wanted && !is_wanted(job)))
            continue;
        if (!job->is_whole_array)
            plain[count++] = job;
        else if (!load_array(c, job))
            return false;
    }
    if (count && !read_details(c, plain, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (plain[i]->part == 0 && !plain[i]->is_part && !add_parts(c, plain[i]))
            return false;
    return true;
}

bool job_load(struct ctx *c, struct job *job)
{
    return job->details || jobs_load(c, (struct jobs){job, 1}, NULL);
}

/* A task that has not started has no row of its own. */
static bool find_unstarted_task(struct ctx *c, const char *label, int64_t *row_id)
{
    const char *tasks, *array = text_from(c, label, strcspn(label, "_"));

    return db_one(c, "SELECT id, tasks FROM visible_job WHERE label = ? ORDER BY submitted_at DESC LIMIT 1", IN(array),
                  OUT(row_id, &tasks))
        && (slurm_has_task(tasks, strtoll(strchr(label, '_') + 1, NULL, 10)) || fail(c, E_NOT_FOUND, NO_SUCH_JOB));
}

static bool find_row(struct ctx *c, const char *label, int64_t *row_id)
{
    const char *plus = strchr(label, '+');
    int64_t base_id = strtoll(label, NULL, 10), part = plus ? strtoll(plus + 1, NULL, 10) : -1;

    if (!strchr(label, '_'))
        return db_one(c,
                      "SELECT id FROM visible_job WHERE base_id = :base_id AND iif(:part < 0, part <= 0, part = :part)"
                      " ORDER BY submitted_at DESC LIMIT 1",
                      IN(base_id, part), OUT(row_id));
    if (db_one(c, "SELECT id FROM visible_job WHERE label = ? ORDER BY submitted_at DESC LIMIT 1", IN(label),
               OUT(row_id)))
        return true;
    return recover_from(c, E_NOT_FOUND) && find_unstarted_task(c, label, row_id);
}

/* Each task and each part has a job id of its own too, which its script sees. That gives way to its label. */
static bool find_row_by_any_id(struct ctx *c, const char **label, int64_t *row_id)
{
    if (!slurm_is_job_label(*label))
        return fail(c, E_NOT_FOUND, NO_SUCH_JOB);
    if (find_row(c, *label, row_id))
        return true;
    if (!text_only(*label, DIGITS, 9) || !recover_from(c, E_NOT_FOUND))
        return false;
    return db_one(c,
                  "SELECT id, label FROM visible_job WHERE cluster = (SELECT cluster FROM mirror.job"
                  " ORDER BY id DESC LIMIT 1) AND job_id = ? ORDER BY submitted_at DESC LIMIT 1",
                  IN(strtoll(*label, NULL, 10)), OUT(row_id, label));
}

/* The one record of an array's unstarted tasks has no index for their logs. */
static const char *with_index(struct ctx *c, const char *path, const char *label)
{
    const char *none = text_of_int(c, NO_TASK), *found = strstr(path, none), *index = strchr(label, '_');

    return found && index ? text_format(c, "%.*s%s%s", (int)(found - path), path, index + 1, found + strlen(none))
                          : path;
}

/* A requeued job has the log of its last run until it starts again, and a heterogeneous one that of its first part. */
bool job_find_logs(struct ctx *c, const struct job *job, struct job_logs *logs)
{
    if (!db_one(c,
                "SELECT iif(run.started_at, run.id, 0), run.output_path, run.error_path FROM mirror.job"
                " JOIN mirror.job run ON run.cluster = job.cluster AND run.job_id = iif(job.part > 0,"
                " job.base_id, job.job_id) AND run.username = job.username WHERE job.id = ? AND (run.id = job.id"
                " OR run.is_replaced OR job.part > 0) ORDER BY run.started_at IS NULL, run.part,"
                " run.submitted_at DESC LIMIT 1",
                IN(job->row_id), OUT(&logs->row_id, &logs->output_path, &logs->error_path)))
        return false;
    logs->output_path = with_index(c, logs->output_path, job->label);
    logs->error_path = with_index(c, logs->error_path, job->label);
    return true;
}

bool job_find(struct ctx *c, const char *label, struct job *job)
{
    int64_t row_id;

    if (!find_row_by_any_id(c, &label, &row_id))
        return not_found(c, NO_SUCH_JOB);
    if (!read_summary(c, row_id, job))
        return false;
    job->is_part = strchr(label, '+');
    job->is_whole_array = job->array_row && !strchr(label, '_');
    if (!job_load(c, job))
        return false;
    job->label = text_copy(c, label);
    job->details->indexes = NULL;
    return true;
}

bool job_earlier_runs(struct ctx *c, const struct job *job, json_t **runs)
{
    return db_rows(c,
                   "SELECT job.state, job.nodes, job.submitted_at, job.started_at, job.ended_at"
                   " FROM mirror.job latest JOIN visible_job job USING (cluster, job_id, username)"
                   " WHERE latest.id = ? AND job.is_replaced ORDER BY job.submitted_at LIMIT 100",
                   IN(job->is_whole_array ? 0 : job->row_id), runs);
}

bool job_failed_tasks(struct ctx *c, const struct job *job, const char **indexes)
{
    /* Consecutive indexes share the difference from their rank. */
    return db_one(c,
                  "SELECT group_concat(part) FROM (SELECT iif(count(*) < :least_tasks_in_range,"
                  " group_concat(task), min(task) || '-' || max(task)) AS part"
                  " FROM (SELECT task, task - row_number() OVER (ORDER BY task) AS run"
                  " FROM (SELECT DISTINCT CAST(substr(label, instr(label, '_') + 1) AS INTEGER) AS task"
                  " FROM mirror.job WHERE array_row = :array_row AND NOT is_replaced AND state IN failure_state"
                  " AND instr(label, '_'))) GROUP BY run ORDER BY run)",
                  IN(LEAST_TASKS_IN_RANGE, job->array_row), OUT(indexes));
}

bool job_gpus_by_node(struct ctx *c, const struct job *job, json_t **counts)
{
    const char *hostlist, *detail;

    if (!db_one(c, "SELECT nodes, gpu_detail FROM mirror.job WHERE id = ?", IN(job->row_id), OUT(&hostlist, &detail)))
        return false;
    add_gpus_by_node(c, *counts = j_object(c), hostlist, job->gpus ? detail : "");
    return true;
}

bool job_gpu_points(struct ctx *c, const struct job *job, json_t **points)
{
    return db_rows(c,
                   "SELECT begins_at, round(percent_sum / readings, 1) AS percent, memory_bytes FROM mirror.gpu_point"
                   " WHERE job_row = ? ORDER BY begins_at",
                   IN(job->row_id), points);
}
