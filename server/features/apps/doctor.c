#include "server/features/apps/doctor.h"

#include "base/fetch.h"
#include "server/core/mirror/nodes.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/settings.h"

enum { TIMEOUT_SECONDS = 10 };

static bool check_definitions(struct ctx *c)
{
    return app_settings_check(c) && app_kinds_load(c, app_config.definitions);
}

/* Only the relay answers an unknown app's name with these words. */
static bool check_wildcard(struct ctx *c)
{
    struct buffer body = buffer_new(c);
    int status;

    if (!apps_are_proxied())
        return true;

    const char *url = app_origin(c, "doctor");
    return (fetch(c,
                  &(struct fetch){
                      .url = url, .timeout_seconds = TIMEOUT_SECONDS, .direct = true, .sink = sink_into(&body)},
                  &status)
            && ((status == 404 && text_starts(body.data, "There is no such app"))
                || fail(c, E_UNAVAILABLE, "Something else answers at %s, with status %d.", url, status)))
        || reword(c,
                  "%s See that the portal runs, that DNS and the certificate cover %s, and that the front proxy passes "
                  "those names to %s.",
                  c->error.message, app_config.url, app_config.listen);
}

static bool check_nodes(struct ctx *c)
{
    struct cluster_nodes nodes;
    const char *address;

    if (!apps_are_proxied())
        return true;
    if (!cluster_nodes(c, "", &nodes))
        return false;
    EACH (node, nodes)
        if (!text_equal(node->state, "POWERED_DOWN") && !app_node_address(c, node->name, &address))
            return reword(c, "%s Add it to DNS or /etc/hosts, or set [apps] node_suffix.", c->error.message);
    return true;
}

const struct check app_checks[] = {
    {"The settings and definitions of apps are valid", check_definitions},
    {"The wildcard name for apps, if there is one, reaches the portal", check_wildcard},
    {"The portal can find the nodes that apps run on", check_nodes},
    {0},
};
