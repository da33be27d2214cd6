#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/route.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"
#include "server/core/portal/feature.h"
#include "server/features/cluster/node.h"
#include "server/features/cluster/pictures.h"

static bool describe_gpus(struct ctx *c, const char *partition, json_t **value)
{
    struct gpu_counts types;

    if (!cluster_gpus(c, partition, &types))
        return false;
    *value = j_array(c);
    EACH (type, types)
        j_push(*value,
               OBJECT(c, {"type", J(type->type)}, {"total", J(type->total)}, {"used", J(type->used)},
                      {"free", J(type->free)}, {"unavailable", J(type->unavailable)}, {"asleep", J(type->asleep)}));
    return true;
}

static bool describe_partitions(struct ctx *c, json_t **value)
{
    struct cluster_partitions partitions;
    int64_t pending;
    json_t *gpus;

    if (!cluster_partitions(c, "", &partitions))
        return false;
    *value = j_array(c);
    EACH (each, partitions) {
        if (!describe_gpus(c, each->name, &gpus)
            || !db_one(c,
                       "SELECT sum(task_count) FROM mirror.job INDEXED BY job_waiting WHERE state = 'PENDING'"
                       " AND NOT is_lost AND instr(',' || partition || ',', ',' || ? || ',')",
                       IN(each->name), OUT(&pending)))
            return false;
        j_push(*value, OBJECT(c, {"name", J(each->name)}, {"state", J(each->state)},
                              {"is_default", J(each->is_default)}, {"nodes", J(each->hostlist)}, {"qos", J(each->qos)},
                              {"node_count", J(each->node_count)}, {"max_seconds", J(each->max_seconds)},
                              {"default_seconds", J(each->default_seconds)}, {"min_nodes", J(each->min_nodes)},
                              {"max_nodes", J(each->max_nodes)}, {"max_cpus_per_node", J(each->max_cpus_per_node)},
                              {"max_memory_per_node_bytes", J(each->max_memory_per_node_bytes)}, {"gpus", J(gpus)},
                              {"waiting_jobs", J(pending)}));
    }
    return true;
}

static json_t *describe_nodes(struct ctx *c, struct cluster_nodes nodes)
{
    json_t *value = j_array(c);

    EACH (node, nodes)
        j_push(value, node_to_json(c, node));
    return value;
}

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
    json_t *gpus, *partitions, *announcements;
    struct reservations reservations;
    struct cluster_nodes nodes;

    if (!mirror_show_contact(c, r) || !describe_gpus(c, "", &gpus) || !describe_partitions(c, &partitions)
        || !cluster_nodes(c, "", &nodes) || !cluster_reservations(c, &reservations)
        || (!r->is_api && !draw_pictures(c, r, nodes, reservations))
        || !db_rows(c, "SELECT text, created_at, ends_at FROM announcement WHERE ends_at IS NULL OR ends_at > :now",
                    IN(), &announcements))
        return false;
    json_t *announcement = json_array_get(announcements, 0);
    if (j_text(announcement, "ends_at"))
        form_fill(r, OBJECT(c, {"until", J(text_from(c, j_text(announcement, "ends_at"), strlen("2030-12-31")))}));
    return reply_value(r,
                       OBJECT(c, {"announcement", J(announcement)}, {"gpus", J(gpus)}, {"partitions", J(partitions)},
                              {"nodes", J(r->is_api || j_bool(r->view, "has_table") ? describe_nodes(c, nodes) : NULL)},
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
