#include "server/features/keys/publish.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/keys/keys.h"

/* The keys go first, or the person could log in again at once. Sessions end even if the directory's copy of the keys
 * cannot be reached. */
static bool end_sessions(struct ctx *c, int64_t id)
{
    struct person person;
    struct error revoking = {0};

    if (!people_get(c, id, &person))
        return false;
    if (people_is_shut_out(&person) && !revoke_keys_task.run(c, id))
        revoking = recover(c);
    if (!agent_call(c, "user.end_sessions",
                    OBJECT(c, {"user", J(person.username)}, {"is_blocked", J(people_is_shut_out(&person))}), NULL))
        return false;
    c->error = revoking;
    return !revoking.code;
}

const struct task_lane revoke_lane = {"revoke"};
const struct task_kind end_sessions_task = {"end_sessions", "End or allow someone's SSH sessions", &revoke_lane,
                                            .run = end_sessions, .retry_forever = true};

bool keys_republish(struct ctx *c, int64_t person_id)
{
    struct person owner;

    if (!people_get(c, person_id, &owner))
        return false;
    if (!owner.home)
        return true;
    /* Publishing is queued after a removal too, since one that is running may hold the old list. */
    return task_add(c, &revoke_keys_task, person_id) && task_add(c, &publish_keys_task, person_id);
}

bool keys_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    struct person owner;

    if (change == CREDENTIALS_VOIDED)
        return db_run(c, "DELETE FROM ssh_key WHERE person_id = ?", IN(person_id)) && keys_republish(c, person_id);
    if (change != STATE_CHANGED)
        return true;
    if (!people_get(c, person_id, &owner) || !keys_republish(c, person_id))
        return false;
    return !owner.home || task_add(c, &end_sessions_task, person_id);
}

bool keys_follow_restore(struct ctx *c)
{
    json_t *ids;

    return db_column(c,
                     "SELECT id FROM person WHERE state = 'active' AND home IS NOT NULL"
                     " AND username IN (SELECT username FROM fact_person WHERE home IS NOT NULL)",
                     IN(), &ids)
        && task_add_each(c, &revoke_keys_task, ids);
}

/* sshd itself enforces each expiry, so one holds even while the portal is down. */
static bool describe_keys(struct ctx *c, int64_t person_id, json_t **arguments)
{
    struct person owner;
    json_t *keys;

    if (!people_get(c, person_id, &owner)
        || !db_rows(c,
                    "SELECT type, blob, expires_at AS expires FROM ssh_key JOIN person ON person.id = person_id"
                    " WHERE person_id = ? AND state IN ('provisioning', 'active') ORDER BY ssh_key.id",
                    IN(person_id), &keys))
        return false;
    *arguments = OBJECT(c, {"user", J(owner.username)}, {"keys", J(keys)});
    return true;
}

bool keys_publish(struct ctx *c, int64_t person_id)
{
    json_t *arguments;

    return describe_keys(c, person_id, &arguments) && agent_call(c, "keys.publish", arguments, NULL);
}

/* It also removes a key that was added and published while it was on its way, so it looks again afterwards. */
static bool prune_keys(struct ctx *c, int64_t person_id)
{
    json_t *before, *after;

    return describe_keys(c, person_id, &before) && agent_call(c, "keys.prune", before, NULL)
        && describe_keys(c, person_id, &after)
        && (json_equal(before, after) || (tx_begin(c) && tx_end(c, task_add(c, &publish_keys_task, person_id))));
}

static bool report_failure(struct ctx *c, int64_t person_id, const char *cause)
{
    struct person owner;

    return people_get(c, person_id, &owner)
        && message_admins(c, text_format(c, "A removed key of %s still works", owner.username),
                          text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

/* Publishing may wait on Slurm. Revoking never does, and has a lane of its own. */
const struct task_kind publish_keys_task = {"publish_keys", "Publish someone's SSH keys", &cluster_lane,
                                            .run = keys_publish};
const struct task_kind revoke_keys_task = {
    "revoke_keys",     "Revoke an SSH key",      &revoke_lane,
    .run = prune_keys, .failed = report_failure, .retry_forever = true,
};
