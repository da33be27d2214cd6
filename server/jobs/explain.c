/* Slurm's words, as sentences. */
#include "server/jobs/jobs.h"

#include "base/clock.h"

enum { SIGNAL_LAUNCH_FAILED = 53 };

struct phrase {
    const char *word; /* Slurm's, or the start of it */
    const char *sentence;
};

static const struct phrase waits[] = {
    {"None", "Waiting for the scheduler to look at it."},
    {"Resources", "Waiting: it is next in line, for resources to come free."},
    {"Priority", "Waiting behind jobs with higher priority."},
    {"DependencyNeverSatisfied", "Waiting for a job that can no longer end as required. Cancel it."},
    {"Dependency", "Waiting for another job."},
    {"BeginTime", "Waiting for its start time."},
    {"JobHeldUser", "Held by its owner."},
    {"JobHeldAdmin", "Held by an admin."},
    {"PartitionTimeLimit", "Cannot start: it asks for more time than its partition allows."},
    {"PartitionNodeLimit", "Cannot start: its partition does not allow that number of nodes."},
    {"PartitionConfig", "Cannot start: it asks for more than its partition has."},
    {"ReqNodeNotAvail", "Waiting for nodes that are down or reserved."},
    {"AssocGrpGRES", "Waiting: it would take the group over its limit of GPUs."},
    {"Assoc", "Waiting: it would go over a limit of the group or the user."},
    {"QOS", "Waiting: it would go over a limit of its quality of service."},
    {"", "Waiting."},
};

static const struct phrase outcomes[] = {
    {"CANCELLED", "Cancelled."},
    {"OUT_OF_MEMORY", "Stopped: it used more memory than it asked for. Raise --mem."},
    {"NODE_FAIL", "Stopped: one of its nodes failed."},
    {"BOOT_FAIL", "Stopped: one of its nodes did not start."},
    {"PREEMPTED", "Stopped to make room for a job with higher priority."},
    {"DEADLINE", "Stopped: it could not finish before its deadline."},
    {"SUSPENDED", "Suspended."},
    {"REQUEUED", "This run ended, and the job went back into the queue."},
    {"", "Slurm no longer says how this job ended."},
};

/* The last phrase of each table matches anything. */
static const char *look_up(const struct phrase *phrase, const char *word)
{
    while (!text_starts(word, phrase->word))
        phrase++;
    return phrase->sentence;
}

static const char *explain_failure(struct ctx *c, const json_t *job)
{
    int64_t signal = j_int(job, "signal");

    if (signal == SIGNAL_LAUNCH_FAILED || text_equal(j_text(job, "reason"), "JobLaunchFailure"))
        return "Failed to start. Most often the folder for its output does not exist, or cannot be written.";
    return signal ? text_format(c, "Failed: ended by signal %" PRId64 ".", signal)
                  : text_format(c, "Failed with exit code %" PRId64 ".", j_int(job, "exit_code"));
}

const char *jobs_explain(struct ctx *c, const json_t *job)
{
    const char *state = j_text(job, "state");

    if (text_equal(state, "PENDING"))
        return look_up(waits, j_text(job, "reason"));
    if (text_equal(state, "RUNNING"))
        return j_int(job, "node_count") > 4 ? text_format(c, "Running on %" PRId64 " nodes.", j_int(job, "node_count"))
                                            : text_format(c, "Running on %s.", j_join(c, j_get(job, "nodes"), ", "));
    if (text_equal(state, "COMPLETED"))
        return text_format(c, "Finished after %s.", clock_duration(c, j_int(job, "run_seconds")));
    if (text_equal(state, "TIMEOUT"))
        return text_format(c, "Stopped at its time limit of %s. Raise --time.",
                           clock_duration(c, j_int(job, "limit_seconds")));
    return text_equal(state, "FAILED") ? explain_failure(c, job) : look_up(outcomes, state);
}
