#include "slurm/cluster.h"

#include "base/clock.h"
#include "base/process.h"
#include "slurm/accounts.h"
#include "slurm/commands.h"
#include "slurm/control.h"
#include "slurm/tres.h"
#include "slurm/v38.h"

#include <ctype.h>

#define MIB (INT64_C(1) << 20)
#define NO_VALUE INT64_C(4294967294)

/* A list of words, which v0.0.38 often writes as one text with commas. */
static json_t *words_at(struct ctx *c, const json_t *item, const char *path)
{
    json_t *value = j_get(item, path);

    return j_split(c, json_is_array(value) ? j_join(c, value, ",") : or_empty(json_string_value(value)), ',');
}

static json_t *flags_at(struct ctx *c, const json_t *item, const char *path, const char *other_path)
{
    char *text =
        text_format(c, "%s,%s", j_join(c, words_at(c, item, path), ","), j_join(c, words_at(c, item, other_path), ","));

    for (char *at = text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return j_split(c, text, ',');
}

static const char *node_state(const json_t *flags, bool is_busy)
{
    static const char *const overriding[] = {"FAIL",        "NOT_RESPONDING", "MAINTENANCE", "RESERVED",
                                             "POWERING_UP", "POWERING_DOWN",  "POWERED_DOWN"};

    if (j_includes(flags, "DOWN"))
        return "DOWN";
    if (j_includes(flags, "DRAIN"))
        return is_busy ? "DRAINING" : "DRAINED";
    for (size_t i = 0; i < COUNT(overriding); i++)
        if (j_includes(flags, overriding[i]))
            return overriding[i];
    return json_array_size(flags) ? json_string_value(json_array_get(flags, 0)) : "UNKNOWN";
}

json_t *slurm_read_node(struct ctx *c, const json_t *item)
{
    json_t *flags = flags_at(c, item, "state", "state_flags");
    const char *state = node_state(flags, slurm_number(item, "alloc_cpus") > 0);

    return OBJECT(c, {"name", J(or_empty(j_text(item, "name")))}, {"state", J(state)}, {"flags", J(flags)},
                  {"reason", J(or_empty(j_text(item, "reason")))},
                  {"is_available", J(text_has_word("IDLE MIXED ALLOCATED POWERING_UP POWERED_DOWN", state))},
                  {"cpus", J(slurm_number(item, "cpus"))}, {"cpus_used", J(slurm_number(item, "alloc_cpus"))},
                  {"memory_bytes", J(slurm_number(item, "real_memory") * MIB)},
                  {"memory_used_bytes", J(slurm_number(item, "alloc_memory") * MIB)},
                  {"features", J(words_at(c, item, "features"))}, {"partitions", J(words_at(c, item, "partitions"))},
                  {"hostname", J(or_empty(j_text(item, "hostname")))},
                  {"shards_per_gpu", J(tres_shards_per_gpu(c, j_text(item, "gres")))},
                  {"gpus", J(tres_node_gpus(c, j_text(item, "gres"), j_text(item, "gres_used")))});
}

static const struct {
    const char *key, *path;
    int64_t unit;
} partition_numbers[] = {
    {"node_count", "nodes.total", 1},
    {"max_seconds", "maximums.time", MINUTE},
    {"default_seconds", "defaults.time", MINUTE},
    {"min_nodes", "minimums.nodes", 1},
    {"max_nodes", "maximums.nodes", 1},
    {"max_cpus_per_node", "maximums.cpus_per_node", 1},
    {"max_memory_per_node_bytes", "maximums.partition_memory_per_node", MIB},
};

static json_t *unless_all(struct ctx *c, json_t *names)
{
    return j_includes(names, "ALL") ? j_array(c) : names;
}

json_t *slurm_read_partition(struct ctx *c, const json_t *item)
{
    item = v38_upgrade_partition(c, item);
    json_t *flags = flags_at(c, item, "partition.state", "flags");
    json_t *allowed = words_at(c, item, "accounts.allowed");
    json_t *partition = OBJECT(
        c, {"name", J(or_empty(j_text(item, "name")))},
        {"state", J(or_empty(json_string_value(json_array_get(flags, 0))))},
        {"is_default", J(j_includes(flags, "DEFAULT"))}, {"nodes", J(or_empty(j_text(item, "nodes.configured")))},
        {"allowed_accounts", J(unless_all(c, allowed))}, {"is_hidden", J(j_includes(flags, "HIDDEN"))},
        {"allowed_groups", J(unless_all(c, words_at(c, item, "groups.allowed")))},
        {"allowed_qos", J(unless_all(c, words_at(c, item, "qos.allowed")))},
        {"denied_qos", J(words_at(c, item, "qos.deny"))}, {"denied_accounts", J(words_at(c, item, "accounts.deny"))},
        {"qos", J(or_empty(j_text(item, "qos.assigned")))});

    for (size_t i = 0; i < COUNT(partition_numbers); i++) {
        int64_t number = slurm_number(item, partition_numbers[i].path);

        j_set(partition, partition_numbers[i].key,
              number > 0 && number < NO_VALUE ? number * partition_numbers[i].unit : 0);
    }
    return partition;
}

json_t *slurm_read_reservation(struct ctx *c, const json_t *item)
{
    json_t *flags = words_at(c, item, "flags");

    return OBJECT(c, {"name", J(or_empty(j_text(item, "name")))}, {"nodes", J(or_empty(j_text(item, "node_list")))},
                  {"node_count", J(slurm_number(item, "node_count"))}, {"users", J(words_at(c, item, "users"))},
                  {"accounts", J(words_at(c, item, "accounts"))}, {"groups", J(words_at(c, item, "groups"))},
                  {"is_maintenance", J(j_includes(flags, "MAINT"))},
                  {"has_all_nodes", J(j_includes(flags, "ALL_NODES"))},
                  {"starts_at", J(slurm_number(item, "start_time"))}, {"ends_at", J(slurm_number(item, "end_time"))});
}

json_t *slurm_read_association(struct ctx *c, const json_t *item)
{
    return OBJECT(c, {"account", J(or_empty(j_text(item, "account")))}, {"username", J(slurm_user_in(c, item))},
                  {"partition", J(or_empty(j_text(item, "partition")))},
                  {"parent", J(or_empty(j_text(item, "parent_account")))}, {"qos", J(words_at(c, item, "qos"))},
                  {"default_qos", J(or_empty(j_text(item, "default.qos")))},
                  {"is_default", J((bool)(j_bool(item, "is_default") || j_int(item, "is_default")))});
}

static const char *setting_in(struct ctx *c, const char *line, const char *name)
{
    const char *found = strstr(CONCAT(c, " ", line), CONCAT(c, " ", name, "="));

    found = found ? found + strlen(name) + 2 : "";
    return text_from(c, found, strcspn(found, " "));
}

bool slurm_partition_access(struct ctx *c, const struct slurm *slurm, json_t **partitions)
{
    const char *output;

    if (!slurm_run(c, slurm, ARGV("scontrol", "--all", "--oneliner", "show", "partition"), &output))
        return false;
    *partitions = j_object(c);
    for (char **line = text_split(c, output, '\n'); *line; line++)
        if (text_starts(*line, "PartitionName="))
            j_set(*partitions, setting_in(c, *line, "PartitionName"),
                  OBJECT(c, {"is_default", J(text_equal(setting_in(c, *line, "Default"), "YES"))},
                         {"is_hidden", J(text_equal(setting_in(c, *line, "Hidden"), "YES"))},
                         {"allowed_groups", J(unless_all(c, j_split(c, setting_in(c, *line, "AllowGroups"), ',')))}));
    return true;
}

bool slurm_drain_node(struct ctx *c, const struct slurm *slurm, const char *name, const char *reason)
{
    /* scontrol takes one pair of quotes off a reason. */
    if (slurm_run(c, slurm,
                  ARGV("scontrol", "update", CONCAT(c, "NodeName=", name), reason ? "State=DRAIN" : "State=RESUME",
                       reason ? CONCAT(c, "Reason=\"", reason, "\"") : NULL),
                  NULL))
        return true;
    if (!strstr(c->error.message, "Invalid node state"))
        return false;
    recover(c);
    return fail(c, E_CONFLICT, "%s is neither drained nor down.", name);
}
