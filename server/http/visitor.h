/* Who is asking: a browser's sign-in cookie on pages, a bearer token in the API. Neither counts for the other. */
#pragma once

#include "server/http/route.h"

/* Set by the features that own these settings. */
extern struct sign_in_rules {
    bool admins_need_second_factor;
    const char *sso_issuer, *sso_name; /* the issuer is empty without single sign-on */
} sign_in_rules;

struct visitor {
    const char *full_name;
    bool is_active;
    bool owes_second_factor; /* an admin, whose rights wait for one */
    const char *cookie;      /* the browser's secret, signed in or not */
    int64_t proved_at;
    const char *scopes; /* a token's */
};

/* Sets r->visitor and the context's actor. A bad token is an error; a stale cookie is just nobody. */
MUST_USE bool visitor_identify(struct ctx *c, struct request *r);
/* Whether the route's row lets this visitor in: permission, token scope, CSRF and recency. */
MUST_USE bool visitor_admit(struct ctx *c, struct request *r, const struct route *route);
bool visitor_may_open(const struct request *r, const struct route *route);
bool visitor_is_recent(const struct request *r);
/* False if the browser says that another site sent the request. */
bool visitor_is_on_this_site(struct request *r);
/* What this browser's forms must carry as `csrf`: a token, a dot, and a key that is new for each page, though not for
 * each refresh of one. Gives the browser a cookie if it came without one. */
const char *visitor_csrf_token(struct request *r);
bool visitor_has_csrf_token(struct request *r);

/* For session.c. */
void visitor_give_new_cookie(struct request *r);
MUST_USE bool visitor_become(struct ctx *c, struct visitor *visitor, int64_t id);

/* What a page can offer the signed-in person for proving themselves again: has_password, and sso (a name or null). */
json_t *visitor_proofs(struct request *r);
/* Takes an admin's rights from the actor while they lack a second factor that the site requires. */
MUST_USE bool visitor_withhold_rights(struct ctx *c);
/* Fails with E_FORBIDDEN, and says why, if the person is suspended or closed. */
MUST_USE bool visitor_check_standing(struct ctx *c, int64_t person_id);

/* A secret in a cookie of its own, which outlasts signing in. NULL if the browser has none. */
const char *visitor_mark(struct request *r, const char *name);
void visitor_set_mark(struct request *r, const char *name, const char *secret, int64_t lifetime_seconds);

/* Signs this browser in, under a new secret. It asks for no second factor: features call sign_in_admit. */
MUST_USE bool session_start(struct ctx *c, struct request *r, int64_t person_id, const char *method, int64_t proved_at);
/* Gives the browser a new secret. */
MUST_USE bool session_end(struct ctx *c, struct request *r);
/* Also ends the sign-ins that wait for a code. */
MUST_USE bool sessions_end_all(struct ctx *c, int64_t person_id);
MUST_USE bool sessions_end_others(struct ctx *c, struct request *r);
/* The key of this browser's row in `session` or `challenge`. */
const char *session_hash(struct request *r);
/* Checks that this field holds the signed-in person's password, the portal's or the directory's, with throttling. */
MUST_USE bool session_prove(struct ctx *c, struct request *r, const char *field);
/* Notes that they have proved themselves in another way. */
MUST_USE bool session_note_proof(struct ctx *c, struct request *r);
