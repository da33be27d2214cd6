#include "server/usage/hours.h"

#include "base/clock.h"
#include "db/db.h"

#define VALUES(selection) (selection)->scopes, (selection)->is_cluster, (selection)->to, (selection)->from

/* The finished runs that were going between two times. */
#define RUNS_DURING(start, end)                                                                                        \
    "SELECT id FROM mirror.job INDEXED BY job_ended WHERE is_over AND started_at IS NOT NULL AND started_at < " end    \
    " AND ended_at BETWEEN " start " AND " end " + (SELECT longest_run_seconds FROM mirror.usage_state)"
#define FIRST_WHOLE_DAY "((:from + 86399) / 86400)"
#define AFTER_WHOLE_DAYS "(:to / 86400)"

/* clang-format off */
/* `used` has the columns of usage_day. */
#define WITH_USED \
    "WITH scopes AS (SELECT value FROM json_each(:scopes))," \
    " slice AS (SELECT account, day, iif(:is_cluster, account, username) AS part, partition, gpu_type, gpus, cpus," \
    "  max(min(ends_at, :to) - max(begins_at, :from), 0) AS seconds, wait_seconds AS wait," \
    "  is_start AND started_at >= :from AND started_at < :to AS starts FROM mirror.job_day WHERE id IN (" \
    "   SELECT id FROM mirror.job INDEXED BY job_accruing WHERE NOT is_over AND started_at IS NOT NULL" \
    "    AND NOT is_lost AND (:is_cluster OR account IN scopes)" \
    "   UNION ALL " RUNS_DURING(":from", FIRST_WHOLE_DAY " * 86400") " AND :from % 86400" \
    "   UNION ALL " RUNS_DURING(AFTER_WHOLE_DAYS " * 86400", ":to") " AND :to % 86400" \
    "  ) AND (:is_cluster OR +account IN scopes) AND (NOT is_over OR day < " FIRST_WHOLE_DAY \
    "  OR day >= " AFTER_WHOLE_DAYS "))," \
    " used AS (SELECT iif(:is_cluster, part, scope) AS account, day, part, partition, gpu_type, gpu_seconds," \
    "  cpu_seconds, starts, wait_seconds, within_minute, within_10_minutes, within_hour, within_6_hours, within_day" \
    "  FROM mirror.usage_day WHERE scope IN scopes AND day >= " FIRST_WHOLE_DAY " AND day < " AFTER_WHOLE_DAYS \
    "  AND (gpu_seconds OR cpu_seconds OR starts)" \
    "  UNION ALL SELECT account, day, part, partition, gpu_type, gpus * seconds, cpus * seconds, starts, starts * wait," \
    "  starts * (wait < 60), starts * (wait < 600), starts * (wait < 3600), starts * (wait < 21600)," \
    "  starts * (wait < 86400) FROM slice WHERE seconds OR starts) "

#define GPU_HOURS "round(total(gpu_seconds) / 3600, 6)"
#define CPU_HOURS "round(total(cpu_seconds) / 3600, 6)"
#define STARTS "coalesce(sum(starts), 0)"
#define MEAN_WAIT "sum(wait_seconds) / nullif(sum(starts), 0)"
#define SUMS GPU_HOURS " AS gpu_hours, " CPU_HOURS " AS cpu_hours, " STARTS " AS jobs_started, " \
    MEAN_WAIT " AS mean_wait_seconds"
#define DATE "date(day * 86400, 'unixepoch')"

#define SUMS_BY(key, value, column, order) \
    "(SELECT json_group_array(json_object('" key "', label, 'gpu_hours', gpu_hours, 'cpu_hours', cpu_hours," \
    " 'jobs_started', jobs_started, 'mean_wait_seconds', mean_wait_seconds)) FROM (SELECT " value " AS label, " SUMS \
    " FROM used GROUP BY " column " ORDER BY " order "))"
#define MOST_FIRST "gpu_hours DESC, cpu_hours DESC, label"
#define WAITS(limit, jobs) "json_object('under_seconds', " limit ", 'jobs', coalesce(sum(" jobs "), 0))"

/* One statement, so that the parts add up even while jobs run. */
#define SUMMARY \
    WITH_USED "SELECT " SUMS ", " \
    SUMS_BY("date", DATE, "day", "day") " AS days_json, " \
    SUMS_BY("name", "part", "part", MOST_FIRST) " AS parts_json, " \
    SUMS_BY("name", "partition", "partition", MOST_FIRST) " AS partitions_json, " \
    "(SELECT json_group_array(json_object('name', name, 'gpu_hours', gpu_hours)) FROM (SELECT nullif(gpu_type, '')" \
    " AS name, " GPU_HOURS " AS gpu_hours FROM used GROUP BY gpu_type HAVING gpu_hours ORDER BY gpu_hours DESC))" \
    " AS gpu_types_json, json_array(" \
    WAITS("60", "within_minute") ", " \
    WAITS("600", "within_10_minutes - within_minute") ", " \
    WAITS("3600", "within_hour - within_10_minutes") ", " \
    WAITS("21600", "within_6_hours - within_hour") ", " \
    WAITS("86400", "within_day - within_6_hours") ", " \
    WAITS("NULL", "starts - within_day") ") AS waits_json FROM used"
/* clang-format on */

/* Part of a day can only be counted from the rows of its jobs. */
static bool check_cut(struct ctx *c, const char *field, int64_t time, int64_t needed_from)
{
    int64_t pruned_until;

    return !(time % DAY)
        || (db_one(c, "SELECT pruned_until FROM mirror.usage_state", IN(), OUT(&pruned_until))
            && (!pruned_until || pruned_until < needed_from
                || fail_field(c, field, "Until %s only the sums of whole days are kept. Give a date without a time.",
                              clock_format(c, pruned_until, "%F"))));
}

static bool check_cuts(struct ctx *c, const struct selection *selection)
{
    int64_t last_day_begins = selection->to / DAY * DAY;

    return check_cut(c, "from", selection->from, selection->from)
        && check_cut(c, "to", selection->to, last_day_begins > selection->from ? last_day_begins : selection->from);
}

bool hours_summary(struct ctx *c, const struct selection *selection, json_t **summary)
{
    return check_cuts(c, selection) && db_row(c, SUMMARY, IN(VALUES(selection)), summary);
}

bool hours_by_step(struct ctx *c, const struct selection *selection, int64_t step_days, const json_t *names,
                   json_t **rows)
{
    return db_rows(c,
                   WITH_USED "SELECT (day - :from / 86400) / ? AS step, coalesce(named.key, -1) AS part, " SUMS
                             " FROM used LEFT JOIN (SELECT key, value FROM json_each(?) LIMIT 100) AS named"
                             " ON named.value = used.part GROUP BY 1, 2",
                   IN(VALUES(selection), step_days, j_dump(c, names)), rows);
}

bool hours_in_detail(struct ctx *c, const struct selection *selection, json_t **rows)
{
    return db_rows(c,
                   WITH_USED
                   "SELECT " DATE " AS date, account AS 'group', part AS member, partition, gpu_type, " SUMS
                   " FROM used GROUP BY day, part, partition, gpu_type ORDER BY day, part, partition, gpu_type",
                   IN(VALUES(selection)), rows);
}

bool hours_groups(struct ctx *c, const struct selection *selection, json_t **groups)
{
    return check_cuts(c, selection)
        && db_rows(c,
                   WITH_USED "SELECT account AS name, min(day) AS first_day, max(day) AS last_day FROM used"
                             " GROUP BY account ORDER BY account",
                   IN(VALUES(selection)), groups);
}
