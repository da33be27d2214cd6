#include "server/core/http/router.h"

#include "server/core/http/refresh.h"
#include "server/core/http/template.h"

#define API_PREFIX "/api/v1"

static const struct route *routes[512];
static size_t route_count;

const char *method_name(enum method method)
{
    return (const char *[]){
        [GET] = "GET", [POST] = "POST", [DELETE] = "DELETE", [PATCH] = "PATCH", [OPTIONS] = "OPTIONS"}[method];
}

const char *permission_name(enum permission permission)
{
    return (const char *[]){
        [PUBLIC] = "public", [APPLICANT] = "applicant", [SIGNED_IN] = "signed-in", [ADMIN] = "admin"}[permission];
}

bool route_is_page(const struct route *route)
{
    if (route->method == GET)
        return route->page || route->is_page_only || route->is_download || route->is_protocol;
    return route->method != OPTIONS;
}

static const char *fault_of(const struct route *route)
{
    if (!route->permission)
        return "names no permission";
    if (route->pattern[1] == ':')
        return "must begin with a word";
    if (!route->method || !route->handler)
        return "has no method or no handler";
    if (route->method != GET && !route->is_page_only && !route->scope)
        return "changes something through the API, but names no scope";
    if (route->is_webhook && (route->permission != PUBLIC || !route->is_page_only))
        return "is a webhook, so it must be PUBLIC and outside the API";
    if (route->needs_recent_sign_in && route->pool != HASHES)
        return "may check a password, but is not in the HASHES pool";
    if (route->is_protocol && route->pool != LONG)
        return "reads its own body, but is not in the LONG pool";
    if (route->page && !template_exists(route->page))
        return "names a template that does not exist";
    if (route->form && !router_page(route->form))
        return "names a form that no earlier route shows";
    return route_count == COUNT(routes) - 1 ? "is one too many" : NULL;
}

bool router_add(struct ctx *c, const struct route *table)
{
    for (; table->pattern; table++) {
        if (fault_of(table))
            return fail(c, E_INTERNAL, "The route %s %s.", table->pattern, fault_of(table));
        routes[route_count++] = table;
    }
    return true;
}

const struct route *const *router_routes(void)
{
    return routes;
}

const struct route *router_page(const char *pattern)
{
    for (const struct route **route = routes; *route; route++)
        if ((*route)->method == GET && text_equal((*route)->pattern, pattern))
            return *route;
    return NULL;
}

/* A plus sign stands for a space only in a query. */
static struct bytes decode_segment(struct ctx *c, const char *segment, size_t size)
{
    struct buffer escaped = buffer_new(c);

    for (size_t i = 0; i < size; i++)
        buffer_add(&escaped, segment[i] == '+' ? "%2B" : (char[]){segment[i], '\0'});
    return url_decode(c, escaped.data, escaped.size);
}

/* With `values`, also collects what each ":name" stood for. */
static bool matches(struct ctx *c, const char *pattern, const char *path, json_t *values)
{
    while (*pattern && *path) {
        if (*pattern != ':') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t name_size = strcspn(pattern, "/"), value_size = strcspn(path, "/");
        if (!value_size)
            return false;
        if (values) {
            struct bytes value = decode_segment(c, path, value_size);

            j_set(values, text_from(c, pattern + 1, name_size - 1), text_mend(c, value.data, value.size));
        }
        pattern += name_size;
        path += value_size;
    }
    return !*pattern && !*path;
}

static const char *meant_method(const struct exchange *x)
{
    if (text_equal(x->method, "HEAD"))
        return "GET";
    /* A form can only POST. */
    return !x->is_api && text_equal(x->method, "POST") && text_equal(x->query, "_method=DELETE") ? "DELETE" : x->method;
}

static bool is_search(struct exchange *x)
{
    for (char **field = text_split(&x->memory, x->query, '&'); *field; field++) {
        const char *name = strsep(field, "=");
        if (!text_is_empty(*field) && text_has_word(x->route->searches_by, name))
            return true;
    }
    return false;
}

void router_match(struct exchange *x)
{
    x->is_api = text_starts(x->path, "/api/");
    x->path_values = j_object(&x->memory);

    const char *path = text_starts(x->path, API_PREFIX "/") ? x->path + strlen(API_PREFIX) : x->path;
    const char *method = meant_method(x);
    for (const struct route **route = routes; *route && !x->route; route++) {
        if (*path && (*route)->pattern[1] == path[1] && text_equal(method_name((*route)->method), method)
            && (x->is_api ? !(*route)->is_page_only : route_is_page(*route))
            && matches(&x->memory, (*route)->pattern, path, NULL)
            && matches(&x->memory, (*route)->pattern, path, x->path_values))
            x->route = *route;
    }
    x->pool = !x->route ? QUICK : x->route->searches_by && is_search(x) ? SEARCHES : x->route->pool;
    if (x->pool == QUICK && is_refresh(x))
        x->pool = REFRESHES;
}
