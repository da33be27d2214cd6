#include "server/core/http/frame.h"

#include "db/changes.h"
#include "server/core/http/router.h"
#include "server/core/http/visitor.h"

static bool is_under(const char *path, const char *top)
{
    return top && text_starts(path, top) && strchr("/", path[strlen(top)]);
}

static bool count_for_admins(struct ctx *c, const void *route, void **value)
{
    c->actor.is_admin = true;
    return ((const struct route *)route)->badge(c, *value = NEW(c, int64_t, 1));
}

static int64_t badge_of(struct ctx *c, const struct route *route)
{
    int64_t count = 0;
    const int64_t *found = &count;

    if (route->permission == ADMIN
            ? db_share(c, (struct shared){CONCAT(c, "badge ", route->pattern), count_for_admins, route}, &found)
            : route->badge(c, &count))
        return *found;
    recover(c);
    return 0;
}

json_t *frame_menu(struct request *r)
{
    static const char *const names[MENU_GROUP_COUNT] = {"work", "resources", "team", "admin", "personal"};
    json_t *menu = j_object(r->c), *groups[MENU_GROUP_COUNT];

    for (size_t i = 0; i < MENU_GROUP_COUNT; i++)
        j_set(menu, names[i], groups[i] = j_array(r->c));
    for (const struct route *const *each = router_routes(); *each; each++) {
        const struct route *route = *each;
        if (!route->menu || !visitor_may_open(r, route))
            continue;
        int64_t count = route->badge ? badge_of(r->c, route) : 0;
        json_t *group = groups[route->permission == ADMIN ? MENU_ADMIN : route->menu_group];
        json_t *link = OBJECT(r->c, {"label", J(route->menu)}, {"href", J(route->pattern)});
        if (count)
            j_set(link, "waiting", count);
        if (is_under(r->x->path, route->pattern) || is_under(r->x->path, route->menu_also)) {
            j_set(link, "is_this_page", YES);
            j_set(menu, "is_personal", (bool)(route->menu_group == MENU_PERSONAL));
        }
        json_array_insert(group, route->is_menu_first ? 0 : json_array_size(group), link);
    }
    return menu;
}

static bool read_banner(struct ctx *c, const void *route, void **value)
{
    return ((const struct route *)route)->banner(c, (const char **)value);
}

json_t *frame_banners(struct request *r)
{
    json_t *items = j_array(r->c);

    for (const struct route *const *route = router_routes(); *route; route++) {
        const char *text = NULL;
        if (!(*route)->banner || text_equal(r->x->path, (*route)->pattern) || !visitor_may_open(r, *route))
            continue;
        if (!db_share(r->c, (struct shared){CONCAT(r->c, "banner ", (*route)->pattern), read_banner, *route}, &text))
            recover(r->c);
        if (text)
            j_push(items, text);
    }
    return items;
}
