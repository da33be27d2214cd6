#include "slurm/job.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "slurm/accounts.h"
#include "slurm/log_path.h"
#include "slurm/v38.h"

#include <stdlib.h>
#include <sys/param.h>

#include <time.h>

#define FINAL_STATES "COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL DEADLINE OUT_OF_MEMORY"

static const char *text_at(const json_t *item, const char *path)
{
    return or_empty(j_text(item, path));
}

/* v0.0.38 writes Slurm's marks for "none" and "no limit" as they are. */
static int64_t number_at(const json_t *item, const char *path)
{
    int64_t number = slurm_number(item, path);

    return number < 0 || number == NO_TASK || number == NO_TASK + 1 ? 0 : number;
}

static void read_identity(struct ctx *c, struct slurm_job *job, int64_t array_id, const json_t *task, int64_t whole_id,
                          int64_t part)
{
    const json_t *index = j_bool(task, "set") ? j_get(task, "number") : task;
    bool is_task = array_id && json_is_integer(index) && json_integer_value(index) < NO_TASK;

    job->is_array = array_id != 0;
    job->base_id = array_id ? array_id : job->id;
    job->task = is_task ? json_integer_value(index) : -1;
    job->label = is_task ? text_format(c, "%" PRId64 "_%" PRId64, array_id, job->task) : text_of_int(c, job->id);
    if (is_task)
        job->tasks = "";
    job->part = whole_id ? part : -1;
    job->base_id = whole_id ? whole_id : job->base_id;
    if (job->part > 0)
        job->label = text_format(c, "%" PRId64 "+%" PRId64, whole_id, part);
}

static void read_state(struct slurm_job *job, const json_t *states)
{
    job->state = or_empty(json_string_value(json_is_array(states) ? json_array_get(states, 0) : states));
    job->is_over = text_has_word(FINAL_STATES, job->state) && !j_includes(states, "REQUEUED");
}

static void read_outcome(struct slurm_job *job, const json_t *exit)
{
    /* Until then these hold Slurm's estimates. A job that was cancelled while it waited "starts" as it ends. */
    if (text_equal(job->state, "PENDING"))
        job->expected_at = job->started_at;
    if (text_equal(job->state, "PENDING") || text_is_empty(job->nodes))
        job->started_at = 0;
    if (text_equal(job->state, "RUNNING") && job->limit_seconds)
        job->ends_by_at = job->ended_at;
    if (!job->is_over)
        job->ended_at = 0;

    int64_t signal = slurm_number(exit, "signal.id") | slurm_number(exit, "signal.signal_id");
    int64_t code = slurm_number(exit, "return_code");
    bool ran = job->is_over && job->started_at;
    job->signal = ran && signal ? signal : -1;
    job->exit_code = ran && !signal ? code : -1;
}

/* The controller gives the time of the last suspending or resuming, and how long the job had run by then. */
static void read_pauses(struct slurm_job *job, const json_t *item)
{
    int64_t changed_at = number_at(item, "suspend_time"), resized_at = number_at(item, "resize_time");

    if (!job->started_at)
        return;
    job->suspended_seconds =
        changed_at > resized_at ? MAX(changed_at - job->started_at - number_at(item, "pre_sus_time"), 0) : 0;
    job->paused_at = text_equal(job->state, "SUSPENDED") ? changed_at : 0;
    job->is_resized = resized_at >= job->started_at && resized_at > job->submitted_at;
    if (job->is_resized)
        job->submitted_at = job->eligible_at = job->started_at = resized_at;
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
        .qos = text_at(item, "qos"),
        .nodes = text_at(item, "nodes"),
        .failed_node = text_at(item, "failed_node"),
        .tasks = text_at(item, "array_task_string"),
        .reason = text_at(item, "state_reason"),
        .dependency = text_at(item, "dependency"),
        .comment = text_at(item, "comment"),
        .extra = text_at(item, "extra"),
        .priority = number_at(item, "priority"),
        .restarts = number_at(item, "restart_cnt"),
        .eligible_at = number_at(item, "eligible_time"),
        .resources = tres_from_text(c, *allocated ? allocated : text_at(item, "tres_req_str")),
        .limit_seconds = number_at(item, "time_limit") * MINUTE,
        .submitted_at = number_at(item, "submit_time"),
        .started_at = number_at(item, "start_time"),
        .ended_at = number_at(item, "end_time"),
        .folder = text_at(item, "current_working_directory"),
        .is_batch = !json_is_false(j_get(item, "batch_flag")),
        .gpu_detail = j_join(c, j_get(item, "gres_detail"), ";"),
    };

    read_identity(c, &job, number_at(item, "array_job_id"), j_get(item, "array_task_id"), number_at(item, "het_job_id"),
                  number_at(item, "het_job_offset"));
    read_state(&job, j_get(item, "job_state"));
    read_outcome(&job, v38_upgrade_exit(c, j_get(item, "exit_code")));
    read_pauses(&job, item);
    tres_learn_types(c, &job.resources, j_join(c, j_get(item, "gres_detail"), ","));
    log_paths_read(c, &job, text_at(item, "standard_output"), text_at(item, "standard_error"));
    return job;
}

struct slurm_job slurm_job_from_accounting(struct ctx *c, const json_t *item)
{
    json_t *allocated = j_get(item, "tres.allocated");
    struct slurm_job job = {
        .id = j_int(item, "job_id"),
        .cluster = text_at(item, "cluster"),
        .name = text_at(item, "name"),
        .user = slurm_user_in(c, item),
        .account = text_at(item, "account"),
        .partition = text_at(item, "partition"),
        .nodes = text_equal(j_text(item, "nodes"), "None assigned") ? "" : text_at(item, "nodes"),
        .failed_node = text_at(item, "failed_node"),
        .qos = text_at(item, "qos"),
        .tasks = text_at(item, "array.task"),
        .reason = text_at(item, "state.reason"),
        .dependency = "",
        .comment = text_at(item, "comment.job"),
        .extra = text_at(item, "extra"),
        .restarts = number_at(item, "restart_cnt"),
        .eligible_at = number_at(item, "time.eligible"),
        .resources = tres_from_list(c, json_array_size(allocated) ? allocated : j_get(item, "tres.requested")),
        .limit_seconds = number_at(item, "time.limit") * MINUTE,
        .submitted_at = number_at(item, "time.submission"),
        .started_at = number_at(item, "time.start"),
        .ended_at = number_at(item, "time.end"),
        .folder = text_at(item, "working_directory"),
        .suspended_seconds = number_at(item, "time.suspended"),
        .gpu_detail = "",
        .is_batch = true,
    };

    read_identity(c, &job, number_at(item, "array.job_id"), j_get(item, "array.task_id"), number_at(item, "het.job_id"),
                  number_at(item, "het.job_offset"));
    read_state(&job, j_get(item, "state.current"));
    /* Accounting has a record for each run. After v0.0.38 it calls a requeued one PENDING, with a flag. */
    if (j_includes(j_get(item, "state.current"), "REQUEUED"))
        job.state = "REQUEUED";
    if (j_includes(j_get(item, "state.current"), "RESIZING") && job.ended_at && !job.is_over)
        job.state = "RESIZING";
    job.is_over = job.is_over || text_has_word("REQUEUED RESIZING", job.state);
    /* 22.05 gives the run after a resize the start of the one before it. */
    job.is_resized = job.started_at && job.started_at < job.submitted_at;
    if (job.is_resized)
        job.started_at = job.submitted_at;
    read_outcome(&job, j_get(item, "exit_code"));
    v38_mend_exit_code(item, &job);
    log_paths_read(c, &job, text_at(item, "stdout"), text_at(item, "stderr"));
    return job;
}

bool slurm_is_job_label(const char *label)
{
    size_t digits = label ? strspn(label, DIGITS) : 0;

    return digits >= 1 && digits <= 9 && *label != '0'
        && (!label[digits] || (strchr("_+", label[digits]) && text_only(label + digits + 1, DIGITS, 9)));
}

/* Counts the indexes from `least` to `most`. Accounting writes them as a bit mask in hexadecimal. */
static int64_t count_in_mask(const char *digits, int64_t least, int64_t most)
{
    int64_t size = (int64_t)strlen(digits), count = 0;

    for (int64_t index = least; index < size * 4 && index <= most; index++)
        count += strtol((char[]){digits[size - 1 - index / 4], '\0'}, NULL, 16) >> index % 4 & 1;
    return count;
}

static int64_t count_tasks(const char *tasks, int64_t least, int64_t most)
{
    int64_t count = 0;

    if (text_starts(tasks, "0x"))
        return count_in_mask(tasks + 2, least, most);
    for (char *end; strspn(tasks, DIGITS); tasks = end + (*end == ',')) {
        int64_t low = strtoll(tasks, &end, 10);
        int64_t high = *end == '-' ? strtoll(end + 1, &end, 10) : low;
        int64_t step = *end == ':' ? strtoll(end + 1, &end, 10) : 1;

        if (step < 1 || step > INT32_MAX || low > INT32_MAX)
            break;
        low += low < least ? (least - low + step - 1) / step * step : 0;
        high = MIN(high, most);
        count += low <= high ? (high - low) / step + 1 : 0;
    }
    return count;
}

int64_t slurm_count_tasks(const char *tasks)
{
    return count_tasks(tasks, 0, INT32_MAX);
}

bool slurm_has_task(const char *tasks, int64_t index)
{
    return index >= 0 && index <= INT32_MAX && count_tasks(tasks, index, index) > 0;
}

/* Given any flag, 23.11 and 24.05.0 would list only runs that no scheduler has started, unless told otherwise. */
static const char *every_run(const struct slurm *slurm)
{
    if (is_v38(slurm))
        return "";
    return slurm->version < SLURM_24_11_VERSION ? "&show_duplicates=true&scheduler_unset=true"
                                                : "&show_duplicates=true";
}

static char *runs_path(struct ctx *c, const struct slurm *slurm, int64_t from, int64_t to, const char *options)
{
    /* 22.05 refuses a list that has both REQUEUED and RESIZING. */
    const char *states = is_v38(slurm) ? j_join(c, j_split(c, FINAL_STATES " REQUEUED", ' '), "%2C")
                                       : j_join(c, j_split(c, FINAL_STATES " REQUEUED RESIZING", ' '), "&state=");

    /* An early 23.11 keeps only the last of a repeated parameter, so it is asked for runs in any state. */
    return text_format(c, "slurmdb/jobs?cluster=%s&start_time=uts%" PRId64 "&end_time=uts%" PRId64 "%s%s%s%s",
                       url_encode(c, slurm->cluster), from, to, options, every_run(slurm),
                       is_v38(slurm) ? "" : "&disable_truncate_usage_time=true",
                       slurm->is_early ? "" : CONCAT(c, "&state=", states));
}

char *slurm_history_path(struct ctx *c, const struct slurm *slurm, int64_t from, int64_t to)
{
    return runs_path(c, slurm, from, to, "&skip_steps=true");
}

char *slurm_steps_path(struct ctx *c, const struct slurm *slurm, int64_t from, int64_t to)
{
    return runs_path(c, slurm, from, to, "");
}

/* slurmdb/job/ID takes no cluster. */
char *slurm_past_job_path(struct ctx *c, const struct slurm *slurm, const char *label)
{
    return text_format(c, "slurmdb/jobs?cluster=%s&step=%s%s", url_encode(c, slurm->cluster), url_encode(c, label),
                       every_run(slurm));
}
