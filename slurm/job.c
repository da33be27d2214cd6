#include "slurm/job.h"

#include "base/clock.h"
#include "slurm/hostlist.h"

#include <stdlib.h>
#include <sys/param.h>

#define FINAL_STATES "COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL DEADLINE OUT_OF_MEMORY"
#define NO_TASK INT64_C(4294967294) /* what Slurm writes for %a outside an array */

static const char *text_at(const json_t *item, const char *path)
{
    return or_empty(j_text(item, path));
}

static void read_identity(struct ctx *c, struct slurm_job *job, int64_t array_id, const json_t *task)
{
    bool is_task = array_id && j_bool(task, "set");

    job->base_id = array_id ? array_id : job->id;
    job->task = is_task ? j_int(task, "number") : -1;
    job->label =
        is_task ? text_format(c, "%" PRId64 "_%" PRId64, array_id, job->task) : text_format(c, "%" PRId64, job->id);
}

static void read_outcome(struct slurm_job *job, const json_t *states, const json_t *exit)
{
    job->state = or_empty(json_string_value(json_array_get(states, 0)));
    job->is_over = text_has_word(FINAL_STATES, job->state) && !j_includes(states, "REQUEUED");
    /* Until then these hold Slurm's estimates. A job that was cancelled while it waited "starts" as it ends. */
    if (text_equal(job->state, "PENDING") || text_is_empty(job->nodes))
        job->started_at = 0;
    if (!job->is_over)
        job->ended_at = 0;

    int64_t signal = slurm_number(exit, "signal.id");
    bool ran = job->is_over && job->started_at;
    job->signal = ran && signal ? signal : -1;
    job->exit_code = ran && !signal ? slurm_number(exit, "return_code") : -1;
}

static const char *pattern_value(struct ctx *c, const struct slurm_job *job, char letter, int width)
{
    switch (letter) {
    case 'j':
    case 'J':
        return text_format(c, "%0*" PRId64, width, job->id);
    case 'A':
        return text_format(c, "%0*" PRId64, width, job->base_id);
    case 'a':
        return text_format(c, "%0*" PRId64, width, job->task < 0 ? NO_TASK : job->task);
    case 'n':
    case 't':
        return text_format(c, "%0*d", width, 0);
    case 'N':
        return json_string_value(json_array_get(hostlist_expand(c, job->nodes), 0));
    case 's':
        return "batch";
    case 'u':
        return job->user;
    case 'x':
        return job->name;
    case '%':
        return "%";
    default:
        return NULL;
    }
}

/* Some API versions report the file's name, and some the pattern that it came from. */
static const char *expand_path(struct ctx *c, const struct slurm_job *job, const char *pattern)
{
    struct buffer path = buffer_new(c);

    if (*pattern != '/')
        buffer_format(&path, "%s/", job->folder);
    for (const char *at = pattern; *at; at++) {
        size_t digits = *at == '%' ? strspn(at + 1, DIGITS) : 0;
        const char *value =
            *at == '%' ? pattern_value(c, job, at[1 + digits], digits ? (int)MIN(strtol(at + 1, NULL, 10), 10) : 0)
                       : NULL;

        if (value) {
            buffer_add(&path, value);
            at += 1 + digits;
        } else {
            buffer_add_char(&path, *at);
        }
    }
    return path.data;
}

static void read_paths(struct ctx *c, struct slurm_job *job, const char *output, const char *error)
{
    job->output_path = expand_path(c, job, *output ? output : job->task < 0 ? "slurm-%j.out" : "slurm-%A_%a.out");
    job->error_path = *error ? expand_path(c, job, error) : job->output_path;
}

struct slurm_job slurm_job_from_controller(struct ctx *c, const json_t *item)
{
    const char *allocated = text_at(item, "tres_alloc_str");
    struct slurm_job job = {
        .id = j_int(item, "job_id"),
        .cluster = text_at(item, "cluster"),
        .name = text_at(item, "name"),
        .user = text_at(item, "user_name"),
        .account = text_at(item, "account"),
        .partition = text_at(item, "partition"),
        .nodes = text_at(item, "nodes"),
        .reason = text_at(item, "state_reason"),
        .resources = tres_from_text(c, *allocated ? allocated : text_at(item, "tres_req_str")),
        .limit_seconds = slurm_number(item, "time_limit") * MINUTE,
        .submitted_at = slurm_number(item, "submit_time"),
        .started_at = slurm_number(item, "start_time"),
        .ended_at = slurm_number(item, "end_time"),
        .folder = text_at(item, "current_working_directory"),
    };

    read_identity(c, &job, slurm_number(item, "array_job_id"), j_get(item, "array_task_id"));
    read_outcome(&job, j_get(item, "job_state"), j_get(item, "exit_code"));
    read_paths(c, &job, text_at(item, "standard_output"), text_at(item, "standard_error"));
    return job;
}

struct slurm_job slurm_job_from_accounting(struct ctx *c, const json_t *item)
{
    json_t *allocated = j_get(item, "tres.allocated");
    struct slurm_job job = {
        .id = j_int(item, "job_id"),
        .cluster = text_at(item, "cluster"),
        .name = text_at(item, "name"),
        .user = text_at(item, "user"),
        .account = text_at(item, "account"),
        .partition = text_at(item, "partition"),
        .nodes = text_equal(j_text(item, "nodes"), "None assigned") ? "" : text_at(item, "nodes"),
        .reason = text_at(item, "state.reason"),
        .resources = tres_from_list(c, json_array_size(allocated) ? allocated : j_get(item, "tres.requested")),
        .limit_seconds = slurm_number(item, "time.limit") * MINUTE,
        .submitted_at = slurm_number(item, "time.submission"),
        .started_at = slurm_number(item, "time.start"),
        .ended_at = slurm_number(item, "time.end"),
        .folder = text_at(item, "working_directory"),
    };

    read_identity(c, &job, slurm_number(item, "array.job_id"), j_get(item, "array.task_id"));
    read_outcome(&job, j_get(item, "state.current"), j_get(item, "exit_code"));
    read_paths(c, &job, text_at(item, "stdout"), text_at(item, "stderr"));
    return job;
}

bool slurm_is_job_label(const char *label)
{
    size_t digits = label ? strspn(label, DIGITS) : 0;

    return digits >= 1 && digits <= 9 && *label != '0'
        && (!label[digits] || (label[digits] == '_' && text_only(label + digits + 1, DIGITS, 9)));
}

bool slurm_cancel(struct ctx *c, const struct slurm *slurm, const char *label)
{
    const char *path = text_format(c, "slurm/job/%s", label);
    json_t *reply, *item;
    size_t i;

    if (!slurm_call(c, slurm, "DELETE", path, NULL, &reply))
        return false;
    /* A refusal comes with status 200: in "status" from v0.0.42, and before that with no sign at all. */
    json_array_foreach (j_get(reply, "status"), i, item)
        if (j_int(item, "error.code"))
            return slurm_fail(c, j_int(item, "error.code"), text_at(item, "error.message"));
    if (slurm->version >= 42)
        return true;
    if (!slurm_call(c, slurm, "GET", path, NULL, &reply))
        return false;
    json_array_foreach (j_get(reply, "jobs"), i, item)
        if (!slurm_job_from_controller(c, item).is_over)
            return fail(c, E_FORBIDDEN, "Slurm did not cancel the job.");
    return true;
}
