/* Who is asking: a browser's sign-in cookie on pages, a bearer token in the API. Neither counts for the other. */
#pragma once

#include "server/http/route.h"

struct visitor {
    const char *full_name;
    bool is_active;
    const char *cookie; /* the browser's secret, signed in or not */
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
/* What this browser's forms must carry as `csrf`. Gives it a cookie if it came without one. */
const char *visitor_csrf_token(struct request *r);

/* Signs this browser in, under a new secret. */
MUST_USE bool session_start(struct ctx *c, struct request *r, int64_t person_id);
MUST_USE bool session_end(struct ctx *c, struct request *r);
MUST_USE bool sessions_end_all(struct ctx *c, int64_t person_id);
/* Checks that this field holds the signed-in person's password, with throttling. */
MUST_USE bool session_prove(struct ctx *c, struct request *r, const char *field);
