/* Browsers' sessions, and who a request is from. */
#pragma once

#include "server/core/http/visitor.h"

/* A bad token is an error; a stale cookie is just nobody. */
MUST_USE bool session_identify(struct ctx *c, struct request *r);

MUST_USE bool session_become(struct ctx *c, struct visitor *visitor, int64_t id);

/* What a page can offer the signed-in person for proving themselves again: has_password, and sso (a name or null). */
json_t *session_proofs(struct request *r);
/* Fails with E_FORBIDDEN, and says why, if the person is suspended or closed. */
MUST_USE bool people_check_may_sign_in(struct ctx *c, int64_t person_id);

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

/* Ends one of the actor's, by the start of its hash. */
MUST_USE bool session_end_named(struct ctx *c, const char *id);
/* Signs the browser out, and remembers for a while whose first factor it has given. */
MUST_USE bool session_await_code(struct ctx *c, struct request *r, int64_t person_id, const char *method,
                                 const char *next, int64_t seconds);
/* Keeps `*secret` with this session, unless it has one already: then gives that one. NULL forgets it. */
MUST_USE bool session_keep_secret(struct ctx *c, struct request *r, const char **secret);

/* For a session or a token that request_credential_name has named. The second keeps a session from going idle. */
MUST_USE bool credential_is_valid(struct ctx *c, const char *name, int64_t person_id, bool *is_valid);
MUST_USE bool credential_note_use(struct ctx *c, const char *name, int64_t person_id);
/* Fails if that one of the actor's has ended, or if they may no longer sign in. */
MUST_USE bool credential_still_holds(struct ctx *c, const char *name);
