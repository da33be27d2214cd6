#include "db/audit.h"
#include "db/db.h"
#include "server/fairshare/allowance.h"
#include "server/groups/members.h"
#include "server/keys/keys.h"
#include "server/models/models.h"
#include "server/operations/restore.h"
#include "server/stay/stay.h"
#include "server/storage/folders.h"

/* Each rule is one statement. A row that it returns is a sentence for the report. */

#define NAME_OF(id) "(SELECT username FROM main.person AS named WHERE named.id = " id ")"
#define TEAM_OF(id) "(SELECT name FROM main.team AS named WHERE named.id = " id ")"
#define SPACE_OF(id) "(SELECT kind || ' ' || name FROM main.space AS named WHERE named.id = " id ")"
#define ID_OF(name) "(SELECT id FROM main.person AS named WHERE named.username = " name " AND named.state <> 'lapsed')"
#define ACTIVE_ADMINS "(SELECT id FROM main.person WHERE is_admin AND state = 'active')"

/* clang-format off */
static const char *const people_rules[] = {
    "CREATE TEMP TABLE newcomer AS SELECT username FROM fact_person WHERE home IS NOT NULL AND username NOT IN"
    " (SELECT username FROM main.person WHERE home IS NOT NULL)",

    /* An applicant of that name may have been turned down, and the name given to someone else. */
    "UPDATE main.person SET state = 'lapsed', password_hash = NULL WHERE username IN newcomer AND state <> 'lapsed'"
    " AND (username, email) NOT IN (SELECT username, email FROM fact_person WHERE email IS NOT NULL)",

    "UPDATE main.request SET state = 'withdrawn' WHERE state IN ('pending', 'approved', 'failed')"
    " AND person_id IN (SELECT id FROM main.person WHERE state = 'lapsed')",

    "INSERT INTO main.person (username, full_name, email, state, created_at) SELECT username,"
    " coalesce(full_name, username), iif(email IS NULL OR email COLLATE NOCASE IN (SELECT email FROM main.person),"
    " username || '@unknown.invalid', email), 'applicant', :now FROM fact_person WHERE username IN newcomer"
    " AND " ID_OF("fact_person.username") " IS NULL",

    "UPDATE main.person SET uid = fact.uid, home = fact.home, state = iif(fact.state = 'closed', 'closed', 'suspended')"
    " FROM fact_person AS fact WHERE fact.username = person.username AND fact.username IN newcomer"
    " AND person.state <> 'lapsed' RETURNING username || ' got an account after the backup. It is ' || state ||"
    " iif(email GLOB '*@unknown.invalid', ': give it an email address, then resume it.', ' until you resume it.')",

    "UPDATE main.request SET state = 'applied' WHERE kind = 'access' AND state IN ('pending', 'approved', 'failed')"
    " AND " NAME_OF("person_id") " IN newcomer",

    /* It may have been rejected since. */
    "UPDATE main.request SET state = 'failed' WHERE kind = 'access' AND state = 'approved' AND " NAME_OF("person_id")
    " NOT IN (SELECT username FROM fact_person WHERE home IS NOT NULL)"
    " RETURNING 'Request ' || id || ' was being carried out at the time of the backup. Retry it or reject it.'",

    "UPDATE main.task SET state = 'failed', error = 'A restore stopped this.' WHERE kind = 'apply_request'"
    " AND state = 'pending' AND subject_id IN (SELECT id FROM main.request WHERE state = 'failed')",

    "UPDATE main.person SET state = fact.state FROM fact_person AS fact WHERE fact.username = person.username"
    " AND fact.state IN ('suspended', 'closed') AND person.state IN ('provisioning', 'active', 'suspended')"
    " AND person.state <> fact.state RETURNING username || ' stays ' || state || '.'",

    "SELECT username || ' is ' || person.state || ' again, as in the backup.' FROM main.person"
    " JOIN fact_person AS fact USING (username) WHERE person.state IN ('suspended', 'closed')"
    " AND fact.state = 'active' AND username NOT IN newcomer",

    "UPDATE main.person SET is_admin = 0 WHERE is_admin AND username IN"
    " (SELECT username FROM fact_person WHERE NOT is_admin) RETURNING username || ' stays without the rights of an admin.'",

    "UPDATE main.person SET is_admin = 1, state = 'active' WHERE NOT EXISTS " ACTIVE_ADMINS " AND state <> 'lapsed'"
    " AND username IN (SELECT username FROM fact_person WHERE is_admin AND state = 'active')"
    " RETURNING username || ' stays an active admin, since the site would have none.'",

    "DELETE FROM main.suspension WHERE person_id IN " ACTIVE_ADMINS,

    "INSERT OR IGNORE INTO main.suspension (person_id, cause, reason, created_at) SELECT id, 'restore',"
    " 'A restore of the portal found that the backup and the cluster differed.', :now FROM main.person"
    " WHERE state IN ('suspended', 'closed')",

    /* Jobs that started while someone was resumed go on. */
    "UPDATE main.suspension SET blocked_at = NULL, cancels = NULL",

    /* The directory and an end date lift their own suspensions, but since the backup it may have become an admin's. */
    "UPDATE main.suspension SET cause = 'restore' WHERE (" NAME_OF("person_id") ", cause) NOT IN"
    " (SELECT username, cause FROM fact_person WHERE cause IS NOT NULL)",

    "DELETE FROM main.ssh_key WHERE " NAME_OF("person_id") " IN (SELECT username FROM fact_person WHERE are_keys_known)"
    " AND (" NAME_OF("person_id") ", blob) NOT IN (SELECT username, blob FROM fact_key)"
    " RETURNING 'The key ' || fingerprint || ' of ' || " NAME_OF("person_id") " || ' stays removed.'",

    "UPDATE main.ssh_key SET expires_at = fact.expires_at FROM fact_key AS fact WHERE fact.blob = ssh_key.blob"
    " AND fact.username = " NAME_OF("person_id") " AND fact.expires_at < coalesce(ssh_key.expires_at, 1 << 62)",

    "INSERT INTO main.term (person_id, ends_at, reminded_days) SELECT id, ends_at, (ends_at - :now) / 86400 + 1"
    " FROM fact_person JOIN main.person USING (username) WHERE ends_at IS NOT NULL AND person.state <> 'lapsed'"
    " ON CONFLICT DO UPDATE SET ends_at = excluded.ends_at WHERE ends_at > excluded.ends_at"
    " RETURNING 'The account ' || " NAME_OF("person_id") " || ' ends on ' || date(ends_at, 'unixepoch') || '.'",
    NULL,
};

static const char *const group_rules[] = {
    "CREATE TEMP TABLE new_team AS SELECT name FROM fact_team WHERE gid IS NOT NULL"
    " AND name NOT IN (SELECT name FROM main.team WHERE gid IS NOT NULL)",

    "INSERT INTO main.team (name, gid, created_at) SELECT name, gid, :now FROM fact_team WHERE name IN new_team"
    " ON CONFLICT DO UPDATE SET gid = excluded.gid RETURNING 'The group ' || name || ' was made after the backup, and is kept.'",

    "INSERT OR IGNORE INTO main.member (team_id, person_id, role, created_at) SELECT team.id, person.id,"
    " coalesce(role, 'member'), :now FROM fact_member JOIN main.team ON team.name = fact_member.team"
    " JOIN main.person USING (username) WHERE (username IN newcomer OR team.name IN new_team)"
    " AND home IS NOT NULL AND state <> 'lapsed'",

    "CREATE TEMP TABLE gone_member AS SELECT team_id, person_id FROM main.member JOIN main.team ON team.id = team_id"
    " JOIN main.person ON person.id = person_id WHERE username IN (SELECT username FROM fact_person WHERE home IS NOT NULL)"
    " AND name IN (SELECT name FROM fact_team) AND (name, username) NOT IN (SELECT team, username FROM fact_member)",

    "SELECT " NAME_OF("person_id") " || ' stays out of the group ' || " TEAM_OF("team_id") " || '.' FROM gone_member",

    "SELECT username || ' joined ' || name || ' after the backup. Add them again, or Repair on the Drift page takes them out.'"
    " FROM fact_member JOIN main.team ON name = fact_member.team JOIN main.person USING (username) WHERE home IS NOT NULL"
    " AND NOT EXISTS (SELECT 1 FROM main.member WHERE team_id = team.id AND person_id = person.id)",

    "UPDATE main.member SET role = fact.role FROM fact_member AS fact WHERE fact.username = " NAME_OF("person_id")
    " AND fact.team = " TEAM_OF("team_id") " AND instr('member deputy lead', fact.role) < instr('member deputy lead', member.role)"
    " RETURNING " NAME_OF("person_id") " || ' stays a ' || role || ' of ' || " TEAM_OF("team_id") " || '.'",

    "INSERT INTO main.term (team_id, ends_at, reminded_days) SELECT id, ends_at, (ends_at - :now) / 86400 + 1"
    " FROM fact_team JOIN main.team USING (name) WHERE ends_at IS NOT NULL"
    " ON CONFLICT DO UPDATE SET ends_at = excluded.ends_at WHERE ends_at > excluded.ends_at"
    " RETURNING 'The group ' || " TEAM_OF("team_id") " || ' ends on ' || date(ends_at, 'unixepoch') || '.'",

    "UPDATE main.term SET is_over = 1 WHERE team_id IS NOT NULL AND ends_at <= :now",

    /* A boost goes on only if both know it. */
    "UPDATE main.boost SET is_over = 1, ends_at = min(ends_at, :now) WHERE NOT is_over AND NOT EXISTS (SELECT 1"
    " FROM fact_boost WHERE team = " TEAM_OF("team_id") " AND written >= base * factor)"
    " RETURNING 'The boost of ' || " TEAM_OF("team_id") " || ' stays ended.'",

    "SELECT 'The shares of ' || name || ' were raised after the backup, and go back.' FROM fact_boost"
    " JOIN main.team ON name = fact_boost.team WHERE written > base * (SELECT coalesce(max(factor), 1) FROM main.boost"
    " WHERE team_id = team.id AND NOT is_over)",

    "DELETE FROM main.raised_shares",
    "INSERT INTO main.raised_shares SELECT id, base, written, NULL FROM fact_boost JOIN main.team ON name = fact_boost.team",
    "DELETE FROM main.allowance_change",
    "DELETE FROM main.allowance_set",
    "DELETE FROM main.invitation RETURNING 'The invitation of ' || email || ' to ' || " TEAM_OF("team_id") " || ' is withdrawn.'",
    NULL,
};

#define FACT_OF_SPACE " FROM fact_space AS fact WHERE fact.kind = space.kind AND fact.name = space.name"
#define FOLDER_NAME "(SELECT name FROM main.space AS named WHERE named.id = space_id)"
#define FIRST_WRITER(folder) "(SELECT min(username) FROM fact_space_member WHERE name = " folder " AND access = 'write')"
#define SLACK_BYTES "1048576" /* a file system may round a limit */

static const char *const storage_rules[] = {
    "DELETE FROM main.space WHERE kind = 'folder' AND state IN ('open', 'closed')"
    " AND name NOT IN (SELECT name FROM fact_space WHERE kind = 'folder') RETURNING 'The folder ' || name || ' stays deleted.'",

    /* It may have been made anew under that name. */
    "UPDATE main.space SET state = 'closed' WHERE state = 'deleting' AND name IN (SELECT name FROM fact_space"
    " WHERE kind = 'folder' AND NOT is_closed) RETURNING 'The folder ' || name || ' is closed, and is not deleted.'",
    "DELETE FROM main.task WHERE kind = 'delete_folder' AND subject_id IN (SELECT id FROM main.space WHERE state <> 'deleting')",
    "DELETE FROM main.private_folder_deletion",

    "CREATE TEMP TABLE new_folder AS SELECT name FROM fact_space WHERE kind = 'folder'"
    " AND name NOT IN (SELECT name FROM main.space WHERE kind = 'folder')",

    "INSERT INTO main.space (kind, name, path, state, owner_id, team_id, base_bytes, limit_files, created_at, ends_at)"
    " SELECT kind, fact.name, path, iif(is_closed, 'closed', 'open'), person.id, team.id, coalesce(base_bytes, limit_bytes),"
    " :files, :now, coalesce(ends_at, :now + 30 * 86400) FROM fact_space AS fact JOIN main.team ON team.name = fact.team"
    " JOIN main.person ON person.id = " ID_OF("coalesce(owner, " FIRST_WRITER("fact.name") ")")
    " WHERE kind = 'folder' AND fact.name IN new_folder RETURNING 'The folder ' || name || ' was made after the backup."
    " It is kept until ' || date(ends_at, 'unixepoch') || ', with ' || " NAME_OF("owner_id") " || ' as its owner.'",

    "INSERT INTO main.space_member SELECT space.id, person.id, access FROM fact_space_member AS fact JOIN main.space"
    " ON kind = 'folder' AND space.name = fact.name JOIN main.person ON person.id = " ID_OF("fact.username")
    " WHERE fact.name IN new_folder",

    "INSERT OR IGNORE INTO main.space (kind, name, path, state, owner_id, base_bytes, limit_files, created_at)"
    " SELECT kind, name, path, 'open', " ID_OF("name") ", coalesce(base_bytes, min(limit_bytes, :bytes), limit_bytes), :files, :now"
    " FROM fact_space WHERE kind = 'home' AND name IN newcomer",

    "UPDATE main.space SET owner_id = " ID_OF("coalesce(owner, " FIRST_WRITER("fact.name") ")") FACT_OF_SPACE
    " AND space.kind = 'folder' AND " ID_OF("coalesce(owner, " FIRST_WRITER("fact.name") ")") " <> owner_id"
    " AND (owner IS NOT NULL OR (fact.name, " NAME_OF("owner_id") ", 'write') NOT IN fact_space_member)"
    " RETURNING 'The folder ' || name || ' belongs to ' || " NAME_OF("owner_id") " || '.'",

    "INSERT INTO main.space_member SELECT id, owner_id, 'write' FROM main.space WHERE kind = 'folder'"
    " ON CONFLICT DO UPDATE SET access = 'write'",

    "UPDATE main.space_member SET access = coalesce((SELECT access FROM fact_space_member WHERE name = " FOLDER_NAME
    " AND username = " NAME_OF("person_id") "), 'none') WHERE access <> 'none'"
    " AND " FOLDER_NAME " IN (SELECT name FROM fact_space WHERE kind = 'folder')"
    " AND NOT EXISTS (SELECT 1 FROM fact_space_member AS fact WHERE name = " FOLDER_NAME " AND username = " NAME_OF("person_id")
    " AND fact.access IN ('write', space_member.access)) RETURNING " NAME_OF("person_id")
    " || iif(access = 'none', ' stays out of the ', ' can still only read the ') || " SPACE_OF("space_id") " || '.'",

    "SELECT username || ' was let into the folder ' || name || ' after the backup, and loses that.'"
    " FROM fact_space_member AS fact JOIN main.space USING (name) WHERE kind = 'folder' AND NOT EXISTS (SELECT 1"
    " FROM main.space_member WHERE space_id = space.id AND person_id = " ID_OF("fact.username") " AND access IN ('write', fact.access))",

    "UPDATE main.space SET state = iif(is_closed, 'closed', state), ends_at = min(coalesce(space.ends_at, 1 << 62),"
    " coalesce(fact.ends_at, :now))" FACT_OF_SPACE " AND state = 'open' AND (is_closed OR fact.ends_at < coalesce(space.ends_at, 1 << 62))"
    " RETURNING 'The folder ' || name || iif(state = 'closed', ' stays closed.', ' ends on ' || date(ends_at, 'unixepoch') || '.')",

    "CREATE TEMP TABLE lowered AS SELECT id, limit_bytes FROM main.space JOIN fact_space USING (kind, name)"
    " WHERE coalesce(" SPACE_LIMIT ", 1 << 62) > limit_bytes + " SLACK_BYTES,

    "UPDATE main.storage_grant SET is_over = 1, ends_at = min(ends_at, :now) WHERE NOT is_over AND space_id IN (SELECT id FROM lowered)"
    " RETURNING 'A grant for the ' || " SPACE_OF("space_id") " || ' is ended, since its limit was lowered after the backup.'",

    "UPDATE main.space SET base_bytes = limit_bytes, is_standard = 0 FROM lowered WHERE lowered.id = space.id"
    " AND coalesce(base_bytes, 1 << 62) > limit_bytes RETURNING 'The limit of the ' || kind || ' ' || name || ' stays lowered.'",

    "SELECT 'The limit of the ' || kind || ' ' || name || ' was raised after the backup, and goes back.' FROM main.space"
    " JOIN fact_space USING (kind, name) WHERE limit_bytes > " SPACE_LIMIT " + " SLACK_BYTES,
    NULL,
};

#define SAME_PERSON "(SELECT id FROM old.person WHERE username = " NAME_OF("person_id") " AND state <> 'lapsed')"
#define PAIRS "(SELECT mine.id AS person_id, theirs.id AS old_id FROM main.person AS mine JOIN old.person AS theirs" \
    " USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed' AND mine.uid IS theirs.uid)"

/* What the cluster cannot tell. A password or a second factor that was replaced may be one that leaked. */
static const char *const rules_with_old_database[] = {
    "DELETE FROM main.token WHERE hash NOT IN (SELECT hash FROM old.token)"
    " RETURNING 'The token \"' || name || '\" of ' || " NAME_OF("person_id") " || ' stays revoked.'",

    "UPDATE main.person SET password_hash = theirs.password_hash FROM " PAIRS " JOIN old.person AS theirs ON theirs.id = old_id"
    " WHERE person.id = person_id AND person.password_hash IS NOT theirs.password_hash"
    " RETURNING username || ' keeps their newer password.'",

    "UPDATE OR IGNORE main.person SET email = theirs.email FROM " PAIRS " JOIN old.person AS theirs ON theirs.id = old_id"
    " WHERE person.id = person_id AND person.email <> theirs.email RETURNING username || ' keeps the address ' || email || '.'",

    "DELETE FROM main.second_factor WHERE " SAME_PERSON " IN (SELECT person_id FROM old.second_factor)",
    "INSERT OR IGNORE INTO main.second_factor SELECT pair.person_id, secret, last_step, created_at FROM " PAIRS " AS pair"
    " JOIN old.second_factor AS theirs ON theirs.person_id = old_id",
    "INSERT OR IGNORE INTO main.recovery_code SELECT pair.person_id, hash FROM " PAIRS " AS pair"
    " JOIN old.recovery_code AS theirs ON theirs.person_id = old_id",

    "INSERT OR IGNORE INTO main.ssh_key (person_id, type, blob, bits, fingerprint, comment, created_at, expires_at)"
    " SELECT pair.person_id, type, blob, bits, fingerprint, comment, created_at, expires_at FROM " PAIRS " AS pair"
    " JOIN old.ssh_key AS theirs ON theirs.person_id = old_id WHERE " NAME_OF("pair.person_id") " IN newcomer",

    "DELETE FROM main.sso_identity WHERE (issuer, subject, " SAME_PERSON ") NOT IN (SELECT issuer, subject, person_id FROM old.sso_identity)"
    " RETURNING " NAME_OF("person_id") " || ' stays unlinked from single sign-on.'",
    "DELETE FROM main.sso_vacancy WHERE " SAME_PERSON " NOT IN (SELECT person_id FROM old.sso_vacancy)",
    "DELETE FROM main.slack_link WHERE (member_id, " SAME_PERSON ") NOT IN (SELECT member_id, person_id FROM old.slack_link)"
    " RETURNING " NAME_OF("person_id") " || ' stays unlinked from Slack.'",
    "UPDATE main.app SET is_shared = 0 WHERE is_shared AND label NOT IN (SELECT label FROM old.app WHERE is_shared)",

    "UPDATE main.model SET is_restricted = 1 WHERE NOT is_restricted AND folder IN (SELECT folder FROM old.model WHERE is_restricted)"
    " RETURNING repo || ' stays restricted.'",
    "DELETE FROM main.model_reader WHERE allowed_at IS NOT NULL AND ((SELECT folder FROM main.model WHERE id = model_id), " SAME_PERSON ")"
    " NOT IN (SELECT folder, person_id FROM old.model_reader JOIN old.model ON model.id = model_id WHERE allowed_at IS NOT NULL)"
    " RETURNING " NAME_OF("person_id") " || ' stays off the readers of ' || (SELECT repo FROM main.model WHERE id = model_id) || '.'",
    NULL,
};

static const char *const rules_without_old_database[] = {
    "UPDATE main.token SET expires_at = :now WHERE expires_at > :now RETURNING 'The token \"' || name || '\" of ' || "
    NAME_OF("person_id") " || ' has expired, since it may have been revoked.'",

    "UPDATE main.model_reader SET allowed_at = NULL WHERE allowed_at IS NOT NULL RETURNING " NAME_OF("person_id")
    " || ' must be let in to ' || (SELECT repo FROM main.model WHERE id = model_id) || ' again.'",

    "UPDATE main.app SET is_shared = 0 WHERE is_shared AND ended_at IS NULL",

    "SELECT 'Passwords, second factors and roles are as in the backup. Check that these should still be admins: '"
    " || group_concat(username, ', ') || '.' FROM main.person WHERE is_admin HAVING count(*)",
    NULL,
};
/* clang-format on */

static bool apply(struct ctx *c, const char *const *rules, json_t *report)
{
    for (; *rules; rules++) {
        const struct db_in bytes = db_in_integer(storage_config.base_bytes),
                           files = db_in_integer(storage_config.base_files);
        const struct db_in both[] = {bytes, files, {0}};
        json_t *sentences;
        if (!db_execute(c, *rules,
                        both
                            + (strstr(*rules, ":bytes")   ? 0
                               : strstr(*rules, ":files") ? 1
                                                          : 2),
                        (struct db_result){.column = &sentences}))
            return false;
        json_array_extend(report, sentences);
    }
    return true;
}

static bool drop_members(struct ctx *c)
{
    json_t *members, *member;
    size_t i;

    if (!db_rows(c, "SELECT team_id, person_id FROM gone_member", IN(), &members))
        return false;
    json_array_foreach (members, i, member)
        if (!members_drop(c, j_int(member, "team_id"), j_int(member, "person_id")))
            return false;
    return true;
}

/* What had been decided and not yet done when the old database stopped is done too. */
static bool queue_tasks(struct ctx *c)
{
    static const struct {
        const char *subjects;
        const struct task_kind *kind;
        bool (*queue)(struct ctx *c, int64_t id);
    } chores[] = {
        {"SELECT id FROM main.person WHERE state IN ('suspended', 'closed')", .queue = stay_apply_state},
        {"SELECT id FROM main.person WHERE state = 'active' AND home IS NOT NULL AND username IN (SELECT username FROM fact_person WHERE home IS NOT NULL)",
         &revoke_keys_task},
        {"SELECT team_id FROM main.term WHERE team_id IS NOT NULL AND is_over", &block_group_task},
        {"SELECT team_id FROM main.raised_shares", &sync_allowance_task},
        {"SELECT id FROM main.space WHERE kind = 'home' AND name IN (SELECT name FROM fact_space WHERE kind = 'home' AND limit_bytes IS NOT " SPACE_LIMIT
         ")",
         &follow_base_task},
        {"SELECT id FROM main.space WHERE kind = 'folder' AND state IN ('open', 'closed')", &sync_folder_task},
        {"SELECT id FROM main.space WHERE kind = 'folder' AND state IN ('open', 'closed')", &spread_members_task},
        {"SELECT id FROM main.model WHERE is_restricted AND state = 'ready'", &model_readers_task},
    };
    json_t *ids, *id;
    size_t i;

    for (size_t n = 0; n < COUNT(chores); n++) {
        if (!db_execute(c, chores[n].subjects, IN(), (struct db_result){.column = &ids}))
            return false;
        json_array_foreach (ids, i, id)
            if (!(chores[n].kind ? task_add(c, chores[n].kind, json_integer_value(id))
                                 : chores[n].queue(c, json_integer_value(id))))
                return false;
    }
    return true;
}

bool restore_reconcile(struct ctx *c, bool has_old_database, json_t *report)
{
    json_t *sentence;
    size_t i;

    if (!apply(c, people_rules, report) || !apply(c, group_rules, report) || !drop_members(c)
        || !apply(c, storage_rules, report)
        || !apply(c, has_old_database ? rules_with_old_database : rules_without_old_database, report)
        || !queue_tasks(c))
        return false;
    json_array_foreach (report, i, sentence)
        if (!audit(c, "site.reconciled", "restore", json_string_value(sentence)))
            return false;
    return true;
}
