#include "server/features/storage/usage.h"

#include "agent/client.h"
#include "base/size.h"
#include "db/db.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/spaces.h"

#include <stdlib.h>

/* In percent. File systems stop a little short of the limit. */
enum { LEVEL_HIGH = 80, LEVEL_NEARLY_FULL = 95, LEVEL_FULL = 99, LEVEL_OVER = 101, SLACK_PERCENT = 5 };

bool usage_expect_lower_limit(struct ctx *c, int64_t space_id)
{
    return db_run(c, "UPDATE space SET warned_level = min(warned_level, :level_full) WHERE id = :space_id",
                  IN(LEVEL_FULL, space_id));
}

static int64_t percent_of(int64_t used, int64_t limit)
{
    return limit ? (int64_t)((double)used * 100 / (double)limit) : 0;
}

static int64_t level_of(int64_t percent)
{
    return percent >= LEVEL_FULL        ? LEVEL_FULL
         : percent >= LEVEL_NEARLY_FULL ? LEVEL_NEARLY_FULL
         : percent >= LEVEL_HIGH        ? LEVEL_HIGH
                                        : 0;
}

static bool warn(struct ctx *c, const struct space *space, int64_t level, const char *holding)
{
    const char *subject = space->is_folder ? text_format(c, "The folder %s", space->name) : "Your home";
    const char *standing = level == LEVEL_OVER ? text_format(c, "%s over its limit",
                                                             size_format(c, space->used_bytes - space->limit_bytes))
                         : level == LEVEL_FULL ? "full"
                                               : text_format(c, "%" PRId64 "%% full", level);

    return space_mail(
        c, space, text_format(c, "%s is %s", subject, standing),
        text_format(
            c, "%s is %s: it holds %s. %s No file will be deleted.\n\nSee what is using the space, or ask for more:",
            space->path, standing, holding,
            space->is_enforced ? "Past the limit, writes fail, in jobs too."
                               : "This site does not enforce the limit, but asks you to keep to it."));
}

/* Each level is announced once, and again only after usage has been well below it. */
static bool check_level(struct ctx *c, const struct space *space, const json_t *reading, int64_t warned_level)
{
    int64_t used_files = j_int(reading, "used_files"), limit_files = j_int(reading, "limit_files");
    int64_t by_bytes = percent_of(space->used_bytes, space->limit_bytes),
            by_files = percent_of(used_files, limit_files);
    int64_t percent = by_files > by_bytes ? by_files : by_bytes;
    int64_t level = space->limit_bytes && space->used_bytes > space->limit_bytes ? LEVEL_OVER : level_of(percent);

    if (level == warned_level || (level < warned_level && percent >= warned_level - SLACK_PERCENT))
        return true;

    const char *holding =
        by_files > by_bytes
            ? text_format(c, "%" PRId64 " of %" PRId64 " files", used_files, limit_files)
            : text_format(c, "%s of %s", size_format(c, space->used_bytes), size_format(c, space->limit_bytes));
    if (level < warned_level)
        return db_run(c, "UPDATE space SET warned_level = :warned_level WHERE id = :id",
                      IN(NAMED(warned_level, level_of(percent + SLACK_PERCENT)), space->id));
    return db_run(c, "UPDATE space SET warned_level = :level WHERE id = :id", IN(level, space->id))
        && warn(c, space, level, holding);
}

static bool differs(const struct space *space, const json_t *volume, const json_t *reading)
{
    int64_t found_bytes = j_int(reading, "limit_bytes");

    /* The agent may lower the limit of a closed folder. */
    return j_bool(volume, "is_enforced") && !text_equal(space->state, "closed")
        && (!found_bytes != !space->limit_bytes
            || llabs(found_bytes - space->limit_bytes) >= j_int(volume, "granule_bytes")
            || (j_bool(volume, "limits_files") && j_int(reading, "limit_files") != space->limit_files));
}

static bool store_site_space(struct ctx *c, const char *place, const json_t *reading)
{
    return db_run(c,
                  "REPLACE INTO site_space VALUES (:place, :name, :path, iif(:is_read, :used_bytes, NULL),"
                  " nullif(:limit_bytes, 0))",
                  IN(place, j_text(reading, "name"), j_text(reading, "path"), j_bool(reading, "is_read"),
                     j_int(reading, "used_bytes"), j_int(reading, "limit_bytes")));
}

static bool store_reading(struct ctx *c, const char *place, const json_t *volume, const json_t *reading)
{
    const char *kind = text_equal(place, "folder") ? "folder" : "home";
    int64_t id, warned_level;
    struct space space;
    bool is_settled; /* or else the reading may be from before its limit was set */

    if (!db_one(c,
                "UPDATE space SET read_at = :now, used_bytes = :used_bytes, used_files = :used_files,"
                " found_limit_bytes = nullif(:limit_bytes, 0), other_volume = nullif(:place, kind)"
                " WHERE kind = :kind AND name = :name RETURNING id, warned_level, is_watched"
                " AND state <> 'making'",
                IN(place, j_int(reading, "used_bytes"), j_int(reading, "used_files"), j_int(reading, "limit_bytes"),
                   kind, j_text(reading, "name")),
                OUT(&id, &warned_level, &is_settled)))
        return recover_from(c, E_NOT_FOUND);
    return space_get(c, id, &space) && folder_walk_if_due(c, id)
        && db_run(c,
                  "INSERT OR REPLACE INTO space_day VALUES (:id, :now / 86400, :used_bytes, nullif(:limit_bytes,"
                  " 0))",
                  IN(id, space.used_bytes, space.limit_bytes))
        && (!is_settled
            || (db_run(c,
                       "UPDATE space SET is_drifted = :is_drifted WHERE id = :id AND NOT (SELECT is_syncing"
                       " FROM space_status status WHERE status.id = space.id)",
                       IN(NAMED(is_drifted, differs(&space, volume, reading)), id))
                && (!text_equal(space.state, "open") || check_level(c, &space, reading, warned_level))));
}

/* The agent's config says which further volumes there are. */
static bool store_others(struct ctx *c, const json_t *others)
{
    const char *list = j_dump(c, others);

    return db_run(c, "UPDATE space SET other_volume = NULL WHERE other_volume NOT IN (SELECT key FROM json_each(?))",
                  IN(list))
        && db_run(c,
                  "DELETE FROM volume WHERE kind NOT IN ('home', 'folder') AND kind NOT IN (SELECT key"
                  " FROM json_each(?))",
                  IN(list))
        && db_run(c,
                  "INSERT INTO volume (kind, holds) SELECT key, value FROM json_each(?) WHERE 1"
                  " ON CONFLICT DO UPDATE SET holds = excluded.holds",
                  IN(list));
}

static bool store_volume(struct ctx *c, const char *kind, const json_t *volume, const json_t *readings)
{
    bool is_only_shown = text_has_word("scratch projects", or_empty(j_text(j_get(volume, "others"), kind)));
    const json_t *reading;
    size_t i;

    if (!store_others(c, j_get(volume, "others")) || !db_run(c, "DELETE FROM site_space WHERE volume = ?", IN(kind)))
        return false;

    if (!db_run(c,
                "UPDATE volume SET root = :root, backend = :backend, file_system = :file_system,"
                " is_enforced = :is_enforced, limits_files = :limits_files, total_bytes = :total_bytes,"
                " free_bytes = :free_bytes, sharing = coalesce(:sharing, 'acl'), read_at = :now, error = NULL"
                " WHERE kind = :kind",
                IN(j_text(volume, "sharing"), j_text(volume, "root"), j_text(volume, "backend"),
                   j_text(volume, "file_system"), j_bool(volume, "is_enforced"), j_bool(volume, "limits_files"),
                   j_int(volume, "total_bytes"), j_int(volume, "free_bytes"), kind)))
        return false;
    json_array_foreach (readings, i, reading) {
        struct ctx step = ctx_child(c);
        if (!ctx_return(c, &step,
                        is_only_shown ? store_site_space(&step, kind, reading)
                                      : store_reading(&step, kind, volume, reading)))
            return false;
    }
    return true;
}

/* A failure is shown to admins, beside the last figures. */
static bool read_volume(struct ctx *c, const char *kind)
{
    struct buffer data = buffer_new(c);
    json_t *volume, *readings = NULL;

    if (!db_run(c, "UPDATE space SET is_watched = 1 WHERE coalesce(other_volume, kind) = ? AND NOT is_watched",
                IN(kind)))
        return false;
    if (!agent_stream(c, "storage.read", OBJECT(c, {"kind", J(kind)}), sink_into(&data), &volume)
        || (data.size && !j_parse(c, buffer_bytes(&data), &readings))) {
        const char *cause = recover(c).message;

        return db_run(c, "UPDATE volume SET error = :cause WHERE kind = :kind", IN(cause, kind));
    }
    return tx_begin(c) && tx_end(c, store_volume(c, kind, volume, readings));
}

struct schedule {
    const char *kind;
    int64_t next_round_ms;
};

static bool read_if_due(struct ctx *c, void *state)
{
    struct schedule *schedule = state;

    if (clock_monotonic_ms() < schedule->next_round_ms)
        return db_one(c, "SELECT 1 FROM space WHERE coalesce(other_volume, kind) = ? AND NOT is_watched LIMIT 1",
                      IN(schedule->kind), OUT())
                 ? read_volume(c, schedule->kind)
                 : recover_from(c, E_NOT_FOUND);
    if (!read_volume(c, schedule->kind))
        return false;
    schedule->next_round_ms = clock_monotonic_ms() + storage_config.read_seconds * 1000;
    return db_run(c,
                  "DELETE FROM space_day WHERE space_id IN (SELECT id FROM space WHERE kind = :kind)"
                  " AND day < :now / 86400 - :history_days",
                  IN(schedule->kind, HISTORY_DAYS));
}

struct worker home_reader = WORKER(.round = read_if_due, .state = &(struct schedule){"home"}, .period_ms = 1000);
struct worker folder_reader = WORKER(.round = read_if_due, .state = &(struct schedule){"folder"}, .period_ms = 1000);

/* Each in turn. One that hangs delays the others of these by its time-out, and neither homes nor folders. */
static bool read_others(struct ctx *c, void *state)
{
    static int64_t next_round_ms;
    bool is_due = clock_monotonic_ms() >= next_round_ms;
    json_t *kinds, *kind;
    size_t i;

    if (!db_column(c,
                   "SELECT kind FROM volume WHERE kind NOT IN ('home', 'folder') AND (? OR (read_at IS NULL"
                   " AND error IS NULL) OR kind IN (SELECT other_volume FROM space WHERE NOT is_watched))",
                   IN(is_due), &kinds))
        return false;
    json_array_foreach (kinds, i, kind)
        if (!read_volume(c, json_string_value(kind)))
            return false;
    if (is_due)
        next_round_ms = clock_monotonic_ms() + storage_config.read_seconds * 1000;
    return true;
}

struct worker other_reader = WORKER(.round = read_others, .period_ms = 1000);
