#include "server/features/lifecycle/lifecycle.h"

#include "agent/listing.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/lifecycle/states.h"
#include "server/features/lifecycle/watch.h"

static int64_t period_seconds;

const struct setting directory_watcher_settings[] = {
    {"directory", "check_every", setting_duration, &period_seconds, "1m"},
    {0},
};

static bool take_cause(struct ctx *c, json_t *item, void *causes)
{
    const char *name = j_text(item, "name");

    if (!json_is_string(json_object_get(causes, name)))
        j_set(causes, name, j_text(item, "cause"));
    return true;
}

/* The site's only admin stays, as does someone whose end date has passed meanwhile. */
static bool follow(struct ctx *c, const char *username, const char *cause)
{
    struct person person;
    bool is_held;

    if (!people_named(c, username, &person)
        || !db_one(c, "SELECT count(*) FROM suspension WHERE person_id = ? AND cause = 'directory'", IN(person.id),
                   OUT(&is_held)))
        return false;
    if (cause)
        return !text_equal(person.state, "active")
            || account_suspend(
                c, &person, "directory",
                text_format(c, "It is %s in the site's directory, and opens again when that is undone.", cause), false);
    return !is_held || account_resume(c, &person, "");
}

static bool follow_directory(struct ctx *c)
{
    static json_t *earlier;
    json_t *causes = j_object(c), *changes, *change;
    size_t i;

    if (!listing_read(c, "directory.standing", j_object(c), "items", take_cause, causes, NULL)
        || !db_rows(c,
                    "SELECT username, value AS cause FROM json_each(?) JOIN person ON username = key"
                    " AND (home IS NOT NULL OR is_directory_admin) AND person.state <> 'lapsed'"
                    " LEFT JOIN suspension ON person_id = person.id WHERE iif(value IS NULL,"
                    " suspension.cause = 'directory', state = 'active')",
                    IN(j_dump(c, causes)), &changes))
        return false;
    json_array_foreach (changes, i, change) {
        const char *username = j_text(change, "username"), *cause = j_text(change, "cause");
        /* One failed lookup looks like a deletion, so that must be seen twice. */
        if (text_equal(cause, "deleted") && !json_is_string(json_object_get(earlier, username)))
            continue;
        if (!(tx_begin(c) && tx_end(c, follow(c, username, cause))) && !recover_from(c, E_CONFLICT))
            return false;
    }
    json_decref(earlier);
    earlier = json_deep_copy(causes);
    return true;
}

static bool watch(struct ctx *c, void *state)
{
    static bool is_failing;
    bool ok = follow_directory(c);

    if (!ok && !is_failing)
        log_warning("Cannot ask the directory who is locked: %s", c->error.message);
    recover(c);
    is_failing = !ok;
    directory_watcher.period_ms = (int)(period_seconds < DAY ? period_seconds : DAY) * 1000;
    return true;
}

struct worker directory_watcher = WORKER(.round = watch, .period_ms = 1000);
