/* A group's queue, and its GPUs in use against its limit. */
#include "server/features/usage/handlers.h"

#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/settings.h"
#include "server/features/jobs/jobs.h"
#include "server/features/usage/idle.h"
#include "server/features/usage/selection.h"

enum { SHOWN_JOBS = 50 };

/* An array with running and pending tasks is in both lists, and is shown once. */
static bool add_jobs(struct ctx *c, struct request *r, const char *group, const char *state, struct jobs *all)
{
    struct jobs jobs;

    if (!jobs_list(c, &(struct job_filter){.group = group, .state = state, .before = INT64_MAX}, &jobs))
        return false;
    if (jobs.count > SHOWN_JOBS) {
        j_set(r->view, "is_cut", YES);
        jobs.count = SHOWN_JOBS;
    }
    if (!jobs_load(c, jobs, NULL))
        return false;
    EACH (job, jobs) {
        if (!job->is_over && job->details->may_cancel)
            j_set(r->view, "can_select", YES);
        if (text_equal(job->state, state))
            all->items[all->count++] = *job;
    }
    return true;
}

/* Slurm counts the accounts below a group against its limit too. */
static bool add_gpus_below(struct ctx *c, const char *group, json_t *value)
{
    int64_t gpus;

    if (!db_one(c,
                "WITH RECURSIVE below (name) AS (SELECT :group UNION SELECT account FROM mirror.share"
                " JOIN below ON parent = name WHERE username = '' AND name <> '') SELECT sum(gpus)"
                " FROM mirror.job INDEXED BY job_accruing WHERE NOT is_over AND started_at IS NOT NULL"
                " AND NOT is_lost AND account IN below AND account <> :group",
                IN(group), OUT(&gpus)))
        return false;
    j_set(value, "gpus_in_use_below", gpus);
    j_set(value, "gpus_in_use", j_int(value, "gpus_in_use") + gpus);
    return true;
}

/* A list of suspended jobs can read all of the group's history, so it is made only when there is one. */
static bool add_live_jobs(struct ctx *c, struct request *r, const char *group, struct jobs *all)
{
    bool has_suspended;

    return db_one(c,
                  "SELECT EXISTS (SELECT 1 FROM mirror.job INDEXED BY job_accruing WHERE NOT is_over"
                  " AND started_at IS NOT NULL AND account = ? AND state = 'SUSPENDED')",
                  IN(group), OUT(&has_suspended))
        && add_jobs(c, r, group, "RUNNING", all) && (!has_suspended || add_jobs(c, r, group, "SUSPENDED", all))
        && add_jobs(c, r, group, "PENDING", all);
}

static bool describe_group(struct ctx *c, const char *group, json_t **value)
{
    static const char *const summed[] = {"gpus_in_use", "running_jobs", "waiting_jobs", "waiting_gpus"};
    json_t *members;

    if (!db_row(c,
                "SELECT nullif(:group, '') AS 'group', (SELECT min(amount) FROM mirror.slurm_limit"
                " WHERE holder = :group AND reason = 'AssocGrpGRES' AND username = '') AS gpu_limit",
                IN(group), value)
        || !db_rows(c, "SELECT * FROM member_queue ORDER BY gpus_in_use DESC, name", IN(group), &members))
        return false;
    for (size_t i = 0; i < COUNT(summed); i++) {
        int64_t sum = 0;

        for (size_t j = 0; j < json_array_size(members); j++)
            sum += j_int(json_array_get(members, j), summed[i]);
        j_set(*value, summed[i], sum);
    }
    j_set(*value, "members", members);
    return add_gpus_below(c, group, *value);
}

static bool show_idle(struct ctx *c, struct request *r, const char *group)
{
    json_t *idle;

    if (!db_rows(
            c,
            "SELECT * FROM running_efficiency WHERE \"group\" = :group AND idle_gpus ORDER BY idle_gpus DESC"
            " LIMIT 10",
            IN(usage_config.idle_seconds, NAMED(stale_seconds, gpu_readings_stale_seconds()), NAMED(row_id, 0), group),
            &idle))
        return false;
    j_set(r->view, "idle", idle);
    return true;
}

bool show_queue(struct ctx *c, struct request *r)
{
    struct jobs jobs = {NEW(c, struct job, (size_t)3 * SHOWN_JOBS)};
    struct selection selection;
    struct table rows;
    json_t *value;

    if (!select_group(c, r, &selection))
        return false;
    if (!*selection.group)
        selection.group = or_empty(json_string_value(json_array_get(selection.groups, 0)));
    j_set(r->view, "tab", "queue");
    j_set(r->view, "has_choice", (bool)(json_array_size(selection.groups) > 1));
    j_set(r->view, "choices", selection_choices(c, &selection));
    if (*selection.group && !add_live_jobs(c, r, selection.group, &jobs))
        return false;
    return mirror_show_contact(c, r) && describe_group(c, selection.group, &value) && show_idle(c, r, selection.group)
        && show_caps(c, r, selection.group, value) && jobs_to_table(c, jobs, r->is_api, &rows)
        && reply_rows(r, rows, value);
}

bool cancel_in_queue(struct ctx *c, struct request *r)
{
    const char *group;
    json_t *labels;
    int64_t count;

    return input_line(r, "group", OPTIONAL, 100, &group) && input_list(r, "ids", &labels)
        && jobs_cancel_several(c, labels, &count)
        && reply_done(r, text_format(c, "/usage/queue?group=%s", url_encode(c, group)),
                      text_format(c, "Cancelled %s.", text_count(c, count, "job")));
}
