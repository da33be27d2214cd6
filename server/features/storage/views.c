#include "server/features/storage/views.h"

#include "db/db.h"
#include "server/core/http/charts.h"
#include "server/features/storage/storage.h"
#include "server/features/storage/usage.h"

bool view_space(struct ctx *c, int64_t id, json_t **space)
{
    return db_row(c, "SELECT * FROM shown_space WHERE id = ?", IN(id), space)
        || not_found(c, "There is no such home or folder.");
}

bool storage_my_spaces(struct ctx *c, struct table *spaces)
{
    return db_table(
        c,
        "SELECT * FROM shown_space WHERE id IN (SELECT id FROM space_status WHERE id IN near_space AND is_mine)"
        " ORDER BY kind DESC, name",
        IN(), spaces);
}

bool view_led_spaces(struct ctx *c, json_t **spaces)
{
    return db_rows(
        c,
        "SELECT * FROM shown_space WHERE id IN (SELECT id FROM space_status WHERE id IN near_led_space AND is_led_by_me"
        " AND NOT is_mine) ORDER BY used_bytes DESC",
        IN(), spaces);
}

bool view_all_spaces(struct ctx *c, const char *only, const char *search, int64_t before, struct table *spaces)
{
    return db_table(c,
                    "SELECT *, id AS cursor FROM shown_space WHERE CASE :only"
                    " WHEN 'over' THEN used_bytes > limit_bytes WHEN 'drifted' THEN is_drifted"
                    " WHEN 'closed' THEN state = 'closed' ELSE 1 END AND instr(lower(name), :search)"
                    " AND cursor < :before" LIST_ORDER,
                    IN(only, search, before), spaces);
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
    return db_rows(c,
                   "SELECT date(day * 86400, 'unixepoch') AS date, :now / 86400 - day AS days_ago, used_bytes,"
                   " limit_bytes FROM space_day WHERE space_id = :space_id AND days_ago BETWEEN 0 AND :history_days"
                   " ORDER BY day",
                   IN(space_id, NAMED(history_days, HISTORY_DAYS - 1)), days);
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
                   "SELECT kind, holds, root, backend, is_enforced, total_bytes, free_bytes, read_at, error,"
                   " (SELECT cast(total(total_limit_bytes) AS INTEGER) FROM space_status"
                   " JOIN place AS same USING (place)"
                   " WHERE same.file_system = volume.file_system) AS promised_bytes FROM volume"
                   " WHERE (root IS NOT NULL OR error IS NOT NULL) AND ? IN ('', kind) ORDER BY kind <> 'home',"
                   " kind <> 'folder', kind",
                   IN(kind), volumes);
}
