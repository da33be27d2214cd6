/* The site's OpenID provider: its settings, and every call to it. */
#pragma once

#include "base/config.h"

#define SSO_CALLBACK "/sso/callback"
/* Entra ID sends no email_verified. With this claim it says that the address's domain belongs to the user's tenant. */
#define ENTRA_VERIFIED "xms_edov"

extern struct sso_settings {
    const char *issuer, *name; /* the issuer is empty without single sign-on */
    const char *client_id, *client_secret_file, *scopes, *username_claim;
    bool links_by_email, needs_auth_time;
} sso;
extern const struct setting sso_settings[];

/* The secrets of one visit to the provider. */
struct authorization {
    const char *state, *nonce, *verifier;
    int64_t prover_id; /* who is confirming their sign-in, and must give their credentials again; or 0 */
    const char *next;
};

MUST_USE bool provider_start(struct ctx *c);
/* Fails with E_NOT_FOUND if the site has none. */
MUST_USE bool provider_is_set(struct ctx *c);
/* For `gatehouse doctor`. */
MUST_USE bool provider_check(struct ctx *c);

/* Where to send the browser. */
MUST_USE bool provider_sign_in_address(struct ctx *c, const struct authorization *authorization, const char **url);
/* Trades the code for an ID token, and checks that. The claims are filled up from the userinfo endpoint if they lack
 * what accounts are matched by, unless the subject is linked already. */
MUST_USE bool provider_identify(struct ctx *c, const struct authorization *authorization, const char *code,
                                json_t **claims);
/* One of OAuth's error codes, made safe to show. */
const char *provider_error_code(const char *code);
