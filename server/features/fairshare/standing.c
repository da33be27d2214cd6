#include "server/features/fairshare/standing.h"

#include "base/clock.h"
#include "db/changes.h"
#include "db/db.h"
#include "server/core/mirror/history.h"
#include "server/features/fairshare/fairshare.h"
#include "slurm/shares.h"

#include <math.h>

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

bool standing_read_groups(struct ctx *c, json_t **groups)
{
    return db_rows(c, "SELECT * FROM group_standing ORDER BY rank NULLS LAST, name", IN(), groups);
}

static bool read_groups_by_name(struct ctx *c, const void *unused, void **value)
{
    json_t *by_name = *value = j_object(c), *groups, *group;
    size_t i;

    if (!standing_read_groups(c, &groups))
        return false;
    json_array_foreach (groups, i, group)
        j_set(by_name, j_text(group, "name"), group);
    return true;
}

bool standing_my_names(struct ctx *c, json_t **names)
{
    return db_column(c, "SELECT name FROM team WHERE id IN my_team ORDER BY name", IN(), names);
}

json_t *standing_as_seen(struct ctx *c, json_t *group, const json_t *my_names)
{
    bool is_mine = j_includes(my_names, j_text(group, "name"));
    json_t *copy = j_own(c, json_copy(group));

    j_set(copy, "is_mine", is_mine);
    j_set(copy, "can_open", (bool)(is_mine || c->actor.is_admin));
    return copy;
}

/* Ranks make each group's standing depend on all the others. */
static bool share_groups(struct ctx *c, json_t **by_name, json_t **my_names)
{
    return db_share(c, (struct shared){"standing by name", read_groups_by_name}, by_name)
        && standing_my_names(c, my_names);
}

bool standing_of_group(struct ctx *c, const char *name, json_t **group)
{
    json_t *by_name, *mine;

    if (!share_groups(c, &by_name, &mine))
        return false;
    *group = json_object_get(by_name, name) ? standing_as_seen(c, json_object_get(by_name, name), mine) : NULL;
    return true;
}

bool fairshare_of_my_groups(struct ctx *c, json_t **groups)
{
    json_t *by_name, *mine, *name;
    size_t i;

    if (!share_groups(c, &by_name, &mine))
        return false;
    *groups = j_array(c);
    json_array_foreach (mine, i, name)
        if (json_object_get(by_name, json_string_value(name)))
            j_push(*groups, standing_as_seen(c, json_object_get(by_name, json_string_value(name)), mine));
    return true;
}

/* Someone with an association for each partition has their usage added up, and their best factor. */
bool standing_add_members(struct ctx *c, json_t *group)
{
    json_t *members;

    if (!db_rows(c,
                 "SELECT username, max(factor) AS factor, iif(shares >= 0, shares, NULL) AS shares,"
                 " sum(raw_usage) AS raw_usage, effective_usage, total(raw_usage) / nullif(:raw_usage, 0) AS part"
                 " FROM mirror.share WHERE account = :name AND username <> '' AND :can_open GROUP BY username"
                 " ORDER BY 4 DESC, username",
                 IN(j_int(group, "raw_usage"), j_text(group, "name"), j_bool(group, "can_open")), &members))
        return false;
    j_set(group, "members", members);
    return true;
}

bool standing_history(struct ctx *c, const char *group, json_t **days)
{
    return db_rows(c,
                   "SELECT day_at, cluster_share, used, is_sample FROM mirror.share_day WHERE account = :group"
                   " AND day_at BETWEEN :now - :seconds AND :now ORDER BY day_at",
                   IN(group, NAMED(seconds, (SHARE_HISTORY_DAYS + 1) * DAY)), days);
}

bool standing_above(struct ctx *c, const char *group, json_t **accounts)
{
    return db_rows(c,
                   "SELECT name, cluster_share, coalesce(normalized_usage, 0.0) AS used,"
                   " coalesce(normalized_usage > cluster_share, 0) AS is_over FROM account_above"
                   " JOIN mirror.share ON account = name AND username = '' WHERE name <> :group AND parent <> ''"
                   " AND pool = name ORDER BY depth DESC",
                   IN(group), accounts);
}

/* As sshare prints a figure. */
static const char *figure_text(struct ctx *c, const json_t *figure)
{
    double value = json_number_value(figure);

    return !json_is_number(figure) ? "" : value >= 1e300 ? "inf" : text_of_fixed(c, value, 6);
}

bool standing_raw(struct ctx *c, const char *group, json_t **rows)
{
    static const char *const figures[] = {"normalized_shares", "normalized_usage", "effective_usage", "factor",
                                          "level"};
    json_t *row;
    size_t i;

    if (!db_rows(c,
                 "SELECT account, username, partition, substr('· · · · · · · · ', 1,"
                 " 2 * (username <> '') + 2 * (SELECT depth FROM mirror.share AS own"
                 " WHERE own.account = share.account AND own.username = '')) AS indent, iif(shares >= 0, shares,"
                 " iif(shares = :shares_of_parent, 'parent', '')) AS shares, raw_usage, normalized_shares,"
                 " normalized_usage, effective_usage, factor, min(level, 1e300) AS level,"
                 " (SELECT group_concat((value ->> 'tres') || '=' || (value ->> 'limit_minutes'))"
                 " FROM json_each(budgets_json)) AS budgets FROM mirror.share WHERE id IN (SELECT id"
                 " FROM mirror.share WHERE account = :group UNION SELECT id FROM mirror.share WHERE username = ''"
                 " AND (:group = '' OR account IN account_above)) ORDER BY id",
                 IN(SHARES_OF_PARENT, group), rows))
        return false;
    json_array_foreach (*rows, i, row)
        for (size_t n = 0; n < COUNT(figures); n++)
            j_set(row, figures[n], figure_text(c, j_get(row, figures[n])));
    return true;
}

const char *percent_text(struct ctx *c, double part)
{
    double percent = 100 * part;

    if (percent > 0 && percent < 0.05)
        return "under 0.1%";
    return CONCAT(c, text_of_fixed(c, percent, round(percent * 10) == 10 * round(percent) ? 0 : 1), "%");
}

void standing_add_words(struct ctx *c, json_t *rows)
{
    static const char *const parts[] = {"cluster_share", "used", "part", "used_if_stopped", "used_if_continuing"};
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        for (const char *const *key = parts; key < parts + COUNT(parts); key++) {
            json_t *value = j_get(row, *key);

            j_set(row, CONCAT(c, *key, "_text"),
                  json_is_number(value) ? percent_text(c, json_number_value(value)) : "");
            if (json_is_number(value))
                j_set(row, CONCAT(c, *key, "_percent"), round(1000 * json_number_value(value)) / 10);
        }
    }
}
