#include "server/core/mirror/cluster.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/core/mirror/store.h"
#include "slurm/cluster.h"
#include "slurm/limits.h"

#include <stdatomic.h>
#include <sys/param.h>

enum { REST_PER_COST = 20, IDLE_LIMITS_REST_MS = 300000 };

struct gathering {
    json_t *(*read)(struct ctx *c, const json_t *item);
    json_t *items;
};

static bool gather_item(struct ctx *c, json_t *item, void *state)
{
    const struct gathering *gathering = state;
    json_t *value = gathering->read(c, item);

    if (json_is_array(value))
        json_array_extend(gathering->items, value);
    else
        j_push(gathering->items, value);
    return true;
}

/* Adds what `read` makes of each item to `items`. */
static bool gather(struct ctx *c, const char *what, json_t *(*read)(struct ctx *c, const json_t *item), json_t *items)
{
    return mirror_read(
        c, &(struct slurm_read){OBJECT(c, {"what", J(what)}), what, gather_item, &(struct gathering){read, items}});
}

static bool note_shortages(struct ctx *c)
{
    return db_run(c, "DELETE FROM shortage", IN())
        && db_run(c,
                  "INSERT INTO shortage SELECT partition, sum(is_up), sum(NOT is_up), group_concat(iif(is_up, NULL,"
                  " name || ' is ' || replace(lower(state), '_', ' ')), ', ') FROM (SELECT value AS partition, name,"
                  " node_json ->> 'is_available' AS is_up, node_json ->> 'state' AS state FROM node,"
                  " json_each(node_json, '$.partitions')) GROUP BY partition HAVING NOT min(is_up)",
                  IN());
}

static bool store_nodes(struct ctx *c, const char *nodes)
{
    return db_run(c, "DELETE FROM node", IN())
        && db_run(c, "INSERT INTO node SELECT value ->> 'name', value FROM json_each(?)", IN(nodes))
        && note_shortages(c)
        && db_run(
               c,
               "INSERT INTO node_event (name, state, reason, seen_at) SELECT name, state, reason, :now FROM (SELECT name,"
               " iif(node_json ->> 'state' IN ('IDLE', 'MIXED', 'ALLOCATED'), 'UP', node_json ->> 'state') AS state,"
               " node_json ->> 'reason' AS reason FROM node) AS present WHERE state || ' ' || reason IS NOT"
               " (SELECT state || ' ' || reason FROM node_event WHERE name = present.name ORDER BY id DESC LIMIT 1)",
               IN());
}

static bool survey_nodes(struct ctx *c, struct cluster *cluster)
{
    json_t *nodes = j_array(c);

    return gather(c, "nodes", slurm_read_node, nodes) && mirror_replace(c, "nodes", j_dump(c, nodes), store_nodes);
}

/* What REST does not say, scontrol does. While that fails, what it said last holds. */
static bool add_access(struct ctx *c, json_t *partitions)
{
    json_t *access, *partition, *row;
    size_t i;

    if (!mirror_read_whole(c, OBJECT(c, {"what", J("partition_access")}), &access)) {
        recover(c);
        if (!db_row(c,
                    "SELECT json_group_object(name, json_object('is_default', partition_json -> 'is_default',"
                    " 'is_hidden', partition_json -> 'is_hidden', 'allowed_users',"
                    " partition_json -> 'allowed_users')) AS access_json FROM partition",
                    IN(), &row))
            return false;
        access = j_get(row, "access");
    }
    json_array_foreach (partitions, i, partition)
        json_object_update(partition, json_object_get(access, j_text(partition, "name")));
    return true;
}

static bool store_partitions(struct ctx *c, const char *partitions)
{
    return db_run(c, "DELETE FROM partition", IN())
        && db_run(c, "INSERT INTO partition SELECT value ->> 'name', value FROM json_each(?)", IN(partitions));
}

static bool survey_partitions(struct ctx *c, struct cluster *cluster)
{
    json_t *partitions = j_array(c);

    return gather(c, "partitions", slurm_read_partition, partitions) && add_access(c, partitions)
        && mirror_replace(c, "partitions", j_dump(c, partitions), store_partitions);
}

static bool store_reservations(struct ctx *c, const char *reservations)
{
    return db_run(c, "DELETE FROM reservation", IN())
        && db_run(c,
                  "INSERT INTO reservation SELECT value ->> 'name', value ->> 'nodes', value ->> 'node_count',"
                  " value ->> 'is_maintenance', value ->> 'has_all_nodes', value ->> 'starts_at',"
                  " value ->> 'ends_at', json_object('users', value -> 'users', 'accounts', value -> 'accounts',"
                  " 'groups', value -> 'groups') FROM json_each(?)",
                  IN(reservations));
}

static bool survey_reservations(struct ctx *c, struct cluster *cluster)
{
    json_t *reservations = j_array(c);

    return gather(c, "reservations", slurm_read_reservation, reservations)
        && mirror_replace(c, "reservations", j_dump(c, reservations), store_reservations);
}

static bool store_limits(struct ctx *c, const char *limits)
{
    return db_run(c, "DELETE FROM slurm_limit", IN())
        && db_run(c,
                  "INSERT INTO slurm_limit SELECT value ->> 'reason', value ->> 'holder', value ->> 'username',"
                  " value ->> 'amount', value ->> 'partition' FROM json_each(?)",
                  IN(limits));
}

/* There may be many thousands, so each is kept only as text. */
struct association_reading {
    json_t *limits;
    struct buffer rows;
};

static bool take_association(struct ctx *c, json_t *item, void *state)
{
    struct association_reading *reading = state;

    json_array_extend(reading->limits, slurm_read_limits(c, item));
    buffer_format(&reading->rows, "%s%s", reading->rows.size ? "," : "", j_dump(c, slurm_read_association(c, item)));
    return true;
}

static bool store_associations(struct ctx *c, const char *rows)
{
    return db_run(c, "DELETE FROM association", IN())
        && db_run(c,
                  "REPLACE INTO association SELECT value ->> 'username', value ->> 'account',"
                  " value ->> 'partition', value ->> 'parent', value -> 'qos', value ->> 'default_qos',"
                  " value ->> 'is_default' FROM json_each('[' || ? || ']')",
                  IN(rows));
}

/* Read often only while a job waits on one. */
static bool survey_limits(struct ctx *c, struct cluster *cluster)
{
    json_t *limits = j_array(c);
    bool is_needed;

    if (!db_one(c,
                "SELECT EXISTS (SELECT 1 FROM job INDEXED BY job_waiting WHERE state = 'PENDING'"
                " AND (reason GLOB 'Assoc*' OR reason GLOB 'QOS*' OR reason GLOB 'Max*'))",
                IN(), OUT(&is_needed)))
        return false;
    if (!atomic_exchange(&cluster->nodes.are_limits_stale, false) && !is_needed
        && clock_monotonic_ms() < cluster->nodes.limits_due_ms)
        return true;
    cluster->nodes.limits_read_ms = clock_monotonic_ms();
    cluster->nodes.limits_due_ms = clock_monotonic_ms() + IDLE_LIMITS_REST_MS;
    struct association_reading reading = {limits, buffer_new(c)};
    return mirror_read(c, &(struct slurm_read){OBJECT(c, {"what", J("associations")}), "associations", take_association,
                                               &reading})
        && gather(c, "qos", slurm_read_limits, limits)
        && mirror_replace(c, "associations", reading.rows.data, store_associations)
        && mirror_replace(c, "limits", j_dump(c, limits), store_limits);
}

static const struct survey {
    const char *name;
    bool (*run)(struct ctx *c, struct cluster *cluster);
    int64_t least_rest_ms;
} surveys[SURVEY_COUNT] = {
    {"partitions", survey_partitions, 5000},
    {"nodes", survey_nodes, 2000},
    {"reservations", survey_reservations, 5000},
    {"limits", survey_limits, 3000},
};

static void run_survey(struct ctx *c, struct cluster *cluster, const struct survey *survey, struct schedule *schedule)
{
    int64_t started_ms = clock_monotonic_ms();
    bool ok = survey->run(c, cluster);
    int64_t now_ms = clock_monotonic_ms();

    if (!ok && !schedule->is_failing)
        log_warning("Cannot read the cluster's %s: %s", survey->name, c->error.message);
    recover(c);
    schedule->is_failing = !ok;
    /* The lesser of two, since one read may have spent its time waiting for a controller that was restarting. */
    schedule->due_ms =
        now_ms + MAX(survey->least_rest_ms, ok ? REST_PER_COST * MIN(now_ms - started_ms, schedule->last_cost_ms) : 0);
    schedule->last_cost_ms = ok ? now_ms - started_ms : 0;
}

bool poll_nodes(struct ctx *c, void *state)
{
    struct cluster *cluster = state;
    bool is_urged = atomic_exchange(&cluster->nodes.is_urged, false);

    c->db = cluster->node_poller.mirror;
    for (size_t i = 0; i < SURVEY_COUNT; i++)
        if (clock_monotonic_ms() >= cluster->nodes.surveys[i].due_ms
            || (surveys[i].run == survey_limits ? cluster->nodes.are_limits_stale : is_urged))
            run_survey(c, cluster, &surveys[i], &cluster->nodes.surveys[i]);
    return true;
}
