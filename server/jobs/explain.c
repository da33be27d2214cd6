#include "server/jobs/explain.h"

#include "base/clock.h"
#include "base/size.h"
#include "server/jobs/jobs.h"

#include <signal.h>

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

char *explain_count(struct ctx *c, int64_t count, const char *noun)
{
    return text_format(c, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *describe_signal(struct ctx *c, int64_t signal)
{
    const char *name = signal < NSIG ? sigabbrev_np((int)signal) : NULL;

    return text_format(c, "signal %" PRId64 "%s%s", signal, name ? text_format(c, " (SIG%s)", name) : "",
                       signal == SIGKILL ? ", which often means that it ran out of memory" : "");
}

static const char *explain_failure(struct ctx *c, struct ending job)
{
    int64_t signal = job.signal, code = job.exit_code;
    const char *hint = "";

    /* Slurm 22.05 gives that reason for a script that any signal ended, too. */
    if (signal == SIGNAL_LAUNCH_FAILED || (!signal && text_equal(job.reason, "JobLaunchFailure")))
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
    return text_format(c, "Failed with exit code %" PRId64 "%s.", code, hint);
}

static const char *name_nodes(struct ctx *c, const json_t *job)
{
    return j_int(job, "node_count") > NODES_NAMED ? explain_count(c, j_int(job, "node_count"), "node")
                                                  : j_join(c, j_get(job, "nodes"), ", ");
}

const char *explain_ending(struct ctx *c, struct ending job)
{
    if (text_equal(job.state, "COMPLETED"))
        return CONCAT(c, "Finished after ", clock_duration(c, job.run_seconds), ".");
    if (text_equal(job.state, "TIMEOUT"))
        return CONCAT(c, "Stopped at its time limit of ", clock_duration(c, job.limit_seconds), ". Raise --time.");
    if (text_starts(job.state, "CANCELLED"))
        return "Cancelled.";
    return text_equal(job.state, "FAILED") ? explain_failure(c, job) : NULL;
}

const char *jobs_explain(struct ctx *c, const json_t *job)
{
    const char *state = j_text(job, "state"), *failed_node = j_text(job, "failed_node");
    const char *ending =
        explain_ending(c, (struct ending){state, j_text(job, "reason"), j_int(job, "run_seconds"),
                                          j_int(job, "limit_seconds"), j_int(job, "exit_code"), j_int(job, "signal")});

    if (j_text(job, "cancelled_by"))
        return text_format(c, "Cancelled by %s.", j_text(job, "cancelled_by"));
    if (ending)
        return ending;
    if (text_equal(state, "RUNNING"))
        return text_format(c, "Running on %s.", name_nodes(c, job));
    if (text_equal(state, "OUT_OF_MEMORY") && j_int(job, "memory_bytes"))
        return text_format(c, "Out of memory: it used more than the %s that it asked for. Raise --mem.",
                           size_format_binary(c, j_int(job, "memory_bytes")));
    if (text_equal(state, "NODE_FAIL") && (failed_node || json_array_size(j_get(job, "nodes"))))
        return text_format(c, "Stopped by a node failure (%s%s), through no fault of its own. Run it again.",
                           failed_node ? "" : "it ran on ", failed_node ? failed_node : name_nodes(c, job));
    return explain_look_up(outcomes, state);
}

const char *jobs_explain_array(struct ctx *c, const json_t *job)
{
    const char *state = j_text(job, "state");
    json_t *parts = j_array(c), *entry;
    size_t i;

    json_array_foreach (j_get(job, "tasks.states"), i, entry) {
        const char *words = j_join(c, j_split(c, text_lower(c, j_text(entry, "state")), '_'), " ");

        j_push(parts, text_format(c, "%" PRId64 " %s", j_int(entry, "count"), words));
    }

    const char *counts =
        text_format(c, "%s: %s.", explain_count(c, j_int(job, "tasks.total"), "task"), j_join(c, parts, ", "));
    if (text_has_word("RUNNING COMPLETED CANCELLED", state))
        return counts;
    return text_equal(state, "PENDING")
             ? text_format(c, "%s %s", counts, j_text(job, "explanation"))
             : text_format(c, "%s Task %s: %s", counts, j_text(job, "id"), j_text(job, "explanation"));
}

const char *jobs_explain_log(const char *text)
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
