#include "slurm/control.h"

#include "base/process.h"
#include "slurm/accounts.h"
#include "slurm/commands.h"
#include "slurm/job.h"
#include "slurm/v38.h"

#include <stdlib.h>

enum { FIRST_WITH_STATUS = SLURM_24_11_VERSION, FIRST_WITH_REQUEUE = 45 };

static const char *job_path(struct ctx *c, const char *label)
{
    return text_format(c, "slurm/job/%s", label);
}

static bool check_status(struct ctx *c, const json_t *status)
{
    return !j_int(status, "error.code")
        || slurm_fail(c, j_int(status, "error.code"), or_empty(j_text(status, "error.message")));
}

/* Checks the reply to a cancel, which from v0.0.42 holds any refusal in "status", with HTTP status 200. */
static bool read_cancel(struct ctx *c, const json_t *reply)
{
    json_t *status;
    size_t i;

    /* Some of an array's tasks may have ended already. */
    json_array_foreach (j_get(reply, "status"), i, status)
        if (!check_status(c, status) && !recover_from(c, E_CONFLICT))
            return false;
    return true;
}

static bool check_is_over(struct ctx *c, const struct slurm *slurm, const char *label)
{
    json_t *reply, *item;
    size_t i;

    if (!slurm_call(c, slurm, "GET", job_path(c, label), NULL, &reply))
        return false;
    json_array_foreach (j_get(reply, "jobs"), i, item) {
        struct slurm_job job = slurm_job_from_controller(c, item);

        if (!job.is_over && (!strpbrk(label, "_+") || text_equal(job.label, label)))
            return fail(c, E_FORBIDDEN, "Slurm did not cancel the job.");
    }
    return true;
}

/* Before 24.11, REST takes a task's or a part's label for that of the whole job, or refuses it. */
static bool is_beyond_rest(const struct slurm *slurm, const char *label)
{
    return slurm->version >= SLURM_OLDEST_VERSION && slurm->version < FIRST_WITH_STATUS && strpbrk(label, "_+");
}

bool slurm_cancel(struct ctx *c, const struct slurm *slurm, const char *label)
{
    bool hides_refusal = slurm->version >= SLURM_OLDEST_VERSION && slurm->version < FIRST_WITH_STATUS;
    json_t *reply;

    if (is_beyond_rest(slurm, label))
        return slurm_run(c, slurm, ARGV("scancel", label), NULL) && check_is_over(c, slurm, label);
    return slurm_call(c, slurm, "DELETE", job_path(c, label), NULL, &reply) && read_cancel(c, reply)
        && (!hides_refusal || check_is_over(c, slurm, label));
}

static bool had_ended(struct ctx *c)
{
    return recover_from(c, E_CONFLICT) || recover_from(c, E_NOT_FOUND);
}

static bool cancel_together(struct ctx *c, const struct slurm *slurm, json_t *labels)
{
    json_t *reply, *status;
    size_t i;

    if (!slurm_call(c, slurm, "DELETE", "slurm/jobs", OBJECT(c, {"jobs", J(labels)}), &reply))
        return false;
    json_array_foreach (j_get(reply, "status"), i, status)
        if (!check_status(c, status) && !had_ended(c))
            return false;
    return true;
}

bool slurm_cancel_each(struct ctx *c, const struct slurm *slurm, json_t *labels)
{
    json_t *label;
    size_t i;

    if (slurm->version >= FIRST_WITH_STATUS && json_array_size(labels))
        return cancel_together(c, slurm, labels);
    json_array_foreach (labels, i, label) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, slurm_cancel(&step, slurm, json_string_value(label)) || had_ended(&step)))
            return false;
    }
    return true;
}

/* Whether the job has records that wait, and all of them are held or all are not. */
static bool waits_as_asked(const struct slurm *slurm, const char *label, bool is_held)
{
    struct ctx c = {0};
    size_t waiting = 0, as_asked = 0, i;
    json_t *reply, *item;

    if (slurm_call(&c, slurm, "GET", job_path(&c, label), NULL, &reply)) {
        json_array_foreach (j_get(reply, "jobs"), i, item) {
            struct slurm_job job = slurm_job_from_controller(&c, item);

            waiting += text_equal(job.state, "PENDING");
            as_asked += text_equal(job.state, "PENDING") && (job.priority == 0) == is_held;
        }
    }
    ctx_close(&c);
    return waiting && as_asked == waiting;
}

bool slurm_hold(struct ctx *c, const struct slurm *slurm, const char *label, bool is_held)
{
    json_t *reply;

    if (slurm->is_early || is_beyond_rest(slurm, label))
        return slurm_run(c, slurm, ARGV("scontrol", is_held ? "hold" : "release", label), NULL)
            || (waits_as_asked(slurm, label, is_held) && recover(c).code);
    if (slurm_call(c, slurm, "POST", job_path(c, label), OBJECT(c, {"hold", J(is_held)}), &reply))
        return true;
    /* An array some of whose tasks have ended gives an error, though the others were changed. */
    if (!reply || !waits_as_asked(slurm, label, is_held))
        return false;
    recover(c);
    return true;
}

/* scontrol takes no step in a range. */
static void add_task_range(struct ctx *c, json_t *ranges, const char *range)
{
    const char *dash = strchr(range, '-'), *colon = strchr(range, ':');
    int64_t step = colon ? strtoll(colon + 1, NULL, 10) : 0;

    if (!dash || step < 1)
        j_push(ranges, range);
    else
        for (int64_t task = strtoll(range, NULL, 10); task <= strtoll(dash + 1, NULL, 10); task += step)
            j_push(ranges, text_of_int(c, task));
}

static const char *label_of_tasks(struct ctx *c, const char *array, const json_t *tasks)
{
    json_t *ranges = j_array(c), *list;
    size_t i;

    json_array_foreach (tasks, i, list)
        for (char **range = text_split(c, text_split(c, json_string_value(list), '%')[0], ','); *range; range++)
            add_task_range(c, ranges, *range);
    return CONCAT(c, array, "_[", j_join(c, ranges, ","), "]");
}

static bool explain_refused_edit(struct ctx *c, const struct slurm_edit *edit)
{
    const char *cause = recover(c).message;

    if (strstr(cause, "no longer pending") || strstr(cause, "already finished") || strstr(cause, "Invalid job id"))
        return fail(c, E_CONFLICT, "This job is no longer pending.");
    if (strstr(cause, "dependency problem"))
        return fail_field(c, "dependency",
                          "Slurm refused the dependency: it makes a circle, or names a job that ended too long ago.");
    if (strstr(cause, "Invalid partition name"))
        return fail_field(c, "partition", "Slurm has no partition called %s.", edit->partition);
    if (strstr(cause, "permission denied") && edit->minutes)
        return fail_field(c, "time_limit",
                          "Slurm refused that time limit: an owner can raise it only while the job is pending, and only"
                          " up to its partition's limit. Once it runs, ask for more time on its page.");
    if (strstr(cause, " for job ") && !strstr(cause, "contact") && !strstr(cause, "timed out"))
        return fail(c, E_INVALID, "Slurm refused: %s.", text_split(c, strchr(cause, ':') + 2, '\n')[0]);
    return fail(c, E_UNAVAILABLE, "Slurm did not confirm the change: %s", cause);
}

/* In one call, so that the job cannot start between two of the changes. */
bool slurm_edit(struct ctx *c, const struct slurm *slurm, const char *label, const json_t *tasks,
                const struct slurm_edit *edit)
{
    const char *words[7] = {"scontrol", "update", CONCAT(c, "JobId=", tasks ? label_of_tasks(c, label, tasks) : label)};
    const char **end = words + 3;

    if (edit->partition)
        *end++ = CONCAT(c, "Partition=", edit->partition);
    if (edit->minutes)
        *end++ = CONCAT(c, "TimeLimit=", text_of_int(c, edit->minutes));
    if (edit->dependency)
        *end = CONCAT(c, "Dependency=", edit->dependency);
    return slurm_run(c, slurm, words, NULL) || explain_refused_edit(c, edit);
}

bool slurm_set_time_limit(struct ctx *c, const struct slurm *slurm, const char *label, int64_t minutes)
{
    return slurm_run(
        c, slurm, ARGV("scontrol", "update", CONCAT(c, "JobId=", label), text_format(c, "TimeLimit=%" PRId64, minutes)),
        NULL);
}

bool slurm_requeue(struct ctx *c, const struct slurm *slurm, const char *label)
{
    const char *output;

    if (slurm->version >= FIRST_WITH_REQUEUE)
        return slurm_call(c, slurm, "GET", text_format(c, "%s/requeue", job_path(c, label)), NULL, NULL);
    if (slurm_run(c, slurm, ARGV("scontrol", "requeue", label), &output))
        return true;

    const char *cause = recover(c).message;
    if (strstr(cause, "Invalid job id"))
        return fail(c, E_CONFLICT, "Slurm no longer has this job in its queue. Use Run again.");
    if (strstr(cause, "presently disabled") || strstr(cause, "Only batch jobs"))
        return fail(c, E_CONFLICT, "Slurm does not requeue this job: it is not a batch job, or has --no-requeue.");
    return fail(c, E_UNAVAILABLE, "The job was not requeued: %s", cause);
}

static const char *script_from_rest(struct ctx *c, const struct slurm *slurm, const char *label)
{
    const char *path = text_format(c, "slurmdb/jobs?cluster=%s&step=%s&show_batch_script=true&skip_steps=true",
                                   url_encode(c, slurm->cluster), url_encode(c, label));
    json_t *reply;

    if (!slurm_call(c, slurm, "GET", path, NULL, &reply))
        return NULL;
    json_t *jobs = j_get(reply, "jobs"), *latest = json_array_get(jobs, json_array_size(jobs) - 1);
    return text_equal(slurm_user_in(c, latest), slurm->user) ? j_text(latest, "script") : NULL;
}

static const char *script_from_controller(struct ctx *c, const struct slurm *slurm, const char *label)
{
    const char *id = text_from(c, label, strspn(label, DIGITS)), *output;

    return slurm_run(c, slurm, ARGV("scontrol", "write", "batch_script", id, "-"), &output) ? output : NULL;
}

bool slurm_script(struct ctx *c, const struct slurm *slurm, const char *label, const char **script)
{

    *script = is_v38(slurm) ? NULL : script_from_rest(c, slurm, label);
    struct error outage = recover(c);
    if (!text_starts(*script, "#!"))
        *script = script_from_controller(c, slurm, label);
    if (!text_starts(*script, "#!") && is_v38(slurm))
        *script = v38_script_from_accounting(c, slurm, label);
    recover(c);
    if (!text_starts(*script, "#!") && (outage.code == E_UNAVAILABLE || outage.code == E_UNCERTAIN))
        return fail(c, E_UNAVAILABLE, "%s", outage.message);
    return text_starts(*script, "#!")
        || fail(c, E_NOT_FOUND,
                "Slurm gave no script for this job. It was not a batch job, or accounting does not keep scripts.");
}

bool slurm_long_task_lists(struct ctx *c, const struct slurm *slurm, const char *label, json_t **lists)
{
    enum { NEVER_CUT_BYTES = 48 };
    const char *printed;

    if (!slurm_run(c, slurm,
                   ARGV("squeue", "--all", "--noheader", "--states=all", "--format=%A %K",
                        label ? CONCAT(c, "--jobs=", label) : NULL),
                   &printed))
        return false;
    *lists = j_object(c);
    for (char **line = text_split(c, printed, '\n'); *line; line++) {
        char *tasks = *line;
        const char *id = strsep(&tasks, " ");
        if (tasks && strlen(tasks) > NEVER_CUT_BYTES)
            j_set(*lists, id, tasks);
    }
    return true;
}
