#include "server/features/apps/services.h"

#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/features/apps/apps.h"

enum { SHOWN_JOBS = 10 };

static bool find(struct ctx *c, struct request *r, json_t **card)
{
    int64_t id;

    return path_int(r, "id", &id) && services_find(c, id, card);
}

static const char *page_of(struct ctx *c, const json_t *card)
{
    return text_format(c, "/services/%" PRId64, j_int(card, "id"));
}

bool list_services(struct ctx *c, struct request *r)
{
    json_t *cards;

    return services_list(c, &cards) && reply_whole_list(r, table_of_objects(c, cards));
}

bool show_service(struct ctx *c, struct request *r)
{
    json_t *card, *ids, *id, *app, *apps = j_array(c);
    size_t i;

    if (!find(c, r, &card) || !mirror_show_contact(c, r)
        || !db_column(c, "SELECT id FROM app WHERE service_id = :id ORDER BY id DESC LIMIT :shown_jobs",
                      IN(j_int(card, "id"), SHOWN_JOBS), &ids))
        return false;
    json_array_foreach (ids, i, id) {
        if (apps_find(c, json_integer_value(id), &app))
            j_push(apps, app);
        else if (!recover_from(c, E_NOT_FOUND)) /* only its owner sees one that has ended */
            return false;
    }
    j_set(card, "apps", apps);
    j_set(r->view, "last_app_id", json_array_get(ids, 0));
    return reply_value(r, card);
}

bool open_service(struct ctx *c, struct request *r)
{
    json_t *card;

    if (!find(c, r, &card))
        return false;
    if (!text_equal(j_text(card, "state"), "ready"))
        return reply_done(r, page_of(c, card), NULL);
    return reply_done(r,
                      text_format(c, "/apps/%" PRId64 "/open?next=%s", j_int(card, "app_id"),
                                  url_encode(c, input_bytes(r, "next").data)),
                      NULL);
}

static bool reply_card(struct ctx *c, struct request *r, const char *notice)
{
    json_t *card;

    worker_wake(&service_keeper);
    return find(c, r, &card) && reply_value(r, card) && reply_done(r, page_of(c, card), notice);
}

bool wake_service(struct ctx *c, struct request *r)
{
    json_t *card;

    return find(c, r, &card)
        && (!text_equal(j_text(card, "state"), "stopped")
            || fail(c, E_CONFLICT, "This service has been stopped. Start it again from Apps, with the same name."))
        && service_note_use(c, j_int(card, "id")) && reply_card(c, r, "It is being started.");
}

bool stop_service(struct ctx *c, struct request *r)
{
    json_t *card;

    return find(c, r, &card)
        && (j_bool(card, "is_mine") || fail(c, E_FORBIDDEN, "Only %s can stop this service.", j_text(card, "user")))
        && service_stop(c, j_int(card, "id"), STOPPED_BY_OWNER)
        && reply_card(c, r, "The service is stopped. It keeps its name and address.");
}
