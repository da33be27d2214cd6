/* The admin's form for a group's shares, GPU limit and budget. */
#include "server/features/fairshare/limits.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/portal/events.h"
#include "server/features/fairshare/boosts.h"
#include "slurm/association_limits.h"

#include <math.h>
#include <stdlib.h>

static const struct limit {
    const char *field, *key;
    int64_t scale, least, most;
} limits[] = {
    {"shares", "shares", 1, 1, MAX_SHARES},
    {"gpu_limit", "gpu_limit", 1, 0, MAX_GPU_LIMIT},
    {"budget_gpu_hours", "budget_minutes", 60, 0, MAX_BUDGET_MINUTES},
};

static json_t *new_amount(const struct limit *limit, int64_t value)
{
    if (value < 0)
        return json_null();
    return value % limit->scale ? json_real(round((double)value * 100 / (double)limit->scale) / 100)
                                : json_integer(value / limit->scale);
}

bool show_limits(struct ctx *c, struct request *r)
{
    json_t *value, *present, *boosts;
    int64_t id;

    if (!groups_named(c, path_text(r, "name"), &id)
        || !db_row(c,
                   "SELECT name, (SELECT json_group_object(name, value) FROM allowance_change"
                   " WHERE team_id = team.id) AS edits_json, task.id NOTNULL AS is_applying, error AS cause"
                   " FROM team LEFT JOIN task_progress task ON kind = :name AND subject_id = team.id"
                   " WHERE team.id = :id",
                   IN(sync_limits_task.name, id), &value)
        || !limits_read(c, id, &present) || !boosts_of(c, id, &boosts))
        return false;
    j_set(value, "shares_now", j_own(c, new_amount(limits, j_int(present, "shares"))));
    j_set(present, "shares", j_int(present, "base_shares"));
    json_object_update(present, j_get(value, "edits"));
    json_object_del(value, "edits");
    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++)
        j_set(value, limit->field, j_own(c, new_amount(limit, j_int(present, limit->key))));
    j_set(value, "boosts", boosts);
    return reply_value(r, value);
}

static bool read_amount(struct ctx *c, const struct limit *limit, const char *text, int64_t *value)
{
    char *rest;
    double amount = strtod(text, &rest) * (double)limit->scale;

    *value = NO_LIMIT;
    if (!limit->least && (!*text || text_equal(text, "none")))
        return true;
    if (!text_only(text, limit->scale > 1 ? DIGITS "." : DIGITS, 20) || *rest || amount < (double)limit->least
        || amount > (double)limit->most)
        return fail_field(c, limit->field, "Give a %snumber from %" PRId64 " to %" PRId64 "%s.",
                          limit->scale > 1 ? "" : "whole ", limit->least, limit->most / limit->scale,
                          limit->least ? "" : ", or \"none\" for no limit");
    *value = llround(amount);
    return true;
}

/* Drift is measured from this amount from now on. Without one, the limit is no longer watched. */
static bool accept_amount(struct ctx *c, int64_t id, const struct limit *limit, const char *shown)
{
    int64_t value;

    if (shown && read_amount(c, limit, shown, &value))
        return db_run(c, "UPDATE allowance_set SET value = :value WHERE team_id = :id AND name = :key",
                      IN(value, id, limit->key));
    recover(c);
    return db_run(c, "DELETE FROM allowance_set WHERE team_id = :id AND name = :key", IN(id, limit->key));
}

/* The form sends back what it showed as was_FIELD, so that a field left alone overwrites nobody's later change. */
static bool record_edit(struct ctx *c, struct request *r, int64_t id, const struct limit *limit, bool has_drifted,
                        json_t *summary)
{
    const char *text, *was;
    int64_t value;

    if (!input_line(r, limit->field, OPTIONAL, 40, &text)
        || !input_line(r, text_format(c, "was_%s", limit->field), OPTIONAL, 40, &was))
        return false;
    if (text_equal(text, was))
        return !has_drifted || accept_amount(c, id, limit, r->is_api ? NULL : text);
    j_push(summary, text_format(c, "%s %s", limit->field, *text ? text : "none"));
    return read_amount(c, limit, text, &value)
        && db_run(c, "REPLACE INTO allowance_change VALUES (:id, :key, :value)", IN(id, limit->key, value));
}

static bool record_edits(struct ctx *c, struct request *r, int64_t id, const char *name)
{
    json_t *summary = j_array(c);
    bool has_drifted;

    /* Whoever saves the form has seen what Slurm has, and accepts it. */
    if (!events_limits_saved(c, name, &has_drifted))
        return false;
    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++)
        if (!record_edit(c, r, id, limit, has_drifted, summary))
            return false;
    return (json_array_size(summary) || has_drifted
            || fail(c, E_INVALID, "Change the shares, the GPU limit or the budget first."))
        && audit(c, "group.limits_changed", name, j_join(c, summary, ", ")) && task_add(c, &sync_limits_task, id);
}

bool change_limits(struct ctx *c, struct request *r)
{
    const char *name = text_lower(c, path_text(r, "name"));
    int64_t id;

    return groups_named(c, name, &id) && tx_begin(c) && tx_end(c, record_edits(c, r, id, name))
        && reply_done(r, text_format(c, "/fairshare/groups/%s/limits", name), "Saved.");
}
