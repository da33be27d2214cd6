#include "server/core/mirror/measures.h"

#include "base/clock.h"
#include "server/core/mirror/store.h"
#include "slurm/usage.h"

#include <sys/param.h>
#include <time.h>

#define RECENT_SECONDS (2 * MINUTE)
#define SETTLED_SECONDS (10 * MINUTE) /* by then accounting has all that it will get */
#define OLDEST_SECONDS (30 * DAY)
enum { MOST_RUNS = 500 };

static bool store(struct ctx *c, const struct slurm_job *job, const struct slurm_usage *usage)
{
    bool has_gpu = usage->has_gpu && job->resources.gpus;
    int64_t gpus = MAX(job->resources.gpus, 1), row_id;
    const char *partition, *gpu_type;

    if (!db_one(c,
                "SELECT id, partition, iif(gpu_types = '', '', gpu_types ->> '$[0][0]') FROM job"
                " WHERE cluster = :cluster AND job_id = :id AND submitted_at = :submitted_at AND is_over",
                IN(job->cluster, job->id, job->submitted_at), OUT(&row_id, &partition, &gpu_type)))
        return recover_from(c, E_NOT_FOUND);
    if (has_gpu && (usage->gpu_percent || usage->gpu_memory_bytes)
        && !db_run(c, "INSERT OR IGNORE INTO gpu_gathering VALUES (:partition, :gpu_type)", IN(partition, gpu_type)))
        return false;
    return db_run(c,
                  "UPDATE job SET is_measured = 1, suspended_seconds = :suspended_seconds,"
                  " cpu_used_ms = nullif(:cpu_ms, -1), memory_used_bytes = nullif(:peak_memory_bytes, 0),"
                  " gpu_peak_percent = iif(:has_gpu AND (:partition, :gpu_type) IN gpu_gathering, :percent, NULL),"
                  " gpu_memory_bytes = coalesce(gpu_memory_bytes, nullif(:gpu_bytes, 0)) WHERE NOT is_measured"
                  " AND id = :row_id",
                  IN(job->suspended_seconds, NAMED(cpu_ms, usage->has_cpu ? usage->cpu_ms : -1),
                     usage->peak_memory_bytes, has_gpu, partition, gpu_type,
                     NAMED(percent, MIN((double)usage->gpu_percent / (double)gpus, 100.0)),
                     NAMED(gpu_bytes, usage->gpu_memory_bytes / gpus), row_id));
}

/* When the first and the last of the latest unmeasured runs of a period ended; 0 if there is none. */
static bool find_unmeasured(struct ctx *c, int64_t from, int64_t to, int64_t limit, int64_t *first, int64_t *last)
{
    return db_one(c,
                  "SELECT min(ended_at), max(ended_at) FROM (SELECT ended_at FROM job INDEXED BY job_unmeasured"
                  " WHERE is_over AND started_at IS NOT NULL AND NOT is_measured AND ended_at BETWEEN :from"
                  " AND :to ORDER BY ended_at DESC LIMIT :limit)",
                  IN(from, to, limit), OUT(first, last));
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

    return find_unmeasured(c, now - RECENT_SECONDS, now + RECENT_SECONDS, INT64_MAX, &first, &last)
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

bool measure_older(struct ctx *c, int64_t *runs_at_once)
{
    int64_t first, last, now = time(NULL), runs = *runs_at_once ? *runs_at_once : MOST_RUNS;

    if (!find_unmeasured(c, now - OLDEST_SECONDS, now - SETTLED_SECONDS, runs, &first, &last))
        return false;
    if (!first)
        return true;
    first = MAX(first, last - DAY / 2);

    bool ok = read_steps(c, first, last) || (first == last && is_only_too_large(c, last));
    *runs_at_once = ok ? MIN(runs * 2, MOST_RUNS) : MAX(runs / 4, 1);
    return ok
        && db_run(c,
                  "UPDATE job INDEXED BY job_unmeasured SET is_measured = 1 WHERE is_over"
                  " AND started_at IS NOT NULL AND NOT is_measured AND ended_at BETWEEN :first AND :last",
                  IN(first, last));
}
