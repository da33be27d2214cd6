#include "server/features/storage/ends.h"

#include "base/size.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/spaces.h"
#include "server/features/storage/usage.h"

char *end_in_words(struct ctx *c, int64_t time)
{
    return clock_format(c, time, "%-d %b %Y, %H:%M UTC");
}

bool grant_end(struct ctx *c, int64_t grant_id, int64_t *space_id)
{
    struct space space;
    int64_t extra_bytes;

    if (!(db_one(c,
                 "UPDATE storage_grant SET is_over = 1, ends_at = min(ends_at, :now) WHERE id = ? AND NOT is_over"
                 " RETURNING space_id, extra_bytes",
                 IN(grant_id), OUT(space_id, &extra_bytes))
          || not_found(c, "There is no such grant, or it has ended."))
        || !space_get(c, *space_id, &space))
        return false;

    const char *extra = size_format(c, extra_bytes);
    return space_audit(c, "storage.grant_ended", &space, extra) && space_sync_later(c, space.id)
        && usage_expect_lower_limit(c, space.id)
        && space_mail(c, &space, text_format(c, "Your extra %s has ended", extra),
                      text_format(c, "The extra %s for %s has ended, so its limit is now %s. No file has been deleted.",
                                  extra, space_title(c, &space), size_format(c, space.limit_bytes)));
}

static bool end_grant(struct ctx *c, int64_t id)
{
    int64_t space_id;

    return grant_end(c, id, &space_id);
}

static bool end_folder(struct ctx *c, int64_t id)
{
    struct space folder;

    return space_get(c, id, &folder) && folder_close(c, &folder);
}

static const char *within(struct ctx *c, int64_t days)
{
    return days == 1 ? "within a day" : text_format(c, "within %" PRId64 " days", days);
}

static bool remind_of_grant(struct ctx *c, int64_t id)
{
    int64_t space_id, extra_bytes, ends_at, days;
    struct space space;

    if (!db_one(c,
                "UPDATE storage_grant SET reminded_days = coalesce((SELECT due_days FROM due_reminder due"
                " WHERE is_grant AND due.id = storage_grant.id), reminded_days) WHERE id = ? RETURNING space_id,"
                " extra_bytes, ends_at, reminded_days",
                IN(id), OUT(&space_id, &extra_bytes, &ends_at, &days))
        || !space_get(c, space_id, &space))
        return false;

    const char *extra = size_format(c, extra_bytes);
    return space_mail(
        c, &space, text_format(c, "Your extra %s ends %s", extra, within(c, days)),
        text_format(c,
                    "The extra %s for %s ends on %s. It holds %s, and without this grant its limit is %s. "
                    "No file will be deleted%s.\n\n"
                    "Extend it:\n%s",
                    extra, space_title(c, &space), end_in_words(c, ends_at), size_format(c, space.used_bytes),
                    size_format(c, space.limit_bytes - extra_bytes),
                    space.is_enforced ? ", but nothing can be written while it is over its limit" : "",
                    site_link(c, "/storage/more?grant=%" PRId64, id)));
}

static bool remind_of_folder(struct ctx *c, int64_t id)
{
    struct space folder;
    int64_t days;

    return db_one(c,
                  "UPDATE space SET reminded_days = coalesce((SELECT due_days FROM due_reminder due"
                  " WHERE NOT is_grant AND due.id = space.id), reminded_days) WHERE id = ? RETURNING reminded_days",
                  IN(id), OUT(&days))
        && space_get(c, id, &folder)
        && space_mail(c, &folder, text_format(c, "The folder %s ends %s", folder.name, within(c, days)),
                      text_format(c, "%s ends on %s. It will then be closed to writing.\n\nExtend it:\n%s", folder.path,
                                  end_in_words(c, folder.ends_at),
                                  site_link(c, "/storage/more?folder=%s&extend=on", folder.name)));
}

static bool find_due(struct ctx *c, json_t **due)
{
    return db_rows(c,
                   "SELECT 0 AS chore, id FROM storage_grant WHERE NOT is_over AND ends_at <= :now"
                   " UNION ALL SELECT 1, id FROM space WHERE state = 'open' AND ends_at <= :now"
                   " UNION ALL SELECT iif(is_grant, 2, 3), id FROM due_reminder LIMIT 100",
                   IN(), due);
}

static bool do_due(struct ctx *c)
{
    static bool (*const chores[])(struct ctx *, int64_t) = {end_grant, end_folder, remind_of_grant, remind_of_folder};
    json_t *due, *row;
    size_t i;

    if (!find_due(c, &due))
        return false;
    json_array_foreach (due, i, row)
        if (!chores[j_int(row, "chore")](c, j_int(row, "id")))
            return false;
    return true;
}

/* It looks once without the write lock, and again with it, since an extension may come between. */
static bool keep_time(struct ctx *c, void *state)
{
    json_t *due;

    return find_due(c, &due) && (!json_array_size(due) || (tx_begin(c) && tx_end(c, do_due(c))));
}

struct worker storage_timekeeper = WORKER(.round = keep_time, .period_ms = 1000);
