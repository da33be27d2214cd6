#include "slurm/tres.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_GPU_INDEX = 1023 };

struct tally {
    struct ctx *c;
    struct tres tres;
    int64_t typed_gpus;
    json_t *types;
};

static void count_type(struct tally *tally, const char *type, int64_t amount)
{
    json_t *pair = j_array(tally->c);

    j_push(pair, type);
    j_push(pair, amount);
    tally->types = tally->types ? tally->types : j_array(tally->c);
    j_push(tally->types, pair);
    tally->typed_gpus += amount;
}

static struct tres finish(struct tally *tally)
{
    if (tally->types && tally->typed_gpus < tally->tres.gpus)
        count_type(tally, "", tally->tres.gpus - tally->typed_gpus);
    tally->tres.gpu_types = tally->types ? j_dump(tally->c, tally->types) : "";
    return tally->tres;
}

/* Memory is counted in MiB. */
static void count(struct tally *tally, const char *name, double amount)
{
    if (!(amount > 0 && amount < 1e12))
        return;
    if (text_equal(name, "cpu"))
        tally->tres.cpus = (int64_t)amount;
    else if (text_equal(name, "node"))
        tally->tres.nodes = (int64_t)amount;
    else if (text_equal(name, "mem"))
        tally->tres.memory_bytes = (int64_t)(amount * 1024 * 1024);
    else if (text_equal(name, "gres/gpu"))
        tally->tres.gpus = MAX(tally->tres.gpus, (int64_t)amount);
    else if (text_equal(name, "gres/shard"))
        tally->tres.shards = (int64_t)amount;
    else if (text_starts(name, "gres/gpu:"))
        count_type(tally, name + strlen("gres/gpu:"), (int64_t)amount);
    tally->tres.gpus = MAX(tally->tres.gpus, tally->typed_gpus);
}

struct tres tres_from_text(struct ctx *c, const char *text)
{
    static const char units[] = "KMGTP";
    struct tally tally = {c};

    for (char **part = text_split(c, or_empty(text), ','); *part; part++) {
        char *value = *part, *unit;
        const char *name = strsep(&value, "=");

        if (!value)
            continue;
        double amount = strtod(value, &unit);
        const char *scale = *unit ? strchr(units, *unit) : NULL;
        for (const char *step = units; scale && step <= scale; step++)
            amount *= 1024;
        count(&tally, name, scale && text_equal(name, "mem") ? amount / 1024 / 1024 : amount);
    }
    return finish(&tally);
}

struct tres tres_from_list(struct ctx *c, const json_t *list)
{
    struct tally tally = {c};
    json_t *item;
    size_t i;

    json_array_foreach (list, i, item) {
        const char *type = or_empty(j_text(item, "type")), *name = j_text(item, "name");

        count(&tally, text_is_empty(name) ? type : text_format(c, "%s/%s", type, name), (double)j_int(item, "count"));
    }
    return finish(&tally);
}

static json_t *gpus_of_type(struct ctx *c, json_t *gpus, const char *type)
{
    json_t *entry;
    size_t i;

    json_array_foreach (gpus, i, entry)
        if (text_equal(j_text(entry, "type"), type))
            return entry;
    entry = OBJECT(c, {"type", J(type)}, {"total", J(0)}, {"used", J(0)});
    j_push(gpus, entry);
    return entry;
}

/* "gpu:a100:3(IDX:0,5-6),gpu:2" becomes "gpu:a100:3,gpu:2". */
static char *without_brackets(struct ctx *c, const char *text)
{
    struct buffer bare = buffer_new(c);

    for (int depth = 0; *text; text++) {
        depth += *text == '(';
        if (!depth)
            buffer_add_char(&bare, *text);
        depth -= depth && *text == ')';
    }
    return bare.data;
}

static void add_gres(struct ctx *c, json_t *gpus, const char *gres, const char *name, const char *key)
{
    for (char **each = text_split(c, without_brackets(c, or_empty(gres)), ','); *each; each++) {
        char **parts = text_split(c, *each, ':');
        int64_t amount;

        if (!text_equal(parts[0], name) || !parts[1] || !text_to_int(parts[2] ? parts[2] : parts[1], &amount)
            || !amount)
            continue;
        json_t *entry = gpus_of_type(c, gpus, parts[2] ? parts[1] : ""); /* "gpu:(null):1" has lost its type */
        j_set(entry, key, j_int(entry, key) + MIN(amount, INT32_MAX));
    }
}

static int64_t count_gres(struct ctx *c, const char *gres, const char *name)
{
    json_t *types = j_array(c), *entry;
    int64_t total = 0;
    size_t i;

    add_gres(c, types, gres, name, "total");
    json_array_foreach (types, i, entry)
        total += j_int(entry, "total");
    return total;
}

double tres_shards_per_gpu(struct ctx *c, const char *configured)
{
    int64_t gpus = count_gres(c, configured, "gpu");

    return gpus ? (double)count_gres(c, configured, "shard") / (double)gpus : 0;
}

/* Later releases say how many of each GPU's are in use: shard:a100:3(2/2,1/2,0/2). 22.05 counts the GPUs
 * instead: shard:a100:2(IDX:0-1). Else they are taken to be packed. */
static int64_t count_shared_gpus(struct ctx *c, const char *configured, const char *used)
{
    int64_t shards = count_gres(c, configured, "shard"), listed = 0;

    const char *first = strstr(or_empty(used), "shard:");
    if (first && text_starts(first + strcspn(first, "(,"), "(IDX:"))
        return count_gres(c, used, "shard");
    for (const char *at = or_empty(used); (at = strstr(at, "shard:")) && *(at += strcspn(at, "(,")) == '(';)
        for (char *end; *at == '(' || *at == ','; at = end + strcspn(end, ",)"))
            listed += strtoll(at + 1, &end, 10) > 0 && *end == '/';
    return shards ? MAX(listed, howmany(count_gres(c, used, "shard") * count_gres(c, configured, "gpu"), shards)) : 0;
}

json_t *tres_node_gpus(struct ctx *c, const char *configured, const char *used)
{
    json_t *gpus = j_array(c), *entry;
    int64_t shared = count_shared_gpus(c, configured, used);
    size_t i;

    add_gres(c, gpus, configured, "gpu", "total");
    add_gres(c, gpus, used, "gpu", "used");
    json_array_foreach (gpus, i, entry) {
        const char *type = j_text(entry, "type");
        if (json_array_size(gpus) > 1 && strstr(or_empty(used), "shard:")
            && !strstr(or_empty(configured), CONCAT(c, "shard:", type)))
            continue;
        int64_t taken = MAX(MIN(shared, j_int(entry, "total") - j_int(entry, "used")), 0);
        j_set(entry, "used", j_int(entry, "used") + taken);
        shared -= taken;
    }
    return gpus;
}

void tres_learn_types(struct ctx *c, struct tres *tres, const char *detail)
{
    tres->shards = MAX(tres->shards, count_gres(c, detail, "shard"));

    struct tally tally = {c, *tres};
    json_t *entry;
    size_t i;

    if (*tres->gpu_types || !*detail)
        return;
    json_t *gpus = tres_node_gpus(c, detail, NULL);
    json_array_foreach (gpus, i, entry)
        if (*j_text(entry, "type"))
            count_type(&tally, j_text(entry, "type"), j_int(entry, "total"));
    if (!tres->gpus || tally.typed_gpus <= tres->gpus) {
        tally.tres.gpus = MAX(tres->gpus, tally.typed_gpus);
        *tres = finish(&tally);
    }
}

json_t *tres_gpu_indexes(struct ctx *c, const char *detail)
{
    json_t *indexes = j_array(c);

    for (const char *at = detail, *open; (open = strstr(at, "(IDX:"));) {
        const char *name = open;
        char *end;

        while (name > at && name[-1] != ',')
            name--;
        for (at = open + strlen("(IDX:"); text_starts(name, "gpu:") && strspn(at, DIGITS); at = end + (*end == ',')) {
            int64_t low = strtoll(at, &end, 10), high = *end == '-' ? strtoll(end + 1, &end, 10) : low;

            for (int64_t index = low; index <= MIN(high, MAX_GPU_INDEX); index++)
                j_push(indexes, index);
        }
    }
    return indexes;
}
