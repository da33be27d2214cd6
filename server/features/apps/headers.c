#include "server/features/apps/headers.h"

#include "base/crypto.h"

#include <strings.h>

/* Is in the name of each cookie of the portal's. */
#define PORTAL_MARK "gatehouse_"

static char **cookies_of(struct ctx *c, const struct head *request)
{
    struct buffer all = buffer_new(c);

    for (const struct head_field *field = request->fields; field; field = field->next)
        if (strcasecmp(field->name, "cookie") == 0)
            buffer_format(&all, "%s;", field->value);

    char **pairs = text_split(c, all.data, ';');
    for (char **pair = pairs; *pair; pair++)
        *pair = text_trim(c, *pair);
    return pairs;
}

static const char *name_of(struct ctx *c, const char *pair)
{
    return text_trim(c, text_from(c, pair, strcspn(pair, "=")));
}

/* A browser sends a cookie without a name as its bare value, which can then pass for a named one. */
static bool is_reserved(struct ctx *c, const char *pair)
{
    const char *name = name_of(c, pair);

    return !*name || strcasestr(name, PORTAL_MARK);
}

const char *app_cookie(struct ctx *c, const struct head *request, const char *name)
{
    const char *prefix = text_format(c, "%s=", name);

    for (char **pair = cookies_of(c, request); *pair; pair++)
        if (text_starts(*pair, prefix))
            return *pair + strlen(prefix);
    return NULL;
}

bool app_is_navigation(const struct head *request)
{
    return text_equal(request->method, "GET") && text_equal(head_value(request, "sec-fetch-mode"), "navigate")
        && text_equal(head_value(request, "sec-fetch-dest"), "document");
}

bool app_check_origin(struct ctx *c, const struct head *request, const char *origin)
{
    const char *sender = head_value(request, "origin"), *relation = head_value(request, "sec-fetch-site");
    bool is_own = text_equal(relation, "same-origin"); /* whose Origin may be "null", by its referrer policy */

    return is_own || app_is_navigation(request)
        || ((!sender || text_equal(sender, origin)) && (!relation || text_equal(relation, "none")))
        || fail(c, E_FORBIDDEN, "This request came from a page of another site or app, so it was not passed on.");
}

void app_filter_request(struct ctx *c, struct head *request, const char *origin, const char *secret, const char *cookie)
{
    const char *host = strstr(origin, "//") + 2;
    struct buffer kept = buffer_new(c);

    if (*cookie)
        buffer_format(&kept, "%s=%s", cookie, text_hex(c, crypto_sha256(c, bytes_of(secret))));
    for (char **pair = cookies_of(c, request); *pair; pair++)
        if (!is_reserved(c, *pair) && !text_equal(name_of(c, *pair), cookie))
            buffer_format(&kept, "%s%s", kept.size ? "; " : "", *pair);
    head_remove(c, request, "host cookie authorization forwarded x-forwarded- x-real-ip");
    head_add(c, request, "Host", host);
    if (kept.size)
        head_add(c, request, "Cookie", kept.data);
    head_add(c, request, "Authorization", text_format(c, "Bearer %s", secret));
    head_add(c, request, "X-Forwarded-Host", host);
    head_add(c, request, "X-Forwarded-Proto", text_from(c, origin, strcspn(origin, ":")));
}

/* NULL if the cookie may not be set at all. */
static const char *without_domain(struct ctx *c, const char *line)
{
    char **parts = text_split(c, line, ';');
    struct buffer kept = buffer_new(c);

    if (is_reserved(c, parts[0]))
        return NULL;
    buffer_add(&kept, parts[0]);
    for (char **part = parts + 1; *part; part++)
        if (strcasecmp(name_of(c, *part), "domain") != 0)
            buffer_format(&kept, ";%s", *part);
    return kept.data;
}

void app_filter_reply(struct ctx *c, struct head *reply)
{
    for (struct head_field **field = &reply->fields; *field;) {
        if (strcasecmp((*field)->name, "set-cookie") == 0 && !((*field)->value = without_domain(c, (*field)->value)))
            *field = (*field)->next;
        else
            field = &(*field)->next;
    }
    head_remove(c, reply,
                "set-cookie2 clear-site-data strict-transport-security alt-svc nel x-accel- x-sendfile"
                " origin-agent-cluster cross-origin-resource-policy");
    head_add(c, reply, "Content-Security-Policy", "frame-ancestors 'self'");
    head_add(c, reply, "Cross-Origin-Resource-Policy", "same-origin");
    head_add(c, reply, "Origin-Agent-Cluster", "?1");
    head_add(c, reply, "X-Accel-Buffering", "no");
}
