/* No label holds a name or anything else that a user typed. */
#include "server/features/operations/operations.h"

#include "base/file.h"
#include "db/db.h"
#include "server/core/http/traffic.h"
#include "server/core/portal/portal.h"

#include <sys/statvfs.h>

static int64_t started_at;

bool metrics_start(struct ctx *c)
{
    started_at = clock_now();
    return true;
}

static void begin(struct buffer *out, const char *name, const char *type, const char *meaning)
{
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, meaning, name, type);
}

static void gauge(struct buffer *out, const char *name, const char *meaning, int64_t value)
{
    begin(out, name, "gauge", meaning);
    buffer_format(out, "%s %" PRId64 "\n", name, value);
}

/* A sample for each of the states, so that one with no rows reads 0. */
static void gauge_by_state(struct buffer *out, const char *name, const char *meaning, const char *states,
                           json_t *counts)
{
    begin(out, name, "gauge", meaning);
    for (char **state = text_split(out->c, states, ' '); *state; state++)
        buffer_format(out, "%s{state=\"%s\"} %" PRId64 "\n", name, *state, j_int(counts, *state));
}

static void write_traffic(struct buffer *out)
{
    static const char *const pools[POOL_COUNT] = {
        [QUICK] = "quick",     [SEARCHES] = "searches", [WAITS] = "waits",        [HASHES] = "hashes",
        [OUTSIDE] = "outside", [LONG] = "long",         [REFRESHES] = "refreshes"};
    static const char name[] = "gatehouse_http_request_duration_seconds";

    begin(out, "gatehouse_http_requests_total", "counter", "Requests answered, by class of status.");
    for (int class = 2; class < STATUS_CLASSES; class ++)
        buffer_format(out, "gatehouse_http_requests_total{code=\"%dxx\"} %" PRId64 "\n", class,
                      (int64_t)traffic.by_status_class[class]);
    begin(out, name, "histogram", "Time spent in a handler, by pool of threads.");
    for (int pool = 0; pool < POOL_COUNT; pool++) {
        int64_t count = 0;

        for (int i = 0; i < TRAFFIC_BUCKETS; i++) {
            count += traffic.by_pool[pool].buckets[i];
            buffer_format(out, "%s_bucket{pool=\"%s\",le=\"%s\"} %" PRId64 "\n", name, pools[pool],
                          i < TRAFFIC_BUCKETS - 1 ? text_format(out->c, "%g", (double)traffic_bounds_ms[i] / 1000)
                                                  : "+Inf",
                          count);
        }
        buffer_format(out, "%s_sum{pool=\"%s\"} %.3f\n%s_count{pool=\"%s\"} %" PRId64 "\n", name, pools[pool],
                      (double)traffic.by_pool[pool].total_ms / 1000, name, pools[pool], count);
    }
}

static bool write_work(struct ctx *c, struct buffer *out)
{
    json_t *row;

    if (!db_row(c,
                "SELECT (SELECT json_group_object(state, n) FROM (SELECT count(*) AS n,  iif(state = 'pending'"
                " AND error IS NOT NULL, 'retrying', state) AS state FROM task_progress task"
                " GROUP BY 2)) AS tasks_json, (SELECT json_group_object(state, n)"
                " FROM (SELECT state, count(*) AS n FROM person GROUP BY 1)) AS people_json, (SELECT count(*)"
                " FROM request WHERE state = 'pending') AS requests, (SELECT made_at"
                " FROM last_backup) AS backup, read_at AS contact, error IS NULL AND read_at > :now - 30 AS up,"
                " json_object('running', (SELECT count(*) FROM mirror.job INDEXED BY job_running"
                " WHERE state = 'RUNNING' AND NOT is_lost), 'pending', (SELECT sum(task_count)"
                " FROM mirror.job INDEXED BY job_waiting WHERE state = 'PENDING' AND NOT is_lost)) AS jobs_json"
                " FROM mirror.contact",
                IN(), &row))
        return false;
    gauge_by_state(out, "gatehouse_tasks", "Work that the portal still has to do.", "pending retrying failed",
                   j_get(row, "tasks"));
    gauge_by_state(out, "gatehouse_people", "People.", "applicant provisioning active suspended closed",
                   j_get(row, "people"));
    gauge_by_state(out, "gatehouse_jobs", "Jobs in Slurm's queue.", "pending running", j_get(row, "jobs"));
    gauge(out, "gatehouse_requests_pending", "Requests that wait for a decision.", j_int(row, "requests"));
    gauge(out, "gatehouse_slurm_up", "1 if Slurm answered the last read, within 30 seconds.", j_int(row, "up"));
    gauge(out, "gatehouse_slurm_read_timestamp_seconds", "When Slurm last answered.", j_int(row, "contact"));
    gauge(out, "gatehouse_backup_timestamp_seconds", "When the last backup was made, or 0.", j_int(row, "backup"));
    return true;
}

static int64_t size_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_size : 0;
}

static bool write_resources(struct ctx *c, struct buffer *out)
{
    int64_t resident_pages;
    struct statvfs disk;
    struct bytes pages;

    if (statvfs(portal.data_folder, &disk) != 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot look at %s", portal.data_folder);
    if (!file_read(c, AT_FDCWD, "/proc/self/statm", 4096, &pages))
        return false;
    if (text_to_int(text_split(c, pages.data, ' ')[1], &resident_pages))
        gauge(out, "process_resident_memory_bytes", "Memory in use.", resident_pages * sysconf(_SC_PAGESIZE));
    gauge(out, "process_start_time_seconds", "When the portal started.", started_at);
    gauge(out, "gatehouse_database_bytes", "The size of gatehouse.db.", size_of(portal.database_path));
    gauge(out, "gatehouse_mirror_bytes", "The size of mirror.db.", size_of(portal.mirror_path));
    gauge(out, "gatehouse_disk_free_bytes", "Room in the data folder.", (int64_t)(disk.f_bavail * disk.f_frsize));
    return true;
}

bool metrics_write(struct ctx *c, struct buffer *out)
{
    begin(out, "gatehouse_build_info", "gauge", "The portal's version.");
    buffer_add(out, "gatehouse_build_info{version=\"" GATEHOUSE_VERSION "\"} 1\n");
    write_traffic(out);
    return write_work(c, out) && write_resources(c, out);
}
