#include "server/cluster/surveyor.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "db/db.h"
#include "server/jobs/mirror.h"
#include "slurm/cluster.h"
#include "slurm/limits.h"

#include <stdatomic.h>
#include <sys/param.h>

enum { PERIOD_MS = 1000, REST_PER_COST = 20, DEFAULT_REST_MS = 60000, IDLE_LIMITS_REST_MS = 300000 };

static struct db *mirror;
static atomic_bool are_limits_stale;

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

static bool survey_nodes(struct ctx *c)
{
    json_t *nodes = j_array(c);

    return gather(c, "nodes", slurm_read_node, nodes) && tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM node", IN())
                         && db_run(c, "INSERT INTO node SELECT value ->> 'name', value FROM json_each(?)",
                                   IN(j_dump(c, nodes))));
}

/* Where REST does not name the default, sinfo does, now and then. Without sinfo none is marked. */
static bool find_default(struct ctx *c, const json_t *partitions, const char **name)
{
    static int64_t due_ms;
    json_t *partition, *result;
    size_t i;

    json_array_foreach (partitions, i, partition) {
        *name = j_text(partition, "name");
        if (j_bool(partition, "is_default"))
            return true;
    }
    if (clock_monotonic_ms() >= due_ms) {
        due_ms = clock_monotonic_ms() + DEFAULT_REST_MS;
        if (agent_call(c, "slurm.read", OBJECT(c, {"what", J("default_partition")}), &result)) {
            *name = j_text(result, "name");
            return true;
        }
        recover(c);
    }
    return db_one(c, "SELECT max(name) FROM partition WHERE partition_json ->> 'is_default'", IN(), OUT(name));
}

static bool survey_partitions(struct ctx *c)
{
    json_t *partitions = j_array(c), *partition;
    const char *default_name;
    size_t i;

    if (!gather(c, "partitions", slurm_read_partition, partitions) || !find_default(c, partitions, &default_name))
        return false;
    json_array_foreach (partitions, i, partition)
        j_set(partition, "is_default", text_equal(j_text(partition, "name"), default_name));
    return tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM partition", IN())
                         && db_run(c, "INSERT INTO partition SELECT value ->> 'name', value FROM json_each(?)",
                                   IN(j_dump(c, partitions))));
}

static bool store_reservations(struct ctx *c, const json_t *reservations)
{
    return db_run(c, "DELETE FROM reservation", IN())
        && db_run(c,
                  "INSERT INTO reservation SELECT value ->> 'name', value ->> 'nodes', value ->> 'node_count',"
                  " value ->> 'is_maintenance', value ->> 'has_all_nodes', value ->> 'starts_at', value ->> 'ends_at'"
                  " FROM json_each(?)",
                  IN(j_dump(c, reservations)));
}

static bool survey_reservations(struct ctx *c)
{
    json_t *reservations = j_array(c);

    return gather(c, "reservations", slurm_read_reservation, reservations) && tx_begin(c)
        && tx_end(c, store_reservations(c, reservations));
}

static bool store_limits(struct ctx *c, const json_t *limits)
{
    return db_run(c, "DELETE FROM slurm_limit", IN())
        && db_run(c,
                  "INSERT INTO slurm_limit SELECT value ->> 'reason', value ->> 'holder', value ->> 'username',"
                  " value ->> 'amount' FROM json_each(?)",
                  IN(j_dump(c, limits)));
}

/* Read often only while a job waits on one. */
static bool survey_limits(struct ctx *c)
{
    static int64_t due_ms;
    json_t *limits = j_array(c);
    bool is_needed;

    if (!db_one(c,
                "SELECT EXISTS (SELECT 1 FROM job INDEXED BY job_waiting WHERE state = 'PENDING'"
                " AND (reason GLOB 'Assoc*' OR reason GLOB 'QOS*' OR reason GLOB 'Max*'))",
                IN(), OUT(&is_needed)))
        return false;
    if (!atomic_exchange(&are_limits_stale, false) && !is_needed && clock_monotonic_ms() < due_ms)
        return true;
    due_ms = clock_monotonic_ms() + IDLE_LIMITS_REST_MS;
    return gather(c, "associations", slurm_read_limits, limits) && gather(c, "qos", slurm_read_limits, limits)
        && tx_begin(c) && tx_end(c, store_limits(c, limits));
}

static struct survey {
    const char *name;
    bool (*run)(struct ctx *c);
    int64_t least_rest_ms, due_ms;
    bool is_failing;
} surveys[] = {
    {"nodes", survey_nodes, 2000},
    {"partitions", survey_partitions, 5000},
    {"reservations", survey_reservations, 5000},
    {"limits", survey_limits, 3000},
};

static void run_survey(struct ctx *c, struct survey *survey)
{
    int64_t started_ms = clock_monotonic_ms();
    bool ok = survey->run(c);
    int64_t now_ms = clock_monotonic_ms();

    if (!ok && !survey->is_failing)
        log_warning("Cannot read the cluster's %s: %s", survey->name, c->error.message);
    recover(c);
    survey->is_failing = !ok;
    survey->due_ms = now_ms + MAX(survey->least_rest_ms, ok ? REST_PER_COST * (now_ms - started_ms) : 0);
}

static bool survey_cluster(struct ctx *c, void *unused)
{
    c->db = mirror;
    for (struct survey *survey = surveys; survey < surveys + COUNT(surveys); survey++)
        if (clock_monotonic_ms() >= survey->due_ms)
            run_survey(c, survey);
    return true;
}

struct worker surveyor = WORKER(.round = survey_cluster, .period_ms = PERIOD_MS);

bool surveyor_open(struct ctx *c)
{
    return mirror_connect(c, &mirror);
}

void surveyor_urge_limits(void)
{
    are_limits_stale = true;
}
