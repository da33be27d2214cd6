#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/route.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"
#include "server/core/portal/feature.h"
#include "server/features/cluster/node.h"
#include "server/features/cluster/overview.h"
#include "server/features/cluster/pictures.h"

static json_t *describe_reservations(struct ctx *c, struct reservations reservations)
{
    json_t *value = j_array(c);

    EACH (each, reservations)
        j_push(value, reservation_to_json(c, each));
    return value;
}

static bool read_announcement(struct ctx *c, const char **text)
{
    return db_one(c, "SELECT max(text) FROM announcement WHERE ends_at IS NULL OR ends_at > :now", IN(), OUT(text));
}

static bool show_cluster(struct ctx *c, struct request *r)
{
    struct reservations reservations;
    struct overview overview;
    json_t *announcements;

    if (!mirror_show_contact(c, r) || !cluster_overview(c, &overview) || !cluster_reservations(c, &reservations)
        || (!r->is_api && !draw_pictures(c, r, overview.nodes, overview.map, reservations))
        || !db_rows(c, "SELECT text, created_at, ends_at FROM announcement WHERE ends_at IS NULL OR ends_at > :now",
                    IN(), &announcements))
        return false;
    json_t *announcement = json_array_get(announcements, 0);
    if (j_text(announcement, "ends_at"))
        form_fill(r, OBJECT(c, {"until", J(text_from(c, j_text(announcement, "ends_at"), strlen("2030-12-31")))}));
    return reply_value(r, OBJECT(c, {"announcement", J(announcement)}, {"gpus", J(overview.gpus)},
                                 {"partitions", J(overview.partitions)}, {"nodes", J(overview.described_nodes)},
                                 {"reservations", J(describe_reservations(c, reservations))},
                                 {"contact", J(j_get(r->view, "cluster"))}));
}

static bool store_announcement(struct ctx *c, const char *text, int64_t ends_at)
{
    return db_run(c, "REPLACE INTO announcement VALUES (1, :text, :now, nullif(:ends_at, 0))", IN(text, ends_at))
        && audit(c, "cluster.announced", "announcement", NULL);
}

static bool announce(struct ctx *c, struct request *r)
{
    const char *text;
    int64_t ends_at;

    return input_lines(r, "text", REQUIRED, 2000, &text) && input_future(r, "until", &ends_at) && tx_begin(c)
        && tx_end(c, store_announcement(c, text, ends_at)) && reply_done(r, "/cluster", "The announcement is up.");
}

static bool remove_announcement(struct ctx *c, struct request *r)
{
    return tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM announcement", IN())
                         && audit(c, "cluster.announcement_removed", "announcement", NULL))
        && reply_done(r, "/cluster", "The announcement is removed.");
}

static const struct route routes[] = {
    {GET, "/cluster", SIGNED_IN, show_cluster, "cluster/index", .menu = "Cluster", .menu_group = MENU_RESOURCES,
     .menu_also = "/node-checks", .banner = read_announcement},
    {GET, "/cluster/nodes/:name", SIGNED_IN, show_node, "cluster/node"},
    {POST, "/cluster/nodes/:name/drain", ADMIN, drain_node, .form = "/cluster/nodes/:name", .scope = &admin_scope,
     .pool = WAITS},
    {POST, "/cluster/nodes/:name/resume", ADMIN, resume_node, .form = "/cluster/nodes/:name", .scope = &admin_scope,
     .pool = WAITS},
    {POST, "/cluster/announcement", ADMIN, announce, .form = "/cluster", .scope = &admin_scope},
    {DELETE, "/cluster/announcement", ADMIN, remove_announcement, .form = "/cluster", .scope = &admin_scope},
    {0},
};

const struct feature cluster_feature = {.routes = routes};
