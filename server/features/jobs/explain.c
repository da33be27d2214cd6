#include "server/features/jobs/explain.h"

#include "base/clock.h"
#include "base/size.h"
#include "db/db.h"
#include "server/features/jobs/jobs.h"

#include <signal.h>
#include <sys/param.h>

enum { SIGNAL_LAUNCH_FAILED = 53, SHELL_CANNOT_RUN = 126, SHELL_NOT_FOUND = 127, SHELL_SIGNAL = 128, NODES_NAMED = 4 };

static const struct phrase outcomes[] = {
    {"OUT_OF_MEMORY", "Stopped: it used more memory than it asked for. Raise --mem."},
    {"NODE_FAIL", "Stopped by a node failure, through no fault of its own. Run it again."},
    {"BOOT_FAIL", "Stopped: one of its nodes did not start."},
    {"PREEMPTED", "Stopped to make room for a job with higher priority."},
    {"DEADLINE", "Stopped: it could not finish before its deadline."},
    {"SUSPENDED", "Suspended."},
    {"STOPPED", "Paused by a signal."},
    {"COMPLETING", "Ending: Slurm is stopping its processes."},
    {"CONFIGURING", "Starting: its nodes are being made ready."},
    {"REQUEUE", "This run ended, and the job went back into the queue."},
    {"RESIZING", "This run ended when the job was resized."},
    {"UNKNOWN", "Slurm no longer says how this job ended."},
    {"", "Slurm is changing this job's state."},
};

const char *explain_look_up(const struct phrase *table, const char *word)
{
    while (!text_starts(word, table->word))
        table++;
    return table->sentence;
}

static const char *describe_signal(struct ctx *c, int64_t signal)
{
    const char *name = signal < NSIG ? sigabbrev_np((int)signal) : NULL;

    return text_format(c, "signal %" PRId64 "%s%s", signal, name ? text_format(c, " (SIG%s)", name) : "",
                       signal == SIGKILL ? ", which often means that it ran out of memory" : "");
}

static const char *explain_failure(struct ctx *c, const struct job *job)
{
    int64_t signal = MAX(job->signal, 0), code = MAX(job->exit_code, 0);
    const char *hint = "";

    /* Slurm 22.05 gives that reason for a script that any signal ended, too. */
    if (signal == SIGNAL_LAUNCH_FAILED || (!signal && text_equal(job->reason, "JobLaunchFailure")))
        return "Failed to start. Most often the folder for its output does not exist, cannot be written, or is full.";
    if (signal)
        return text_format(c, "Failed: ended by %s.", describe_signal(c, signal));
    if (!code)
        return "Failed. Slurm does not say with which exit code.";
    if (code == SHELL_NOT_FOUND)
        hint = ": a command was not found";
    else if (code == SHELL_CANNOT_RUN)
        hint = ": a command could not be run";
    else if (code > SHELL_SIGNAL && code <= SHELL_SIGNAL + SIGTERM)
        hint = text_format(c, ": a command was ended by %s", describe_signal(c, code - SHELL_SIGNAL));
    return CONCAT(c, "Failed with exit code ", text_of_int(c, code), hint, ".");
}

static const char *name_nodes(struct ctx *c, const struct job *job)
{
    return job->node_count > NODES_NAMED ? text_count(c, job->node_count, "node")
                                         : j_join(c, job->details->nodes, ", ");
}

/* For the common ends, which need no details. NULL for any other state. */
static const char *explain_ending(struct ctx *c, const struct job *job)
{
    if (text_equal(job->state, "COMPLETED"))
        return CONCAT(c, "Finished after ", clock_duration(c, MAX(job->run_seconds, 0)), ".");
    if (text_equal(job->state, "TIMEOUT"))
        return CONCAT(c, "Stopped at its time limit of ", clock_duration(c, job->limit_seconds), ". Raise --time.");
    if (text_starts(job->state, "CANCELLED"))
        return "Cancelled.";
    return text_equal(job->state, "FAILED") ? explain_failure(c, job) : NULL;
}

const char *job_explain_outcome(struct ctx *c, const struct job *job)
{
    const char *ending = explain_ending(c, job), *failed_node = job->details->failed_node;

    if (ending)
        return ending;
    if (text_equal(job->state, "RUNNING"))
        return text_format(c, "Running on %s.", name_nodes(c, job));
    if (text_equal(job->state, "OUT_OF_MEMORY") && job->details->memory_bytes)
        return text_format(c, "Out of memory: it used more than the %s that it asked for. Raise --mem.",
                           size_format_binary(c, job->details->memory_bytes));
    if (text_equal(job->state, "NODE_FAIL") && (failed_node || json_array_size(job->details->nodes)))
        return text_format(c, "Stopped by a node failure (%s%s), through no fault of its own. Run it again.",
                           failed_node ? "" : "it ran on ", failed_node ? failed_node : name_nodes(c, job));
    return explain_look_up(outcomes, job->state);
}

bool job_cancelled_by(struct ctx *c, const struct job *job, const char **username)
{
    *username = NULL;
    if (!text_equal(job->state, "CANCELLED"))
        return true;
    return db_one(c,
                  "SELECT max(actor) FROM (SELECT * FROM job_cancel WHERE label = :run_label UNION ALL SELECT *"
                  " FROM job_cancel WHERE label = CAST(:base_id AS TEXT)) AS cancel CROSS JOIN mirror.job"
                  " WHERE job.id = :row_id AND cancel.username = job.username"
                  " AND abs(cancel.created_at - ended_at) < 600",
                  IN(NAMED(run_label, job->details ? job->details->run_label : job->label), job->base_id, job->row_id),
                  OUT(username));
}

/* Slurm calls a job running while it waits for its nodes to power up. */
static bool explain_power_up(struct ctx *c, const struct job *job, const char **sentence)
{
    json_t *starting;

    if (!db_column(c,
                   "SELECT name FROM mirror.node WHERE name IN (SELECT value FROM json_each(?))"
                   " AND EXISTS (SELECT 1 FROM json_each(node_json, '$.flags') WHERE value IN ('POWERING_UP',"
                   " 'POWERED_DOWN')) ORDER BY rowid",
                   IN(j_dump(c, job->details->nodes)), &starting))
        return false;
    if (json_array_size(starting))
        *sentence = text_format(c, "Waiting for %s to power up. That can take some minutes.",
                                json_array_size(starting) > NODES_NAMED
                                    ? text_count(c, (int64_t)json_array_size(starting), "node")
                                    : j_join(c, starting, ", "));
    return true;
}

static bool explain_run(struct ctx *c, struct job *job, const char **sentence)
{
    const char *cancelled_by;

    if (!job_cancelled_by(c, job, &cancelled_by))
        return false;
    *sentence = cancelled_by ? text_format(c, "Cancelled by %s.", cancelled_by) : explain_ending(c, job);
    if (*sentence)
        return true;
    if (!job_load(c, job))
        return false;
    if (text_equal(job->state, "PENDING"))
        return explain_wait(c, job, sentence);
    *sentence = job_explain_outcome(c, job);
    return !text_has_word("RUNNING CONFIGURING", job->state) || explain_power_up(c, job, sentence);
}

/* `of_task` is the sentence on the task that stands for it. */
static const char *explain_array(struct ctx *c, const struct job *job, const char *of_task)
{
    json_t *parts = j_array(c);
    int64_t total = 0;

    EACH (tasks, job->details->tasks) {
        const char *words = j_join(c, j_split(c, text_lower(c, tasks->state), '_'), " ");

        j_push(parts, text_format(c, "%" PRId64 " %s", tasks->count, words));
        total += tasks->count;
    }

    const char *counts = text_format(c, "%s: %s.", text_count(c, total, "task"), j_join(c, parts, ", "));
    if (text_has_word("RUNNING COMPLETED CANCELLED", job->state))
        return counts;
    return text_equal(job->state, "PENDING")
             ? text_format(c, "%s %s", counts, of_task)
             : text_format(c, "%s Task %s: %s", counts, job->details->run_label, of_task);
}

bool job_explain(struct ctx *c, struct job *job, const char **sentence)
{
    if (!job->is_whole_array)
        return explain_run(c, job, sentence);
    if (!job_load(c, job) || !explain_run(c, job, sentence))
        return false;
    *sentence = explain_array(c, job, *sentence);
    return true;
}

const char *explain_log(const char *text)
{
    static const char gpu_memory[] = "The log shows CUDA out of memory: the GPU's own memory was full, so more --mem "
                                     "will not help. Use a smaller batch or model, or spread it over more GPUs.";
    static const char host_memory[] = "The log shows that a process was killed for lack of memory. Raise --mem.";
    static const struct phrase signs[] = {
        {"CUDA out of memory", gpu_memory},
        {"CUDA error: out of memory", gpu_memory},
        {"CUDA_ERROR_OUT_OF_MEMORY", gpu_memory},
        {"oom-kill", host_memory},
        {"oom_kill", host_memory},
        {"Disk quota exceeded", "The log shows that a storage quota was reached. Free some space, or ask for more."},
    };

    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(text, signs[i].word))
            return signs[i].sentence;
    return NULL;
}
