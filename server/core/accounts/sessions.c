#include "server/core/accounts/sessions.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/password.h"
#include "server/core/portal/events.h"

const char *session_hash(struct request *r)
{
    return secret_hash(r->c, or_empty(r->visitor->cookie));
}

json_t *session_proofs(struct request *r)
{
    json_t *proofs = OBJECT(r->c, {"sso", json_null()});
    struct passwords own;

    if (!passwords_of(r->c, r->c->actor.id, &own) || !events_ways_in_panel(r->c, r->c->actor.id, proofs))
        recover(r->c);
    j_set(proofs, "has_password", (bool)(own.hash || own.directory_name));
    return proofs;
}

bool session_note_proof(struct ctx *c, struct request *r)
{
    return db_one(c, "UPDATE session SET proved_at = :now WHERE hash = ? RETURNING proved_at", IN(session_hash(r)),
                  OUT(&r->visitor->proved_at));
}

bool session_prove(struct ctx *c, struct request *r, const char *field)
{
    const char *password = input_bytes(r, field).data, *method;
    const json_t *proofs = session_proofs(r);

    if (!j_bool(proofs, "has_password") && j_text(proofs, "sso"))
        return fail_field(c, field, "Confirm with %s that it is you, then send this again.", j_text(proofs, "sso"));
    if (!*password)
        return fail_field(c, field, "Enter your password to confirm that it is you.");
    /* Counted under a login that nobody can type, so that strangers' guesses do not hinder someone signed in. */
    return (password_try(c, text_format(c, "\n%s", c->actor.name), c->actor.id, password, &method)
            || (recover_from(c, E_UNAUTHENTICATED) && fail_field(c, field, "That is not your password.")))
        && session_note_proof(c, r);
}

bool session_end(struct ctx *c, struct request *r)
{
    if (!db_run(c, "DELETE FROM session WHERE hash = ?", IN(session_hash(r)))
        || !db_run(c, "DELETE FROM challenge WHERE hash = ?", IN(session_hash(r))))
        return false;
    visitor_give_new_cookie(r);
    return true;
}

bool session_start(struct ctx *c, struct request *r, int64_t person_id, const char *method, int64_t proved_at)
{
    const char *agent = or_empty(input_header(r, "user-agent"));

    return session_end(c, r)
        && db_run(c,
                  "INSERT INTO session (hash, person_id, created_at, seen_at, proved_at, method, address,"
                  " user_agent) VALUES (:hash, :person_id, :now, :now, :proved_at, :method, :address, :user_agent)",
                  IN(NAMED(hash, session_hash(r)), person_id, proved_at, method, or_empty(c->actor.address),
                     NAMED(user_agent, text_mend(c, agent, strnlen(agent, 300)))))
        && session_become(c, r->visitor, person_id);
}

static bool end_all_but(struct ctx *c, int64_t person_id, const char *kept_hash)
{
    return db_run(c, "DELETE FROM session WHERE person_id = :person_id AND hash IS NOT :kept_hash",
                  IN(person_id, kept_hash))
        && db_run(c, "DELETE FROM challenge WHERE person_id = ?", IN(person_id));
}

bool sessions_end_all(struct ctx *c, int64_t person_id)
{
    return end_all_but(c, person_id, NULL);
}

bool sessions_end_others(struct ctx *c, struct request *r)
{
    return end_all_but(c, c->actor.id, session_hash(r));
}

bool session_end_named(struct ctx *c, const char *id)
{
    const char *address;

    return (db_one(c, "DELETE FROM session WHERE person_id = :me AND substr(hash, 1, 12) = ? RETURNING address", IN(id),
                   OUT(&address))
            || not_found(c, "There is no such sign-in. It may have ended already."))
        && audit(c, "person.sign_in_ended", c->actor.name, address);
}

bool session_await_code(struct ctx *c, struct request *r, int64_t person_id, const char *method, const char *next,
                        int64_t seconds)
{
    return session_end(c, r)
        && db_run(c,
                  "INSERT INTO challenge (hash, person_id, method, next, expires_at) VALUES (:hash, :person_id,"
                  " :method, :next, :now + :seconds)",
                  IN(NAMED(hash, session_hash(r)), person_id, method, next, seconds));
}

bool session_keep_secret(struct ctx *c, struct request *r, const char **secret)
{
    return db_one(c,
                  "UPDATE session SET offered_secret = iif(:secret IS NULL, NULL, coalesce(offered_secret,"
                  " :secret)) WHERE hash = :hash RETURNING offered_secret",
                  IN(*secret, NAMED(hash, session_hash(r))), OUT(secret));
}
