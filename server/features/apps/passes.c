#include "server/features/apps/passes.h"

#include "base/crypto.h"
#include "db/db.h"
#include "server/core/accounts/sessions.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/scopes.h"
#include "server/features/apps/apps.h"
#include "server/features/apps/settings.h"
#include "server/features/jobs/jobs.h"

#define LINK_SECONDS (5 * MINUTE)
/* With Slurm out of reach the mirror does not learn of a job's end, so its time limit counts too. */
#define OVERTIME_SECONDS (5 * MINUTE)

#define STALE_LINK "This link has been used, or has expired. Open the app again from the portal."

static bool sign(struct ctx *c, int64_t app_id, struct bytes claim, const char **signature)
{
    const char *key;

    if (!db_one(c, "SELECT link_key FROM app WHERE id = ?", IN(app_id), OUT(&key)))
        return false;
    *signature = base64_encode(c, crypto_hmac_sha256(c, bytes_of(key), claim), BASE64_URL);
    return true;
}

bool pass_link(struct ctx *c, int64_t app_id, const char *credential, const char *next, const char **url)
{
    const char *claim = text_format(c, "%" PRId64 " %" PRId64 " %s %.8s %s", c->actor.id, clock_now() + LINK_SECONDS,
                                    credential, secret_new(c), next);
    const char *label, *signature;

    if (!sign(c, app_id, bytes_of(claim), &signature)
        || !db_one(
            c,
            "SELECT coalesce(service.label, app.label) FROM app LEFT JOIN service ON service.id = service_id WHERE app.id = ?",
            IN(app_id), OUT(&label)))
        return false;
    *url = text_format(c, "%s" APP_LINK_PATH "%s?%s", app_origin(c, label), signature,
                       url_encode(c, base64_encode(c, bytes_of(claim), BASE64_UNPADDED)));
    return true;
}

static void fill(char *into, size_t capacity, const char *text)
{
    size_t size = strnlen(text, capacity - 1);

    memcpy(into, text, size);
    into[size] = '\0';
}

static void set_credential(struct proxy_grant *grant, const char *hash)
{
    fill(grant->credential, CREDENTIAL_NAME_BYTES + 1, hash);
}

bool pass_redeem(struct ctx *c, const char *code, struct proxy_grant *grant, const char **pass, const char **next)
{
    char **parts = text_split(c, code, '?');
    const char *signature;
    struct bytes claim;
    int64_t expires_at;
    bool is_used;

    if (!parts[1] || !base64_decode(c, url_decode(c, parts[1], strlen(parts[1])).data, &claim))
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    if (!sign(c, grant->target_id, claim, &signature))
        return false;

    char **words = text_split(c, text_from(c, claim.data, claim.size), ' ');
    if (!secret_equal(signature, parts[0]) || !text_to_int(words[0], &grant->person_id)
        || !text_to_int(words[1], &expires_at) || expires_at < clock_now())
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    /* Asked first, because a write may have to wait, and the relay with it. */
    if (!db_one(c, "SELECT count(*) FROM app_pass WHERE link = ?", IN(signature), OUT(&is_used)) || is_used)
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    set_credential(grant, words[2]);
    *next = *words[4] ? words[4] : "/";
    *pass = secret_new(c);
    return pass_check(c, grant)
        && (db_run(c,
                   "INSERT INTO app_pass (hash, app_id, person_id, credential, link) VALUES (:hash, :target_id,"
                   " :person_id, :credential, :signature)",
                   IN(NAMED(hash, secret_hash(c, *pass)), grant->target_id, grant->person_id,
                      NAMED(credential, words[2]), signature))
            || (recover_from(c, E_CONFLICT) && fail(c, E_UNAUTHENTICATED, STALE_LINK)));
}

bool pass_identify(struct ctx *c, const char *pass, struct proxy_grant *grant)
{
    const char *credential;

    if (!db_one(c,
                "SELECT app_pass.person_id, credential FROM app_pass JOIN app ON app.id = app_id WHERE hash = :hash"
                " AND (app_id = :target_id OR service_id = (SELECT service_id FROM app WHERE id = :target_id))",
                IN(NAMED(hash, secret_hash(c, pass)), grant->target_id), OUT(&grant->person_id, &credential)))
        return recover_from(c, E_NOT_FOUND)
            && fail(c, E_UNAUTHENTICATED, "Open this app from the portal, or send an API token.");
    set_credential(grant, credential);
    return true;
}

bool pass_identify_token(struct ctx *c, const char *secret, bool is_service, struct proxy_grant *grant)
{
    const struct scope *needed = is_service ? &services_scope : &jobs_scope;
    struct token token;

    if (!token_find(c, secret, &token))
        return false;
    grant->person_id = token.person_id;
    set_credential(grant, secret_hash(c, secret));
    if (scopes_include(token.scopes, needed) || scopes_include(token.scopes, &jobs_scope))
        return true;
    return fail(c, E_FORBIDDEN, "This token lacks the scope \"%s\".", needed->name);
}

bool pass_check(struct ctx *c, struct proxy_grant *grant)
{
    bool is_valid, is_usable, is_ready;
    const char *address;

    c->actor.id = grant->person_id;
    if (!credential_is_valid(c, grant->credential, grant->person_id, &is_valid)
        || !db_one(c,
                   "SELECT is_usable, state = 'ready' AND (NOT coalesce(limit_seconds, 0)"
                   " OR :now < started_at + limit_seconds + :overtime_seconds), address, port FROM app_status"
                   " WHERE id = :target_id",
                   IN(NAMED(overtime_seconds, OVERTIME_SECONDS), grant->target_id),
                   OUT(&is_usable, &is_ready, &address, &grant->port)))
        return false;
    fill(grant->address, sizeof grant->address, or_empty(address));
    if (!is_valid)
        return fail(c, E_UNAUTHENTICATED, "You have signed out. Open this app again from the portal.");
    if (!is_usable)
        return fail(c, E_NOT_FOUND, "There is no such app among those that you can see.");
    return is_ready || fail(c, E_UNAVAILABLE, "This app is not running.");
}

bool pass_renew_sessions(struct ctx *c, json_t *people)
{
    const char *credential;
    json_t *person_id;

    json_object_foreach (people, credential, person_id)
        if (!credential_note_use(c, credential, json_integer_value(person_id)))
            return false;
    return true;
}
