#include "server/features/sso/id_token.h"

#include "base/clock.h"

#include <cjose/cjose.h>

/* Never "none", and no HMAC, whose key would be the public one. */
#define ALGORITHMS "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512"

#define GOOGLE "accounts.google.com"

enum { MAX_TOKEN_BYTES = 64 * 1024, MIN_RSA_BITS = 2048, MAX_SUBJECT_BYTES = 255 };

static bool refuse(struct ctx *c, const char *cause)
{
    return fail(c, E_FORBIDDEN, "The provider's ID token was refused: %s.", cause);
}

static void release_key(void *key)
{
    cjose_jwk_release(key);
}

static void release_signed(void *jws)
{
    cjose_jws_release(jws);
}

static const cjose_jwk_t *import_key(struct ctx *c, const json_t *key)
{
    const char *type = j_text(key, "kty"), *use = j_text(key, "use"), *text = j_dump(c, key);
    bool is_rsa = text_equal(type, "RSA") && !text_is_empty(j_text(key, "n")) && !text_is_empty(j_text(key, "e"));
    bool is_curve = text_equal(type, "EC") && !text_is_empty(j_text(key, "x")) && !text_is_empty(j_text(key, "y"));

    if (!(is_rsa || is_curve) || (use && !text_equal(use, "sig")))
        return NULL;

    cjose_jwk_t *imported = cjose_jwk_import(text, strlen(text), NULL);
    if (!imported)
        return NULL;
    arena_defer(&c->arena, release_key, imported);
    return is_curve || cjose_jwk_get_keysize(imported, NULL) >= MIN_RSA_BITS ? imported : NULL;
}

bool id_token_can_use_key(struct ctx *c, const json_t *key)
{
    return import_key(c, key) != NULL;
}

static bool key_suits(const json_t *key, const json_t *header)
{
    const char *id = j_text(header, "kid"), *algorithm = j_text(header, "alg");

    return (!id || text_equal(id, j_text(key, "kid")))
        && (!j_text(key, "alg") || text_equal(algorithm, j_text(key, "alg")))
        && text_equal(j_text(key, "kty"), text_starts(algorithm, "ES") ? "EC" : "RSA");
}

static bool check_signature(struct ctx *c, cjose_jws_t *jws, const json_t *keys)
{
    const json_t *header = cjose_jws_get_protected(jws), *key;
    const char *algorithm = j_text(header, "alg");
    bool has_key = false;
    size_t i;

    if (!text_only(algorithm, UPPER DIGITS, 5) || !text_has_word(ALGORITHMS, algorithm))
        return refuse(c, "its algorithm is not one of " ALGORITHMS);
    if (j_get(header, "crit"))
        return refuse(c, "it relies on an extension that the portal does not know");
    json_array_foreach (keys, i, key) {
        const cjose_jwk_t *imported = key_suits(key, header) ? import_key(c, key) : NULL;

        if (imported && cjose_jws_verify(jws, imported, NULL))
            return true;
        has_key = has_key || imported;
    }
    return refuse(c, has_key ? "its signature is wrong" : "the provider publishes no usable key for its signature");
}

/* The portal trusts no other audience, so a token that has one must say that it was issued to the portal. */
static bool is_for(const json_t *claims, const char *client_id)
{
    const json_t *audience = j_get(claims, "aud");
    bool needs_party = j_get(claims, "azp") || json_array_size(audience) > 1;

    return (text_equal(json_string_value(audience), client_id) || j_includes(audience, client_id))
        && (!needs_party || text_equal(j_text(claims, "azp"), client_id));
}

static bool check_times(struct ctx *c, const json_t *claims)
{
    const json_t *expires = j_get(claims, "exp"), *issued = j_get(claims, "iat"), *starts = j_get(claims, "nbf");
    double now = (double)clock_now();

    if (!json_is_number(expires) || !json_is_number(issued))
        return refuse(c, "it does not say when it was issued and when it expires");
    if (json_number_value(expires) + SSO_SKEW_SECONDS <= now)
        return refuse(c, "it has expired");
    return (json_number_value(issued) <= now + SSO_SKEW_SECONDS && json_number_value(starts) <= now + SSO_SKEW_SECONDS)
        || refuse(c, "it is not valid yet, so the portal's clock or the provider's is wrong");
}

static bool check_claims(struct ctx *c, const json_t *claims, const struct id_expectation *expected)
{
    const char *subject = j_text(claims, "sub");

    /* Google documents both forms of its name. */
    bool is_google = text_equal(expected->issuer, "https://" GOOGLE) && text_equal(j_text(claims, "iss"), GOOGLE);
    if (!text_equal(j_text(claims, "iss"), expected->issuer) && !is_google)
        return refuse(c, "it is from another issuer");
    if (!is_for(claims, expected->client_id))
        return refuse(c, "it is for another audience");
    if (!text_equal(j_text(claims, "nonce"), expected->nonce))
        return refuse(c, "its nonce is not that of this sign-in");
    if (text_is_empty(subject) || strlen(subject) > MAX_SUBJECT_BYTES)
        return refuse(c, "it names no subject");
    return check_times(c, claims);
}

bool id_token_check(struct ctx *c, const char *token, const struct id_expectation *expected, json_t **claims)
{
    cjose_jws_t *jws = text_only(token, LOWER UPPER DIGITS "-_.", MAX_TOKEN_BYTES)
                         ? cjose_jws_import(token, strlen(token), NULL)
                         : NULL;
    uint8_t *payload;
    size_t size;

    if (!jws)
        return refuse(c, "it is not a JWT that is signed by one of " ALGORITHMS);
    arena_defer(&c->arena, release_signed, jws);
    if (!check_signature(c, jws, expected->keys))
        return false;
    if (!cjose_jws_get_plaintext(jws, &payload, &size, NULL)
        || !j_parse(c, (struct bytes){(const char *)payload, size}, claims)) {
        recover(c);
        return refuse(c, "its claims are not JSON");
    }
    return check_claims(c, *claims, expected);
}
