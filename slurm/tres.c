#include "slurm/tres.h"

#include <stdlib.h>
#include <sys/param.h>

struct tally {
    struct tres tres;
    int64_t typed_gpus;
};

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
    else if (text_starts(name, "gres/gpu:"))
        tally->typed_gpus += (int64_t)amount;
    tally->tres.gpus = MAX(tally->tres.gpus, tally->typed_gpus);
}

struct tres tres_from_text(struct ctx *c, const char *text)
{
    static const char units[] = "KMGTP";
    struct tally tally = {0};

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
    return tally.tres;
}

struct tres tres_from_list(struct ctx *c, const json_t *list)
{
    struct tally tally = {0};
    json_t *item;
    size_t i;

    json_array_foreach (list, i, item) {
        const char *type = or_empty(j_text(item, "type")), *name = j_text(item, "name");

        count(&tally, text_is_empty(name) ? type : text_format(c, "%s/%s", type, name), (double)j_int(item, "count"));
    }
    return tally.tres;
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

static void add_gpus(struct ctx *c, json_t *gpus, const char *gres, const char *key)
{
    for (char **each = text_split(c, without_brackets(c, or_empty(gres)), ','); *each; each++) {
        char **parts = text_split(c, *each, ':');
        int64_t amount;

        if (!text_equal(parts[0], "gpu") || !parts[1] || !text_to_int(parts[2] ? parts[2] : parts[1], &amount)
            || !amount)
            continue;
        json_t *entry = gpus_of_type(c, gpus, parts[2] ? parts[1] : ""); /* "gpu:(null):1" has lost its type */
        j_set(entry, key, j_int(entry, key) + MIN(amount, INT32_MAX));
    }
}

json_t *tres_node_gpus(struct ctx *c, const char *configured, const char *used)
{
    json_t *gpus = j_array(c);

    add_gpus(c, gpus, configured, "total");
    add_gpus(c, gpus, used, "used");
    return gpus;
}
