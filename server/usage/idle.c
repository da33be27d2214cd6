#include "server/usage/idle.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/notifications/owner.h"
#include "server/people/people.h"
#include "server/usage/settings.h"
#include "slurm/hostlist.h"
#include "slurm/tres.h"

#include <math.h>

enum { IDLE_BELOW_PERCENT = 2, JOBS_IN_MAIL = 10 };

int64_t idle_stale_seconds(void)
{
    return 3 * usage_config.interval_seconds + 2 * MINUTE;
}

/* Slurm numbers MIG instances, and the exporter the GPUs that hold them, so one's index is not the other's. */
static bool has_instances(struct ctx *c, const json_t *readings, const char *node)
{
    return json_object_get(j_get(readings, "instances"), text_format(c, "%.*s/", (int)strcspn(node, "."), node));
}

/* Those that the exporter marks with the job's id, or else those that Slurm says it holds. */
static json_t *devices_of(struct ctx *c, const json_t *job, const json_t *percents, const json_t *memories)
{
    json_t *devices = j_array(c), *nodes = hostlist_expand(c, j_text(job, "nodes")), *index;
    json_t *marked = json_object_get(j_get(percents, "jobs"), j_text(job, "job_id"));
    char **details = text_split(c, j_text(job, "gpu_detail"), ';');
    size_t i;

    if (marked)
        return marked;
    for (size_t node = 0; details[node] && node < json_array_size(nodes); node++) {
        const char *name = json_string_value(json_array_get(nodes, node));
        if (has_instances(c, percents, name) || has_instances(c, memories, name))
            continue;
        json_t *indexes = tres_gpu_indexes(c, details[node]);

        json_array_foreach (indexes, i, index)
            j_push(devices,
                   text_format(c, "%.*s/%" PRId64, (int)strcspn(name, "."), name, (int64_t)json_integer_value(index)));
    }
    return devices;
}

static bool record_job(struct ctx *c, const json_t *job, const json_t *percents, const json_t *memories, int64_t now)
{
    json_t *devices = devices_of(c, job, percents, memories), *device;
    double sum = 0, count = 0, memory_bytes = -1;
    size_t i;

    json_array_foreach (devices, i, device) {
        const json_t *percent = json_object_get(j_get(percents, "devices"), json_string_value(device));
        const json_t *memory = json_object_get(j_get(memories, "devices"), json_string_value(device));

        if (!percent)
            continue;
        sum += json_number_value(percent);
        count++;
        memory_bytes = memory ? fmax(memory_bytes, json_number_value(memory)) : memory_bytes;
        if (!db_run(c,
                    "INSERT INTO gpu_reading VALUES (?, ?, :percent, iif(:percent < ?, :at, NULL), :at)"
                    " ON CONFLICT DO UPDATE SET percent = excluded.percent, read_at = :at, idle_since = iif("
                    "excluded.idle_since IS NULL OR read_at < :at - ?, excluded.idle_since, coalesce(idle_since, :at))",
                    IN(j_int(job, "id"), json_string_value(device), json_number_value(percent), IDLE_BELOW_PERCENT, now,
                       idle_stale_seconds())))
            return false;
    }
    return count == 0
        || db_run(c,
                  "UPDATE job SET gpu_percent = (coalesce(gpu_percent, 0) * gpu_readings + ?) / (gpu_readings + 1),"
                  " gpu_readings = gpu_readings + 1,"
                  " gpu_memory_bytes = nullif(max(coalesce(gpu_memory_bytes, -1), ?), -1) WHERE id = ?",
                  IN(sum / count, (int64_t)memory_bytes, j_int(job, "id")));
}

/* At first, the exporter's figure is still that of the GPU's last job. */
static bool record_all(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now)
{
    json_t *jobs, *job;
    size_t i;

    if (!db_rows(c,
                 "SELECT id, CAST(job_id AS TEXT) AS job_id, nodes, gpu_detail FROM job INDEXED BY job_running"
                 " WHERE state = 'RUNNING' AND NOT is_lost AND gpus AND started_at <= ?",
                 IN(now - usage_config.interval_seconds), &jobs))
        return false;
    json_array_foreach (jobs, i, job) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, record_job(&step, job, percents, memories, now)))
            return false;
    }
    return db_run(c, "DELETE FROM gpu_reading WHERE read_at <> ?", IN(now));
}

bool idle_record(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now)
{
    return tx_begin(c) && tx_end(c, record_all(c, percents, memories, now));
}

static const char *describe_jobs(struct ctx *c, const json_t *jobs)
{
    struct buffer text = buffer_new(c);
    size_t count = json_array_size(jobs);

    for (size_t i = 0; i < count && i < JOBS_IN_MAIL; i++) {
        const json_t *job = json_array_get(jobs, i);

        buffer_format(&text, "Job %s has not used %" PRId64 " of its %" PRId64 " GPU%s for %s:\n%s/jobs/%s\n\n",
                      j_text(job, "label"), j_int(job, "idle"), j_int(job, "gpus"), j_int(job, "gpus") == 1 ? "" : "s",
                      clock_duration(c, j_int(job, "seconds")), site.url, j_text(job, "label"));
    }
    if (count > JOBS_IN_MAIL)
        buffer_format(&text, "There are %zu more: %s/usage/efficiency\n\n", count - JOBS_IN_MAIL, site.url);
    buffer_add(&text, "An idle GPU counts against the group's fair share as much as a busy one, and nobody else can "
                      "have it. If the job is stuck or finished, cancel it.");
    return text.data;
}

static bool tell_about(struct ctx *c, const json_t *holder)
{
    const char *user = j_text(holder, "username"), *group = j_text(holder, "account");
    const char *text = describe_jobs(c, j_get(holder, "jobs"));
    json_t *people, *id;
    size_t i;

    if (!db_run(c, "REPLACE INTO idle_notice VALUES (?, ?, :now)", IN(user, group))
        || !db_column(c,
                      "SELECT id FROM person WHERE state = 'active' AND ((username = ? AND uid IS NOT NULL) OR id IN"
                      " (SELECT person_id FROM member JOIN team ON team.id = team_id WHERE role = 'lead'"
                      " AND team.name = ? AND gid IS NOT NULL))",
                      IN(user, group), &people))
        return false;
    json_array_foreach (people, i, id) {
        struct owner reader;

        if (!owner_get(c, json_integer_value(id), &reader)
            || (!reader.is_unsubscribed
                && !people_mail(c, reader.id, text_format(c, "Jobs of %s in %s hold idle GPUs", user, group), text)))
            return false;
    }
    return true;
}

bool idle_tell(struct ctx *c)
{
    json_t *holders, *holder;
    size_t i;

    if (!db_rows(c,
                 "SELECT username, account, json_group_array(json_object('label', label, 'gpus', gpus, 'idle', idle,"
                 " 'seconds', seconds)) AS jobs_json FROM (SELECT username, account, label, gpus, " IDLE_GPUS
                 " AS idle, " IDLE_SECONDS " AS seconds FROM " FRESH_READINGS " GROUP BY job.id HAVING idle) AS found"
                 " WHERE NOT EXISTS (SELECT 1 FROM idle_notice WHERE username = found.username"
                 " AND account = found.account AND told_at > :now - 86400) GROUP BY username, account",
                 IN(IDLE_VALUES), &holders))
        return false;
    json_array_foreach (holders, i, holder)
        if (!tx_begin(c) || !tx_end(c, tell_about(c, holder)))
            return false;
    return true;
}
