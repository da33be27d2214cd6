#include "server/storage/views.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/charts/charts.h"
#include "server/storage/usage.h"

enum { FORECAST_DAYS = 365 };

/* The rate is that since the oldest reading of the last two weeks. */
#define SELECT_SPACES(columns)                                                                                          \
    "SELECT space.id, space.kind, space.name, path, space.state, username AS owner, team.name AS 'group', used_bytes,"  \
    " " SPACE_LIMIT " AS limit_bytes, base_bytes, iif(limits_files, used_files, NULL) AS used_files,"                   \
    " iif(limits_files, nullif(limit_files, 0), NULL) AS limit_files, ends_at, space.read_at, is_enforced, is_drifted," \
    " skipped_files, found_limit_bytes, space.state = 'making' OR " SPACE_IS_SYNCING                                    \
    " AS is_applying, owner_id = :me AS is_owner,"                                                                      \
    " (SELECT max(id) FROM request WHERE request.state = 'pending' AND request.kind = 'storage'"                        \
    " AND details ->> 'space_id' = space.id AND (:admin OR person_id = :me)) AS pending_request_id,"                    \
    " (SELECT (space.used_bytes - space_day.used_bytes) / (:now / 86400 - day) FROM space_day"                          \
    " WHERE space_id = space.id AND day BETWEEN :now / 86400 - 14 AND :now / 86400 - 1 ORDER BY day LIMIT 1)"           \
    " AS growth_bytes_per_day" columns " FROM space JOIN volume USING (kind)"                                           \
    " LEFT JOIN person ON person.id = owner_id LEFT JOIN team ON team.id = team_id WHERE " SPACE_IS_VISIBLE

static void add_standing(struct ctx *c, json_t *space)
{
    int64_t used = j_int(space, "used_bytes"), limit = j_int(space, "limit_bytes");
    int64_t growth = j_int(space, "growth_bytes_per_day");
    int64_t days_left = growth > 0 && used < limit ? (limit - used) / growth + 1 : 0;

    j_set(space, "percent", limit ? j_own(c, json_integer((int64_t)((double)used * 100 / (double)limit))) : NULL);
    j_set(space, "is_full",
          (bool)(j_int(space, "percent") >= 99
                 || (j_int(space, "limit_files") && j_int(space, "used_files") >= j_int(space, "limit_files"))));
    j_set(space, "over_bytes", limit && used > limit ? used - limit : 0);
    j_set(space, "days_until_full", days_left && days_left <= FORECAST_DAYS ? j_own(c, json_integer(days_left)) : NULL);
}

static bool add_standings(struct ctx *c, json_t *spaces)
{
    for (size_t i = 0; i < json_array_size(spaces); i++)
        add_standing(c, json_array_get(spaces, i));
    return true;
}

bool view_space(struct ctx *c, int64_t id, json_t **space)
{
    if (!db_row(c, SELECT_SPACES("") " AND space.id = ?", IN(id), space))
        return not_found(c, "There is no such home or folder.");
    add_standing(c, *space);
    return true;
}

bool view_my_spaces(struct ctx *c, json_t **spaces)
{
    return db_rows(c, SELECT_SPACES("") " AND " SPACE_IS_MINE " ORDER BY space.kind DESC, space.name", IN(), spaces)
        && add_standings(c, *spaces);
}

bool view_led_spaces(struct ctx *c, json_t **spaces)
{
    return db_rows(c,
                   SELECT_SPACES("") " AND " SPACE_IS_LED_BY_ME " AND NOT " SPACE_IS_MINE " ORDER BY used_bytes DESC",
                   IN(), spaces)
        && add_standings(c, *spaces);
}

bool view_all_spaces(struct ctx *c, const char *only, const char *search, int64_t before, json_t **spaces)
{
    return db_rows(
               c,
               SELECT_SPACES(
                   ", space.id AS cursor") " AND CASE ? WHEN 'over' THEN used_bytes > " SPACE_LIMIT
                                           " WHEN 'drifted' THEN is_drifted WHEN 'closed' THEN space.state = 'closed' ELSE 1 END"
                                           " AND instr(space.name, ?) AND cursor < ?" LIST_ORDER,
               IN(only, search, before), spaces)
        && add_standings(c, *spaces);
}

bool view_grants(struct ctx *c, int64_t space_id, json_t **grants)
{
    return db_rows(c,
                   "SELECT id, extra_bytes, created_at, ends_at, is_over FROM storage_grant WHERE space_id = ?"
                   " ORDER BY is_over, id DESC LIMIT 50",
                   IN(space_id), grants);
}

bool view_history(struct ctx *c, int64_t space_id, json_t **days)
{
    return db_rows(
        c,
        "SELECT date(day * 86400, 'unixepoch') AS date, :now / 86400 - day AS days_ago, used_bytes, limit_bytes"
        " FROM space_day WHERE space_id = ? AND days_ago BETWEEN 0 AND ? ORDER BY day",
        IN(space_id, HISTORY_DAYS - 1), days);
}

/* A reading holds until the next one. */
json_t *view_chart(struct ctx *c, const json_t *days)
{
    json_t *rows = j_array(c), *day;
    size_t i;

    if (json_array_size(days) < 2)
        return NULL;
    json_array_foreach (days, i, day)
        j_push(rows, OBJECT(c, {"date", J(j_get(day, "date"))}, {"used", J(j_get(day, "used_bytes"))},
                            {"limit", J(j_int(day, "limit_bytes") ? j_get(day, "limit_bytes") : NULL)}));
    return chart_draw(c, &(struct chart){"Use and limit on each of the last 90 days", CHART_STEPS, "bytes", rows,
                                         "date", .axis = CHART_DAYS,
                                         .series = SERIES({"Used", "used", .is_filled = true},
                                                          {"Limit", "limit", CHART_GREY, .is_dashed = true})});
}

bool view_volumes(struct ctx *c, const char *kind, json_t **volumes)
{
    return db_rows(c,
                   "SELECT kind, root, backend, is_enforced, total_bytes, free_bytes, read_at, error,"
                   " (SELECT cast(total(" SPACE_LIMIT ") AS INTEGER) FROM space JOIN volume AS same USING (kind)"
                   " WHERE same.file_system = volume.file_system) AS promised_bytes"
                   " FROM volume WHERE (root IS NOT NULL OR error IS NOT NULL) AND ? IN ('', kind) ORDER BY kind DESC",
                   IN(kind), volumes);
}
