#include "base/crypto.h"
#include "db/db.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"
#include "server/core/portal/feature.h"
#include "server/features/jobs/jobs.h"
#include "server/features/node_checks/checks.h"
#include "server/features/node_checks/readers.h"
#include "server/features/node_checks/views.h"

enum { MAX_PASTED_BYTES = 512 * 1024 };

static bool is_flagged(const json_t *result)
{
    return text_has_word("slow failed", j_text(result, "state"));
}

/* Every node that has GPUs, with the latest result of each test. */
static bool latest_results(struct ctx *c, json_t **rows)
{
    json_t *by_name = j_object(c), *results, *each;
    struct cluster_nodes nodes;
    size_t i;

    if (!cluster_nodes(c, "", &nodes)
        || !db_rows(c,
                    "SELECT check_id AS 'check', nullif(node, '') AS node, test, partner, state, summary, peak_gbps,"
                    " average_gbps, peer_gbps, checked_at FROM checked_result WHERE id IN (SELECT id"
                    " FROM node_result INDEXED BY node_result_latest WHERE is_latest) ORDER BY place",
                    IN(), &results))
        return false;
    *rows = j_array(c);
    EACH (node, nodes) {
        json_t *row = OBJECT(c, {"name", J(node->name)}, {"is_flagged", J(NO)}, {"results", J(j_array(c))});

        j_set(by_name, node->name, row);
        if (node_gpu_count(node, ""))
            j_push(*rows, row);
    }
    json_array_foreach (results, i, each) {
        json_t *row = json_object_get(by_name, j_text(each, "node"));

        j_push(j_get(row, "results"), each);
        if (is_flagged(each))
            j_set(row, "is_flagged", YES);
    }
    return true;
}

static bool list_nodes(struct ctx *c, struct request *r)
{
    json_t *rows, *flagged = j_array(c), *row, *result;
    size_t i, j;

    if (!latest_results(c, &rows))
        return false;
    json_array_foreach (r->is_api ? NULL : rows, i, row) {
        results_for_page(c, j_get(row, "results"));
        json_array_foreach (j_get(row, "results"), j, result)
            j_set(row, j_text(result, "test"), result);
        if (j_bool(row, "is_flagged"))
            j_push(flagged, j_text(row, "name"));
    }
    j_set(r->view, "flagged", flagged);
    j_set(r->view, "tab", "nodes");
    return reply_whole_list(r, table_of_objects(c, rows));
}

static bool show_node(struct ctx *c, struct request *r)
{
    const char *name = path_text(r, "name");
    int64_t before;
    json_t *rows;

    if (!input_cursor(r, &before)
        || !(db_one(c,
                    "SELECT 1 FROM mirror.node WHERE name = :name UNION ALL SELECT 1 FROM node_result"
                    " WHERE node = :name",
                    IN(name), OUT())
             || not_found(c, "There is no such node."))
        || !db_rows(c,
                    "SELECT check_id * 64 + 63 - place AS cursor, check_id AS 'check', nullif(node, '') AS node,"
                    " test, partner, state, summary, peak_gbps, average_gbps, peer_gbps, checked_at"
                    " FROM checked_result WHERE node = :name AND check_id <= :before / 64 AND cursor < :before"
                    " ORDER BY check_id DESC, cursor DESC LIMIT 51",
                    IN(name, before), &rows))
        return false;
    if (!r->is_api) {
        results_for_page(c, rows);
        j_set(r->view, "name", name);
        j_set(r->view, "chart", history_chart(c, rows));
    }
    return reply_list(r, table_of_objects(c, rows));
}

static bool show_on_node_page(struct ctx *c, struct request *r, const char *node)
{
    json_t *results;

    if (!db_rows(c,
                 "SELECT check_id AS 'check', node, test, partner, state, summary, peak_gbps, average_gbps, peer_gbps,"
                 " checked_at FROM checked_result WHERE :admin AND node = ? AND is_latest ORDER BY place",
                 IN(node), &results))
        return false;
    results_for_page(c, results);
    j_set(r->view, "checks", results);
    return true;
}

static bool list_checks(struct ctx *c, struct request *r)
{
    struct table rows;
    int64_t before;

    j_set(r->view, "tab", "history");
    return input_cursor(r, &before)
        && db_table(c, "SELECT id AS cursor, * FROM check_summary WHERE cursor < ?" LIST_ORDER, IN(before), &rows)
        && reply_list(r, rows);
}

static bool find_check(struct ctx *c, int64_t id, json_t **check)
{
    json_t *results;

    if (!(db_row(c, "SELECT * FROM check_summary WHERE id = ?", IN(id), check)
          || not_found(c, "There is no such check."))
        || !db_rows(c,
                    "SELECT check_id AS 'check', nullif(node, '') AS node, test, partner, state, summary, peak_gbps,"
                    " average_gbps, peer_gbps, checked_at, rows_json, output FROM checked_result AS result"
                    " WHERE check_id = ? ORDER BY result.node = '', length(result.node), result.node, place",
                    IN(id), &results))
        return false;
    j_set(*check, "results", results);
    return true;
}

static bool show_check(struct ctx *c, struct request *r)
{
    static const char *const charted[] = {"nccl_node", "nccl_pair", "nccl_all"};
    json_t *check, *charts = j_array(c);
    const char *explanation;
    struct job job;
    int64_t id;

    if (!path_int(r, "id", &id) || !find_check(c, id, &check))
        return false;
    if (r->is_api)
        return reply_value(r, check);
    results_for_page(c, j_get(check, "results"));
    for (size_t i = 0; i < COUNT(charted); i++) {
        json_t *chart = bandwidth_chart(c, j_get(check, "results"), charted[i]);

        if (chart)
            j_push(charts, chart);
    }
    j_set(r->view, "charts", charts);
    if (!j_text(check, "ended_at") && job_find(c, j_text(check, "job_id"), &job) && job_explain(c, &job, &explanation))
        j_set(r->view, "explanation", explanation);
    recover(c);
    return reply_value(r, check);
}

static bool show_form(struct ctx *c, struct request *r)
{
    struct cluster_nodes nodes;
    json_t *chosen, *tests, *offered = j_array(c), *each;
    const char *user, *once = input_bytes(r, "once").data;
    size_t i;

    if (!cluster_nodes(c, "", &nodes) || !input_list(r, "nodes", &chosen) || !input_list(r, "tests", &tests)
        || !node_check_usual_user(c, &user) || !mirror_show_contact(c, r))
        return false;
    EACH (node, nodes)
        if (node_gpu_count(node, ""))
            j_push(offered, OBJECT(c, {"name", J(node->name)}, {"state", J(node->state)},
                                   {"is_chosen", J(j_includes(chosen, node->name))}));
    if (!*once)
        tests = j_split(c, "gpus rdma nccl", ' ');
    json_array_foreach (tests, i, each)
        if (text_has_word("gpus rdma nccl", json_string_value(each)))
            j_set(r->view, json_string_value(each), YES);
    j_set(r->view, "nodes", offered);
    j_set(r->view, "user", user);
    j_set(r->view, "once", *once ? once : secret_new(c));
    return show_page(c, r);
}

static bool start_check(struct ctx *c, struct request *r)
{
    const char *header = input_header(r, "idempotency-key");
    struct check_order order = {.once = header ? header : input_bytes(r, "once").data};
    json_t *check;
    int64_t id;

    if (!input_list(r, "nodes", &order.nodes) || !input_list(r, "tests", &order.tests)
        || !input_line(r, "user", OPTIONAL, 100, &order.user) || !input_line(r, "group", OPTIONAL, 100, &order.group)
        || !input_line(r, "reservation", OPTIONAL, 100, &order.reservation)
        || (!*order.user && !node_check_usual_user(c, &order.user)))
        return false;
    if (r->is_api && !json_array_size(order.tests))
        order.tests = j_split(c, "gpus rdma nccl", ' ');
    return node_check_start(c, &order, &id) && find_check(c, id, &check)
        && reply_created(r, check, text_format(c, "/node-checks/%" PRId64, id), "The check is queued.");
}

static bool show_reader(struct ctx *c, struct request *r)
{
    j_set(r->view, "tab", "reader");
    return show_page(c, r);
}

static bool read_pasted(struct ctx *c, struct request *r)
{
    const char *output;
    json_t *table;
    size_t i;

    if (!input_verbatim(r, "output", MAX_PASTED_BYTES, &output))
        return false;

    json_t *tables = nccl_read(c, output);
    if (!json_array_size(tables))
        return fail_field(c, "output",
                          "There is no table of nccl-tests in this. Its rows start with a size, a count and a type.");
    if (!r->is_api) {
        results_for_page(c, tables);
        json_array_foreach (tables, i, table)
            j_set(table, "number", i + 1);
        j_set(r->view, "chart", tables_chart(c, tables));
        j_set(r->view, "tab", "reader");
    }
    return reply_value(r, OBJECT(c, {"tables", J(tables)}));
}

static const struct route routes[] = {
    {GET, "/node-checks", ADMIN, list_checks, "node_checks/index"},
    {GET, "/node-checks/new", ADMIN, show_form, "node_checks/new", .is_page_only = true},
    {POST, "/node-checks", ADMIN, start_check, .form = "/node-checks/new", .scope = &admin_scope, .pool = WAITS},
    {GET, "/node-checks/nodes", ADMIN, list_nodes, "node_checks/nodes"},
    {GET, "/node-checks/nodes/:name", ADMIN, show_node, "node_checks/node"},
    {GET, "/node-checks/nccl", ADMIN, show_reader, "node_checks/nccl", .is_page_only = true},
    {POST, "/node-checks/nccl", ADMIN, read_pasted, "node_checks/nccl", .form = "/node-checks/nccl",
     .scope = &admin_scope},
    {GET, "/node-checks/:id", ADMIN, show_check, "node_checks/show"},
    {0},
};

const struct feature node_checks_feature = {.settings = node_check_settings,
                                            .routes = routes,
                                            .workers = WORKERS(&node_check_collector),
                                            .node_panel = show_on_node_page};
