#include "server/features/sso/provider.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/fetch.h"
#include "base/file.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/features/sso/id_token.h"

#define DISCOVERY_SECONDS (10 * MINUTE)
/* Any max_age obliges the provider to send auth_time. This one is a year. */
#define ASK_FOR_AUTH_TIME "&max_age=31536000"

enum { TIMEOUT_SECONDS = 8, MAX_REPLY_BYTES = 256 * 1024 };

struct sso_settings sso;
static const char *client_secret; /* NULL: a public client */

static bool is_loopback(const char *url)
{
    static const char *const starts[] = {"http://127.0.0.1", "http://localhost", "http://[::1]"};

    for (size_t i = 0; i < COUNT(starts); i++) {
        if (text_starts(url, starts[i])) {
            const char *rest = url + strlen(starts[i]);

            rest += *rest == ':' ? 1 + strspn(rest + 1, DIGITS) : 0;
            return !*rest || *rest == '/';
        }
    }
    return false;
}

static bool is_safe_address(const char *url)
{
    return (text_starts(url, "https://") || is_loopback(url)) && !text_has_control(url, "") && !strpbrk(url, " #");
}

/* Kept as it is written: a last slash is part of an issuer's name. */
static bool setting_issuer(struct ctx *c, const char *value, void *target)
{
    *(const char **)target = text_copy(c, value);
    return !*value || (is_safe_address(value) && !strchr(value, '?'))
        || fail(c, E_INVALID, "must be an address that starts with https:// (or http:// on loopback)");
}

static bool setting_scopes(struct ctx *c, const char *value, void *target)
{
    return (text_has_word(value, "openid") || fail(c, E_INVALID, "must be words that include openid"))
        && setting_text(c, value, target);
}

const struct setting sso_settings[] = {
    {"sso", "issuer", setting_issuer, &sso.issuer, ""},
    {"sso", "name", setting_text, &sso.name, "single sign-on"},
    {"sso", "client_id", setting_text, &sso.client_id, ""},
    {"sso", "client_secret_file", setting_path, &sso.client_secret_file, ""},
    {"sso", "scopes", setting_scopes, &sso.scopes, "openid email profile"},
    {"sso", "link_by_email", setting_switch, &sso.links_by_email, "yes"},
    {"sso", "username_claim", setting_text, &sso.username_claim, ""},
    {"sso", "needs_auth_time", setting_switch, &sso.needs_auth_time, "yes"},
    {0},
};

bool provider_start(struct ctx *c)
{
    struct bytes file;

    if (!*sso.issuer != !*sso.client_id || !*sso.name)
        return fail(c, E_INVALID, "[sso] needs both issuer and client_id, and a name that is not empty.");
    if (!*sso.client_secret_file)
        return true;
    if (!file_read(c, AT_FDCWD, sso.client_secret_file, 4096, &file))
        return reword(c, "[sso] client_secret_file: %s", c->error.message);
    client_secret = text_trim(c, file.data);
    return *client_secret || fail(c, E_INVALID, "[sso] client_secret_file: %s is empty.", sso.client_secret_file);
}

bool provider_is_set(struct ctx *c)
{
    return *sso.issuer || fail(c, E_NOT_FOUND, "This site has no single sign-on.");
}

const char *provider_error_code(const char *code)
{
    return text_only(code, LOWER "_", 40) ? code : "no cause given";
}

/* Any reply that is a JSON object, whatever its status. */
static bool ask(struct ctx *c, const char *url, const char *authorization, const char *form, int *status,
                json_t **reply)
{
    struct buffer text = buffer_new(c);
    const char *headers[] = {"Accept: application/json", "User-Agent: Gatehouse", authorization, NULL};

    *reply = NULL;
    *status = 0;
    if (!fetch(c,
               &(struct fetch){form ? "POST" : NULL, url, .headers = headers, .body = form,
                               .timeout_seconds = TIMEOUT_SECONDS, .direct = is_loopback(url),
                               .max_bytes = MAX_REPLY_BYTES, .sink = sink_into(&text)},
               status))
        return reword(c, "The sign-in provider does not answer at %s: %s", url, c->error.message);
    if (j_parse(c, buffer_bytes(&text), reply) && json_is_object(*reply))
        return true;
    recover(c);
    return fail(c, E_UNAVAILABLE, "The sign-in provider answers %s with HTTP %d and no JSON.", url, *status);
}

static bool get(struct ctx *c, const char *url, const char *authorization, json_t **reply)
{
    int status;

    return ask(c, url, authorization, NULL, &status, reply)
        && (status == 200 || fail(c, E_UNAVAILABLE, "The sign-in provider answers %s with HTTP %d.", url, status));
}

static bool fetch_discovery(struct ctx *c, json_t **document)
{
    static const char *const needed[] = {"authorization_endpoint", "token_endpoint", "jwks_uri"};
    const char *issuer = sso.issuer;

    if (!get(c, text_format(c, "%s%s.well-known/openid-configuration", issuer, text_ends(issuer, "/") ? "" : "/"), NULL,
             document))
        return false;
    if (!text_equal(j_text(*document, "issuer"), issuer))
        return fail(c, E_UNAVAILABLE, "The sign-in provider calls itself \"%s\", but [sso] issuer is \"%s\".",
                    or_empty(j_text(*document, "issuer")), issuer);
    for (size_t i = 0; i < COUNT(needed); i++)
        if (!is_safe_address(j_text(*document, needed[i])))
            return fail(c, E_UNAVAILABLE, "The sign-in provider names no https address as its %s.", needed[i]);
    return true;
}

/* Kept for a while, since anyone can start a sign-in. */
static bool discover(struct ctx *c, json_t **document)
{
    const char *text;

    if (db_one(c, "SELECT document FROM sso_provider WHERE issuer = ? AND expires_at > :now", IN(sso.issuer),
               OUT(&text)))
        return j_parse(c, bytes_of(text), document);
    return recover_from(c, E_NOT_FOUND) && fetch_discovery(c, document)
        && db_run(c,
                  "REPLACE INTO sso_provider (issuer, document, expires_at) VALUES (:issuer, :document,"
                  " :now + :lifetime)",
                  IN(sso.issuer, NAMED(document, j_dump(c, *document)), NAMED(lifetime, DISCOVERY_SECONDS)));
}

bool provider_sign_in_address(struct ctx *c, const struct authorization *authorization, const char **url)
{
    json_t *document;

    if (!discover(c, &document))
        return false;

    const char *endpoint = j_text(document, "authorization_endpoint");
    *url = text_format(c,
                       "%s%cresponse_type=code&client_id=%s&redirect_uri=%s&scope=%s&state=%s&nonce=%s"
                       "&code_challenge=%s&code_challenge_method=S256%s",
                       endpoint, strchr(endpoint, '?') ? '&' : '?', url_encode(c, sso.client_id),
                       url_encode(c, site_link(c, SSO_CALLBACK)), url_encode(c, sso.scopes), authorization->state,
                       authorization->nonce,
                       base64_encode(c, crypto_sha256(c, bytes_of(authorization->verifier)), BASE64_URL),
                       authorization->prover_id ? "&prompt=login&max_age=0" : ASK_FOR_AUTH_TIME);
    return true;
}

static bool trade_code(struct ctx *c, const json_t *document, const char *code, const char *verifier, int *status,
                       json_t **reply)
{
    const json_t *methods = j_get(document, "token_endpoint_auth_methods_supported");
    bool uses_header = client_secret && (!methods || j_includes(methods, "client_secret_basic"));
    const char *id = url_encode(c, sso.client_id), *secret = url_encode(c, or_empty(client_secret));
    const char *header = text_format(c, "Authorization: Basic %s",
                                     base64_encode(c, bytes_of(text_format(c, "%s:%s", id, secret)), BASE64));
    struct buffer form = buffer_new(c);

    buffer_format(&form, "grant_type=authorization_code&code=%s&redirect_uri=%s&code_verifier=%s", url_encode(c, code),
                  url_encode(c, site_link(c, SSO_CALLBACK)), verifier);
    if (!uses_header)
        buffer_format(&form, "&client_id=%s%s%s", id, client_secret ? "&client_secret=" : "", secret);
    return ask(c, j_text(document, "token_endpoint"), uses_header ? header : NULL, form.data, status, reply);
}

static bool add_userinfo(struct ctx *c, const json_t *document, const char *access_token, json_t *claims)
{
    const char *url = j_text(document, "userinfo_endpoint");
    bool is_linked,
        has_email = j_get(claims, "email") && (j_get(claims, "email_verified") || j_get(claims, ENTRA_VERIFIED));
    json_t *more;

    if (!db_one(c, "SELECT count(*) FROM sso_identity WHERE issuer = :issuer AND subject = :sub",
                IN(sso.issuer, j_text(claims, "sub")), OUT(&is_linked)))
        return false;
    if (is_linked || (has_email && (!*sso.username_claim || json_object_get(claims, sso.username_claim)))
        || !is_safe_address(url) || !access_token || text_has_control(access_token, ""))
        return true;
    if (!get(c, url, text_format(c, "Authorization: Bearer %s", access_token), &more)) {
        /* The subject is enough to link by password. */
        log_warning("Single sign-on goes on without userinfo: %s", recover(c).message);
        return true;
    }
    if (!text_equal(j_text(more, "sub"), j_text(claims, "sub")))
        return fail(c, E_FORBIDDEN, "The provider's userinfo is about another subject than its ID token.");
    /* An address and the word that it is verified count only from the same source. */
    if (!has_email && j_get(more, "email")) {
        json_object_del(claims, "email");
        json_object_del(claims, "email_verified");
        json_object_del(claims, ENTRA_VERIFIED);
    } else {
        json_object_del(more, "email_verified");
        json_object_del(more, ENTRA_VERIFIED);
    }
    json_object_update_missing(claims, more);
    return true;
}

bool provider_identify(struct ctx *c, const struct authorization *authorization, const char *code, json_t **claims)
{
    json_t *document, *tokens, *key_set;
    int status;

    if (!discover(c, &document) || !trade_code(c, document, code, authorization->verifier, &status, &tokens))
        return false;
    if (status != 200)
        return fail(c, status >= 500 ? E_UNAVAILABLE : E_FORBIDDEN,
                    "The provider did not accept the sign-in's code (%s).",
                    provider_error_code(j_text(tokens, "error")));
    /* The keys are fetched each time, so that a new one works at once and a withdrawn one stops at once. */
    return get(c, j_text(document, "jwks_uri"), NULL, &key_set)
        && id_token_check(
               c, j_text(tokens, "id_token"),
               &(struct id_expectation){sso.issuer, sso.client_id, authorization->nonce, j_get(key_set, "keys")},
               claims)
        && add_userinfo(c, document, j_text(tokens, "access_token"), *claims);
}

static bool check_keys(struct ctx *c, const json_t *document)
{
    json_t *key_set, *key;
    size_t i;

    if (!get(c, j_text(document, "jwks_uri"), NULL, &key_set))
        return false;
    json_array_foreach (j_get(key_set, "keys"), i, key)
        if (id_token_can_use_key(c, key))
            return true;
    return fail(c, E_UNAVAILABLE, "The provider publishes no signing key that is ECDSA, or RSA of 2,048 bits or more.");
}

/* A made-up code is refused in any case, but the refusal tells whether the client's credentials were taken. */
static bool check_client(struct ctx *c, const json_t *document)
{
    json_t *reply;
    int status;

    return trade_code(c, document, secret_new(c), secret_new(c), &status, &reply)
        && ((status != 401 && !text_has_word("invalid_client unauthorized_client", or_empty(j_text(reply, "error"))))
            || fail(
                c, E_UNAVAILABLE,
                "The provider refuses [sso] client_id or the secret in client_secret_file. Register the portal there "
                "with the redirect address %s.",
                site_link(c, SSO_CALLBACK)));
}

bool provider_check(struct ctx *c)
{
    json_t *document;

    return provider_start(c)
        && (!*sso.issuer || (fetch_discovery(c, &document) && check_keys(c, document) && check_client(c, document)));
}
