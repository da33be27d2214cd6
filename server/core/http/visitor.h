/* Who is asking: a browser's session cookie on pages, a bearer token in the API. Neither counts for the other. */
#pragma once

#include "server/core/http/route.h"

struct visitor {
    const char *full_name;
    bool is_active;
    bool owes_second_factor; /* an admin, whose rights wait for one */
    const char *cookie;      /* the browser's secret, signed in or not */
    int64_t proved_at;
    const char *scopes; /* a token's */
};

/* What http needs of whoever keeps the sessions and tokens. Set it before serving. */
extern const struct authenticator {
    bool (*identify)(struct ctx *c, struct request *r);
    /* Checks that the actor is still active, and that the credential of this name has not ended. */
    bool (*still_holds)(struct ctx *c, const char *credential);
    /* Checks that this field holds the signed-in person's password. */
    bool (*prove)(struct ctx *c, struct request *r, const char *field);
    /* What a page can offer them for proving themselves again. */
    json_t *(*proofs)(struct request *r);
} * authenticator;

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

void visitor_give_new_cookie(struct request *r);

/* A secret in a cookie of its own, which outlasts signing in. NULL if the browser has none. */
const char *visitor_mark(struct request *r, const char *name);
void visitor_set_mark(struct request *r, const char *name, const char *secret, int64_t lifetime_seconds);
