#include "server/apps/passes.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/db.h"
#include "server/apps/settings.h"
#include "server/apps/state.h"
#include "server/http/route.h"
#include "server/http/site.h"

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
        || !db_one(c, "SELECT label FROM app WHERE id = ?", IN(app_id), OUT(&label)))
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

static void set_credential(struct passage *passage, const char *hash)
{
    fill(passage->credential, CREDENTIAL_NAME_BYTES + 1, hash);
}

bool pass_redeem(struct ctx *c, const char *code, struct passage *passage, const char **pass, const char **next)
{
    char **parts = text_split(c, code, '?');
    const char *signature;
    struct bytes claim;
    int64_t expires_at;
    bool is_used;

    if (!parts[1] || !base64_decode(c, url_decode(c, parts[1], strlen(parts[1])).data, &claim))
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    if (!sign(c, passage->target_id, claim, &signature))
        return false;

    char **words = text_split(c, text_from(c, claim.data, claim.size), ' ');
    if (!secret_equal(signature, parts[0]) || !text_to_int(words[0], &passage->person_id)
        || !text_to_int(words[1], &expires_at) || expires_at < clock_now())
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    /* Asked first, because a write may have to wait, and the relay with it. */
    if (!db_one(c, "SELECT count(*) FROM app_pass WHERE link = ?", IN(signature), OUT(&is_used)) || is_used)
        return fail(c, E_UNAUTHENTICATED, STALE_LINK);
    set_credential(passage, words[2]);
    *next = *words[4] ? words[4] : "/";
    *pass = secret_new(c);
    return pass_check(c, passage)
        && (db_run(c, "INSERT INTO app_pass (hash, app_id, person_id, credential, link) VALUES (?, ?, ?, ?, ?)",
                   IN(secret_hash(c, *pass), passage->target_id, passage->person_id, words[2], signature))
            || (recover_from(c, E_CONFLICT) && fail(c, E_UNAUTHENTICATED, STALE_LINK)));
}

bool pass_identify(struct ctx *c, const char *pass, struct passage *passage)
{
    const char *credential;

    if (!db_one(c, "SELECT person_id, credential FROM app_pass WHERE hash = ? AND app_id = ?",
                IN(secret_hash(c, pass), passage->target_id), OUT(&passage->person_id, &credential)))
        return recover_from(c, E_NOT_FOUND)
            && fail(c, E_UNAUTHENTICATED, "Open this app from the portal, or send an API token.");
    set_credential(passage, credential);
    return true;
}

bool pass_identify_token(struct ctx *c, const char *token, bool is_service, struct passage *passage)
{
    const char *hash = secret_hash(c, token), *scopes;

    if (!db_one(c, "SELECT person_id, scopes FROM token WHERE hash = ? AND expires_at > :now", IN(hash),
                OUT(&passage->person_id, &scopes)))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_UNAUTHENTICATED, "This token is unknown, expired or revoked.");
    set_credential(passage, hash);
    return text_has_word(scopes, "all") || text_has_word(scopes, "jobs")
        || (is_service && text_has_word(scopes, "services"))
        || fail(c, E_FORBIDDEN, "This token lacks the scope \"%s\".", is_service ? "services" : "jobs");
}

bool pass_check(struct ctx *c, struct passage *passage)
{
    bool is_standing, is_usable, is_ready;
    const char *address;

    c->actor.id = passage->person_id;
    if (!db_one(
            c,
            "SELECT EXISTS (SELECT 1 FROM session WHERE person_id = :me AND instr(hash, :credential) = 1"
            " AND created_at > :now - ? AND seen_at > :now - ?) OR EXISTS (SELECT 1 FROM token WHERE person_id = :me"
            " AND instr(hash, :credential) = 1 AND expires_at > :now), " APP_IS_USABLE ", " APP_STATE " = 'ready'"
            " AND (NOT coalesce(limit_seconds, 0) OR :now < started_at + limit_seconds + ?), address, port"
            " FROM" APP_AND_JOB " WHERE app.id = ?",
            IN((const char *)passage->credential, site.lifetime_seconds, site.idle_seconds, OVERTIME_SECONDS,
               passage->target_id),
            OUT(&is_standing, &is_usable, &is_ready, &address, &passage->port)))
        return false;
    fill(passage->address, sizeof passage->address, or_empty(address));
    return (is_standing || fail(c, E_UNAUTHENTICATED, "You have signed out. Open this app again from the portal."))
        && (is_usable || fail(c, E_NOT_FOUND, "There is no such app among those that you can see."))
        && (is_ready || fail(c, E_UNAVAILABLE, "This app is not running."));
}

bool pass_renew_sign_ins(struct ctx *c, json_t *people)
{
    const char *credential;
    json_t *person_id;

    json_object_foreach (people, credential, person_id)
        if (!db_run(c,
                    "UPDATE session SET seen_at = :now WHERE person_id = ? AND instr(hash, ?) = 1"
                    " AND seen_at BETWEEN :now - ? + 1 AND :now - ?",
                    IN(json_integer_value(person_id), credential, site.idle_seconds, MINUTE)))
            return false;
    return true;
}
