#include "server/features/keys/keys.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/core/requests/requests.h"
#include "server/features/keys/own_keys.h"
#include "server/features/keys/publish.h"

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
    return message_alert(
        c, owner->id, "An SSH key was added",
        text_format(
            c,
            "This key can now log in as %s:\n%s %s\n\nIf you did not add it, remove it and change your password:\n%s",
            owner->username, key->fingerprint, key->comment, site_link(c, "/keys")));
}

/* Whoever decides an application must see the keys that approval will publish. */
static bool show_on_application(struct ctx *c, int64_t person_id)
{
    struct request_row request;
    const char *fingerprints;
    int64_t id;

    if (!db_one(c,
                "SELECT id, (SELECT group_concat(fingerprint, ', ') FROM ssh_key WHERE person_id = :person_id)"
                " FROM request WHERE person_id = :person_id AND kind = 'access' AND state = 'pending'",
                IN(person_id), OUT(&id, &fingerprints)))
        return recover_from(c, E_NOT_FOUND);
    if (!requests_get(c, id, &request))
        return false;
    j_set(request.details, "key_fingerprint", fingerprints);
    return requests_save_details(c, &request);
}

static bool insert_key(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id)
{
    if (db_one(c,
               "INSERT INTO ssh_key (person_id, type, blob, bits, fingerprint, comment, created_at, expires_at)"
               " VALUES (:person_id, :type, :blob, :bits, :fingerprint, :comment, :now, nullif(:expires_at, 0))"
               " RETURNING id",
               IN(person_id, key->type, key->blob, key->bits, key->fingerprint, key->comment, expires_at), OUT(id)))
        return true;
    if (c->error.code != E_CONFLICT)
        return false;
    reword(c, "This key is already registered.");
    return blame_field(c, "key");
}

static bool add_key(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id)
{
    struct person owner;
    int64_t count;

    if (!people_get(c, person_id, &owner)
        || !db_one(c, "SELECT count(*) FROM ssh_key WHERE person_id = ?", IN(person_id), OUT(&count)))
        return false;
    if (count >= MAX_KEYS)
        return fail(c, E_CONFLICT, "You have %d keys. Remove one first.", MAX_KEYS);
    if (!insert_key(c, person_id, key, expires_at, id) || !show_on_application(c, person_id)
        || !audit(c, "key.added", owner.username, key->fingerprint))
        return false;
    if (owner.home && !task_add(c, &publish_keys_task, person_id))
        return false;

    bool came_with_application = !owner.home && person_id != c->actor.id;
    return came_with_application || tell_owner(c, &owner, key);
}

bool keys_adopt(struct ctx *c, const struct person *owner, const struct public_key *key)
{
    int64_t id;

    if (!insert_key(c, owner->id, key, 0, &id) && !recover_from(c, E_CONFLICT))
        return false;
    return audit(c, "key.imported", owner->username, key->fingerprint);
}

bool keys_add(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id)
{
    return tx_begin(c) && tx_end(c, add_key(c, person_id, key, expires_at, id));
}

static bool delete_key(struct ctx *c, int64_t id)
{
    const char *fingerprint;

    if (!db_one(c, "DELETE FROM ssh_key WHERE id = ? AND person_id = :me RETURNING fingerprint", IN(id),
                OUT(&fingerprint)))
        return not_found(c, "There is no such key.");
    return audit(c, "key.removed", c->actor.name, fingerprint) && show_on_application(c, c->actor.id)
        && keys_republish(c, c->actor.id);
}

bool keys_remove(struct ctx *c, int64_t id)
{
    return tx_begin(c) && tx_end(c, delete_key(c, id));
}
