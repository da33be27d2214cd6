#include "server/usage/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "db/db.h"
#include "server/jobs/lister.h"
#include "server/jobs/mirror.h"
#include "server/usage/idle.h"
#include "server/usage/load.h"
#include "server/usage/measures.h"
#include "server/usage/prometheus.h"
#include "server/usage/settings.h"

#include <sys/param.h>
#include <time.h>

enum { PERIOD_MS = 1000, REST_PER_COST = 20 };

static struct db *mirror;

static bool read_gpus(struct ctx *c)
{
    json_t *percents, *memories;

    if (!*usage_config.url)
        return true;
    if (prometheus_read_percents(c, &percents) && prometheus_read_memories(c, &memories))
        return idle_record(c, percents, memories, time(NULL))
            && db_run(c, "UPDATE usage_state SET gpus_read_at = :now, gpus_error = NULL", IN());
    return db_run(c, "UPDATE usage_state SET gpus_error = ?", IN(c->error.message)) && ctx_failed();
}

static bool tell_of_idle_gpus(struct ctx *c)
{
    return !*usage_config.url || !usage_config.mails_idle || idle_tell(c);
}

static struct chore {
    const char *what;
    bool (*run)(struct ctx *c);
    int64_t rest_seconds; /* 0: [prometheus] interval */
    bool needs_slurm, writes_portal;
    int64_t due_ms;
    bool is_failing;
} chores[] = {
    {"sample the cluster", load_sample, 15, .needs_slurm = true},
    {"read the use of GPUs", read_gpus, .needs_slurm = true},
    {"tell of idle GPUs", tell_of_idle_gpus, .needs_slurm = true, .writes_portal = true},
    {"measure jobs that have just ended", measure_recent, 3, .needs_slurm = true},
    {"measure past jobs", measure_older, 5, .needs_slurm = true},
    {"roll up old samples", load_roll_up, HOUR},
};

static void run_chore(struct ctx *c, struct chore *chore)
{
    struct ctx step = ctx_child(c);
    int64_t started_ms = clock_monotonic_ms();

    step.db = chore->writes_portal ? c->db : mirror;
    bool ok = chore->run(&step);
    int64_t cost_ms = clock_monotonic_ms() - started_ms;

    if (!ok && !chore->is_failing)
        log_warning("Cannot %s: %s", chore->what, step.error.message);
    chore->is_failing = !ok;
    chore->due_ms = started_ms
                  + (chore->rest_seconds ? MAX(chore->rest_seconds * 1000, REST_PER_COST * cost_ms)
                                         : usage_config.interval_seconds * 1000);
    ctx_close(&step);
}

static bool do_chores(struct ctx *c, void *unused)
{
    for (struct chore *chore = chores; chore < chores + COUNT(chores); chore++)
        if (clock_monotonic_ms() >= chore->due_ms && (!chore->needs_slurm || lister_is_current()))
            run_chore(c, chore);
    return true;
}

struct worker usage_keeper = WORKER(.round = do_chores, .period_ms = PERIOD_MS);

bool usage_keeper_open(struct ctx *c)
{
    return mirror_connect(c, &mirror);
}
