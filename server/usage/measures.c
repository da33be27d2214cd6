#include "server/usage/measures.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/jobs/mirror.h"
#include "slurm/usage.h"

#include <sys/param.h>
#include <time.h>

#define RECENT_SECONDS (2 * MINUTE)
#define SETTLED_SECONDS (10 * MINUTE) /* by then accounting has all that it will get */
#define OLDEST_SECONDS (30 * DAY)
#define UNMEASURED "job INDEXED BY job_unmeasured WHERE is_over AND started_at IS NOT NULL AND NOT is_measured"
#define THIS_RUN " cluster = :cluster AND job_id = :job AND submitted_at = :submitted AND is_over"
#define GPU_KIND "partition, iif(gpu_types = '', '', gpu_types ->> '$[0][0]')"
enum { MOST_RUNS = 500 };

static bool store(struct ctx *c, const struct slurm_job *job, const struct slurm_usage *usage)
{
    bool has_gpu = usage->has_gpu && job->resources.gpus;
    int64_t gpus = MAX(job->resources.gpus, 1);

    if (has_gpu && (usage->gpu_percent || usage->gpu_memory_bytes)
        && !db_run(c, "INSERT OR IGNORE INTO gpu_gathering SELECT " GPU_KIND " FROM job WHERE" THIS_RUN,
                   IN(job->cluster, job->id, job->submitted_at)))
        return false;
    return db_run(c,
                  "UPDATE job SET is_measured = 1, suspended_seconds = ?, cpu_used_ms = nullif(?, -1),"
                  " memory_used_bytes = nullif(?, 0), gpu_peak_percent = iif(:has_gpu AND (" GPU_KIND
                  ") IN gpu_gathering, ?, NULL), gpu_memory_bytes = coalesce(gpu_memory_bytes, nullif(?, 0))"
                  " WHERE NOT is_measured AND" THIS_RUN,
                  IN(job->suspended_seconds, usage->has_cpu ? usage->cpu_ms : -1, usage->peak_memory_bytes, has_gpu,
                     MIN((double)usage->gpu_percent / (double)gpus, 100.0), usage->gpu_memory_bytes / gpus,
                     job->cluster, job->id, job->submitted_at));
}

bool measure_store(struct ctx *c, const json_t *item)
{
    struct slurm_job job = slurm_job_from_accounting(c, item);
    struct slurm_usage usage = slurm_usage_of(item);

    /* A step that never reported leaves the sum short, which would read as waste. */
    return !job.is_over || usage.has_open_step || store(c, &job, &usage);
}

static bool store_item(struct ctx *c, json_t *item, void *unused)
{
    return measure_store(c, item);
}

static json_t *window(struct ctx *c, int64_t first, int64_t last)
{
    return OBJECT(c, {"what", J("history")}, {"from", J(first - 1)}, {"to", J(last + 1)});
}

static bool read_steps(struct ctx *c, int64_t first, int64_t last)
{
    return mirror_read(c, &(struct slurm_read){window(c, first, last), "jobs", store_item, .verb = "usage.steps"})
        || recover_from(c, E_NOT_FOUND);
}

bool measure_recent(struct ctx *c)
{
    int64_t first, last, now = time(NULL); /* Slurm's clock is the real one */

    return db_one(c, "SELECT min(ended_at), max(ended_at) FROM " UNMEASURED " AND ended_at BETWEEN ? AND ?",
                  IN(now - RECENT_SECONDS, now + RECENT_SECONDS), OUT(&first, &last))
        && (!first || read_steps(c, first, last));
}

static bool skip_item(struct ctx *c, json_t *item, void *unused)
{
    return true;
}

/* A job can have too many steps to read. If accounting answers without them, that second's runs go unmeasured. */
static bool is_only_too_large(struct ctx *c, int64_t at)
{
    recover(c);
    return mirror_read(c, &(struct slurm_read){window(c, at, at), "jobs", skip_item});
}

bool measure_older(struct ctx *c)
{
    static int64_t runs = MOST_RUNS;
    int64_t first, last, now = time(NULL);

    if (!db_one(c,
                "SELECT min(ended_at), max(ended_at) FROM (SELECT ended_at FROM " UNMEASURED
                " AND ended_at BETWEEN ? AND ? ORDER BY ended_at DESC LIMIT ?)",
                IN(now - OLDEST_SECONDS, now - SETTLED_SECONDS, runs), OUT(&first, &last)))
        return false;
    if (!first)
        return true;
    first = MAX(first, last - DAY / 2);

    bool ok = read_steps(c, first, last) || (first == last && is_only_too_large(c, last));
    runs = ok ? MIN(runs * 2, MOST_RUNS) : MAX(runs / 4, 1);
    return ok
        && db_run(c,
                  "UPDATE job INDEXED BY job_unmeasured SET is_measured = 1 WHERE is_over AND started_at IS NOT NULL"
                  " AND NOT is_measured AND ended_at BETWEEN ? AND ?",
                  IN(first, last));
}
