/* The part of visitor.h that starts, renews and ends a browser's sign-in. */
#include "server/http/visitor.h"

#include "base/crypto.h"
#include "db/db.h"
#include "server/http/password.h"

const char *session_hash(struct request *r)
{
    return secret_hash(r->c, or_empty(r->visitor->cookie));
}

json_t *visitor_proofs(struct request *r)
{
    struct passwords own;
    bool is_linked = false;

    if (!passwords_of(r->c, r->c->actor.id, &own)
        || !db_one(r->c, "SELECT count(*) FROM sso_identity WHERE person_id = :me AND issuer = ?",
                   IN(sign_in_rules.sso_issuer), OUT(&is_linked)))
        recover(r->c);
    return OBJECT(r->c, {"has_password", J((bool)(own.hash || own.directory_name))},
                  {"sso", J(is_linked ? sign_in_rules.sso_name : NULL)});
}

bool session_note_proof(struct ctx *c, struct request *r)
{
    return db_one(c, "UPDATE session SET proved_at = :now WHERE hash = ? RETURNING proved_at", IN(session_hash(r)),
                  OUT(&r->visitor->proved_at));
}

bool session_prove(struct ctx *c, struct request *r, const char *field)
{
    const char *password = input_bytes(r, field).data, *method;
    const json_t *proofs = visitor_proofs(r);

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
                  "INSERT INTO session (hash, person_id, created_at, seen_at, proved_at, method, address, user_agent)"
                  " VALUES (?, ?, :now, :now, ?, ?, ?, ?)",
                  IN(session_hash(r), person_id, proved_at, method, or_empty(c->actor.address),
                     text_mend(c, agent, strnlen(agent, 300))))
        && visitor_become(c, r->visitor, person_id);
}

static bool end_all_but(struct ctx *c, int64_t person_id, const char *kept_hash)
{
    return db_run(c, "DELETE FROM session WHERE person_id = ? AND hash IS NOT ?", IN(person_id, kept_hash))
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
