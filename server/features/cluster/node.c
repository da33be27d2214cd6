#include "server/features/cluster/node.h"

#include "agent/bounds.h"
#include "agent/client.h"
#include "base/hostlist.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/events.h"
#include "server/features/cluster/pictures.h"
#include "server/features/jobs/jobs.h"

json_t *node_to_json(struct ctx *c, const struct cluster_node *node)
{
    json_t *types = j_array(c);

    EACH (gpus, node->gpus)
        j_push(types, OBJECT(c, {"type", J(gpus->type)}, {"total", J(gpus->total)}, {"used", J(gpus->used)}));
    return OBJECT(c, {"name", J(node->name)}, {"state", J(node->state)}, {"flags", J(node->flags)},
                  {"reason", J(node->reason)}, {"is_available", J(node->is_available)}, {"cpus", J(node->cpus)},
                  {"cpus_used", J(node->cpus_used)}, {"memory_bytes", J(node->memory_bytes)},
                  {"memory_used_bytes", J(node->memory_used_bytes)}, {"features", J(node->features)},
                  {"partitions", J(node->partitions)}, {"gpus", J(types)});
}

static bool find_node(struct ctx *c, struct request *r, struct cluster_node *found)
{
    struct cluster_nodes nodes;

    if (!cluster_nodes(c, "", &nodes))
        return false;
    EACH (node, nodes)
        if (text_equal(node->name, path_text(r, "name"))) {
            *found = *node;
            return true;
        }
    return fail(c, E_NOT_FOUND, "There is no such node.");
}

static bool show_on_page(struct ctx *c, struct request *r, struct cluster_node *node, json_t *jobs)
{
    struct reservations all, own = {0};
    struct cluster_nodes one = {node, 1};

    if (!cluster_reservations(c, &all))
        return false;
    own.items = NEW(c, struct reservation, all.count + 1);
    EACH (each, all)
        if (hostlist_has(each->hostlist, node->name))
            own.items[own.count++] = *each;
    j_set(r->view, "job_list", OBJECT(c, {"items", J(jobs)}));
    j_set(r->view, "is_drained", (bool)(j_includes(node->flags, "DRAIN") || text_has_word("DOWN FAIL", node->state)));
    return mirror_show_contact(c, r) && draw_pictures(c, r, one, draw_map(c, one), own)
        && events_node_panel(c, r, node->name);
}

bool show_node(struct ctx *c, struct request *r)
{
    struct cluster_node node;
    int64_t hidden_count;
    struct table rows;
    struct jobs jobs;
    json_t *history;

    if (!find_node(c, r, &node) || !jobs_on_node(c, node.name, &jobs, &hidden_count)
        || !jobs_to_table(c, jobs, r->is_api, &rows) || !cluster_node_history(c, node.name, &history))
        return false;
    for (size_t i = 0; i < rows.row_count; i++)
        *table_cell(&rows, i, "cursor") = (struct cell){CELL_ABSENT};
    json_t *value = node_to_json(c, &node);
    j_set(value, "jobs", table_to_json(c, &rows));
    j_set(value, "other_jobs", hidden_count);
    j_set(value, "history", history);
    return (r->is_api || show_on_page(c, r, &node, j_get(value, "jobs"))) && reply_value(r, value);
}

static bool change_state(struct ctx *c, struct request *r, bool drains)
{
    struct cluster_node node;
    const char *reason;

    if (!find_node(c, r, &node)
        || !input_line(r, "reason", drains ? REQUIRED : OPTIONAL, MOST_REASON_BYTES / 4, &reason)
        || !mirror_require_cluster(c)
        || !agent_call(c, drains ? "node.drain" : "node.resume",
                       OBJECT(c, {"node", J(node.name)}, {"reason", J(reason)}), NULL)
        || !audit(c, drains ? "node.drained" : "node.resumed", node.name, reason))
        return false;
    mirror_reread_nodes();
    return reply_done(r, CONCAT(c, "/cluster/nodes/", url_encode(c, node.name)),
                      drains ? "It starts no new job. Those that are running go on." : "It is resumed.");
}

bool drain_node(struct ctx *c, struct request *r)
{
    return change_state(c, r, true);
}

bool resume_node(struct ctx *c, struct request *r)
{
    return change_state(c, r, false);
}
