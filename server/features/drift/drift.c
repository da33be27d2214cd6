#include "server/features/drift/drift.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/people.h"
#include "server/features/fairshare/fairshare.h"
#include "server/features/keys/keys.h"
#include "server/features/lifecycle/lifecycle.h"

#include <stdatomic.h>

enum { FIRST_CHECK_MS = 60000, REST_MS = 15 * 60000, LONGEST_WAIT_MS = 20000 };

static atomic_bool is_asked, is_checking;

/* Its own lane may be at work on a later change, which this could undo. So that lane has the last word. */
static bool run_and_queue(struct ctx *c, const struct task_kind *kind, int64_t id)
{
    return kind->run(c, id) && tx_begin(c) && tx_end(c, task_add(c, kind, id));
}

/* Each repair reads the database anew, so one that has become needless does no harm. */
static bool make_user(struct ctx *c, const char *username, const char *group)
{
    struct person person;

    return people_named(c, username, &person) && people_ensure_account(c, person.id);
}

static bool make_group(struct ctx *c, const char *username, const char *group)
{
    bool is_ended;
    int64_t id;

    /* The block comes before the members, so that no job of a group that has ended can start. */
    return groups_named(c, group, &id) && groups_ensure(c, id)
        && db_one(c, "SELECT team.id IN ended_team FROM team WHERE id = ?", IN(id), OUT(&is_ended))
        && (!is_ended || run_and_queue(c, &block_group_task, id)) && sync_group_task.run(c, id)
        && limits_set_again(c, id);
}

static bool match_membership(struct ctx *c, const char *username, const char *group)
{
    struct person person;
    bool is_member;
    int64_t id;

    return people_named(c, username, &person) && groups_named(c, group, &id)
        && db_one(c, "SELECT count(*) FROM member WHERE team_id = :team_id AND person_id = :id",
                  IN(NAMED(team_id, id), person.id), OUT(&is_member))
        && (is_member ? groups_ensure_member(c, id, person.id)
                      : agent_call(c, "member.remove", OBJECT(c, {"user", J(username)}, {"group", J(group)}), NULL));
}

static bool match_keys(struct ctx *c, const char *username, const char *group)
{
    struct person person;

    return people_named(c, username, &person) && keys_publish(c, person.id);
}

static bool match_block(struct ctx *c, const char *username, const char *group)
{
    struct person person;
    int64_t id;

    if (!*username)
        return groups_named(c, group, &id) && run_and_queue(c, &block_group_task, id);
    return people_named(c, username, &person) && run_and_queue(c, &end_sessions_task, person.id)
        && run_and_queue(c, &block_person_task, person.id);
}

static bool match_limits(struct ctx *c, const char *username, const char *group)
{
    int64_t id;

    return groups_named(c, group, &id) && limits_set_again(c, id);
}

#define IN_DIRECTORY "Change that in the directory."
#define RECORD_IS_LOST "Restore the agent's state folder from a backup, or run gatehouse import."
#define STRANGER "If they belong there, run gatehouse import."

static const struct drift_kind kinds[] = {
    {"user_unrecorded", "directory", "The agent has no record of this user.", .advice = RECORD_IS_LOST},
    {"user_missing", "directory", "The user does not exist.", "Repair makes them again, with the same uid.",
     "Put them back in the directory, or close their account.", make_user},
    {"user_renumbered", "directory", "The user has another uid now, so the agent no longer acts for them.",
     .advice = "Give them their old uid back."},
    {"user_unmanaged", "directory", "The user is not in the managed group, so the agent no longer acts for them.",
     .advice = "If that is not meant, put them back in it as root."},
    {"group_missing", "directory", "The Unix group does not exist.", "Repair makes it, with its members.", IN_DIRECTORY,
     make_group},
    {"group_renumbered", "directory", "The Unix group has another gid now.", .advice = "Give it its old gid back."},
    {"member_missing", "directory", "They are a member here, but are not in the Unix group.", "Repair adds them.",
     IN_DIRECTORY, match_membership},
    {"member_extra", "directory", "They are no member here, but are in the Unix group.", "Repair takes them out.",
     IN_DIRECTORY, match_membership},
    {"member_unknown", "directory", "The portal does not know them, but they are in the Unix group.",
     .advice = STRANGER},
    {"account_missing", "slurm", "The Slurm account does not exist.",
     "Repair makes it, with its members and the limits that were set here.", .run = make_group},
    {"association_missing", "slurm", "They are a member here, but are not in the Slurm account.", "Repair adds them.",
     "The Unix group or the user must be put right first.", match_membership},
    {"association_extra", "slurm", "They are no member here, but are in the Slurm account.", "Repair takes them out.",
     .run = match_membership},
    {"association_unknown", "slurm", "The portal does not know them, but they are in the Slurm account.",
     .advice = STRANGER},
    {"block_missing", "slurm", "They are suspended or closed here, but are not blocked on the cluster.",
     "Repair blocks them.", .run = match_block},
    {"block_extra", "slurm", "They are active here, but are blocked on the cluster.", "Repair lifts the block.",
     .run = match_block},
    {"group_block_missing", "slurm", "The group has ended, but its jobs can start.", "Repair blocks it.",
     .run = match_block},
    {"group_block_extra", "slurm", "The group has not ended, but is blocked.", "Repair lifts the block.",
     .run = match_block},
    {"limits_changed", "slurm", "Its shares, GPU limit or budget are not what was set here.",
     "Repair sets them again. To keep Slurm's instead, save the group's limits under Fair-share.", .run = match_limits},
    {"key_extra", "keys", "The key file holds a key that should not log in.", "Repair writes it again.",
     .run = match_keys},
    {"key_missing", "keys", "The key file lacks one of their keys.", "Repair writes it again.", .run = match_keys},
    {"directory_keys", "keys", "Their keys in the directory differ from those in the portal.",
     "Repair replaces them with the portal's.", .run = match_keys},
};

const struct drift_kind *drift_kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_equal(kinds[i].name, name))
            return &kinds[i];
    return NULL;
}

static bool repair(struct ctx *c, int64_t id)
{
    const char *name, *username, *group;

    if (!db_one(c, "SELECT kind, username, group_name FROM drift WHERE id = ? AND can_repair", IN(id),
                OUT(&name, &username, &group)))
        return recover_from(c, E_NOT_FOUND);

    const struct drift_kind *kind = drift_kind_named(name);
    if (kind && kind->run && !kind->run(c, username, group))
        return false;
    drift_ask_for_check();
    worker_wake(&directory_watcher);
    return tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM drift WHERE id = ?", IN(id))
                         && audit(c, "drift.repaired", text_trim(c, CONCAT(c, username, " ", group)), name));
}

const struct task_kind repair_drift_task = {"repair_drift", "Repair a difference on the Drift page", &cluster_lane,
                                            .run = repair};

bool drift_repair(struct ctx *c, int64_t id)
{
    json_t *rows, *row;
    size_t i;

    if (!db_rows(c,
                 "SELECT id, kind, trim(username || ' ' || group_name) AS subject, can_repair FROM drift"
                 " WHERE id = :id OR (:id = 0 AND can_repair) ORDER BY id",
                 IN(id), &rows))
        return false;
    if (id && !json_array_size(rows))
        return fail(c, E_NOT_FOUND, "There is no such difference. It may have been repaired meanwhile.");
    json_array_foreach (rows, i, row) {
        if (!j_bool(row, "can_repair"))
            return fail(c, E_CONFLICT, "The portal cannot repair this one.");
        if (!audit(c, "drift.repair_asked", j_text(row, "subject"), j_text(row, "kind"))
            || !task_add(c, &repair_drift_task, j_int(row, "id")))
            return false;
    }
    return true;
}

void drift_ask_for_check(void)
{
    is_asked = true;
    worker_wake(&drift_checker);
}

bool drift_is_checking(void)
{
    return is_asked || is_checking;
}

static bool forget_needless_repairs(struct ctx *c)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c,
                   "SELECT subject_id FROM task_progress WHERE kind = ? AND subject_id NOT IN (SELECT id FROM drift)",
                   IN(repair_drift_task.name), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!task_remove(c, &repair_drift_task, json_integer_value(id)))
            return false;
    return true;
}

static bool check_is_busy(struct ctx *c, bool *is_busy)
{
    const struct task_lane *lanes[] = {&cluster_lane, &revoke_lane, &block_lane};

    *is_busy = false;
    for (size_t i = 0; i < COUNT(lanes) && !*is_busy; i++)
        if (!task_lane_is_busy(c, lanes[i], is_busy))
            return false;
    return true;
}

/* A difference keeps its id for as long as it lasts. A repair that has become needless goes with it. */
static bool store(struct ctx *c, json_t *findings)
{
    bool is_partial = json_array_remove(findings, MAX_FINDINGS) == 0;
    const char *list = j_dump(c, findings);

    return db_run(c,
                  "DELETE FROM drift WHERE (kind, username, group_name) NOT IN"
                  " (SELECT value ->> 'kind', value ->> 'username', value ->> 'group_name' FROM json_each(?))",
                  IN(list))
        && db_run(c,
                  "INSERT INTO drift (kind, username, group_name, can_repair, found_at) SELECT value ->> 'kind',"
                  " value ->> 'username', value ->> 'group_name', value ->> 'can_repair', :now FROM json_each(?)"
                  " WHERE 1 ON CONFLICT DO UPDATE SET can_repair = excluded.can_repair",
                  IN(list))
        && forget_needless_repairs(c)
        && db_run(c, "UPDATE drift_check SET checked_at = :now, is_partial = ?, cause = NULL", IN(is_partial));
}

static bool check(struct ctx *c)
{
    json_t *findings;

    if (drift_compare(c, &findings))
        return tx_begin(c) && tx_end(c, store(c, findings));

    const char *cause = recover(c).message;
    return db_run(c, "UPDATE drift_check SET cause = ?", IN(cause));
}

/* It lets changes that are on their way arrive first, since they would show as differences. */
static bool check_if_due(struct ctx *c, void *state)
{
    static int64_t due_ms;
    int64_t now_ms = clock_monotonic_ms();
    bool is_busy;

    if (!due_ms)
        due_ms = now_ms + FIRST_CHECK_MS;
    if (is_asked && due_ms > now_ms)
        due_ms = now_ms;
    if (now_ms < due_ms)
        return true;
    if (!check_is_busy(c, &is_busy))
        return false;
    if (is_busy && now_ms < due_ms + LONGEST_WAIT_MS)
        return true;
    is_checking = true;
    is_asked = false;
    bool ok = check(c);
    is_checking = false;
    due_ms = clock_monotonic_ms() + REST_MS;
    /* An open page is made again only after a write, and one made since the last would still say "Checking". */
    return db_run(c, "UPDATE drift_check SET cause = cause", IN()) && ok;
}

struct worker drift_checker = WORKER(.round = check_if_due, .period_ms = 500);
