/* A group's queue, and its GPUs in use against its limit. */
#include "db/db.h"
#include "server/jobs/explain.h"
#include "server/jobs/jobs.h"
#include "server/jobs/visible.h"
#include "server/usage/handlers.h"
#include "server/usage/idle.h"
#include "server/usage/selection.h"
#include "server/usage/settings.h"

enum { SHOWN_JOBS = 50 };

/* A suspended job keeps its GPUs. */
#define COUNTS                                                                                                         \
    "coalesce(sum(iif(state = 'PENDING', 0, gpus)), 0) AS gpus_in_use,"                                                \
    " coalesce(sum(state <> 'PENDING'), 0) AS running_jobs,"                                                           \
    " coalesce(sum(iif(state = 'PENDING', task_count, 0)), 0) AS waiting_jobs,"                                        \
    " coalesce(sum(iif(state = 'PENDING', task_count * gpus, 0)), 0) AS waiting_gpus"                                  \
    " FROM mirror.job INDEXED BY job_live WHERE NOT is_over AND NOT is_lost AND account = :group"

/* An array with running and waiting tasks is in both lists, and is shown once. */
static bool add_jobs(struct ctx *c, struct request *r, const char *group, const char *state, json_t *all)
{
    json_t *jobs, *job;
    size_t i;

    if (!jobs_list(c, &(struct job_filter){.group = group, .state = state, .before = INT64_MAX}, &jobs))
        return false;
    if (json_array_remove(jobs, SHOWN_JOBS) == 0)
        j_set(r->view, "is_cut", YES);
    json_array_foreach (jobs, i, job) {
        json_object_del(job, "cursor");
        if (j_bool(job, "can_cancel"))
            j_set(r->view, "can_select", YES);
        if (text_equal(j_text(job, "state"), state))
            j_push(all, job);
    }
    return true;
}

/* Slurm counts the accounts below a group against its limit too. */
static bool add_gpus_below(struct ctx *c, const char *group, json_t *value)
{
    int64_t gpus;

    if (!db_one(
            c,
            "WITH RECURSIVE below (name) AS (SELECT :group UNION SELECT account FROM mirror.share JOIN below"
            " ON parent = name WHERE username = '' AND name <> '') SELECT sum(gpus) FROM mirror.job INDEXED BY job_accruing"
            " WHERE NOT is_over AND started_at IS NOT NULL AND NOT is_lost AND account IN below AND account <> :group",
            IN(group), OUT(&gpus)))
        return false;
    j_set(value, "gpus_in_use_below", gpus);
    j_set(value, "gpus_in_use", j_int(value, "gpus_in_use") + gpus);
    return true;
}

/* A list of suspended jobs can read all of the group's history, so it is made only when there is one. */
static bool add_live_jobs(struct ctx *c, struct request *r, const char *group, json_t *all)
{
    bool has_suspended;

    return db_one(c,
                  "SELECT EXISTS (SELECT 1 FROM mirror.job INDEXED BY job_accruing WHERE NOT is_over"
                  " AND started_at IS NOT NULL AND account = ? AND state = 'SUSPENDED')",
                  IN(group), OUT(&has_suspended))
        && add_jobs(c, r, group, "RUNNING", all) && (!has_suspended || add_jobs(c, r, group, "SUSPENDED", all))
        && add_jobs(c, r, group, "PENDING", all);
}

static bool describe_group(struct ctx *c, struct request *r, const char *group, json_t **value)
{
    json_t *members, *idle, *jobs = j_array(c);

    if (!db_row(
            c,
            "SELECT nullif(:group, '') AS 'group', (SELECT min(amount) FROM mirror.slurm_limit WHERE holder = :group"
            " AND reason = 'AssocGrpGRES' AND username = '') AS gpu_limit, " COUNTS " AND :group <> ''",
            IN(group), value)
        || !db_rows(c,
                    "SELECT username AS name, " COUNTS " AND :group <> '' GROUP BY username"
                    " ORDER BY gpus_in_use DESC, username",
                    IN(group), &members)
        || !db_rows(c,
                    "SELECT label AS id, name, username AS user, gpus, " IDLE_GPUS " AS idle_gpus, " IDLE_SECONDS
                    " AS idle_seconds FROM " FRESH_READINGS " AND account = ? AND " JOB_MAY_BE_CANCELLED
                    " GROUP BY job.id HAVING idle_gpus ORDER BY idle_gpus DESC LIMIT 10",
                    IN(IDLE_VALUES, group), &idle)
        || !add_gpus_below(c, group, *value) || (*group && !add_live_jobs(c, r, group, jobs)))
        return false;
    j_set(*value, "members", members);
    j_set(*value, "items", jobs);
    j_set(r->view, "idle", idle);
    return true;
}

bool show_queue(struct ctx *c, struct request *r)
{
    struct selection selection;
    json_t *value;

    if (!select_group(c, r, &selection))
        return false;
    if (!*selection.group)
        selection.group = or_empty(json_string_value(json_array_get(selection.groups, 0)));
    j_set(r->view, "tab", "queue");
    j_set(r->view, "has_choice", (bool)(json_array_size(selection.groups) > 1));
    j_set(r->view, "choices", selection_choices(c, &selection));
    return jobs_show_contact(c, r) && describe_group(c, r, selection.group, &value) && reply_value(r, value);
}

bool cancel_in_queue(struct ctx *c, struct request *r)
{
    const char *group;
    json_t *labels;
    int64_t count;

    return input_line(r, "group", OPTIONAL, 100, &group) && input_list(r, "ids", &labels)
        && jobs_cancel_several(c, labels, &count)
        && reply_done(r, text_format(c, "/usage/queue?group=%s", url_encode(c, group)),
                      text_format(c, "Cancelled %s.", explain_count(c, count, "job")));
}
