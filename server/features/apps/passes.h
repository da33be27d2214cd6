/* Who is calling an app. The portal's cookie never reaches an app's host, so a single-use link brings a browser there,
 * and is exchanged for a pass: a cookie that is good for that app alone. */
#pragma once

#include "base/json.h"
#include "server/core/proxy/relay.h"

#define APP_LINK_PATH "/.gatehouse/open/"

/* A link for the actor. `next` is the path to go on to, or "". */
MUST_USE bool pass_link(struct ctx *c, int64_t app_id, const char *credential, const char *next, const char **url);

/* Each takes a grant with its target, and adds the person and the credential. A refusal is E_UNAUTHENTICATED. */

/* `code` is what follows APP_LINK_PATH. */
MUST_USE bool pass_redeem(struct ctx *c, const char *code, struct proxy_grant *grant, const char **pass,
                          const char **next);
MUST_USE bool pass_identify(struct ctx *c, const char *pass, struct proxy_grant *grant);
/* An API token, which needs the scope "jobs", or for a service "services". */
MUST_USE bool pass_identify_token(struct ctx *c, const char *token, bool is_service, struct proxy_grant *grant);

/* Whether the credential still stands, the person may use the app, and its job runs. Sets the address and the port.
 * An app that is not theirs to use is E_NOT_FOUND, and one that is not ready E_UNAVAILABLE. */
MUST_USE bool pass_check(struct ctx *c, struct proxy_grant *grant);

/* Work in an app keeps the session that opened it from going idle. Takes what traffic_take_users gives. */
MUST_USE bool pass_renew_sessions(struct ctx *c, json_t *people);
