#include "server/core/mirror/cluster.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/core/mirror/measures.h"
#include "server/core/mirror/prometheus.h"
#include "server/core/mirror/samples.h"
#include "server/core/mirror/settings.h"

#include <sys/param.h>
#include <time.h>

enum { REST_PER_COST = 20 };

static bool sample_load(struct ctx *c, struct cluster *cluster)
{
    return load_sample(c);
}

static bool read_gpus(struct ctx *c, struct cluster *cluster)
{
    json_t *percents, *memories;

    if (!*mirror_config.prometheus.url)
        return true;
    if (!prometheus_read_percents(c, &percents) || !prometheus_read_memories(c, &memories))
        return db_run(c, "UPDATE usage_state SET gpus_error = ?", IN(c->error.message)) && ctx_failed();
    return gpu_readings_record(c, percents, memories, time(NULL))
        && db_run(c, "UPDATE usage_state SET gpus_read_at = :now, gpus_error = NULL", IN());
}

static bool measure_just_ended(struct ctx *c, struct cluster *cluster)
{
    return measure_recent(c);
}

static bool measure_past(struct ctx *c, struct cluster *cluster)
{
    return measure_older(c, &cluster->usage.runs_at_once);
}

static bool roll_up(struct ctx *c, struct cluster *cluster)
{
    return load_roll_up(c)
        && db_run(c,
                  "DELETE FROM gpu_point WHERE job_row IN (SELECT job_row FROM gpu_point GROUP BY job_row"
                  " HAVING max(begins_at) < :now - 30 * 86400)",
                  IN())
        && db_run(c,
                  "DELETE FROM node_event WHERE seen_at < :now - 90 * 86400"
                  " AND id NOT IN (SELECT max(id) FROM node_event GROUP BY name)",
                  IN());
}

static const struct chore {
    const char *what;
    bool (*run)(struct ctx *c, struct cluster *cluster);
    int64_t rest_seconds; /* 0: [prometheus] interval */
    bool needs_slurm;
} chores[CHORE_COUNT] = {
    {"sample the cluster", sample_load, 15, .needs_slurm = true},
    {"read the use of GPUs", read_gpus, .needs_slurm = true},
    {"measure jobs that have just ended", measure_just_ended, 3, .needs_slurm = true},
    {"measure past jobs", measure_past, 5, .needs_slurm = true},
    {"roll up old samples", roll_up, HOUR},
};

static void run_chore(struct ctx *c, struct cluster *cluster, const struct chore *chore, struct schedule *schedule)
{
    struct ctx step = ctx_child(c);
    int64_t started_ms = clock_monotonic_ms();
    bool ok = chore->run(&step, cluster);
    int64_t cost_ms = clock_monotonic_ms() - started_ms;

    if (!ok && !schedule->is_failing)
        log_warning("Cannot %s: %s", chore->what, step.error.message);
    schedule->is_failing = !ok;
    schedule->due_ms = started_ms
                     + (chore->rest_seconds ? MAX(chore->rest_seconds * 1000, REST_PER_COST * cost_ms)
                                            : mirror_config.prometheus.interval_seconds * 1000);
    ctx_close(&step);
}

bool poll_usage(struct ctx *c, void *state)
{
    struct cluster *cluster = state;

    c->db = cluster->usage_poller.mirror;
    for (size_t i = 0; i < CHORE_COUNT; i++)
        if (clock_monotonic_ms() >= cluster->usage.chores[i].due_ms
            && (!chores[i].needs_slurm || cluster->queue.is_current))
            run_chore(c, cluster, &chores[i], &cluster->usage.chores[i]);
    return true;
}
