/* The way to the provider and back. It starts from a link, since the pages' policy lets no form lead to another site;
 * and it returns by GET, since only that brings SameSite=Lax cookies along. */
#include "server/features/sso/handlers.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/http/visitor.h"
#include "server/features/sign_in/sign_in.h"
#include "server/features/sso/id_token.h"
#include "server/features/sso/provider.h"

#define AUTHORIZATION_SECONDS (15 * MINUTE)

static const struct throttle trips_from = {"sso from", 300, 15 * MINUTE};

static bool set_out(struct ctx *c, struct request *r, int64_t prover_id)
{
    struct authorization authorization = {secret_new(c), secret_new(c), secret_new(c), prover_id, sign_in_next_page(r)};
    const char *mark = visitor_mark(r, "sso"), *url;

    mark = mark ? mark : secret_new(c); /* another tab may be on its way too */
    visitor_set_mark(r, "sso", mark, AUTHORIZATION_SECONDS);
    return throttle_spend(c, &trips_from, throttle_address(c)) && provider_sign_in_address(c, &authorization, &url)
        && db_run(c,
                  "INSERT INTO sso_trip (state_hash, browser_hash, nonce, verifier, prover_id, next, expires_at)"
                  " VALUES (:state_hash, :browser_hash, :nonce, :verifier, nullif(:prover_id, 0), :next,"
                  " :now + :lifetime)",
                  IN(NAMED(state_hash, secret_hash(c, authorization.state)), NAMED(browser_hash, secret_hash(c, mark)),
                     authorization.nonce, authorization.verifier, prover_id, authorization.next,
                     NAMED(lifetime, AUTHORIZATION_SECONDS)))
        && reply_done(r, url, NULL);
}

bool start_sso(struct ctx *c, struct request *r)
{
    return provider_is_set(c) && set_out(c, r, 0);
}

/* A provider that cannot say when it asked for a credential is not sent to. The page offers a link by email instead. */
bool confirm_by_sso(struct ctx *c, struct request *r)
{
    bool lacks_auth_time;

    if (!provider_is_set(c)
        || !db_one(c, "SELECT count(*) FROM sso_identity WHERE issuer = ? AND person_id = :me AND NOT has_auth_time",
                   IN(sso.issuer), OUT(&lacks_auth_time)))
        return false;
    if (visitor_is_recent(r))
        return show_page(c, r);
    return lacks_auth_time && sso.needs_auth_time ? reply_done(r, CONFIRM_BY_MAIL, NULL) : set_out(c, r, c->actor.id);
}

static bool take_authorization(struct ctx *c, struct request *r, struct authorization *authorization)
{
    return db_one(c,
                  "DELETE FROM sso_trip WHERE state_hash = :state_hash AND browser_hash = :browser_hash"
                  " AND expires_at > :now RETURNING nonce, verifier, prover_id, next",
                  IN(NAMED(state_hash, secret_hash(c, input_bytes(r, "state").data)),
                     NAMED(browser_hash, secret_hash(c, or_empty(visitor_mark(r, "sso"))))),
                  OUT(&authorization->nonce, &authorization->verifier, &authorization->prover_id, &authorization->next))
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_FORBIDDEN, "This sign-in has expired, was used, or began in another browser. Start again."));
}

static bool read_answer(struct ctx *c, struct request *r, const struct authorization *authorization, json_t **claims)
{
    const char *error = input_bytes(r, "error").data, *issuer = input_bytes(r, "iss").data, *code;

    if (*issuer && !text_equal(issuer, sso.issuer)) /* RFC 9207 */
        return fail(c, E_FORBIDDEN, "This answer is from another issuer than the site's provider.");
    if (*error)
        return fail(c, E_FORBIDDEN, "The provider did not sign you in (%s).", provider_error_code(error));
    if (!input_verbatim(r, "code", 8192, &code))
        return false;
    if (provider_identify(c, authorization, code, claims))
        return true;
    log_warning("Single sign-on: %s", c->error.message);
    return false;
}

/* When they last gave the provider a credential, or 0. The browser can strip the request for a fresh login from the
 * address, so only auth_time shows that there was one. */
static int64_t proved_at(const json_t *claims)
{
    const json_t *claim = j_get(claims, "auth_time");
    double time = json_number_value(claim);
    int64_t now = clock_now();

    if (!json_is_number(claim))
        return sso.needs_auth_time ? 0 : now;
    return time > (double)(now - SSO_SKEW_SECONDS) ? now : time > 0 ? (int64_t)time : 0;
}

static bool finish_proof(struct ctx *c, struct request *r, const struct authorization *authorization, int64_t owner_id,
                         int64_t time)
{
    if (c->actor.id != authorization->prover_id || owner_id != authorization->prover_id)
        return fail(c, E_FORBIDDEN, "That is not the identity that is linked to the account in this browser.");
    if (!time)
        return reply_done(r, CONFIRM_BY_MAIL, NULL);
    if (clock_now() - time >= site.recent_seconds)
        return fail(c, E_FORBIDDEN, "The provider did not ask who you are. Sign out there, and try again.");
    return session_note_proof(c, r) && reply_done(r, "/sso/confirm", NULL);
}

static bool note_auth_time(struct ctx *c, const char *subject, const json_t *claims)
{
    return db_run(c,
                  "UPDATE sso_identity SET has_auth_time = :has_auth_time WHERE issuer = :issuer"
                  " AND subject = :subject",
                  IN(NAMED(has_auth_time, (bool)json_is_number(j_get(claims, "auth_time"))), sso.issuer, subject));
}

bool finish_sso(struct ctx *c, struct request *r)
{
    struct authorization authorization = {0};
    int64_t owner_id;
    json_t *claims;

    if (!provider_is_set(c) || !take_authorization(c, r, &authorization) || !read_answer(c, r, &authorization, &claims))
        return false;

    struct identity identity = identity_from(c, claims);
    if (!identity_owner(c, identity.subject, &owner_id))
        return false;
    if (authorization.prover_id)
        return note_auth_time(c, identity.subject, claims)
            && finish_proof(c, r, &authorization, owner_id, proved_at(claims));
    if (c->actor.id && owner_id && owner_id != c->actor.id)
        return fail(c, E_CONFLICT, "%s is linked to another account here. Sign out first to use that one.",
                    identity.label);
    if (!c->actor.id && !owner_id && !identity_adopt(c, &identity, &owner_id))
        return false;
    if (!owner_id)
        return receive_stranger(c, r, &identity);
    return note_auth_time(c, identity.subject, claims)
        && sign_in_admit(c, r, &(struct arrival){owner_id, "sso", proved_at(claims), authorization.next});
}
