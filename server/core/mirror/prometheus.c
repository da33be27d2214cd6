#include "server/core/mirror/prometheus.h"

#include "base/fetch.h"
#include "db/db.h"
#include "server/core/mirror/settings.h"

#include <stdlib.h>

enum { TIMEOUT_SECONDS = 10 };
#define MOST_MEMORY_BYTES 1e13
/* The exporter has had both spellings. */
#define USUAL_NODE_LABELS "Hostname,hostname,instance"

static const char *node_labels(void)
{
    return *mirror_config.prometheus.node_label ? mirror_config.prometheus.node_label : USUAL_NODE_LABELS;
}

/* Asks for as few labels as will do, which keeps the reply small. */
static bool ask(struct ctx *c, const char *query, json_t **series)
{
    const char *summed = text_format(c, "max by (%s, gpu, GPU_I_ID, hpc_job) (%s)", node_labels(), query);
    const char *headers[] = {*mirror_config.prometheus.authorization
                                 ? text_format(c, "Authorization: %s", mirror_config.prometheus.authorization)
                                 : NULL,
                             NULL};
    struct buffer body = buffer_new(c);
    json_t *reply = NULL;
    int status;

    if (!fetch(c,
               &(struct fetch){.url = text_format(c, "%s/api/v1/query?query=%s", mirror_config.prometheus.url,
                                                  url_encode(c, summed)),
                               .headers = headers,
                               .timeout_seconds = TIMEOUT_SECONDS,
                               .direct = true,
                               .sink = sink_into(&body)},
               &status))
        return reword(c, "Prometheus does not answer. %s", c->error.message);
    if (!j_parse(c, buffer_bytes(&body), &reply))
        recover(c);
    if (j_text(reply, "error"))
        return fail(c, E_UNAVAILABLE, "Prometheus refuses the query %s: %.300s", query, j_text(reply, "error"));
    *series = j_get(reply, "data.result");
    return (status == 200 && json_is_array(*series))
        || fail(c, E_UNAVAILABLE, "The reply (HTTP %d) is not that of a Prometheus. See [prometheus] %s.", status,
                status == 401 || status == 403 ? "authorization" : "url");
}

/* Without its domain and its port. An address keeps its dots. */
static int node_name_size(const char *node)
{
    size_t address = *node == '[' ? strcspn(node, "]") + !!strchr(node, ']') : strspn(node, DIGITS ".");

    return (int)(address && strchr(":", node[address]) ? address : strcspn(node, ".:"));
}

/* Each MIG instance is a device of its own. */
static const char *device_of(struct ctx *c, const json_t *labels)
{
    const char *instance = or_empty(j_text(labels, "GPU_I_ID"));

    for (char **label = text_split(c, node_labels(), ','); *label && j_text(labels, "gpu"); label++) {
        const char *node = j_text(labels, *label);

        if (!text_is_empty(node))
            return text_format(c, "%.*s/%s%s%s", node_name_size(node), node, j_text(labels, "gpu"),
                               *instance ? "." : "", instance);
    }
    return NULL;
}

static bool read_all(struct ctx *c, const char *query, double most, json_t *readings)
{
    json_t *series = NULL, *each, *devices = j_get(readings, "devices"), *jobs = j_get(readings, "jobs");
    size_t i;

    if (!ask(c, query, &series))
        return false;
    json_array_foreach (series, i, each) {
        const char *text = or_empty(json_string_value(json_array_get(j_get(each, "value"), 1)));
        const char *device = device_of(c, j_get(each, "metric")), *job = j_text(each, "metric.hpc_job");
        char *end;
        double value = strtod(text, &end);

        if (!device || end == text || !(value >= 0 && value <= most))
            continue;
        j_set(devices, device, value);
        if (!text_is_empty(j_text(each, "metric.GPU_I_ID")))
            j_set(j_get(readings, "instances"), text_from(c, device, strcspn(device, "/") + 1), YES);
        if (job && !json_object_get(jobs, job))
            j_set(jobs, job, j_array(c));
        if (job && !j_includes(json_object_get(jobs, job), device))
            j_push(json_object_get(jobs, job), device);
    }
    return true;
}

static bool read_gpus(struct ctx *c, const char *query, double most, json_t **readings)
{
    struct ctx step = ctx_child(c);

    *readings = OBJECT(c, {"devices", J(j_object(c))}, {"jobs", J(j_object(c))}, {"instances", J(j_object(c))});
    return ctx_return(c, &step, read_all(&step, query, most, *readings));
}

bool prometheus_read_percents(struct ctx *c, json_t **readings)
{
    return read_gpus(c, mirror_config.prometheus.utilisation_query, 100, readings);
}

bool prometheus_read_memories(struct ctx *c, json_t **readings)
{
    return read_gpus(c, mirror_config.prometheus.memory_query, MOST_MEMORY_BYTES, readings);
}

static bool check_has_gpus(struct ctx *c, const json_t *readings, const char *setting, const char *query)
{
    return json_object_size(j_get(readings, "devices"))
        || fail(c, E_UNAVAILABLE,
                "Prometheus has no value of %s with the label gpu and one of %s. See that it scrapes the DCGM "
                "exporter, or set [prometheus] %s and node_label.",
                query, node_labels(), setting);
}

bool prometheus_check(struct ctx *c)
{
    json_t *percents, *memories;
    bool is_matched;

    if (!*mirror_config.prometheus.url)
        return true;
    if (!prometheus_read_percents(c, &percents) || !prometheus_read_memories(c, &memories)
        || !check_has_gpus(c, percents, "utilisation_query", mirror_config.prometheus.utilisation_query)
        || !check_has_gpus(c, memories, "memory_query", mirror_config.prometheus.memory_query)
        || !db_one(c,
                   "SELECT NOT EXISTS (SELECT 1 FROM mirror.node) OR EXISTS (SELECT 1 FROM json_each(?)"
                   " WHERE substr(key, 1, instr(key, '/') - 1) IN"
                   " (SELECT substr(name, 1, instr(name || '.', '.') - 1) FROM mirror.node))",
                   IN(j_dump(c, j_get(percents, "devices"))), OUT(&is_matched)))
        return false;
    return is_matched || json_object_size(j_get(percents, "jobs"))
        || fail(c, E_UNAVAILABLE,
                "Prometheus has GPUs such as %s, but Slurm has none of their nodes. Set [prometheus] node_label to "
                "the label that holds the node's name in Slurm.",
                json_object_iter_key(json_object_iter(j_get(percents, "devices"))));
}
