/* A folder's page, and the places from which to start. */
#include "server/features/files/handlers.h"

#include "agent/file_name.h"
#include "base/clock.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/apps/apps.h"
#include "server/features/files/channel.h"
#include "server/features/files/paths.h"
#include "server/features/storage/storage.h"

#include <sys/param.h>

enum { PAGE_ITEMS = 200, API_ITEMS = 1000 };

/* Longer than any upload is kept. */
#define STRAY_SECONDS (3 * DAY)

struct order {
    const char *sort; /* as it was given */
    const char *key;
    bool is_descending;
};

static bool input_order(struct request *r, struct order *order)
{
    if (!input_line(r, "sort", OPTIONAL, 20, &order->sort))
        return false;
    order->is_descending = *order->sort == '-';
    order->key = *order->sort ? order->sort + order->is_descending : "name";
    return text_has_word("name size modified", order->key)
        || fail_field(r->c, "sort", "Sort must be name, size or modified, with a minus before it for the reverse.");
}

/* A column's first click gives the order that is usually wanted, and the next the reverse. */
static json_t *describe_column(struct ctx *c, const struct order *order, const char *key)
{
    bool is_current = text_equal(order->key, key);
    bool goes_down = is_current ? !order->is_descending : !text_equal(key, "name");

    return OBJECT(c, {"sort", J(CONCAT(c, goes_down ? "-" : "", key))},
                  {"order", J(is_current ? order->is_descending ? "descending" : "ascending" : NULL)});
}

static void add_place(struct ctx *c, json_t *places, const char *name, const char *path, const char *here)
{
    if (path)
        j_push(places, OBJECT(c, {"name", J(name)}, {"path", J(path)},
                              {"is_current", J(text_starts(CONCAT(c, here, "/"), CONCAT(c, path, "/")))}));
}

static bool show_places(struct ctx *c, struct request *r, const char *here, json_t *roots)
{
    json_t *places = j_array(c), *others, *each;
    struct table spaces;
    struct person me;
    size_t i;

    if (!people_me_on_cluster(c, &me) || !storage_my_spaces(c, &spaces)
        || !db_rows(c, "SELECT kind, name, path FROM my_site_space ORDER BY kind DESC, name", IN(), &others))
        return false;
    add_place(c, places, "Home", me.home, here);
    for (i = 0; i < spaces.row_count; i++)
        if (text_equal(cell_as_text(*table_cell(&spaces, i, "kind")), "folder"))
            add_place(c, places, cell_as_text(*table_cell(&spaces, i, "name")),
                      cell_as_text(*table_cell(&spaces, i, "path")), here);
    json_array_foreach (others, i, each)
        add_place(c, places, text_equal(j_text(each, "kind"), "scratch") ? "Scratch" : j_text(each, "name"),
                  j_text(each, "path"), here);
    json_array_foreach (roots, i, each)
        add_place(c, places, json_string_value(each), json_string_value(each), here);
    j_set(r->view, "places", places);
    return true;
}

static bool show_folder(struct ctx *c, struct request *r, const char *path, const struct order *order, json_t *found,
                        json_t *items)
{
    json_t *item;
    size_t i;

    json_array_foreach (items, i, item)
        j_set(item, "name", file_name_for_page(c, j_text(item, "name")));
    json_object_update(r->view, OBJECT(c, {"by_name", J(describe_column(c, order, "name"))},
                                       {"by_size", J(describe_column(c, order, "size"))},
                                       {"by_time", J(describe_column(c, order, "modified"))},
                                       {"hidden_count", J(j_int(found, "hidden_count"))}, {"has_account", J(YES)}));
    if (text_equal(path, file_name_decode(c, path)) && !text_has_control(path, "")) /* or no job could be told of it */
        j_set(r->view, "apps", apps_for_folders(c));
    return path_show(c, r, path) && show_places(c, r, path, j_get(found, "roots"));
}

/* As ls does, it lists a file as itself. */
static json_t *as_only_item(struct ctx *c, const char *path, json_t *found)
{
    json_t *items = j_array(c);

    j_push(items, OBJECT(c, {"name", J(path_name(path))}, {"type", J(j_get(found, "type"))},
                         {"size_bytes", J(j_get(found, "size_bytes"))}, {"modified_at", J(j_get(found, "modified_at"))},
                         {"target", json_null()}));
    j_set(found, "count", 1);
    return items;
}

bool list_files(struct ctx *c, struct request *r)
{
    int64_t offset = 0, limit = r->is_api ? API_ITEMS : PAGE_ITEMS;
    struct buffer text = buffer_new(c);
    const char *path, *filter;
    json_t *found, *items;
    struct order order;
    struct person me;

    if (!people_get(c, c->actor.id, &me))
        return false;
    if (!me.home && !r->is_api && !input_bytes(r, "path").size)
        return show_page(c, r);
    if (!input_path(r, "path", OPTIONAL, &path) || !input_order(r, &order) || !input_int(r, "cursor", &offset)
        || !input_line(r, "q", OPTIONAL, 255, &filter))
        return false;

    bool hides_dotfiles = !r->is_api && !input_flag(r, "hidden") && !*filter;
    if (!files_call(c, r, "files.look",
                    OBJECT(c, {"path", J(path)}, {"sort", J(order.key)}, {"is_descending", J(order.is_descending)},
                           {"filter", J(filter)}, {"hides_dotfiles", J(hides_dotfiles)}, {"offset", J(offset)},
                           {"limit", J(limit)}, {"stray_before", J(clock_now() - STRAY_SECONDS)}),
                    sink_into(&text), &found))
        return false;
    if (!text.size && !r->is_api)
        return reply_done(r, path_link(c, "/files/view", path), NULL);
    if (!text.size)
        items = as_only_item(c, path, found);
    else if (!j_parse(c, buffer_bytes(&text), &items) || !(r->is_api || show_folder(c, r, path, &order, found, items)))
        return false;

    const char *next = offset < j_int(found, "count") - limit ? text_of_int(c, offset + limit) : NULL;
    j_set(r->view, "next_page", next ? list_link(r, next) : NULL);
    j_set(r->view, "previous_page", offset ? list_link(r, text_of_int(c, MAX(offset - limit, 0))) : NULL);
    return reply_rows(r, table_of_objects(c, items),
                      OBJECT(c, {"next", J(next)}, {"path", J(path)}, {"type", J(j_get(found, "type"))},
                             {"count", J(j_get(found, "count"))}, {"can_write", J(j_get(found, "can_write"))}));
}
