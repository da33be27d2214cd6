#include "server/keys/keys.h"

#include "agent/client.h"
#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/http/throttle.h"
#include "server/people/people.h"

enum { MAX_KEYS = 20 };

static const struct throttle additions = {"keys added by", 100, HOUR};

bool keys_count_addition(struct ctx *c)
{
    return throttle_spend(c, &additions, c->actor.name);
}

bool input_key(struct request *r, struct public_key *key)
{
    struct bytes pasted = input_bytes(r, "key"), file = input_bytes(r, "file");

    if (file.size && *text_trim(r->c, pasted.data))
        return fail_field(r->c, "key", "Paste a key or choose a file, but not both.");
    return key_parse(r->c, file.size ? file : pasted, key) || blame_field(r->c, "key");
}

static bool tell_owner(struct ctx *c, const struct person *owner, const struct public_key *key)
{
    return people_mail(
        c, owner->id, "An SSH key was added",
        text_format(
            c,
            "This key can now log in as %s:\n%s %s\n\nIf you did not add it, remove it and change your password:\n%s",
            owner->username, key->fingerprint, key->comment, site_link(c, "/keys")));
}

/* Whoever decides an application must see the keys that approval will publish. */
static bool show_on_application(struct ctx *c, int64_t person_id)
{
    return db_run(
        c,
        "UPDATE request SET details = json_set(details, '$.key_fingerprint', (SELECT group_concat(fingerprint, ', ') FROM ssh_key WHERE person_id = :person)) WHERE person_id = :person AND kind = 'access' AND state = 'pending'",
        IN(person_id));
}

static bool insert_key(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id)
{
    struct person owner;
    int64_t count;

    return people_get(c, person_id, &owner)
        && db_one(c, "SELECT count(*) FROM ssh_key WHERE person_id = ?", IN(person_id), OUT(&count))
        && (count < MAX_KEYS || fail(c, E_CONFLICT, "You have %d keys. Remove one first.", MAX_KEYS))
        && (db_one(c,
                   "INSERT INTO ssh_key (person_id, type, blob, bits, fingerprint, comment, created_at, expires_at)"
                   " VALUES (?, ?, ?, ?, ?, ?, :now, nullif(?, 0)) RETURNING id",
                   IN(person_id, key->type, key->blob, key->bits, key->fingerprint, key->comment, expires_at), OUT(id))
            || (c->error.code == E_CONFLICT && (reword(c, "This key is already registered.") || blame_field(c, "key"))))
        && show_on_application(c, person_id) && audit(c, "key.added", owner.username, key->fingerprint)
        && (!owner.home || task_add(c, &publish_keys_task, person_id))
        && ((!owner.home && person_id != c->actor.id) || tell_owner(c, &owner, key));
}

bool keys_add(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id)
{
    return tx_begin(c) && tx_end(c, insert_key(c, person_id, key, expires_at, id));
}

bool keys_republish(struct ctx *c, int64_t person_id)
{
    struct person owner;

    /* Publishing is queued after a removal too, since one that is running may hold the old list. */
    return people_get(c, person_id, &owner)
        && (!owner.home || (task_add(c, &revoke_keys_task, person_id) && task_add(c, &publish_keys_task, person_id)));
}

static bool delete_key(struct ctx *c, int64_t id)
{
    const char *fingerprint;

    return (db_one(c, "DELETE FROM ssh_key WHERE id = ? AND person_id = :me RETURNING fingerprint", IN(id),
                   OUT(&fingerprint))
            || not_found(c, "There is no such key."))
        && audit(c, "key.removed", c->actor.name, fingerprint) && show_on_application(c, c->actor.id)
        && keys_republish(c, c->actor.id);
}

bool keys_remove(struct ctx *c, int64_t id)
{
    return tx_begin(c) && tx_end(c, delete_key(c, id));
}

static bool send_keys(struct ctx *c, const char *verb, int64_t person_id)
{
    struct person owner;
    json_t *keys;

    /* sshd itself enforces each expiry, so one holds even while the portal is down. */
    return people_get(c, person_id, &owner)
        && db_rows(c,
                   "SELECT type, blob, expires_at AS expires FROM ssh_key JOIN person ON person.id = person_id"
                   " WHERE person_id = ? AND state IN ('provisioning', 'active') ORDER BY ssh_key.id",
                   IN(person_id), &keys)
        && agent_call(c, verb, OBJECT(c, {"user", J(owner.username)}, {"keys", J(keys)}), NULL);
}

bool keys_publish(struct ctx *c, int64_t person_id)
{
    return send_keys(c, "keys.publish", person_id);
}

static bool prune_keys(struct ctx *c, int64_t person_id)
{
    return send_keys(c, "keys.prune", person_id);
}

static bool report_failure(struct ctx *c, int64_t person_id, const char *cause)
{
    struct person owner;

    return people_get(c, person_id, &owner)
        && people_mail_admins(c, text_format(c, "A removed key of %s still works", owner.username),
                              text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

/* Publishing may wait on Slurm. Revoking never does, and has a lane of its own. */
const struct task_kind publish_keys_task = {"publish_keys", "Publish someone's SSH keys", LANE_CLUSTER,
                                            .run = keys_publish};
const struct task_kind revoke_keys_task = {
    "revoke_keys", "Revoke an SSH key", LANE_REVOKE, .run = prune_keys, .failed = report_failure, .never_tires = true,
};
