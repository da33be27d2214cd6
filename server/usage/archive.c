#include "server/usage/archive.h"

#include "base/file.h"
#include "base/log.h"
#include "db/db.h"
#include "server/jobs/historian.h"
#include "server/portal.h"
#include <fcntl.h>
#include <unistd.h>

/* SQL. Accounting may tell of a run a little after its end. */
#define COMPLETE_UNTIL "(last_at - 3600)"
#define CHANGED_DAYS "(SELECT day FROM mirror.changed_day WHERE stamp > (SELECT stamp FROM archive_state))"
#define OUTSIDE_SPAN                                                                                                   \
    "ended_at NOT BETWEEN (SELECT summed_from FROM archive_state) AND (SELECT summed_until FROM archive_state)"

/* The sums have no index by day alone, so their scopes are named. */
#define COPY_DAYS(table)                                                                                               \
    "DELETE FROM archived_" table " WHERE day IN " CHANGED_DAYS ";"                                                    \
    "INSERT INTO archived_" table " SELECT * FROM mirror." table " WHERE day IN " CHANGED_DAYS " AND scope IN"         \
    " (SELECT '*' UNION SELECT part FROM mirror." table " WHERE scope = '*' AND day IN " CHANGED_DAYS ");"
#define COPY_WHOLE(table, key)                                                                                         \
    "DELETE FROM archived_" table " WHERE (" key ") IN (SELECT " key " FROM archived_" table " EXCEPT SELECT " key     \
    " FROM mirror." table ");"                                                                                         \
    "REPLACE INTO archived_" table " SELECT * FROM mirror." table " EXCEPT SELECT * FROM archived_" table ";"
#define GPU_USE "SELECT job_id, submitted_at, gpu_percent, gpu_readings, gpu_memory_bytes FROM "

/* Every run that ended in the span is in the sums, and so is each in archived_run. */
static const char save_script[] =
    "INSERT OR IGNORE INTO archive_state SELECT 1, lineage, 0, 0, 0, 0, 0, 0 FROM mirror.usage_state;" COPY_DAYS(
        "usage_day") COPY_DAYS("efficiency_day") COPY_WHOLE("cluster_load", "begins_at")
        COPY_WHOLE(
            "share_day",
            "account, day_at") "INSERT INTO archived_gpu_use " GPU_USE CHANGED_DAYS
                               " CROSS JOIN mirror.job INDEXED BY job_ended WHERE is_over AND started_at IS NOT NULL"
                               " AND ended_at BETWEEN day * 86400 AND day * 86400 + 86399 AND gpu_readings UNION ALL " GPU_USE
                               "mirror.job INDEXED BY job_running WHERE state = 'RUNNING' AND gpu_readings"
                               " ON CONFLICT DO UPDATE SET percent = excluded.percent, readings = excluded.readings, memory_bytes = excluded.memory_bytes WHERE readings <> excluded.readings;"
                               "DELETE FROM archived_gpu_use WHERE (SELECT mirror.usage_state.pruned_until > archive_state.pruned_until FROM mirror.usage_state, archive_state)"
                               " AND submitted_at < (SELECT pruned_until - longest_run_seconds FROM mirror.usage_state)"
                               " AND NOT EXISTS (SELECT 1 FROM mirror.job WHERE cluster = (SELECT cluster FROM mirror.job ORDER BY id DESC LIMIT 1)"
                               " AND job.job_id = archived_gpu_use.job_id AND job.submitted_at = archived_gpu_use.submitted_at);"
                               "UPDATE archive_state SET (stamp, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until) = (SELECT"
                               " (SELECT coalesce(max(stamp), 0) FROM mirror.changed_day), min(first_at, coalesce(summed_from, first_at)),"
                               " max(" COMPLETE_UNTIL
                               ", coalesce(summed_until, 0)), longest_run_seconds, pruned_until, sample_until FROM mirror.usage_state, mirror.history);"
                               "DELETE FROM archived_run WHERE NOT " OUTSIDE_SPAN ";"
                               "INSERT OR IGNORE INTO archived_run SELECT job_id, submitted_at, ended_at FROM mirror.job INDEXED BY job_ended WHERE is_over AND started_at IS NOT NULL"
                               " AND ended_at > (SELECT summed_until FROM archive_state) UNION ALL SELECT job_id, submitted_at, ended_at FROM mirror.job INDEXED BY job_ended"
                               " WHERE is_over AND started_at IS NOT NULL AND ended_at < (SELECT summed_from FROM archive_state);";

/* Accounting is read on from where the copy ends, and back from there. All days count as changed, for the sake of an
 * older copy that a restore may bring. */
static const char fill_script[] =
    "DELETE FROM job; DELETE FROM job_pruned; DELETE FROM gpu_reading; DELETE FROM usage_day; DELETE FROM efficiency_day;"
    "DELETE FROM cluster_load; DELETE FROM share_day; DELETE FROM summed_run; DELETE FROM kept_gpu_use;"
    "INSERT INTO usage_day SELECT * FROM portal.archived_usage_day;"
    "INSERT INTO efficiency_day SELECT * FROM portal.archived_efficiency_day;"
    "INSERT INTO cluster_load SELECT * FROM portal.archived_cluster_load;"
    "INSERT INTO share_day SELECT * FROM portal.archived_share_day;"
    "INSERT INTO summed_run SELECT * FROM portal.archived_run;"
    "INSERT INTO kept_gpu_use SELECT * FROM portal.archived_gpu_use;"
    "REPLACE INTO changed_day SELECT day, (SELECT stamp + 1 FROM portal.archive_state) FROM changed_day UNION SELECT 0, stamp + 1 FROM portal.archive_state;"
    "UPDATE usage_state SET (lineage, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until) ="
    " (SELECT lineage, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until FROM portal.archive_state);"
    "UPDATE history SET (first_at, last_at) = (SELECT max(summed_from, summed_until), max(summed_from, summed_until) FROM usage_state);";

/* A mirror of the same lineage that is behind the copy is an old file that someone has put back. */
static bool check_is_ahead(struct ctx *c, bool *is_ahead)
{
    return db_one(
        c,
        "SELECT NOT EXISTS (SELECT 1 FROM archive_state, mirror.usage_state WHERE archive_state.lineage <> usage_state.lineage"
        " OR stamp > (SELECT coalesce(max(stamp), 0) FROM mirror.changed_day))",
        IN(), OUT(is_ahead));
}

/* The mirror's writers do not wait for the disk. After a power cut it must not be behind the copy. */
static bool sync_mirror(struct ctx *c)
{
    int log = file_own(c, open(CONCAT(c, portal.mirror_path, "-wal"), O_RDONLY | O_CLOEXEC));

    return log < 0 || fdatasync(log) == 0 || fail_errno(c, E_UNAVAILABLE, "Cannot sync %s", portal.mirror_path);
}

static bool save(struct ctx *c)
{
    bool is_ahead;

    return check_is_ahead(c, &is_ahead) && (!is_ahead || (db_script(c, save_script) && sync_mirror(c)));
}

bool archive_save(struct ctx *c)
{
    return tx_begin(c) && tx_end(c, save(c));
}

/* Runs from before accounting's reach do not come back, so a part of one of those days can no longer be counted. */
static bool fill(struct ctx *c)
{
    return db_script(c, fill_script)
        && db_run(
               c,
               "UPDATE usage_state SET pruned_until = max(pruned_until, unixepoch() - :reach) WHERE summed_from < unixepoch() - :reach - 86400",
               IN(historian_reach_seconds()));
}

static bool fill_mirror(struct ctx *c)
{
    struct ctx step = ctx_child(c);

    log_info("Filling the mirror with the history that the database keeps");
    return ctx_return(c, &step,
                      db_open(&step, portal.mirror_path, false)
                          && db_attach_read_only(&step, portal.database_path, "portal") && tx_begin(&step)
                          && tx_end(&step, fill(&step)));
}

bool archive_start(struct ctx *c)
{
    bool is_ahead;

    return check_is_ahead(c, &is_ahead) && (is_ahead || fill_mirror(c)) && archive_save(c);
}

static bool save_now(struct ctx *c, void *state)
{
    if (!archive_save(c))
        log_warning("Cannot save the history of usage: %s", recover(c).message);
    return true;
}

struct worker archivist = WORKER(.round = save_now, .period_ms = 60000);
