#include "server/features/jobs/edit.h"

#include "agent/client.h"
#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/dependency.h"
#include "server/features/jobs/jobs.h"
#include "slurm/control.h"
#include "slurm/sbatch.h"

enum { MAX_DEPENDENCY = 4000, MAX_PARTITION = 200, MAX_TIME = 30 };

/* What a job has now. Of an array, that is what its pending tasks have. */
struct pending {
    const char *dependency, *partition;
    int64_t limit_seconds; /* the shortest; 0 if any has none */
    json_t *tasks;         /* of a whole array, their indexes; else NULL */
};

static bool has_pending_task(const struct job *job)
{
    EACH (tasks, job->details->tasks)
        if (text_equal(tasks->state, "PENDING"))
            return true;
    return false;
}

static bool check_is_editable(struct ctx *c, const struct job *job)
{
    if (!job->details->is_mine)
        return fail(c, E_FORBIDDEN, "Only %s can edit this job.", job->user);
    if (job->part >= 0)
        return fail(c, E_CONFLICT, "The portal cannot edit a heterogeneous job. Use scontrol update.");
    if (text_equal(job->state, "PENDING") || has_pending_task(job))
        return true;
    return fail(c, E_CONFLICT, "Only a pending job can be edited.%s",
                text_equal(job->state, "RUNNING") ? " To have it run longer, ask for more time on its page." : "");
}

bool job_is_editable(struct ctx *c, const struct job *job)
{
    return check_is_editable(c, job) || !recover(c).code;
}

static bool read_pending(struct ctx *c, const struct job *job, struct pending *now)
{
    int64_t array_row = job->array_row;

    *now = (struct pending){job->details->dependency, job->partition, job->limit_seconds};
    if (job->is_whole_array
        && !(db_one(c,
                    "SELECT dependency, partition, min(coalesce(limit_seconds, 0)) FROM mirror.job"
                    " WHERE array_row = ? AND state = 'PENDING' AND NOT is_replaced AND NOT is_lost HAVING count(*)",
                    IN(array_row), OUT(&now->dependency, &now->partition, &now->limit_seconds))
             && db_column(c,
                          "SELECT iif(tasks = '', substr(label, instr(label, '_') + 1), tasks) FROM mirror.job"
                          " WHERE array_row = ? AND state = 'PENDING' AND NOT is_replaced AND NOT is_lost",
                          IN(array_row), &now->tasks)))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_CONFLICT, "None of this array's tasks is pending.");
    now->dependency = dependency_as_typed(c, now->dependency);
    return true;
}

static bool find_pending(struct ctx *c, struct request *r, struct job *job, struct pending *now)
{
    return job_find(c, path_text(r, "id"), job) && check_is_editable(c, job) && read_pending(c, job, now);
}

static const char *time_as_typed(struct ctx *c, int64_t seconds)
{
    const char *days = seconds >= DAY ? CONCAT(c, text_of_int(c, seconds / DAY), "-") : "";

    return seconds ? CONCAT(c, days, clock_format(c, seconds % DAY, "%H:%M:%S")) : "";
}

bool show_edit_form(struct ctx *c, struct request *r)
{
    json_t *partitions;
    struct pending now;
    struct job job;

    if (!find_pending(c, r, &job, &now)
        || !db_rows(c,
                    "SELECT name, partition_json ->> 'max_seconds' AS max_seconds FROM mirror.partition"
                    " WHERE name IN (SELECT partition FROM my_choice) ORDER BY rowid",
                    IN(), &partitions))
        return false;

    const char *limit = time_as_typed(c, now.limit_seconds);
    form_fill(r, OBJECT(c, {"dependency", J(now.dependency)}, {"was_dependency", J(now.dependency)},
                        {"partition", J(now.partition)}, {"was_partition", J(now.partition)}, {"time_limit", J(limit)},
                        {"was_time_limit", J(limit)}));
    return reply_value(r, OBJECT(c, {"id", J(job.label)}, {"name", J(job.name)}, {"is_array", J(job.is_whole_array)},
                                 {"partitions", J(partitions)}));
}

/* NULL if the field is absent, or is as the form showed it: an array's tasks may differ in what was not touched. */
static bool input_change(struct request *r, const char *name, size_t most, const char **value)
{
    const char *was = NULL;

    if (!input_line(r, name, OPTIONAL, most, value))
        return false;
    if (!r->is_api && input_has(r, CONCAT(r->c, "was_", name))
        && !input_line(r, CONCAT(r->c, "was_", name), OPTIONAL, most, &was))
        return false;
    if (!input_has(r, name) || text_equal(*value, was))
        *value = NULL;
    return true;
}

static bool read_minutes(struct ctx *c, const char *typed, int64_t *minutes)
{
    int64_t seconds;

    if (!sbatch_read_time(c, typed, &seconds))
        return fail_field(c, "time_limit", "The time limit needs %s.", recover(c).message);
    *minutes = (seconds + MINUTE - 1) / MINUTE;
    return *minutes || fail_field(c, "time_limit", "The time limit must be at least a minute.");
}

static bool input_edit(struct ctx *c, struct request *r, struct slurm_edit *edit)
{
    const char *limit;

    *edit = (struct slurm_edit){0};
    if (!input_change(r, "dependency", MAX_DEPENDENCY, &edit->dependency)
        || !input_change(r, "partition", MAX_PARTITION, &edit->partition)
        || !input_change(r, "time_limit", MAX_TIME, &limit) || (limit && !read_minutes(c, limit, &edit->minutes)))
        return false;
    if (edit->partition && !text_only(edit->partition, LOWER UPPER DIGITS "._-+,", MAX_PARTITION))
        return fail_field(c, "partition", "Give a partition's name, or several with commas between them.");
    if (!edit->dependency && !edit->partition && !limit)
        return fail(c, E_INVALID, "Nothing to change: give another dependency, time_limit or partition.");
    if (edit->dependency)
        edit->dependency = text_lower(c, edit->dependency);
    return !edit->dependency || dependency_check(c, edit->dependency);
}

/* A job was counted by its time limit, and another partition may give it whole nodes or a longer default. */
static bool check_cap(struct ctx *c, const struct pending *now, const struct slurm_edit *edit)
{
    if (!c->actor.capped_token_id)
        return true;
    if (edit->partition)
        return fail(
            c, E_FORBIDDEN,
            "This token has a cap on GPU-hours, so it cannot move a job to another partition. Submit it again.");
    return edit->minutes * MINUTE <= now->limit_seconds
        || fail(c, E_FORBIDDEN,
                "This token has a cap on GPU-hours, so it can only lower a time limit. Submit the job again.");
}

static const char *describe_edit(struct ctx *c, const struct slurm_edit *edit)
{
    json_t *parts = j_array(c);

    if (edit->partition)
        j_push(parts, CONCAT(c, "partition ", edit->partition));
    if (edit->minutes)
        j_push(parts, CONCAT(c, "time limit ", clock_duration(c, edit->minutes * MINUTE)));
    if (edit->dependency)
        j_push(parts, *edit->dependency ? CONCAT(c, "dependency ", edit->dependency) : "no dependency");
    return j_join(c, parts, ", ");
}

static bool record(struct ctx *c, const struct job *job, const struct slurm_edit *edit)
{
    return audit(c, "job.edited", CONCAT(c, "job ", job->label), describe_edit(c, edit));
}

/* Slurm keeps what it had changed before it came to the part that it refused. False. */
static bool report_refusal(struct ctx *c, const char *label, const struct pending *before,
                           const struct slurm_edit *edit)
{
    struct error refusal = recover(c);
    struct slurm_edit taken = {0};
    struct pending after;
    struct job job;

    if (job_find(c, label, &job) && read_pending(c, &job, &after)) {
        if (edit->partition && !text_equal(after.partition, before->partition))
            taken.partition = after.partition;
        if (edit->minutes && after.limit_seconds != before->limit_seconds)
            taken.minutes = after.limit_seconds / MINUTE;
        if (edit->dependency && !text_equal(after.dependency, before->dependency))
            taken.dependency = after.dependency;
    }
    recover(c);
    if (*describe_edit(c, &taken)) {
        if (!record(c, &job, &taken))
            return false;
        refusal.message = CONCAT(c, refusal.message, " It did take the rest: ", describe_edit(c, &taken), ".");
    }
    c->error = refusal;
    return false;
}

bool edit_job(struct ctx *c, struct request *r)
{
    struct slurm_edit edit;
    struct pending now;
    struct slurm slurm;
    struct job job;
    json_t *value;

    if (!find_pending(c, r, &job, &now) || !mirror_require_cluster(c) || !input_edit(c, r, &edit)
        || !agent_slurm_as(c, job.user, &slurm))
        return false;

    /* Slurm would also shorten a job that has started meanwhile, which could end it. */
    mirror_reread_job(job.base_id);
    if (!find_pending(c, r, &job, &now) || !check_cap(c, &now, &edit))
        return false;

    bool is_taken = slurm_edit(c, &slurm, job.label, now.tasks, &edit);
    mirror_reread_job(job.base_id);
    if (!is_taken)
        return report_refusal(c, job.label, &now, &edit);
    return record(c, &job, &edit) && job_find(c, path_text(r, "id"), &job) && job_to_json(c, &job, &value)
        && dependency_show(c, &job, value) && reply_value(r, value)
        && reply_done(r, CONCAT(c, "/jobs/", job.label), "The job is changed.");
}
