#include "server/fairshare/allowance.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/cluster/surveyor.h"
#include "server/fairshare/watcher.h"
#include "slurm/allowance.h"

#include <sys/param.h>

static bool name_group(struct ctx *c, int64_t team_id, json_t **arguments)
{
    return db_row(c, "SELECT name AS 'group' FROM team WHERE id = ?", IN(team_id), arguments);
}

bool allowance_read(struct ctx *c, int64_t team_id, json_t **allowance)
{
    json_t *arguments;
    int64_t base;

    if (!name_group(c, team_id, &arguments) || !agent_call(c, "allowance.read", arguments, allowance)
        || !db_one(c,
                   "SELECT coalesce((SELECT base FROM raised_shares WHERE team_id = ?"
                   " AND :shares IN (written, replaced)), :shares)",
                   IN(team_id, j_int(*allowance, "shares")), OUT(&base)))
        return false;
    j_set(*allowance, "base_shares", base);
    return true;
}

static bool note_done(struct ctx *c, int64_t team_id, const char *edits, bool is_raised)
{
    return db_run(c, "REPLACE INTO allowance_set SELECT ?, key, value FROM json_each(?)", IN(team_id, edits))
        && db_run(c,
                  "DELETE FROM allowance_change WHERE team_id = ?"
                  " AND (name, value) IN (SELECT key, value FROM json_each(?))",
                  IN(team_id, edits))
        && (is_raised ? db_run(c, "UPDATE raised_shares SET replaced = NULL WHERE team_id = ?", IN(team_id))
                      : db_run(c, "DELETE FROM raised_shares WHERE team_id = ?", IN(team_id)));
}

bool allowance_sync(struct ctx *c, int64_t team_id)
{
    json_t *present, *arguments, *changes;
    const char *edits;
    int64_t factor;
    bool is_in_doubt;

    if (!name_group(c, team_id, &arguments))
        return recover_from(c, E_NOT_FOUND); /* the group has gone */
    if (!allowance_read(c, team_id, &present)
        || !db_one(c,
                   "SELECT (SELECT json_group_object(name, value) FROM allowance_change WHERE team_id = :team),"
                   " EXISTS (SELECT 1 FROM raised_shares WHERE team_id = :team AND replaced <> written),"
                   " coalesce(max(factor), 1) FROM boost JOIN request USING (id) WHERE boost.team_id = :team"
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
                "INSERT INTO raised_shares VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET base = excluded.base,"
                " written = excluded.written, replaced = CASE WHEN excluded.replaced <> excluded.written"
                " THEN excluded.replaced WHEN replaced = excluded.written THEN iif(replaced <> written, written, NULL)"
                " ELSE replaced END",
                IN(team_id, base, shares, j_int(present, "shares")))
        || !agent_call(c, "allowance.set", arguments, NULL) || !tx_begin(c)
        || !tx_end(c, note_done(c, team_id, edits, shares != base)))
        return false;
    watcher_urge();
    surveyor_urge_limits();
    return true;
}

const struct task_kind sync_allowance_task = {"sync_allowance", "Set a group's shares and limits", LANE_CLUSTER,
                                              .run = allowance_sync, .never_tires = true};

bool allowance_set_again(struct ctx *c, int64_t team_id)
{
    return db_run(
               c,
               "INSERT OR IGNORE INTO allowance_change SELECT team_id, 'shares', base FROM raised_shares WHERE team_id = :team AND base > 0 UNION ALL SELECT * FROM allowance_set WHERE team_id = :team",
               IN(team_id))
        && allowance_sync(c, team_id);
}
