#include "server/jobs/jobs.h"

#include "db/db.h"
#include "server/jobs/explain.h"
#include "server/jobs/visible.h"
#include "slurm/hostlist.h"
#include "slurm/job.h"
#include "slurm/log_path.h"

#include <stdlib.h>

enum { STALE_SECONDS = 30, LEAST_TASKS_IN_RANGE = 10 };

#define NO_SUCH_JOB "There is no such job among those that you can see."
#define FAILURES "('FAILED', 'TIMEOUT', 'OUT_OF_MEMORY', 'NODE_FAIL', 'BOOT_FAIL', 'PREEMPTED', 'DEADLINE')"

/* array_row and dependency serve the code below, and are then dropped. Only inside iif does an OR stop early. */
#define SELECT_JOBS                                                                                                    \
    "SELECT position AS cursor, label AS id, name, username AS user, account AS 'group', partition, qos, state,"       \
    " reason, is_over, exit_code, signal, nodes, nullif(failed_node, '') AS failed_node, node_count, cpus, gpus,"      \
    " memory_bytes, limit_seconds, restarts, submitted_at, eligible_at, started_at, ended_at,"                         \
    " iif(expected_at > :now, expected_at, NULL) AS expected_at,"                                                      \
    " iif(state = 'PENDING' AND reason IN ('Priority', 'Resources'), ahead, NULL) AS jobs_ahead,"                      \
    " max(iif(is_over, ended_at, coalesce(paused_at, :now)) - started_at - suspended_seconds, 0) AS run_seconds,"      \
    " shards, ends_by_at, iif(part = 0, job.id, NULL) AS first_part, (SELECT actor FROM job_cancel WHERE"              \
    " job.state = 'CANCELLED' AND job_cancel.label IN (job.label, CAST(base_id AS TEXT))"                              \
    " AND job_cancel.username = job.username AND abs(job_cancel.created_at - ended_at) < 600) AS cancelled_by,"        \
    " nullif(tasks, '') AS indexes,"                                                                                   \
    " iif(is_array, CAST(base_id AS TEXT), NULL) AS array_id, "                                                        \
    " iif(NOT is_over AND part <= 0 AND " JOB_MAY_BE_CANCELLED ", 1, 0) AS can_cancel,"                                \
    " array_row, dependency FROM mirror.job"

/* A heterogeneous job holds what its parts do together. */
static bool add_parts(struct ctx *c, json_t *job)
{
    static const char *const sums[] = {"node_count", "cpus", "gpus", "memory_bytes"};
    json_t *parts, *part;
    size_t i;

    if (!db_rows(
            c,
            "SELECT job.base_id || '+' || job.part AS id, job.state, job.partition, job.nodes, job.node_count, job.cpus, job.gpus, job.memory_bytes"
            " FROM mirror.job first JOIN mirror.job USING (base_id, cluster, username) WHERE first.id = ? AND job.part >= 0 AND NOT job.is_replaced"
            " AND abs(job.submitted_at - first.submitted_at) < 30 * 86400 ORDER BY job.part",
            IN(j_int(job, "first_part")), &parts))
        return false;
    json_array_foreach (parts, i, part) {
        j_set(part, "nodes", hostlist_expand(c, j_text(part, "nodes")));
        for (size_t n = 0; i && n < COUNT(sums); n++)
            j_set(job, sums[n], j_int(job, sums[n]) + j_int(part, sums[n]));
        for (size_t n = 0; i && n < json_array_size(j_get(part, "nodes")); n++)
            if (!j_includes(j_get(job, "nodes"), json_string_value(json_array_get(j_get(part, "nodes"), n))))
                j_push(j_get(job, "nodes"), json_array_get(j_get(part, "nodes"), n));
    }
    j_set(job, "parts", parts);
    return true;
}

static bool complete_run(struct ctx *c, json_t *job)
{
    const char *explanation;

    j_set(job, "nodes", hostlist_expand(c, j_text(job, "nodes")));
    j_set(job, "parts", json_null());
    if (j_int(job, "first_part") && !add_parts(c, job))
        return false;
    json_object_del(job, "first_part");
    if (!text_equal(j_text(job, "state"), "PENDING"))
        explanation = jobs_explain(c, job);
    else if (!explain_wait(c, job, &explanation))
        return false;
    j_set(job, "explanation", explanation);
    j_set(job, "tasks", json_null());
    json_object_del(job, "array_row");
    json_object_del(job, "dependency"); /* it may name another group's job */
    return true;
}

/* Gives the counts by state, most telling first, and a task in that first state. */
static bool count_tasks(struct ctx *c, int64_t array_row, json_t **counts, int64_t *row_id)
{
    return db_rows(c,
                   "SELECT state, sum(task_count) AS count FROM mirror.job WHERE array_row = ? AND NOT is_replaced"
                   " GROUP BY state ORDER BY CASE WHEN state = 'RUNNING' THEN 0 WHEN state = 'PENDING' THEN 1"
                   " WHEN state IN " FAILURES " THEN 3 WHEN state IN ('CANCELLED', 'UNKNOWN', 'REQUEUED') THEN 4"
                   " WHEN state = 'COMPLETED' THEN 5 ELSE 2 END, state",
                   IN(array_row), counts)
        && db_one(c, "SELECT id FROM mirror.job WHERE array_row = ? AND NOT is_replaced AND state = ? LIMIT 1",
                  IN(array_row, j_text(json_array_get(*counts, 0), "state")), OUT(row_id));
}

/* Turns a row of an array into the value of the whole array. */
static bool complete_array(struct ctx *c, json_t *job, int64_t *row_id)
{
    json_t *counts, *task, *entry;
    int64_t total = 0;
    size_t i;

    if (!count_tasks(c, j_int(job, "array_row"), &counts, row_id)
        || !db_row(c, SELECT_JOBS " WHERE job.id = ?", IN(*row_id), &task))
        return false;
    json_object_del(task, "cursor");
    json_object_update(job, task);
    if (!complete_run(c, job))
        return false;
    json_array_foreach (counts, i, entry)
        total += j_int(entry, "count");
    j_set(job, "tasks", OBJECT(c, {"total", J(total)}, {"states", J(counts)}));
    j_set(job, "explanation", jobs_explain_array(c, job));
    j_set(job, "id", j_text(job, "array_id"));
    j_set(job, "array_id", json_null());
    j_set(job, "indexes", json_null());
    return true;
}

#define MATCHES                                                                                                        \
    " AND :user IN ('', username) AND :group IN ('', account) AND (:search = '' OR has_text(name, :search)"            \
    " OR :search IN (label, CAST(base_id AS TEXT)) OR (name IN (SELECT label FROM app"                                 \
    " WHERE (:admin OR person_id = :me) AND has_text(app.name, :search))))"                                            \
    " AND position < :before AND position >= :after AND " JOB_IS_VISIBLE
#define IN_STATE "upper(:state) IN ('', state)"
#define LISTED                                                                                                         \
    " AND (NOT is_array OR array_row = id) AND part <= 0" MATCHES                                                      \
    " AND iif(is_array, :state = '' OR EXISTS (SELECT 1 FROM"                                                          \
    " mirror.job task WHERE task.array_row = job.id AND NOT task.is_replaced AND task.state = upper(:state)),"         \
    " NOT is_replaced AND " IN_STATE ")"
#define NEWEST " ORDER BY position DESC LIMIT 51"
#define FILTER_VALUES(filter)                                                                                          \
    (filter)->user, (filter)->group, (filter)->search, (filter)->before, (filter)->after, (filter)->state

static bool pick_of_user(struct ctx *c, const struct job_filter *filter, const char *user, json_t **ids)
{
    return db_column(c, "SELECT id FROM mirror.job INDEXED BY job_by_user WHERE username = ?" LISTED NEWEST,
                     IN(user, FILTER_VALUES(filter)), ids);
}

static bool pick_of_group(struct ctx *c, const struct job_filter *filter, const char *group, json_t **ids)
{
    return db_column(c, "SELECT id FROM mirror.job INDEXED BY job_by_account WHERE account = ?" LISTED NEWEST,
                     IN(group, FILTER_VALUES(filter)), ids);
}

static bool pick_of_my_groups(struct ctx *c, const struct job_filter *filter, json_t **ids)
{
    json_t *groups, *group, *more;
    size_t i;

    if (!pick_of_user(c, filter, c->actor.name, ids)
        || !db_column(c, "SELECT name FROM " ACCOUNTS_OF(MY_TEAMS), IN(), &groups))
        return false;
    json_array_foreach (groups, i, group) {
        if (!pick_of_group(c, filter, json_string_value(group), &more))
            return false;
        json_array_extend(*ids, more);
    }
    return true;
}

static bool pick_tasks(struct ctx *c, const struct job_filter *filter, json_t **ids)
{
    struct job array;

    return jobs_find(c, filter->array, &array)
        && db_column(
               c, "SELECT id FROM mirror.job WHERE array_row = ? AND NOT is_replaced" MATCHES " AND " IN_STATE NEWEST,
               IN(array.array_row, FILTER_VALUES(filter)), ids);
}

/* Each case has an index of its own, and stops at a page of matches. A search or a rare state may read all of that
 * index between `after` and `before`. */
static bool pick_rows(struct ctx *c, const struct job_filter *filter, json_t **ids)
{
    if (*filter->array)
        return pick_tasks(c, filter, ids);
    if (text_has_word("running pending", text_lower(c, filter->state)))
        return db_column(c,
                         "SELECT id FROM mirror.job NOT INDEXED WHERE id IN (SELECT coalesce(array_row, id)"
                         " FROM mirror.job INDEXED BY job_live WHERE NOT is_over AND state = upper(?))" LISTED NEWEST,
                         IN(filter->state, FILTER_VALUES(filter)), ids);
    if (*filter->user)
        return pick_of_user(c, filter, filter->user, ids);
    if (*filter->group)
        return pick_of_group(c, filter, filter->group, ids);
    if (!c->actor.is_admin)
        return pick_of_my_groups(c, filter, ids);
    return db_column(c, "SELECT id FROM mirror.job INDEXED BY job_listed WHERE true" LISTED NEWEST,
                     IN(FILTER_VALUES(filter)), ids);
}

/* The first columns of the brief list. */
enum { STATE, REASON, RUN_SECONDS, LIMIT_SECONDS, EXIT_CODE, SIGNAL, ROW_ID, EXPLANATION };

static bool complete_brief_row(struct ctx *c, const struct table *table, struct cell *row)
{
    int64_t row_id = row[ROW_ID].integer;
    json_t *whole;

    row[EXPLANATION] = cell_text(explain_ending(
        c, (struct ending){row[STATE].text, row[REASON].text, cell_as_int(row[RUN_SECONDS]),
                           cell_as_int(row[LIMIT_SECONDS]), cell_as_int(row[EXIT_CODE]), cell_as_int(row[SIGNAL])}));
    if (row[EXPLANATION].text)
        return true;
    if (!db_row(c, SELECT_JOBS " WHERE job.id = ?", IN(row_id), &whole)
        || !(j_int(whole, "array_row") ? complete_array(c, whole, &row_id) : complete_run(c, whole)))
        return false;
    table_fill_row(table, row, whole);
    return true;
}

bool jobs_list_mine_briefly(struct ctx *c, int64_t before, struct table *rows)
{
    if (!db_table(
            c,
            "SELECT iif(is_array OR part = 0, '', state) AS state, reason, max(ended_at - started_at - suspended_seconds, 0) AS run_seconds,"
            " limit_seconds, exit_code, signal, job.id AS row_id, NULL AS explanation, position AS cursor, label AS id,"
            " name, account AS 'group', node_count, cpus, gpus, shards, submitted_at, NULL AS tasks, NULL AS indexes,"
            " NULL AS can_cancel FROM mirror.job INDEXED BY job_by_user"
            " WHERE username = " MY_CLUSTER_NAME " AND position < ? AND (NOT is_array OR array_row = job.id)"
            " AND (is_array OR NOT is_replaced) AND part <= 0" NEWEST,
            IN(before), rows))
        return false;
    for (size_t i = 0; i < rows->row_count; i++)
        if (!complete_brief_row(c, rows, rows->rows[i]))
            return false;
    return true;
}

bool jobs_position_of_past(struct ctx *c, int64_t age_seconds, int64_t *position)
{
    return db_one(c,
                  "SELECT iif(min(position) < (:now - :age) << 27, (:now - :age) << 27, 0)"
                  " FROM mirror.job INDEXED BY job_listed WHERE NOT is_array OR array_row = id",
                  IN(age_seconds), OUT(position));
}

bool jobs_list(struct ctx *c, const struct job_filter *filter, json_t **rows)
{
    struct job_filter whole = {or_empty(filter->user), or_empty(filter->group),  or_empty(filter->state),
                               filter->before,         or_empty(filter->search), or_empty(filter->array),
                               filter->after};
    json_t *ids, *row;
    int64_t row_id;
    size_t i;

    if (!pick_rows(c, &whole, &ids)
        || !db_rows(c, SELECT_JOBS " WHERE job.id IN (SELECT value FROM json_each(?))" LIST_ORDER, IN(j_dump(c, ids)),
                    rows))
        return false;
    json_array_foreach (*rows, i, row)
        if (!(j_int(row, "array_row") && !*whole.array ? complete_array(c, row, &row_id) : complete_run(c, row)))
            return false;
    return true;
}

/* A task that has not started has no row of its own. */
static bool find_unstarted_task(struct ctx *c, const char *label, int64_t *row_id)
{
    const char *tasks;

    return db_one(c,
                  "SELECT id, tasks FROM mirror.job WHERE label = ? AND " JOB_IS_VISIBLE
                  " ORDER BY submitted_at DESC LIMIT 1",
                  IN(text_from(c, label, strcspn(label, "_"))), OUT(row_id, &tasks))
        && (slurm_has_task(tasks, strtoll(strchr(label, '_') + 1, NULL, 10)) || fail(c, E_NOT_FOUND, NO_SUCH_JOB));
}

static bool find_row(struct ctx *c, const char *label, int64_t *row_id)
{
    const char *part = strchr(label, '+');

    if (!strchr(label, '_'))
        return db_one(
            c,
            "SELECT id FROM mirror.job WHERE base_id = ? AND iif(:part < 0, part <= 0, part = :part) AND " JOB_IS_VISIBLE
            " ORDER BY submitted_at DESC LIMIT 1",
            IN(strtoll(label, NULL, 10), part ? strtoll(part + 1, NULL, 10) : -1), OUT(row_id));
    return db_one(c,
                  "SELECT id FROM mirror.job WHERE label = ? AND " JOB_IS_VISIBLE " ORDER BY submitted_at DESC LIMIT 1",
                  IN(label), OUT(row_id))
        || (recover_from(c, E_NOT_FOUND) && find_unstarted_task(c, label, row_id));
}

/* Each task and each part has a job id of its own too, which its script sees. That gives way to its label. */
static bool find_row_by_any_id(struct ctx *c, const char **label, int64_t *row_id)
{
    if (!slurm_is_job_label(*label))
        return fail(c, E_NOT_FOUND, NO_SUCH_JOB);
    return find_row(c, *label, row_id)
        || (text_only(*label, DIGITS, 9) && recover_from(c, E_NOT_FOUND)
            && db_one(
                c,
                "SELECT id, label FROM mirror.job WHERE cluster = (SELECT cluster FROM mirror.job ORDER BY id DESC LIMIT 1) AND job_id = ? AND " JOB_IS_VISIBLE
                " ORDER BY submitted_at DESC LIMIT 1",
                IN(strtoll(*label, NULL, 10)), OUT(row_id, label)));
}

/* The one record of an array's unstarted tasks has no index for their logs. */
static const char *with_index(struct ctx *c, const char *path, const char *label)
{
    const char *none = text_of_int(c, NO_TASK), *found = strstr(path, none), *index = strchr(label, '_');

    return found && index ? text_format(c, "%.*s%s%s", (int)(found - path), path, index + 1, found + strlen(none))
                          : path;
}

/* A requeued job has the log of its last run until it starts again, and a heterogeneous one that of its first part. */
static bool find_log(struct ctx *c, struct job *job)
{
    if (!db_one(
            c,
            "SELECT iif(run.started_at, run.id, 0), run.output_path, run.error_path FROM mirror.job JOIN mirror.job run ON run.cluster = job.cluster"
            " AND run.job_id = iif(job.part > 0, job.base_id, job.job_id) AND run.username = job.username WHERE job.id = ?"
            " AND (run.id = job.id OR run.is_replaced OR job.part > 0) ORDER BY run.started_at IS NULL, run.part, run.submitted_at DESC LIMIT 1",
            IN(job->row_id), OUT(&job->log_row, &job->output_path, &job->error_path)))
        return false;
    job->output_path = with_index(c, job->output_path, job->label);
    job->error_path = with_index(c, job->error_path, job->label);
    return true;
}

bool jobs_find(struct ctx *c, const char *label, struct job *job)
{
    *job = (struct job){0};
    if (!(find_row_by_any_id(c, &label, &job->row_id) || not_found(c, NO_SUCH_JOB))
        || !db_row(c, SELECT_JOBS " WHERE job.id = ?", IN(job->row_id), &job->value))
        return false;
    job->label = text_copy(c, label);
    job->is_part = strchr(label, '+');
    if (job->is_part) {
        json_object_del(job->value, "first_part");
        j_set(job->value, "can_cancel", NO);
    }
    job->array_row = strchr(label, '_') ? 0 : j_int(job->value, "array_row");
    if (!(job->array_row ? complete_array(c, job->value, &job->row_id) : complete_run(c, job->value)))
        return false;
    json_object_del(job->value, "cursor");
    j_set(job->value, "id", label);
    j_set(job->value, "indexes", json_null());
    return db_one(c,
                  "SELECT base_id, username, is_over, is_batch, " JOB_IS_MINE ", " JOB_MAY_BE_CANCELLED
                  " FROM mirror.job WHERE id = ?",
                  IN(job->row_id),
                  OUT(&job->base_id, &job->user, &job->is_over, &job->is_batch, &job->is_mine, &job->may_cancel))
        && find_log(c, job);
}

bool jobs_earlier_runs(struct ctx *c, const struct job *job, json_t **runs)
{
    return db_rows(c,
                   "SELECT job.state, job.nodes, job.submitted_at, job.started_at, job.ended_at FROM mirror.job latest"
                   " JOIN mirror.job USING (cluster, job_id, username) WHERE latest.id = ? AND job.is_replaced"
                   " AND " JOB_IS_VISIBLE " ORDER BY job.submitted_at LIMIT 100",
                   IN(job->array_row ? 0 : job->row_id), runs);
}

bool jobs_failed_tasks(struct ctx *c, const struct job *job, const char **indexes)
{
    /* Consecutive indexes share the difference from their rank. */
    return db_one(c,
                  "SELECT group_concat(part) FROM (SELECT iif(count(*) < ?, group_concat(task), min(task) || '-' ||"
                  " max(task)) AS part FROM (SELECT task, task - row_number() OVER (ORDER BY task) AS run FROM ("
                  " SELECT DISTINCT CAST(substr(label, instr(label, '_') + 1) AS INTEGER) AS task FROM mirror.job"
                  " WHERE array_row = ? AND NOT is_replaced AND state IN " FAILURES " AND instr(label, '_')))"
                  " GROUP BY run ORDER BY run)",
                  IN(LEAST_TASKS_IN_RANGE, job->array_row), OUT(indexes));
}

bool jobs_contact(struct ctx *c, json_t **contact)
{
    return db_row(c,
                  "SELECT is_connected, iif(is_connected, NULL, read_at) AS read_at,"
                  " iif(is_connected, NULL, coalesce(error, 'Slurm is slow to answer.')) AS cause"
                  " FROM (SELECT *, error IS NULL AND read_at > :now - ? AS is_connected FROM mirror.contact)",
                  IN(STALE_SECONDS), contact);
}

bool jobs_show_contact(struct ctx *c, struct request *r)
{
    json_t *contact;

    if (!jobs_contact(c, &contact))
        return false;
    j_set(r->view, "cluster", contact);
    return true;
}

bool jobs_require_cluster(struct ctx *c)
{
    json_t *contact;

    return jobs_contact(c, &contact)
        && (j_bool(contact, "is_connected")
            || fail(c, E_UNAVAILABLE, "The cluster is not connected, so nothing was done. %s",
                    j_text(contact, "cause")));
}
