#include "server/features/apps/gate.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/proxy/head.h"
#include "server/core/proxy/relay.h"
#include "server/features/apps/headers.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/passes.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/traffic.h"

#include <strings.h>

#define TOKEN_START "Bearer gatehouse_"

enum { RETRY_SECONDS = 10 };

struct visit {
    struct head *request, *answer;
    struct proxy_grant *grant;
    const struct app_kind *kind; /* NULL if the site has since taken it away */
    const char *origin, *secret;
    int64_t service_id;
    const char *service_state;
};

static bool is_https(void)
{
    return text_starts(app_config.url, "https:");
}

static const char *cookie_name(void)
{
    return is_https() ? "__Host-gatehouse_app" : "gatehouse_app";
}

static bool redirect(struct ctx *c, struct head *answer, const char *location)
{
    answer->status = 303;
    head_add(c, answer, "location", location);
    head_add(c, answer, "referrer-policy", "no-referrer");
    return true;
}

static bool take_link(struct ctx *c, const struct visit *visit)
{
    const char *pass, *next;

    if (!pass_redeem(c, visit->request->target + strlen(APP_LINK_PATH), visit->grant, &pass, &next))
        return false;
    head_add(
        c, visit->answer, "set-cookie",
        text_format(c, "%s=%s; Path=/; HttpOnly; SameSite=Lax%s", cookie_name(), pass, is_https() ? "; Secure" : ""));
    return redirect(c, visit->answer, text_format(c, "%s%s", visit->origin, next));
}

static bool identify(struct ctx *c, const struct visit *visit, bool *is_program)
{
    const char *authorization = or_empty(head_value(visit->request, "authorization"));

    *is_program = strncasecmp(authorization, TOKEN_START, strlen(TOKEN_START)) == 0;
    if (*is_program)
        return pass_identify_token(c, authorization + strlen("Bearer "), visit->kind && visit->kind->is_service,
                                   visit->grant);
    return pass_identify(c, or_empty(app_cookie(c, visit->request, cookie_name())), visit->grant);
}

/* An open notebook or editor polls with GET, which is no sign of a person. */
static bool is_use(const struct visit *visit, bool is_program)
{
    return is_program || (visit->kind && visit->kind->is_service) || app_is_navigation(visit->request)
        || !text_has_word("GET HEAD OPTIONS", visit->request->method);
}

static bool let_through(struct ctx *c, const struct visit *visit)
{
    bool is_program;

    if (!app_check_origin(c, visit->request, visit->origin) || !identify(c, visit, &is_program))
        return false;
    bool is_open = pass_check(c, visit->grant), is_early = c->error.code == E_UNAVAILABLE;
    if (visit->service_id && (is_open || is_early))
        traffic_note_service_use(visit->service_id);
    if (is_early && visit->service_id && !text_equal(visit->service_state, "stopped")) {
        reword(c, "This service is being started. Try again in a moment.");
        c->error.retry_after_seconds = RETRY_SECONDS;
        return false;
    }
    if (!is_open)
        return false;
    if (is_use(visit, is_program))
        traffic_note_use(visit->grant);
    app_filter_request(c, visit->request, visit->origin, visit->secret, visit->kind ? visit->kind->cookie : "");
    return true;
}

/* With no app of a service ready, its last one says who may ask for it. */
static bool find_target(struct ctx *c, const char *label, struct visit *visit, const char **kind)
{
    int64_t *id = &visit->grant->target_id;

    if (db_one(c, "SELECT id, kind, secret FROM app WHERE label = ? AND NOT is_terminal AND service_id IS NULL",
               IN(label), OUT(id, kind, &visit->secret)))
        return true;
    return (recover_from(c, E_NOT_FOUND)
            && db_one(c,
                      "SELECT app.id, app.kind, secret, service.id, state FROM service_status service"
                      " JOIN app ON app.id = coalesce(ready_app_id, last_app_id) WHERE service.label = ?",
                      IN(label), OUT(id, kind, &visit->secret, &visit->service_id, &visit->service_state)))
        || not_found(c, "There is no such app among those that you can see.");
}

static bool admit(struct ctx *c, struct head *request, struct proxy_grant *grant, struct head *answer)
{
    const char *label = app_label_of(c, head_value(request, "host")), *kind;
    struct visit visit = {request, answer, grant};

    if (!find_target(c, label, &visit, &kind))
        return false;
    visit.kind = app_kind_named(kind);
    visit.origin = app_origin(c, label);
    if (text_equal(request->method, "GET") && text_starts(request->target, APP_LINK_PATH))
        return take_link(c, &visit);
    if (let_through(c, &visit))
        return true;
    /* The portal signs the person in, or says what became of the app. */
    return app_is_navigation(request)
        && (recover_from(c, E_UNAUTHENTICATED) || (visit.service_id && recover_from(c, E_UNAVAILABLE)))
        && redirect(c, answer,
                    site_link(c, "/%s/%" PRId64 "/open?next=%s", visit.service_id ? "services" : "apps",
                              visit.service_id ? visit.service_id : grant->target_id, url_encode(c, request->target)));
}

static bool recheck(struct ctx *c, const struct proxy_grant *grant)
{
    struct proxy_grant now = *grant;

    return pass_check(c, &now) && now.port == grant->port && text_equal(now.address, grant->address);
}

static const struct relay_policy policy = {
    admit,
    recheck,
    app_filter_reply,
    traffic_count_connection,
    traffic_note_use,
    "The app did not answer. It may be ending, or a firewall may stand between the portal and its node."};

bool gate_open(struct ctx *c)
{
    return !apps_are_proxied() || relay_open(c, app_config.listen, app_config.max_connections, &policy)
        || reword(c, "[apps] listen: %s", c->error.message);
}

static bool take_turn(struct ctx *c, void *state)
{
    static bool is_prepared;

    if (!apps_are_proxied())
        return true;
    worker_wake(&app_relay);
    /* All traffic stands still while this thread waits for another's write, so it gives up soon. */
    is_prepared = is_prepared || db_script(c, "PRAGMA busy_timeout = 500");
    relay_turn(c);
    return !c->error.code;
}

struct worker app_relay = WORKER(.round = take_turn, .period_ms = 1000 * HOUR);
