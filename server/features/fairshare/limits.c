#include "server/features/fairshare/limits.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/mirror/mirror.h"
#include "server/features/fairshare/fairshare.h"
#include "slurm/association_limits.h"

#include <sys/param.h>

static bool name_group(struct ctx *c, int64_t team_id, json_t **arguments)
{
    return db_row(c, "SELECT name AS 'group' FROM team WHERE id = ?", IN(team_id), arguments);
}

bool limits_read(struct ctx *c, int64_t team_id, json_t **limits)
{
    json_t *arguments;
    int64_t base;

    if (!name_group(c, team_id, &arguments) || !agent_call(c, "allowance.read", arguments, limits)
        || !db_one(c,
                   "SELECT coalesce((SELECT base FROM raised_shares WHERE team_id = :team_id"
                   " AND :shares IN (written, replaced)), :shares)",
                   IN(team_id, j_int(*limits, "shares")), OUT(&base)))
        return false;
    j_set(*limits, "base_shares", base);
    return true;
}

static bool note_done(struct ctx *c, int64_t team_id, const char *edits, bool is_raised)
{
    return db_run(c, "REPLACE INTO allowance_set SELECT :team_id, key, value FROM json_each(:edits)",
                  IN(team_id, edits))
        && db_run(c,
                  "DELETE FROM allowance_change WHERE team_id = :team_id AND (name, value) IN (SELECT key, value"
                  " FROM json_each(:edits))",
                  IN(team_id, edits))
        && (is_raised ? db_run(c, "UPDATE raised_shares SET replaced = NULL WHERE team_id = ?", IN(team_id))
                      : db_run(c, "DELETE FROM raised_shares WHERE team_id = ?", IN(team_id)));
}

bool limits_sync(struct ctx *c, int64_t team_id)
{
    json_t *present, *arguments, *changes;
    const char *edits;
    int64_t factor;
    bool is_in_doubt;

    if (!name_group(c, team_id, &arguments))
        return recover_from(c, E_NOT_FOUND); /* the group has gone */
    if (!limits_read(c, team_id, &present)
        || !db_one(c,
                   "SELECT (SELECT json_group_object(name, value) FROM allowance_change WHERE team_id = :team_id),"
                   " EXISTS (SELECT 1 FROM raised_shares WHERE team_id = :team_id AND replaced <> written),"
                   " coalesce(max(factor), 1) FROM boost JOIN request USING (id) WHERE boost.team_id = :team_id"
                   " AND NOT is_over AND ends_at > :now AND state IN ('approved', 'applied')",
                   IN(team_id), OUT(&edits, &is_in_doubt, &factor))
        || !j_parse(c, bytes_of(edits), &changes))
        return false;

    int64_t base = j_get(changes, "shares") ? j_int(changes, "shares") : j_int(present, "base_shares");
    int64_t shares = base > 0 ? MAX(base, MIN(base * factor, MAX_SHARES)) : base;
    json_object_update(arguments, changes);
    json_object_del(arguments, "shares");
    /* A write from before a kill may still be on its way. The agent takes this one after it. */
    if (shares != j_int(present, "shares") || shares != base || (is_in_doubt && shares >= 1 && shares <= MAX_SHARES))
        j_set(arguments, "shares", shares);
    if (shares != base)
        j_set(arguments, "base_shares", base);
    /* Recorded first, so that raised shares are never taken for the base after a crash. If Slurm already has what is
     * wanted, `replaced` keeps the other value that an unconfirmed write may yet leave there. */
    if (!db_run(c,
                "INSERT INTO raised_shares VALUES (:team_id, :base, :written, :shares) ON CONFLICT DO UPDATE"
                " SET base = excluded.base, written = excluded.written, replaced = CASE"
                " WHEN excluded.replaced <> excluded.written THEN excluded.replaced"
                " WHEN replaced = excluded.written THEN iif(replaced <> written, written, NULL) ELSE replaced END",
                IN(team_id, base, NAMED(written, shares), j_int(present, "shares")))
        || !agent_call(c, "allowance.set", arguments, NULL) || !tx_begin(c)
        || !tx_end(c, note_done(c, team_id, edits, shares != base)))
        return false;
    mirror_reread_limits();
    return true;
}

const struct task_kind sync_limits_task = {"sync_allowance", "Set a group's shares and limits", &cluster_lane,
                                           .run = limits_sync, .retry_forever = true};

bool limits_set_again(struct ctx *c, int64_t team_id)
{
    return db_run(c,
                  "INSERT OR IGNORE INTO allowance_change SELECT team_id, 'shares', base FROM raised_shares"
                  " WHERE team_id = :team_id AND base > 0 UNION ALL SELECT * FROM allowance_set"
                  " WHERE team_id = :team_id",
                  IN(team_id))
        && limits_sync(c, team_id);
}

bool limits_follow_restore(struct ctx *c)
{
    json_t *ids;

    return db_column(c, "SELECT team_id FROM raised_shares", IN(), &ids) && task_add_each(c, &sync_limits_task, ids);
}

bool limits_have_drifted(struct ctx *c, const char *group, const json_t *association, bool *has_drifted)
{
    return db_one(
        c,
        "SELECT count(*) FROM team, json_each(:limits) AS found WHERE team.name = :group"
        " AND found.value <> coalesce((SELECT written FROM raised_shares WHERE team_id = team.id"
        " AND found.key = 'shares'), (SELECT value FROM allowance_set WHERE team_id = team.id"
        " AND allowance_set.name = found.key)) AND NOT EXISTS (SELECT 1 FROM task_progress"
        " WHERE kind = :name AND subject_id = team.id)",
        IN(NAMED(limits, j_dump(c, slurm_association_limits_of(c, association))), group, sync_limits_task.name),
        OUT(has_drifted));
}
