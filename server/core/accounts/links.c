#include "server/core/accounts/links.h"

#include "base/crypto.h"
#include "db/db.h"
#include "server/core/http/site.h"

bool link_create(struct ctx *c, const char *page, int64_t person_id, json_t *data, int64_t lifetime_seconds,
                 const char **url)
{
    const char *secret = secret_new(c);

    *url = site_link(c, "%s?token=%s", page, secret);
    return db_run(c,
                  "INSERT INTO link (hash, purpose, person_id, data, expires_at)"
                  " VALUES (:hash, :page, nullif(:person_id, 0), :data, :now + :lifetime_seconds)",
                  IN(NAMED(hash, secret_hash(c, secret)), page, person_id, j_dump(c, data), lifetime_seconds));
}

bool link_read(struct ctx *c, struct request *r, const char *page, struct link *link)
{
    const char *data;

    return (db_one(c,
                   "SELECT person_id, data FROM link LEFT JOIN person ON person.id = person_id WHERE hash = :hash"
                   " AND purpose = :page AND expires_at > :now AND person.state IS NOT 'lapsed'",
                   IN(NAMED(hash, secret_hash(c, input_bytes(r, "token").data)), page), OUT(&link->person_id, &data))
            || not_found(c, "This link has been used already, has expired, or was cut short when it was copied."))
        && j_parse(c, bytes_of(data), &link->data);
}

bool link_use(struct ctx *c, struct request *r, const char *page, struct link *link)
{
    return link_read(c, r, page, link)
        && db_one(c, "DELETE FROM link WHERE hash = ? RETURNING 1", IN(secret_hash(c, input_bytes(r, "token").data)),
                  OUT());
}

bool links_void(struct ctx *c, int64_t person_id)
{
    return db_run(c, "DELETE FROM link WHERE person_id = ?", IN(person_id));
}
