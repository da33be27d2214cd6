/* What is changed in the heads that pass between a browser and an app. */
#pragma once

#include "server/core/proxy/head.h"

/* The value of this cookie, or NULL. */
const char *app_cookie(struct ctx *c, const struct head *request, const char *name);
/* True for a browser that is loading a page into a tab. */
bool app_is_navigation(const struct head *request);
/* Apps are the same site to a browser, so SameSite does not keep one's page from using another's cookie. This refuses
 * what a page of any other origin sends, except following a link. */
MUST_USE bool app_check_origin(struct ctx *c, const struct head *request, const char *origin);

/* Takes out every credential of the portal's, and puts in the app's secret. `cookie` is as in struct app_kind. */
void app_filter_request(struct ctx *c, struct head *request, const char *origin, const char *secret,
                        const char *cookie);
/* Keeps the reply from reaching beyond the app's own host, or from steering the proxy in front. */
void app_filter_reply(struct ctx *c, struct head *reply);
