/* Serves the OpenAPI file that the build makes of each feature's api.toml, with who may use each route added. */
#include "base/embedded.h"
#include "server/core/http/router.h"
#include "server/core/portal/feature.h"

extern const struct embedded_file openapi_files[];
static struct bytes description;

/* "/jobs/:id" becomes "/api/v1/jobs/{id}". */
static const char *path_of(struct ctx *c, const struct route *route)
{
    struct buffer path = buffer_new(c);

    buffer_add(&path, "/api/v1");
    for (char **part = text_split(c, route->pattern + 1, '/'); *part; part++)
        buffer_format(&path, **part == ':' ? "/{%s}" : "/%s", *part + (**part == ':'));
    return path.data;
}

static void add_access(struct ctx *c, json_t *operation, const struct route *route)
{
    json_t *scopes = j_array(c), *security = j_array(c);

    j_push(scopes, (route->scope ? route->scope : &read_scope)->name);
    if (route->permission == ADMIN && route->scope != &admin_scope)
        j_push(scopes, admin_scope.name);
    if (route->permission != PUBLIC)
        j_push(security, OBJECT(c, {"token", J(scopes)}));
    j_set(operation, "security", security);
}

static bool describe(struct ctx *c, json_t **document)
{
    if (!j_parse(c, openapi_files[0].content, document))
        return false;
    for (const struct route *const *route = router_routes(); *route; route++) {
        const json_t *paths = j_get(*document, "paths"), *item = json_object_get(paths, (*route)->pattern);

        if (!item && !(*route)->is_page_only)
            item = json_object_get(paths, path_of(c, *route));
        json_t *operation = json_object_get(item, text_lower(c, method_name((*route)->method)));
        if (operation)
            add_access(c, operation, *route);
    }
    return true;
}

static bool start(struct ctx *c)
{
    struct ctx step = ctx_child(c);
    json_t *document;
    bool ok = describe(&step, &document);

    if (ok)
        description = bytes_of(text_copy(c, j_dump(&step, document)));
    return ctx_return(c, &step, ok);
}

static bool show_description(struct ctx *c, struct request *r)
{
    return reply_bytes(r, "application/json", NULL, description);
}

static const struct route routes[] = {
    {GET, "/api/openapi.json", PUBLIC, show_description},
    {0},
};

const struct feature openapi_feature = {.routes = routes, .start = start};
