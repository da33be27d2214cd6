#include "server/fairshare/standing.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/fairshare/watcher.h"
#include "server/groups/groups.h"

#include <math.h>

#define OWN_ROW(name) "mirror.share AS own ON own.account = " name " AND own.username = ''"
#define POOL_ROW "mirror.share AS pool ON pool.account = own.pool AND pool.username = ''"
#define POOL_USED "iif(pool.parent = '', 1.0, coalesce(pool.normalized_usage, 0.0))"
#define WITH_ABOVE                                                                                                     \
    "WITH RECURSIVE above(name) AS (SELECT :group UNION SELECT parent FROM mirror.share JOIN above ON account = name"  \
    " WHERE username = '') "
#define FIGURE(column) "iif(" column " ISNULL, '', iif(" column " > 1e300, 'inf', format('%.6f', " column ")))"

bool standing_reading(struct ctx *c, struct reading *reading)
{
    const char *settings;

    *reading = (struct reading){0};
    if (!db_one(c, "SELECT settings_json, read_at, usage_at, error FROM mirror.share_reading", IN(),
                OUT(&settings, &reading->read_at, &reading->usage_at, &reading->error))
        || (settings && !j_parse(c, bytes_of(settings), &reading->settings)))
        return false;
    reading->is_off = text_equal(j_text(reading->settings, "algorithm"), "off");
    return true;
}

bool standing_of_groups(struct ctx *c, const char *only, json_t **groups)
{
    return db_rows(c,
                   "SELECT * FROM (SELECT name, team.id IN " MY_TEAMS " AS is_mine, :admin OR team.id IN " MY_TEAMS
                   " AS can_open,"
                   " own.parent, nullif(own.pool, name) AS shares_of, iif(own.shares >= 0, own.shares, NULL) AS shares,"
                   " own.normalized_shares, own.raw_usage, own.normalized_usage, own.effective_usage, own.factor,"
                   " iif(own.level < 1e300, own.level, NULL) AS level, own.cluster_share,"
                   " iif(pool.id, " POOL_USED ", NULL) AS used,"
                   " CASE WHEN own.cluster_share ISNULL THEN 'unknown'"
                   " WHEN (SELECT settings_json ->> 'algorithm' FROM mirror.share_reading) = 'off' THEN 'off'"
                   " WHEN " POOL_USED " > own.cluster_share THEN 'over' WHEN " POOL_USED " > 0 THEN 'under'"
                   " ELSE 'unused' END AS standing,"
                   " iif(own.best_factor NOTNULL, rank() OVER (ORDER BY own.best_factor DESC), NULL) AS rank,"
                   " count(own.best_factor) OVER () AS ranked_groups"
                   " FROM team LEFT JOIN " OWN_ROW("name") " LEFT JOIN " POOL_ROW
                                                           ") WHERE ? IN ('', name) ORDER BY rank NULLS LAST, name",
                   IN(only), groups);
}

/* Someone with an association for each partition has their usage added up, and their best factor. */
bool standing_add_members(struct ctx *c, json_t *group)
{
    json_t *members;

    if (!db_rows(c,
                 "SELECT username, max(factor) AS factor, iif(shares >= 0, shares, NULL) AS shares,"
                 " sum(raw_usage) AS raw_usage, effective_usage, total(raw_usage) / nullif(?, 0) AS part"
                 " FROM mirror.share WHERE account = ? AND username <> '' AND ? GROUP BY username"
                 " ORDER BY 4 DESC, username",
                 IN(j_int(group, "raw_usage"), j_text(group, "name"), j_bool(group, "can_open")), &members))
        return false;
    j_set(group, "members", members);
    return true;
}

bool standing_history(struct ctx *c, const char *group, json_t **days)
{
    return db_rows(c,
                   "SELECT day_at, cluster_share, used, is_sample FROM mirror.share_day WHERE account = ?"
                   " AND day_at BETWEEN :now - ? AND :now ORDER BY day_at",
                   IN(group, (HISTORY_DAYS + 1) * DAY), days);
}

bool standing_above(struct ctx *c, const char *group, json_t **accounts)
{
    return db_rows(c,
                   WITH_ABOVE "SELECT name, cluster_share, coalesce(normalized_usage, 0.0) AS used,"
                              " coalesce(normalized_usage > cluster_share, 0) AS is_over FROM above JOIN " OWN_ROW(
                                  "name") " WHERE name <> :group AND parent <> '' AND pool = name ORDER BY depth DESC",
                   IN(group), accounts);
}

bool standing_raw(struct ctx *c, const char *group, json_t **rows)
{
    /* clang-format off */
    return db_rows(c,
        WITH_ABOVE "SELECT account, username, partition, substr('· · · · · · · · ', 1, 2 * (username <> '') + 2 * ("
        " SELECT depth FROM mirror.share AS own WHERE own.account = share.account AND own.username = '')) AS indent,"
        " iif(shares >= 0, shares, iif(shares = ?, 'parent', '')) AS shares, raw_usage,"
        FIGURE("normalized_shares") " AS normalized_shares, " FIGURE("normalized_usage") " AS normalized_usage,"
        FIGURE("effective_usage") " AS effective_usage, " FIGURE("factor") " AS factor, " FIGURE("level") " AS level,"
        " (SELECT group_concat((value ->> 'tres') || '=' || (value ->> 'limit_minutes')) FROM json_each(budgets_json))"
        " AS budgets FROM mirror.share"
        " WHERE id IN (SELECT id FROM mirror.share WHERE account = :group"
        " UNION SELECT id FROM mirror.share WHERE username = '' AND (:group = '' OR account IN above)) ORDER BY id",
        IN(group, SHARES_OF_PARENT), rows);
    /* clang-format on */
}

const char *percent_text(struct ctx *c, double part)
{
    double percent = 100 * part;

    if (percent > 0 && percent < 0.05)
        return "under 0.1%";
    return text_format(c, "%.*f%%", round(percent * 10) == 10 * round(percent) ? 0 : 1, percent);
}

void standing_add_words(struct ctx *c, json_t *rows)
{
    static const char *const parts[] = {"cluster_share", "used", "part", "used_if_stopped", "used_if_continuing"};
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        for (const char *const *key = parts; key < parts + COUNT(parts); key++) {
            json_t *value = j_get(row, *key);

            j_set(row, text_format(c, "%s_text", *key),
                  json_is_number(value) ? percent_text(c, json_number_value(value)) : "");
            if (json_is_number(value))
                j_set(row, text_format(c, "%s_percent", *key), round(1000 * json_number_value(value)) / 10);
        }
    }
}
